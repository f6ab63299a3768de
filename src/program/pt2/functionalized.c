/* run_decompositions wraps a user's operator that writes to its arguments in a node of
 * auto_functionalized_v2. Each written tensor is then a view of one of `_all_bases`, which inputs
 * such as `_x_base_index` and `_x_slice_dim` describe. The node's results are the operator's, and
 * then the bases' new values.
 *
 * That is the same as cloning the bases, taking the views, and calling the operator. */
#include "program/pt2/reader.h"

typedef struct lowering {
    json_t *nodes;
    const json_t *node;
    json_t *given;           /* the node's arguments, by name */
    const json_t *new_bases; /* its outputs, which end with those */
    size_t first_base;
} lowering;

static json_t *part_of(const lowering *l, const char *stem, const char *part) {
    dp_text key;
    snprintf(key.text, sizeof key.text, "_%.120s_%s", stem, part);
    return json_object_get(l->given, key.text);
}

/* It takes over `inputs` and `outputs`. */
static dp_status add_node(const lowering *l, const char *target, json_t *inputs, json_t *outputs) {
    json_t *node = json_pack("{s:s, s:o, s:o, s:O*, s:O*}", "target", target, "inputs", inputs,
                             "outputs", outputs, "name", json_object_get(l->node, "name"),
                             "metadata", json_object_get(l->node, "metadata"));
    if (json_array_append_new(l->nodes, node) == 0) return DP_OK;
    return DP_FAIL(DP_ERROR_FILE, "its description of the tensors that it writes is incomplete");
}

#define INPUT "{s:s, s:O}"
#define NAMED(name_, argument) "name", name_, "arg", argument

/* Sets `view` to a new reference to the argument for a written tensor. */
static dp_status take_view(const lowering *l, const char *stem, json_t **view) {
    json_t *index = part_of(l, stem, "base_index"), *dim = part_of(l, stem, "slice_dim"),
           *size = part_of(l, stem, "size");
    const json_t *number = json_object_get(index, "as_int");
    json_t *base =
        number ? json_array_get(l->new_bases, l->first_base + (size_t)json_integer_value(number))
               : index;
    if (!base) return DP_FAIL(DP_ERROR_FILE, "it has no base for " DP_QUOTED, stem);
    *view = dim || size ? json_pack("{s:{s:s+}}", "as_tensor", "name", "a view for ", stem)
                        : json_incref(base);
    if (dim)
        return add_node(l, "torch.ops.aten.slice.Tensor",
                        json_pack("[" INPUT INPUT INPUT INPUT "]", NAMED("self", base),
                                  NAMED("dim", dim),
                                  NAMED("start", part_of(l, stem, "slice_start")),
                                  NAMED("end", part_of(l, stem, "slice_end"))),
                        json_pack("[O]", *view));
    if (!size) return DP_OK;
    return add_node(l, "torch.ops.aten.as_strided.default",
                    json_pack("[" INPUT INPUT INPUT INPUT "]", NAMED("self", base),
                              NAMED("size", size), NAMED("stride", part_of(l, stem, "stride")),
                              NAMED("storage_offset", part_of(l, stem, "storage_offset"))),
                    json_pack("[O]", *view));
}

static dp_status take_views(const lowering *l, const char *name, json_t **argument) {
    json_t *length = part_of(l, name, "length"), *count = json_object_get(length, "as_int");
    if (!length) return take_view(l, name, argument);
    *argument = count ? json_pack("{s:[]}", "as_optional_tensors") : json_incref(length);
    for (json_int_t i = 0; i < json_integer_value(count); i++) {
        char stem[120];
        snprintf(stem, sizeof stem, "%.90s_%lld", name, i);
        json_auto_t *view = NULL;
        DP_TRY(take_view(l, stem, &view));
        if (json_array_append(json_object_get(*argument, "as_optional_tensors"), view) != 0)
            return dp_fail_for_json_memory();
    }
    return DP_OK;
}

static dp_status call_operator(const lowering *l, const char *target) {
    const dp_op *op = dp_operator_for(target);
    if (!op) return DP_FAIL(DP_ERROR_NOT_FOUND, "no operator is named " DP_QUOTED, target);
    json_auto_t *inputs = json_array();
    json_auto_t *outputs = json_array();
    for (const dp_parameter *each = op->arguments; each < op->arguments + op->argument_count;
         each++) {
        json_auto_t *argument =
            each->written ? NULL : json_incref(json_object_get(l->given, each->name));
        if (each->written) DP_TRY(take_views(l, each->name, &argument));
        if (argument &&
            json_array_append_new(inputs, json_pack(INPUT, NAMED(each->name, argument))) != 0)
            return dp_fail_for_json_memory();
    }
    /* An operator with no results has one of None. One that returns a written argument has none. */
    for (size_t i = 0; i < l->first_base && dp_name_in(json_array_get(l->new_bases, 0)); i++)
        if (json_array_append(outputs, json_array_get(l->new_bases, i)) != 0)
            return dp_fail_for_json_memory();
    return add_node(l, target, json_incref(inputs), json_incref(outputs));
}

dp_status dp_lower_functionalized(json_t *nodes, const json_t *node) {
    json_auto_t *given = json_object();
    size_t index;
    json_t *each;
    json_array_foreach(json_object_get(node, "inputs"), index, each) {
        json_t *argument = dp_field(each, "arg", JSON_OBJECT);
        const char *name = argument ? dp_text_field(each, "name") : NULL;
        DP_TRY(dp_status_of(name));
        if (json_object_set(given, name, argument) != 0) return dp_fail_for_json_memory();
    }
    const char *target = dp_text_field(dp_field(given, "", JSON_OBJECT), "as_operator");
    const json_t *bases =
        target ? dp_field(dp_field(given, "_all_bases", JSON_OBJECT), "as_tensors", JSON_ARRAY)
               : NULL;
    const json_t *outputs = bases ? dp_field(node, "outputs", JSON_ARRAY) : NULL;
    DP_TRY(dp_status_of(outputs));
    if (json_array_size(outputs) < json_array_size(bases))
        return DP_FAIL(DP_ERROR_FILE, "it has too few results");
    const lowering l = {nodes, node, given, outputs,
                        json_array_size(outputs) - json_array_size(bases)};
    json_array_foreach(bases, index, each) {
        DP_TRY(add_node(&l, "torch.ops.aten.clone.default",
                        json_pack("[{s:s, s:{s:O}}]", "name", "self", "arg", "as_tensor", each),
                        json_pack("[O]", json_array_get(outputs, l.first_base + index))));
    }
    return call_operator(&l, target);
}
