/* Fine-tunes a language model that export.py wrote, on a text file. */
#include "corpus.h"
#include "options.h"

#include <getopt.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

static const char USAGE[] =
    "usage: finetune [options] MODEL.pt2 TEXT OUTPUT.safetensors\n"
    "\n"
    "Trains every weight on the file TEXT, and saves the model's state_dict in a new file.\n"
    "\n"
    "  --device NAME  cpu or cuda (default: the GPU, if there is one)\n"
    "  --steps N      where to stop (default: 100)\n"
    "  --batch N      the windows of text in a step (default: 4)\n"
    "  --context N    the tokens in a window (default: 128)\n"
    "  --lr X         AdamW's learning rate (default: 5e-5)\n"
    "  --help         show this text\n";

typedef struct settings {
    const char *model, *text, *output;
    dp_options on_device;
    int64_t steps, batch, context;
    double lr;
} settings;

static settings parse_settings(int argc, char **argv) {
    static const struct option options[] = {
        {.name = "device", .has_arg = required_argument, .val = 'd'},
        {.name = "steps", .has_arg = required_argument, .val = 'n'},
        {.name = "batch", .has_arg = required_argument, .val = 'b'},
        {.name = "context", .has_arg = required_argument, .val = 'c'},
        {.name = "lr", .has_arg = required_argument, .val = 'l'},
        {.name = "help", .val = 'h'},
        {0},
    };
    settings chosen = {.steps = 100, .batch = 4, .context = 128, .lr = 5e-5};
    const char *device = NULL;
    for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
        switch (option) {
        case 'd': device = optarg; break;
        case 'n': chosen.steps = parse_integer("--steps", optarg, 1, INT32_MAX); break;
        case 'b': chosen.batch = parse_integer("--batch", optarg, 1, INT32_MAX); break;
        case 'c': chosen.context = parse_integer("--context", optarg, 2, INT32_MAX); break;
        case 'l': chosen.lr = parse_number("--lr", optarg, 1); break;
        case 'h': fputs(USAGE, stdout); exit(EXIT_SUCCESS);
        default: fputs(USAGE, stderr); exit(EXIT_USAGE);
        }
    }
    if (argc - optind != 3)
        errx(EXIT_USAGE, "it takes a .pt2 file, a text file and a file to write; see --help");
    chosen.model = argv[optind];
    chosen.text = argv[optind + 1];
    chosen.output = argv[optind + 2];
    chosen.on_device.device = choose_device(device);
    return chosen;
}

static dp_tensor *read_text(const settings *chosen, const dp_program *model) {
    const char *tokenizer = dp_program_extra_file(model, "tokenizer.json", NULL);
    const dp_program_value *logits = dp_program_output_at(model, 1);
    if (!tokenizer || !logits || logits->sizes.count != 3)
        FAIL("%s: it is not a model that examples/finetune/export.py wrote", chosen->model);
    vocabulary words = vocabulary_parse(tokenizer, logits->sizes.ints[2]);
    dp_tensor *corpus = corpus_read(chosen->text, &words);
    vocabulary_free(&words);
    if (dp_numel(corpus) < chosen->context)
        FAIL("%s: it has %" PRId64 " tokens, fewer than --context %" PRId64, chosen->text,
             dp_numel(corpus), chosen->context);
    return corpus;
}

/* Returns the loss. The model takes the tokens as its labels too, and shifts them itself. */
static double take_step(dp_program *model, dp_optimizer *optimizer, const dp_tensor *ids) {
    const dp_tensors outputs = dp_program_run(model, DP_TENSORS(ids, ids));
    if (outputs.count < 0) FAIL("%s", dp_error_message());
    double loss, norm;
    check(dp_backward(outputs.tensors[0]));
    check(dp_item(dp_clip_grad_norm(dp_program_parameters(model), 1), &norm));
    if (!isfinite(norm)) FAIL("the gradients are not finite; try a smaller --lr");
    check(dp_optimizer_step(optimizer));
    check(dp_optimizer_zero_grad(optimizer));
    check(dp_item(outputs.tensors[0], &loss));
    return loss;
}

int main(int argc, char **argv) {
    const settings chosen = parse_settings(argc, argv);
    /* A file that is there, or that cannot be made, is better found before training than after. */
    FILE *trial = fopen(chosen.output, "wx");
    if (!trial || fclose(trial) || remove(chosen.output)) err(EXIT_FAILURE, "%s", chosen.output);

    DP_SCOPE;
    dp_program *model = dp_program_load(chosen.model, chosen.on_device);
    if (!model) FAIL("%s", dp_error_message());
    const dp_tensor *corpus = read_text(&chosen, model);
    check(dp_program_require_grad(model));
    dp_optimizer *optimizer =
        dp_optimizer_create(dp_program_parameters(model), dp_program_parameter_names(model),
                            dp_adamw_options(chosen.lr));
    if (!optimizer) FAIL("%s", dp_error_message());

    for (int64_t step = 0; step < chosen.steps; step++) {
        DP_SCOPE;
        const double start = seconds_now();
        const dp_tensor *ids = corpus_batch(corpus, step, chosen.batch, chosen.context);
        const double loss = take_step(model, optimizer, dp_to(ids, chosen.on_device));
        printf("step %" PRId64 "/%" PRId64 ": loss %.6f, %.0f tokens/s\n", step + 1, chosen.steps,
               loss, (double)dp_numel(ids) / (seconds_now() - start));
        flush_output();
    }
    check(dp_program_save_state(model, chosen.output, NULL));
    printf("saved %s\n", chosen.output);
    dp_optimizer_destroy(optimizer);
    dp_program_destroy(model);
}
