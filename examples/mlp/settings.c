#include "settings.h"

#include <err.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { DEFAULT_EPOCHS = 5, MAX_EPOCHS = 10000, DEFAULT_TIMEOUT = 60 };

static void print_usage(FILE *stream) {
    fprintf(stream,
            "usage: mlp [--device NAME] [--autocast] [--data FOLDER] [--epochs N] [--graph]\n"
            "           [--timeout S]\n"
            "\n"
            "Trains a two-layer perceptron on Fashion-MNIST, and prints its test accuracy.\n"
            "Under mpirun or srun, the ranks share each batch.\n"
            "\n"
            "  --device NAME  cpu, cuda, or privateuseone for a plugin's backend\n"
            "                 (default: the GPU, if there is one; under mpirun, cpu)\n"
            "  --autocast     compute the products in bfloat16\n"
            "  --data FOLDER  the four IDX files, gzipped or plain\n"
            "                 (default: %s)\n"
            "  --epochs N     passes over the training images (default: %d)\n"
            "  --graph        capture one training step on the GPU, and replay it\n"
            "  --timeout S    the seconds that a rank waits for the others (default: %d)\n"
            "  --help         show this text\n",
            DEFAULT_FOLDER, DEFAULT_EPOCHS, DEFAULT_TIMEOUT);
}

dp_device choose_device(const char *name) {
    if (name && strcmp(name, "cpu") == 0) return dp_cpu();
    const bool is_plugins = name && strcmp(name, "privateuseone") == 0;
    if (name && !is_plugins && strcmp(name, "cuda") != 0)
        errx(EXIT_USAGE, "--device is '%s'; it takes cpu, cuda or privateuseone", name);
    const dp_device device = {is_plugins ? DP_PRIVATE_USE_1 : DP_CUDA, 0};
    if (dp_device_count(device.type) > 0) return device;
    if (name) errx(EXIT_FAILURE, "%s", dp_error_message());
    dp_error_clear();
    return dp_cpu();
}

/* A batch script alone is no job: srun sets that count, for the tasks that it starts. */
static bool is_in_job(void) {
    const char *tasks = getenv("SLURM_STEP_NUM_TASKS");
    return getenv("OMPI_COMM_WORLD_SIZE") || getenv("PMI_SIZE") ||
           (tasks && strtol(tasks, NULL, 10) > 1);
}

/* Among the ranks of this machine, each of which takes a GPU of its own. Slurm's comes last: under
 * mpirun it is that of the daemon which has started all of them. */
static int rank_here(void) {
    const char *text = getenv("OMPI_COMM_WORLD_LOCAL_RANK");
    if (!text) text = getenv("MPI_LOCALRANKID");
    if (!text) text = getenv("SLURM_LOCALID");
    return text ? (int)strtol(text, NULL, 10) : 0;
}

int parse_epochs(const char *text) {
    char *end;
    const long epochs = strtol(text, &end, 10);
    if (*end || epochs < 1 || epochs > MAX_EPOCHS)
        errx(EXIT_USAGE, "--epochs is '%s'; it takes a number from 1 to %d", text, MAX_EPOCHS);
    return (int)epochs;
}

static double parse_timeout(const char *text) {
    char *end;
    const double seconds = strtod(text, &end);
    if (*end || !(seconds > 0))
        errx(EXIT_USAGE, "--timeout is '%s'; it takes a positive number of seconds", text);
    return seconds;
}

settings settings_parse(int argc, char **argv) {
    static const struct option options[] = {
        {.name = "device", .has_arg = required_argument, .val = 'd'},
        {.name = "autocast", .val = 'a'},
        {.name = "data", .has_arg = required_argument, .val = 'f'},
        {.name = "epochs", .has_arg = required_argument, .val = 'e'},
        {.name = "graph", .val = 'g'},
        {.name = "timeout", .has_arg = required_argument, .val = 't'},
        {.name = "help", .val = 'h'},
        {0},
    };
    settings chosen = {
        .folder = DEFAULT_FOLDER, .epochs = DEFAULT_EPOCHS, .timeout = DEFAULT_TIMEOUT};
    chosen.is_in_job = is_in_job();
    const char *device = chosen.is_in_job ? "cpu" : NULL;
    for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
        switch (option) {
        case 'a': chosen.products = DP_BF16; break;
        case 'd': device = optarg; break;
        case 'f': chosen.folder = optarg; break;
        case 'e': chosen.epochs = parse_epochs(optarg); break;
        case 'g': chosen.uses_graph = true; break;
        case 't': chosen.timeout = parse_timeout(optarg); break;
        case 'h': print_usage(stdout); exit(EXIT_SUCCESS);
        default: print_usage(stderr); exit(EXIT_USAGE);
        }
    }
    if (optind < argc) errx(EXIT_USAGE, "unexpected argument '%s'; see --help", argv[optind]);
    if (chosen.uses_graph && chosen.is_in_job) errx(EXIT_USAGE, "--graph cannot run under mpirun");
    chosen.device = choose_device(device);
    if (chosen.is_in_job) chosen.device.index = rank_here() % dp_device_count(chosen.device.type);
    if (chosen.uses_graph && chosen.device.type == DP_CPU)
        errx(EXIT_USAGE, "--graph needs a GPU, and %s",
             device ? "--device is cpu" : "none can be used; --device cuda says why");
    return chosen;
}
