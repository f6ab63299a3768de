/* A graph's nodes, as instructions. */
#include "program/pt2/reader.h"

#include <libdispatch/internal/arguments.h>

static dp_status read_arithmetic(dp_graph_reader *scope, dp_instruction *instruction,
                                 const json_t *inputs, const json_t *outputs) {
    const int count = dp_arity(instruction->function);
    if (json_array_size(inputs) != (size_t)count || json_array_size(outputs) != 1)
        return DP_FAIL(DP_ERROR_FILE, "it must have %d operands and one result", count);
    dp_use *uses;
    DP_TRY(DP_NEW_ITEMS(dp_arena_of(scope), uses, count + 1));
    instruction->arguments = (dp_uses){uses, count};
    instruction->results = (dp_uses){uses + count, 1};
    for (int i = 0; i < count; i++) {
        DP_TRY(dp_read_use(scope, &uses[i],
                           dp_field(json_array_get(inputs, (size_t)i), "arg", JSON_OBJECT), 0));
        if (uses[i].value >= 0 ? uses[i].is_tensor : !dp_is_scalar(uses[i].constant))
            return DP_FAIL(DP_ERROR_FILE, "its operand %d is not a number", i);
    }
    DP_TRY(dp_read_definition(scope, &uses[count], json_array_get(outputs, 0)));
    return uses[count].items ? DP_FAIL(DP_ERROR_FILE, "its result is a list") : DP_OK;
}

/* run_decompositions turns `detach` into `alias`, and dissolves no_grad and autocast regions. A
 * node's metadata still says which function it came from, such as
 * "detach_1;method_descriptor.detach". */
static void restore_origin(dp_instruction *call, const json_t *node) {
    const char *origin =
        json_string_value(json_object_get(json_object_get(node, "metadata"), "torch_fn"));
    if (!origin) return;
    call->sets_grad_mode = strstr(origin, "wrap_with_set_grad_enabled");
    call->sets_autocast = strstr(origin, "wrap_with_autocast"); /* whose casts are now nodes */
    const dp_op *detach = dp_operator_for("torch.ops.aten.detach.default");
    if (detach && strstr(origin, ".detach") && strcmp(call->op->name, "aten::alias") == 0)
        call->op = detach;
}

static dp_status read_node(dp_graph_reader *scope, dp_instruction *instruction, const json_t *node,
                           const char *target) {
    const json_t *inputs = dp_field(node, "inputs", JSON_ARRAY),
                 *outputs = inputs ? dp_field(node, "outputs", JSON_ARRAY) : NULL;
    DP_TRY(dp_status_of(outputs));
    DP_TRY(dp_read_module(scope->reader, node));
    instruction->module = scope->reader->module;
    instruction->kind = dp_kind_for(target);
    if (instruction->kind == DP_DO_ARITHMETIC) {
        instruction->function = dp_arithmetic_named(target, strlen(target));
        return read_arithmetic(scope, instruction, inputs, outputs);
    }
    if (instruction->kind != DP_CALL_OPERATOR)
        return dp_read_regions(scope, instruction, inputs, outputs);
    instruction->op = dp_operator_for(target);
    if (!instruction->op)
        return DP_FAIL(DP_ERROR_NOT_FOUND, "no operator is named " DP_QUOTED, target);
    if (scope->reader->is_decomposed) restore_origin(instruction, node);
    return dp_read_call(scope, instruction, inputs, outputs);
}

/* Before PyTorch 2.11 a node has no name of its own. */
static const char *name_of(const json_t *node, const char *target) {
    const char *name = json_string_value(json_object_get(node, "name"));
    if (!name) name = dp_name_in(json_array_get(json_object_get(node, "outputs"), 0));
    return name ? name : target;
}

static dp_status list_node(json_t *listed, json_t *batched, const json_t *graph, json_t *node,
                           const char *target) {
    if (dp_is_left_out(target)) return DP_OK;
    if (dp_is_vmap_call(target)) return dp_lower_vmap_call(listed, batched, node, target);
    DP_TRY(dp_follow_batches(batched, graph, node, target));
    if (dp_is_functionalized(target)) return dp_lower_functionalized(listed, node);
    return json_array_append(listed, node) == 0 ? DP_OK : dp_fail_for_json_memory();
}

/* The nodes that become instructions, one each. */
static dp_status list_nodes(json_t *listed, const json_t *graph) {
    const json_t *nodes = dp_field(graph, "nodes", JSON_ARRAY);
    DP_TRY(dp_status_of(nodes));
    json_auto_t *batched = json_object();
    size_t index;
    json_t *node;
    json_array_foreach(nodes, index, node) {
        const char *target = dp_text_field(node, "target");
        DP_TRY(dp_status_of(target));
        if (list_node(listed, batched, graph, node, target) != DP_OK)
            return dp_fail_within("node", name_of(node, target));
    }
    return DP_OK;
}

static dp_status read_outputs(dp_graph_reader *scope) {
    const json_t *outputs = dp_field(scope->graph, "outputs", JSON_ARRAY), *output;
    dp_uses *uses = &scope->region->outputs;
    DP_TRY(dp_status_of(outputs));
    DP_TRY(DP_NEW_ITEMS(dp_arena_of(scope), uses->items, json_array_size(outputs)));
    size_t index;
    json_array_foreach(outputs, index, output) {
        DP_TRY(dp_read_use(scope, &uses->items[uses->count++], output, 0));
        if (uses->items[index].items)
            return DP_FAIL(DP_ERROR_FILE, "its output %zu is a list", index);
    }
    return DP_OK;
}

dp_status dp_read_graph(dp_graph_reader *scope) {
    dp_region *region = scope->region;
    json_auto_t *nodes = json_array();
    DP_TRY(list_nodes(nodes, scope->graph));
    DP_TRY(DP_NEW_ITEMS(dp_arena_of(scope), region->instructions, json_array_size(nodes)));
    size_t index;
    const json_t *node;
    json_array_foreach(nodes, index, node) {
        const char *target = dp_text_field(node, "target");
        dp_instruction *instruction = &region->instructions[region->count++];
        DP_TRY(dp_status_of(target));
        DP_TRY(dp_status_of(instruction->name =
                                dp_keep_text(scope->reader->model, name_of(node, target))));
        if (read_node(scope, instruction, node, target) != DP_OK)
            return dp_fail_within("node", instruction->name);
    }
    return read_outputs(scope);
}
