/* The command line of gpt2-train. */
#ifndef GPT2_TRAIN_SETTINGS_H
#define GPT2_TRAIN_SETTINGS_H

#include "common.h"

typedef struct train_settings {
    const char *folder, *text_path, *output;
    dp_device device;
    dp_dtype autocast; /* DP_ANY_DTYPE for none */
    int64_t steps, batch, save_every;
    int64_t context; /* 0 leaves it to the model and the text */
    double lr, dropout;
    bool resumes;
    bool has_lr; /* or else a resumed run keeps its own */
} train_settings;

enum { USUAL_CONTEXT = 256 };

/* Ends the program after --help, and with a message after a mistake. */
train_settings train_settings_parse(int argc, char **argv);

#endif
