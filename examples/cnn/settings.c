#include "settings.h"

#include "../mlp/settings.h"
#include <err.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

enum { DEFAULT_EPOCHS = 4 };

static void print_usage(FILE *stream) {
    fprintf(stream,
            "usage: cnn [--device NAME] [--data FOLDER] [--epochs N]\n"
            "\n"
            "Trains a convolutional network on Fashion-MNIST, and prints its test accuracy.\n"
            "\n"
            "  --device NAME  cpu or cuda (default: the GPU, if there is one)\n"
            "  --data FOLDER  the four IDX files, gzipped or plain\n"
            "                 (default: %s)\n"
            "  --epochs N     passes over the training images (default: %d)\n"
            "  --help         show this text\n",
            DEFAULT_FOLDER, DEFAULT_EPOCHS);
}

cnn_settings cnn_settings_parse(int argc, char **argv) {
    static const struct option options[] = {{"device", required_argument, NULL, 'd'},
                                            {"data", required_argument, NULL, 'f'},
                                            {"epochs", required_argument, NULL, 'e'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    cnn_settings chosen = {.folder = DEFAULT_FOLDER, .epochs = DEFAULT_EPOCHS};
    const char *device = NULL;
    for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
        if (option == 'd') {
            device = optarg;
        } else if (option == 'f') {
            chosen.folder = optarg;
        } else if (option == 'e') {
            chosen.epochs = parse_epochs(optarg);
        } else {
            print_usage(option == 'h' ? stdout : stderr);
            exit(option == 'h' ? EXIT_SUCCESS : EXIT_USAGE);
        }
    }
    if (optind < argc) errx(EXIT_USAGE, "unexpected argument '%s'; see --help", argv[optind]);
    chosen.device = choose_device(device);
    return chosen;
}
