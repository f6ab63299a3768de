#include "config.h"

#include "common.h"
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

enum { LARGEST = 1 << 24 };

typedef struct reader {
    const char *path;
    json_t *root;
} reader;

/* A field that is left out has the value of the smallest GPT-2, as in the transformers library. */
static int64_t number(reader from, const char *name, int64_t least, int64_t usual) {
    const json_t *field = json_object_get(from.root, name);
    if (!field || json_is_null(field)) return usual;
    const int64_t value = json_integer_value(field);
    if (!json_is_integer(field) || value < least || value > LARGEST)
        FAIL("%s: %s must be an integer from %" PRId64 " to %d", from.path, name, least, LARGEST);
    return value;
}

static void require(reader from, const char *name, const char *supported) {
    const json_t *field = json_object_get(from.root, name);
    char *value = field ? json_dumps(field, JSON_ENCODE_ANY) : NULL;
    if (value && strcmp(value, supported) != 0)
        FAIL("%s: %s is %s, but only %s is supported", from.path, name, value, supported);
    free(value);
}

config config_read(const char *folder) {
    if (access(folder, F_OK) != 0)
        FAIL("there is no folder '%s'; scripts/fetch-model fetches a model, and prints its folder",
             folder);
    char *path = path_in(folder, "config.json");
    const reader from = {path, read_json(path)};
    require(from, "model_type", "\"gpt2\"");
    require(from, "activation_function", "\"gelu_new\"");
    require(from, "scale_attn_weights", "true");
    require(from, "scale_attn_by_inverse_layer_idx", "false");
    require(from, "tie_word_embeddings", "true");

    const json_t *epsilon = json_object_get(from.root, "layer_norm_epsilon");
    config shape = {
        .vocabulary = number(from, "vocab_size", 1, 50257),
        .context = number(from, "n_positions", 1, 1024),
        .layers = number(from, "n_layer", 1, 12),
        .heads = number(from, "n_head", 1, 12),
        .width = number(from, "n_embd", 1, 768),
        .end_of_text = number(from, "eos_token_id", 0, 50256),
        .epsilon = epsilon ? json_number_value(epsilon) : 1e-5,
    };
    shape.inner_width = number(from, "n_inner", 1, 4 * shape.width);
    if (shape.epsilon <= 0) FAIL("%s: layer_norm_epsilon must be a number above 0", path);
    if (shape.width % shape.heads)
        FAIL("%s: n_embd is %" PRId64 ", which n_head's %" PRId64 " does not divide", path,
             shape.width, shape.heads);
    json_decref(from.root);
    free(path);
    return shape;
}
