#include "settings.h"

#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { DEFAULT_TOKENS = 64, HOTTEST = 1000, LONGEST_PROMPT = 1 << 17, EXIT_USAGE = 2 };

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

/* NULL asks for the best device there is. */
static dp_device choose_device(const char *name) {
    if (name && strcmp(name, "cpu") == 0) return dp_cpu();
    if (name && strcmp(name, "cuda") != 0)
        errx(EXIT_USAGE, "--device is '%s'; it takes cpu or cuda", name);
    if (dp_device_count(DP_CUDA) > 0) return dp_cuda(0);
    if (name) FAIL("%s", dp_error_message());
    dp_error_clear();
    return dp_cpu();
}

static dp_dtype parse_dtype(const char *name) {
    if (strcmp(name, "f32") == 0) return DP_F32;
    if (strcmp(name, "bf16") == 0) return DP_BF16;
    errx(EXIT_USAGE, "--dtype is '%s'; it takes f32 or bf16", name);
}

static int64_t parse_integer(const char *option, const char *digits, int least) {
    char *end;
    errno = 0;
    const int64_t value = strtoll(digits, &end, 10);
    if (end == digits || *end || errno || value < least)
        errx(EXIT_USAGE, "%s is '%s'; it takes an integer from %d to %" PRId64, option, digits,
             least, INT64_MAX);
    return value;
}

static double parse_temperature(const char *digits) {
    char *end;
    const double value = strtod(digits, &end);
    if (end == digits || *end || !(value >= 0 && value <= HOTTEST))
        errx(EXIT_USAGE, "--temperature is '%s'; it takes a number from 0 to %d", digits, HOTTEST);
    return value;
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
        case 'n': chosen.tokens = parse_integer("--tokens", optarg, 1); break;
        case 't': temperature = optarg; break;
        case 'k': chosen.top_k = parse_integer("--top-k", optarg, 1); break;
        case 's': chosen.seed = parse_integer("--seed", optarg, 0); break;
        case 'l': chosen.logits_path = optarg; break;
        case 'g': chosen.uses_graph = true; break;
        case 'h': print_usage(stdout); exit(EXIT_SUCCESS);
        default: print_usage(stderr); exit(EXIT_USAGE);
        }
    }
    if (argc - optind != 2)
        errx(EXIT_USAGE,
             "it takes a folder and one prompt, in quotes if it has spaces; see --help");
    chosen.temperature = temperature ? parse_temperature(temperature) : wants_draws;
    chosen.folder = argv[optind];
    chosen.prompt = read_prompt(argv[optind + 1]);
    chosen.options.device = choose_device(device);
    if (chosen.uses_graph && chosen.options.device.type == DP_CPU)
        errx(EXIT_USAGE, "--graph needs a GPU, and %s",
             device ? "--device is cpu" : "none can be used; --device cuda says why");
    return chosen;
}
