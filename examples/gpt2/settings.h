/* The command line of gpt2. */
#ifndef GPT2_SETTINGS_H
#define GPT2_SETTINGS_H

#include "common.h"

typedef struct settings {
    const char *folder, *logits_path; /* the second may be NULL */
    text prompt;
    dp_options options;
    int64_t tokens, top_k, seed;
    double temperature; /* 0 takes the likeliest token */
    bool uses_graph;
} settings;

/* Ends the program after --help, and with a message after a mistake. */
settings settings_parse(int argc, char **argv);

#endif
