/* What a model's config.json says. */
#ifndef GPT2_CONFIG_H
#define GPT2_CONFIG_H

#include <stdint.h>

typedef struct config {
    int64_t vocabulary, context, layers, heads;
    int64_t width, inner_width; /* of a token's vector, and of a block's perceptron */
    int64_t end_of_text;        /* the token that ends generation */
    double epsilon;             /* of the layer norms */
} config;

/* Refuses a variant that model.c would compute wrongly. */
config config_read(const char *folder);

#endif
