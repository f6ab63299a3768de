#include "weights.h"

#include "common.h"
#include <inttypes.h>
#include <libdispatch/safetensors.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

typedef struct reader {
    const char *path;
    dp_safetensors *file;
    char prefix[48]; /* of the names of the part at hand */
    dp_options options;
    parameter_list *read;
} reader;

typedef struct words {
    char text[DP_MAX_DIMS * 24];
} words;

static words shape_in_words(dp_ints sizes) {
    words shape = {"()"};
    for (int dim = 0, used = 0; dim < sizes.count; dim++)
        used += sprintf(shape.text + used, "%s%" PRId64, dim ? "x" : "", sizes.ints[dim]);
    return shape;
}

static dp_tensor *read_tensor(const reader *from, const char *module, const char *name,
                              dp_ints sizes) {
    DP_SCOPE;
    char full_name[128];
    snprintf(full_name, sizeof full_name, "%s%s.%s", from->prefix, module, name);
    const dp_tensor *stored = dp_safetensors_get(from->file, full_name);
    dp_tensor *tensor = dp_to(stored, from->options);
    if (!tensor) FAIL("%s", dp_error_message());
    const dp_dtype dtype = dp_dtype_of(stored);
    if (dtype != DP_F16 && dtype != DP_BF16 && dtype != DP_F32 && dtype != DP_F64)
        FAIL("%s: '%s' is %s, but quantised weights are not supported", from->path, full_name,
             dp_dtype_name(dtype));
    const words found = shape_in_words(dp_sizes(stored)), wanted = shape_in_words(sizes);
    if (strcmp(found.text, wanted.text) != 0)
        FAIL("%s: '%s' has shape %s, but config.json makes it %s", from->path, full_name,
             found.text, wanted.text);
    parameter_list *list = from->read;
    list->names[list->count] =
        memcpy(allocate(1, sizeof full_name), full_name, strlen(full_name) + 1);
    return list->tensors[list->count++] = dp_escape(tensor);
}

static layer read_layer(const reader *from, const char *module, dp_ints sizes) {
    dp_tensor *weight = read_tensor(from, module, "weight", sizes);
    return (layer){weight, read_tensor(from, module, "bias", DP_INTS(dp_size(weight, -1)))};
}

static block read_block(reader from, int index, int64_t width, int64_t inner_width) {
    const size_t used = strlen(from.prefix);
    snprintf(from.prefix + used, sizeof from.prefix - used, "h.%d.", index);
    block part;
    part.attention_norm = read_layer(&from, "ln_1", DP_INTS(width));
    part.query_key_value = read_layer(&from, "attn.c_attn", DP_INTS(width, 3 * width));
    part.attention_out = read_layer(&from, "attn.c_proj", DP_INTS(width, width));
    part.perceptron_norm = read_layer(&from, "ln_2", DP_INTS(width));
    part.perceptron_in = read_layer(&from, "mlp.c_fc", DP_INTS(width, inner_width));
    part.perceptron_out = read_layer(&from, "mlp.c_proj", DP_INTS(inner_width, width));
    return part;
}

static void check_no_more_blocks(const reader *from, int64_t count) {
    char name[128];
    snprintf(name, sizeof name, "%sh.%" PRId64 ".ln_1.weight", from->prefix, count);
    if (dp_safetensors_has(from->file, name))
        FAIL("%s: it has more layers than config.json's %" PRId64, from->path, count);
}

/* The one file, or else the index of the shards if there is one. For `free`. */
static char *path_of_weights(const char *folder) {
    char *whole = path_in(folder, "model.safetensors");
    char *index = path_in(folder, "model.safetensors.index.json");
    const bool is_sharded = access(whole, F_OK) != 0 && access(index, F_OK) == 0;
    free(is_sharded ? whole : index);
    return is_sharded ? index : whole;
}

model model_read(const char *folder, config shape, dp_options options) {
    char *path = path_of_weights(folder);
    reader from = {.path = path, .file = dp_safetensors_load(path, 0), .options = options};
    /* The names start so if the model was saved with its language-modelling head. */
    if (dp_safetensors_has(from.file, "transformer.wte.weight"))
        snprintf(from.prefix, sizeof from.prefix, "transformer.");

    model net = {.shape = shape, .blocks = allocate((size_t)shape.layers, sizeof(block))};
    const size_t count = 4 + (size_t)shape.layers * (sizeof(block) / sizeof(dp_tensor *));
    net.parameters =
        (parameter_list){allocate(count, sizeof(dp_tensor *)), allocate(count, sizeof(char *)), 0};
    from.read = &net.parameters;
    net.token_vectors = read_tensor(&from, "wte", "weight", DP_INTS(shape.vocabulary, shape.width));
    net.position_vectors = read_tensor(&from, "wpe", "weight", DP_INTS(shape.context, shape.width));
    for (int i = 0; i < shape.layers; i++)
        net.blocks[i] = read_block(from, i, shape.width, shape.inner_width);
    check_no_more_blocks(&from, shape.layers);
    net.final_norm = read_layer(&from, "ln_f", DP_INTS(shape.width));
    dp_safetensors_destroy(from.file);
    free(path);
    return net;
}

void model_free(model *net) {
    for (int i = 0; i < net->parameters.count; i++) free(net->parameters.names[i]);
    free(net->parameters.names);
    free(net->parameters.tensors);
    free(net->blocks);
}
