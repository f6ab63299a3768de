#include "settings.h"

#include "options.h"
#include <getopt.h>
#include <stdio.h>
#include <string.h>

enum { DEFAULT_TOKENS = 64, HOTTEST = 1000, LONGEST_PROMPT = 1 << 17 };

static void print_usage(FILE *stream) {
    fprintf(stream,
            "usage: gpt2 [options] FOLDER PROMPT\n"
            "\n"
            "Continues PROMPT with the GPT-2 model in a Hugging Face FOLDER, such as\n"
            "scripts/fetch-model prints. A PROMPT of - is read from standard input.\n"
            "\n"
            "  --device NAME    cpu or cuda (default: the GPU, if there is one)\n"
            "  --dtype NAME     f32 or bf16 (default: f32)\n"
            "  --tokens N       the most tokens to add (default: %d)\n"
            "  --temperature T  draw tokens at random, more boldly as T grows; 0 takes the\n"
            "                   likeliest (default: 0, or 1 with --top-k or --seed)\n"
            "  --top-k K        draw among the K likeliest (default: all)\n"
            "  --seed N         of the draws (default: 0)\n"
            "  --graph          capture one step of decoding on the GPU, and replay it\n"
            "  --logits FILE    save the tokens, and each step's logits, as safetensors\n"
            "  --help           show this text\n",
            DEFAULT_TOKENS);
}

static text read_prompt(const char *argument) {
    static char input[LONGEST_PROMPT + 1];
    text prompt = {argument, strlen(argument)};
    if (strcmp(argument, "-") == 0) prompt = (text){input, fread(input, 1, sizeof input, stdin)};
    if (ferror(stdin)) err(EXIT_FAILURE, "standard input");
    if (prompt.length > LONGEST_PROMPT) FAIL("the prompt has more than %d bytes", LONGEST_PROMPT);
    if (prompt.length == 0)
        errx(EXIT_USAGE, "the prompt is empty; to start from nothing, give '<|endoftext|>'");
    return prompt;
}

settings settings_parse(int argc, char **argv) {
    static const struct option options[] = {
        {.name = "device", .has_arg = required_argument, .val = 'd'},
        {.name = "dtype", .has_arg = required_argument, .val = 'y'},
        {.name = "tokens", .has_arg = required_argument, .val = 'n'},
        {.name = "temperature", .has_arg = required_argument, .val = 't'},
        {.name = "top-k", .has_arg = required_argument, .val = 'k'},
        {.name = "seed", .has_arg = required_argument, .val = 's'},
        {.name = "logits", .has_arg = required_argument, .val = 'l'},
        {.name = "graph", .val = 'g'},
        {.name = "help", .val = 'h'},
        {0},
    };
    settings chosen = {.options.dtype = DP_F32, .tokens = DEFAULT_TOKENS, .top_k = INT64_MAX};
    const char *device = NULL, *temperature = NULL;
    bool wants_draws = false;
    for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
        wants_draws |= option == 'k' || option == 's';
        switch (option) {
        case 'd': device = optarg; break;
        case 'y': chosen.options.dtype = parse_dtype(optarg); break;
        case 'n': chosen.tokens = parse_integer("--tokens", optarg, 1, INT64_MAX); break;
        case 't': temperature = optarg; break;
        case 'k': chosen.top_k = parse_integer("--top-k", optarg, 1, INT64_MAX); break;
        case 's': chosen.seed = parse_integer("--seed", optarg, 0, INT64_MAX); break;
        case 'l': chosen.logits_path = optarg; break;
        case 'g': chosen.uses_graph = true; break;
        case 'h': print_usage(stdout); exit(EXIT_SUCCESS);
        default: print_usage(stderr); exit(EXIT_USAGE);
        }
    }
    if (argc - optind != 2)
        errx(EXIT_USAGE,
             "it takes a folder and one prompt, in quotes if it has spaces; see --help");
    chosen.temperature =
        temperature ? parse_number("--temperature", temperature, HOTTEST) : wants_draws;
    chosen.folder = argv[optind];
    chosen.prompt = read_prompt(argv[optind + 1]);
    chosen.options.device = choose_device(device);
    if (chosen.uses_graph && chosen.options.device.type == DP_CPU)
        errx(EXIT_USAGE, "--graph needs a GPU, and %s",
             device ? "--device is cpu" : "none can be used; --device cuda says why");
    return chosen;
}
