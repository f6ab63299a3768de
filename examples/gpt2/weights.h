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

/* Each tensor of a model, with its name in a file. */
typedef struct parameter_list {
    dp_tensor **tensors;
    char **names;
    int count;
} parameter_list;

static inline dp_tensors parameter_tensors(const parameter_list *list) {
    return dp_tensor_list((const dp_tensor *const *)list->tensors, list->count);
}

typedef struct model {
    config shape;
    dp_tensor *token_vectors, *position_vectors;
    block *blocks;
    layer final_norm;
    parameter_list parameters;
} model;

/* Reads the weights into tensors of the current scope, with the dtype and device given. */
model model_read(const char *folder, config shape, dp_options options);

/* Frees all but the tensors. */
void model_free(model *net);

#endif
