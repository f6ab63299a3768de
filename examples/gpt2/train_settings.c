#include "train_settings.h"

#include "options.h"
#include <getopt.h>
#include <stdio.h>

enum { LARGEST = 1 << 30 };

static const train_settings defaults = {.steps = 100, .batch = 4, .save_every = 500, .lr = 5e-5};

static void print_usage(FILE *stream) {
    fprintf(stream,
            "usage: gpt2-train [options] FOLDER TEXT OUTPUT\n"
            "\n"
            "Fine-tunes the GPT-2 model in a Hugging Face FOLDER on the file TEXT, and saves it\n"
            "in the folder OUTPUT, which gpt2 and transformers can load.\n"
            "\n"
            "  --device NAME   cpu or cuda (default: the GPU, if there is one)\n"
            "  --dtype NAME    f32, or bf16 for autocast (default: bf16 on a GPU, else f32)\n"
            "  --steps N       where to stop (default: %d)\n"
            "  --batch N       the windows of text in a step (default: %d)\n"
            "  --context N     the tokens in a window (default: %d, or as many as fit)\n"
            "  --lr X          AdamW's learning rate (default: %g)\n"
            "  --dropout P     of the embeddings, attention and the residuals (default: 0)\n"
            "  --save-every N  the steps between saves, besides the last (default: %d)\n"
            "  --resume        go on from the checkpoint in OUTPUT\n"
            "  --help          show this text\n",
            (int)defaults.steps, (int)defaults.batch, USUAL_CONTEXT, defaults.lr,
            (int)defaults.save_every);
}

train_settings train_settings_parse(int argc, char **argv) {
    static const struct option options[] = {
        {.name = "device", .has_arg = required_argument, .val = 'd'},
        {.name = "dtype", .has_arg = required_argument, .val = 'y'},
        {.name = "steps", .has_arg = required_argument, .val = 'n'},
        {.name = "batch", .has_arg = required_argument, .val = 'b'},
        {.name = "context", .has_arg = required_argument, .val = 'c'},
        {.name = "lr", .has_arg = required_argument, .val = 'l'},
        {.name = "dropout", .has_arg = required_argument, .val = 'p'},
        {.name = "save-every", .has_arg = required_argument, .val = 's'},
        {.name = "resume", .val = 'r'},
        {.name = "help", .val = 'h'},
        {0},
    };
    train_settings chosen = defaults;
    const char *device = NULL;
    dp_dtype dtype = DP_ANY_DTYPE;
    for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
        chosen.has_lr |= option == 'l';
        switch (option) {
        case 'd': device = optarg; break;
        case 'y': dtype = parse_dtype(optarg); break;
        case 'n': chosen.steps = parse_integer("--steps", optarg, 1, LARGEST); break;
        case 'b': chosen.batch = parse_integer("--batch", optarg, 1, LARGEST); break;
        case 'c': chosen.context = parse_integer("--context", optarg, 1, LARGEST); break;
        case 's': chosen.save_every = parse_integer("--save-every", optarg, 1, LARGEST); break;
        case 'l': chosen.lr = parse_number("--lr", optarg, 1); break;
        case 'p': chosen.dropout = parse_number("--dropout", optarg, 1); break;
        case 'r': chosen.resumes = true; break;
        case 'h': print_usage(stdout); exit(EXIT_SUCCESS);
        default: print_usage(stderr); exit(EXIT_USAGE);
        }
    }
    if (argc - optind != 3)
        errx(EXIT_USAGE,
             "it takes a model's folder, a text file and a folder to write; see --help");
    chosen.folder = argv[optind];
    chosen.text_path = argv[optind + 1];
    chosen.output = argv[optind + 2];
    chosen.device = choose_device(device);
    if (dtype ? dtype == DP_BF16 : chosen.device.type == DP_CUDA) chosen.autocast = DP_BF16;
    return chosen;
}
