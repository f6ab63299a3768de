/* GPT-2's parameters. */
#ifndef GPT2_WEIGHTS_H
#define GPT2_WEIGHTS_H

#include "config.h"
#include <libdispatch/libdispatch.h>

typedef struct layer {
    dp_tensor *weight, *bias;
} layer;

typedef struct block {
    layer attention_norm, query_key_value, attention_out;
    layer perceptron_norm, perceptron_in, perceptron_out;
} block;

typedef struct model {
    config shape;
    dp_tensor *token_vectors, *position_vectors;
    block *blocks; /* for `free` */
    layer final_norm;
} model;

/* Reads the weights into tensors of the current scope, with the dtype and device given. */
model model_read(const char *folder, config shape, dp_options options);

#endif
