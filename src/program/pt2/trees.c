/* The structure of a model's arguments and of what it returns: PyTorch's pytree specs. */
#include "program/pt2/reader.h"

#include "base/error.h"

typedef struct visitor {
    dp_leaf_visitor *visit;
    void *context;
} visitor;

/* A tree, or a dict's keys, as JSON within a string. NULL if it is not that. */
static json_t *parse_inner(const json_t *string) {
    DP_PRESERVE_ERROR;
    const dp_json_format format = {JSON_ARRAY, .deepest = 64, .longest_list = INT32_MAX};
    return json_is_string(string) ? dp_parse_json("a tree", json_string_value(string),
                                                  json_string_length(string), format)
                                  : NULL;
}

/* `names` are those of the tree's children, unless it has keys. */
static dp_status walk(visitor to, const json_t *tree, const char *path, const json_t *names) {
    if (!json_is_string(json_object_get(tree, "type")))
        return tree ? to.visit(to.context, path) : DP_OK;
    json_auto_t *keys = parse_inner(json_object_get(tree, "context"));
    size_t index;
    const json_t *child;
    json_array_foreach(json_object_get(tree, "children_spec"), index, child) {
        const json_t *key = json_array_get(keys ? keys : names, index);
        dp_text longer = {""};
        dp_append(longer.text, sizeof longer.text, "%s%s", path, *path ? "." : "");
        if (json_is_string(key))
            dp_append(longer.text, sizeof longer.text, "%s", json_string_value(key));
        else
            dp_append(longer.text, sizeof longer.text, "%lld",
                      json_is_integer(key) ? json_integer_value(key) : (json_int_t)index);
        DP_TRY(walk(to, child, longer.text, NULL));
    }
    return DP_OK;
}

static const json_t *field_of_signature(const dp_reader *reader, const char *key) {
    const json_t *calls =
        json_object_get(json_object_get(reader->document, "graph_module"), "module_call_graph");
    return json_object_get(json_object_get(json_array_get(calls, 0), "signature"), key);
}

/* The tree is a tuple of positional arguments, and a dict of the others. */
dp_status dp_visit_arguments(const dp_reader *reader, dp_leaf_visitor *visit, void *context) {
    json_auto_t *spec = parse_inner(field_of_signature(reader, "in_spec"));
    const json_t *parts = json_object_get(json_array_get(spec, 1), "children_spec");
    DP_TRY(walk((visitor){visit, context}, json_array_get(parts, 0), "",
                field_of_signature(reader, "forward_arg_names")));
    return walk((visitor){visit, context}, json_array_get(parts, 1), "", NULL);
}

dp_status dp_visit_returned(const dp_reader *reader, dp_leaf_visitor *visit, void *context) {
    json_auto_t *spec = parse_inner(field_of_signature(reader, "out_spec"));
    return walk((visitor){visit, context}, json_array_get(spec, 1), "", NULL);
}
