/* What a node's target means. */
#include "program/pt2/reader.h"

#include "dispatch/library.h"
#include <stdlib.h>

#define OPERATOR "torch.ops."

/* Operators of other namespaces that are built in under another name. The first is in each mixture
 * of experts of Hugging Face's transformers. */
static const struct {
    const char *name, *built_in;
} stand_ins[] = {
    {"transformers::grouped_mm_fallback", "aten::_mm_by_groups"},
    {"prims::scalar_tensor", "aten::scalar_tensor"},
};

/* "torch.ops.aten.relu.default" is "aten::relu". A Python function keeps its name. */
static dp_text name_for(const char *target) {
    dp_text name;
    const bool is_operator = strncmp(target, OPERATOR, strlen(OPERATOR)) == 0;
    const char *space = is_operator ? target + strlen(OPERATOR) : "", *dot = strchr(space, '.');
    if (dot) snprintf(name.text, sizeof name.text, "%.*s::%s", (int)(dot - space), space, dot + 1);
    else snprintf(name.text, sizeof name.text, "%s", target);
    char *overload = strrchr(name.text, '.');
    if (dot && overload && strcmp(overload, ".default") == 0) *overload = '\0';
    for (int i = 0; i < DP_COUNT(stand_ins); i++)
        if (strcmp(name.text, stand_ins[i].name) == 0 && !dp_op_named(name.text))
            snprintf(name.text, sizeof name.text, "%s", stand_ins[i].built_in);
    return name;
}

const dp_op *dp_operator_for(const char *target) {
    return dp_op_named(name_for(target).text);
}

dp_instruction_kind dp_kind_for(const char *target) {
    static const char *const targets[] = {
        [DP_WITH_GRAD_MODE] = DP_HIGHER_ORDER "wrap_with_set_grad_enabled",
        [DP_WITH_AUTOCAST] = DP_HIGHER_ORDER "wrap_with_autocast",
        [DP_IF_ELSE] = DP_HIGHER_ORDER "cond",
        [DP_WHILE_LOOP] = DP_HIGHER_ORDER "while_loop",
    };
    for (dp_instruction_kind kind = DP_WITH_GRAD_MODE; kind <= DP_WHILE_LOOP; kind++)
        if (strcmp(target, targets[kind]) == 0) return kind;
    return dp_arithmetic_named(target, strlen(target)) ? DP_DO_ARITHMETIC : DP_CALL_OPERATOR;
}

bool dp_is_functionalized(const char *target) {
    return strcmp(target, DP_HIGHER_ORDER "auto_functionalized_v2") == 0;
}

/* The first states a tensor's dtype as it was traced, which a host's autocast is free to change.
 * The others give a dtype, which the export has written into the nodes that use it. */
bool dp_is_left_out(const char *target) {
    return strcmp(target, OPERATOR "aten._assert_tensor_metadata.default") == 0 ||
           strcmp(target, OPERATOR "aten.promote_types.default") == 0 ||
           strncmp(target, OPERATOR "aten.result_type.", strlen(OPERATOR "aten.result_type.")) == 0;
}

static dp_status count_call(json_t *counts, const char *target) {
    if (dp_is_left_out(target) || dp_is_functionalized(target) || dp_is_vmap_call(target) ||
        dp_kind_for(target) != DP_CALL_OPERATOR)
        return DP_OK;
    const dp_text name = name_for(target);
    return dp_set_number(counts, name.text, dp_max_i64(dp_number_of(counts, name.text), 0) + 1);
}

static dp_status count_calls(json_t *counts, const json_t *graph) {
    const json_t *nodes = dp_field(graph, "nodes", JSON_ARRAY), *node, *input;
    DP_TRY(dp_status_of(nodes));
    size_t index, place;
    json_array_foreach(nodes, index, node) {
        const char *target = dp_text_field(node, "target");
        DP_TRY(dp_status_of(target));
        DP_TRY(count_call(counts, target));
        json_array_foreach(json_object_get(node, "inputs"), place, input) {
            const json_t *argument = json_object_get(input, "arg"),
                         *inner = json_object_get(argument, "as_graph");
            const char *wrapped = json_string_value(json_object_get(argument, "as_operator"));
            if (inner) DP_TRY(count_calls(counts, dp_field(inner, "graph", JSON_OBJECT)));
            if (wrapped) DP_TRY(count_call(counts, wrapped));
        }
    }
    return DP_OK;
}

static int by_name(const void *a, const void *b) {
    return strcmp(((const dp_program_operator *)a)->name, ((const dp_program_operator *)b)->name);
}

dp_status dp_list_operators(dp_model *model, const json_t *graph) {
    json_auto_t *counts = json_object();
    DP_TRY(count_calls(counts, graph));
    DP_TRY(DP_NEW_ITEMS(&model->arena, model->operators, json_object_size(counts)));
    const char *name;
    const json_t *count;
    json_object_foreach(counts, name, count) {
        dp_program_operator *listed = &model->operators[model->operator_count++];
        *listed = (dp_program_operator){dp_keep_text(model, name), (int)json_integer_value(count),
                                        !dp_op_named(name)};
        DP_TRY(dp_status_of(listed->name));
        model->missing_count += listed->is_missing;
    }
    qsort(model->operators, (size_t)model->operator_count, sizeof *model->operators, by_name);
    return DP_OK;
}
