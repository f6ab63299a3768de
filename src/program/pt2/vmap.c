/* torch.vmap leaves calls of Python functions in a graph, as in Mamba's associative scan. One hides
 * a tensor's batch dimension, and another shows it again. The nodes between them, and the shapes
 * that the file states, are those of one item of the batch.
 *
 * Here the batch dimension is moved to the front instead. That serves for pointwise operators whose
 * batched operands have as many dimensions as their result. */
#include "program/pt2/reader.h"

#define FUNCTORCH "torch._functorch.predispatch."

bool dp_is_vmap_call(const char *target) {
    static const char *const targets[] = {
        FUNCTORCH "_add_batch_dim",           FUNCTORCH "_remove_batch_dim",
        FUNCTORCH "_vmap_increment_nesting",  FUNCTORCH "_vmap_decrement_nesting",
        FUNCTORCH "lazy_load_decompositions",
    };
    for (int i = 0; i < DP_COUNT(targets); i++)
        if (strcmp(target, targets[i]) == 0) return true;
    return false;
}

static bool is_pointwise(const char *target) {
    static const char *const targets[] = {
        "torch.ops.aten.add.Tensor",      "torch.ops.aten.sub.Tensor",
        "torch.ops.aten.mul.Tensor",      "torch.ops.aten.div.Tensor",
        "torch.ops.aten.maximum.default", "torch.ops.aten.minimum.default",
    };
    for (int i = 0; i < DP_COUNT(targets); i++)
        if (strcmp(target, targets[i]) == 0) return true;
    return false;
}

static dp_status refuse(void) {
    return DP_FAIL(DP_ERROR_UNSUPPORTED,
                   "under torch.vmap, a program can have only arithmetic on tensors with as many "
                   "dimensions, in one level; save program.run_decompositions() instead");
}

static json_t *argument_at(const json_t *node, size_t place) {
    return json_object_get(json_array_get(json_object_get(node, "inputs"), place), "arg");
}

static const char *result_of(const json_t *node) {
    return dp_name_in(json_array_get(json_object_get(node, "outputs"), 0));
}

static bool is_batched(const json_t *batched, const char *name) {
    return name && dp_number_of(batched, name) >= 0;
}

static int rank_of(const json_t *graph, const char *name) {
    const json_t *described = json_object_get(json_object_get(graph, "tensor_values"), name);
    return (int)json_array_size(json_object_get(described, "sizes"));
}

dp_status dp_lower_vmap_call(json_t *nodes, json_t *batched, const json_t *node,
                             const char *target) {
    /* With this randomness, a factory's result is batched although no operand is. */
    const char *randomness = json_string_value(json_object_get(argument_at(node, 1), "as_string"));
    if (randomness && strcmp(randomness, "different") == 0) return refuse();
    const bool hides = strcmp(target, FUNCTORCH "_add_batch_dim") == 0;
    if (!hides && strcmp(target, FUNCTORCH "_remove_batch_dim") != 0) return DP_OK;
    if (!result_of(node) || is_batched(batched, dp_name_in(argument_at(node, 0))) == hides ||
        json_integer_value(json_object_get(argument_at(node, hides ? 2 : 1), "as_int")) != 1)
        return refuse();
    json_t *moved =
        json_pack("{s:s, s:[{s:s, s:O}, {s:s, s:O}, {s:s, s:{s:i}}], s:O, s:O*, s:O*}", "target",
                  "torch.ops.aten.movedim.int", "inputs", "name", "self", "arg",
                  argument_at(node, 0), "name", hides ? "source" : "destination", "arg",
                  argument_at(node, hides ? 1 : 3), "name", hides ? "destination" : "source", "arg",
                  "as_int", 0, "outputs", json_object_get(node, "outputs"), "name",
                  json_object_get(node, "name"), "metadata", json_object_get(node, "metadata"));
    if (json_array_append_new(nodes, moved) != 0)
        return DP_FAIL(DP_ERROR_FILE, "its description of a batch dimension is incomplete");
    return hides ? dp_set_number(batched, result_of(node), 0) : DP_OK;
}

/* Whether any name within an argument, which may be a list, is that of a batched tensor. */
static bool has_batched(const json_t *batched, const json_t *argument) {
    if (is_batched(batched, dp_name_in(argument))) return true;
    const json_t *plain = json_object_get(argument, "as_tensors"), *item;
    size_t index;
    json_array_foreach(plain ? plain : json_object_get(argument, "as_optional_tensors"), index,
                       item) {
        if (is_batched(batched,
                       plain ? json_string_value(json_object_get(item, "name")) : dp_name_in(item)))
            return true;
    }
    return false;
}

dp_status dp_follow_batches(json_t *batched, const json_t *graph, const json_t *node,
                            const char *target) {
    const size_t count = json_array_size(json_object_get(node, "inputs"));
    for (size_t i = 0; i < count && json_object_size(batched); i++) {
        if (!has_batched(batched, argument_at(node, i))) continue;
        const char *operand = dp_name_in(argument_at(node, i)), *result = result_of(node);
        /* A tensor without dimensions promotes otherwise than its batch would. */
        if (!is_pointwise(target) || !operand || !result || rank_of(graph, operand) == 0 ||
            rank_of(graph, operand) != rank_of(graph, result))
            return refuse();
        DP_TRY(dp_set_number(batched, result, 0));
    }
    return DP_OK;
}
