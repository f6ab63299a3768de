/* Nodes that have subgraphs. Their inputs are, in order:
 *
 *     wrap_with_set_grad_enabled   enabled, graph, operands...
 *     wrap_with_autocast           device type, dtype, enabled, cache, graph, operands...
 *     cond                         predicate, graph, graph, list of operands
 *     while_loop                   graph, graph, list of carried values, list of other operands
 */
#include "program/pt2/reader.h"

static const json_t *argument_at(const json_t *inputs, size_t index) {
    return json_object_get(json_array_get(inputs, index), "arg");
}

static bool is_true_at(const json_t *inputs, size_t index) {
    return json_is_true(json_object_get(argument_at(inputs, index), "as_bool"));
}

static bool has_tensor_on(const json_t *graph, const char *device) {
    const char *name;
    const json_t *meta;
    json_object_foreach(json_object_get(graph, "tensor_values"), name, meta) {
        const char *type =
            json_string_value(json_object_get(json_object_get(meta, "device"), "type"));
        if (type && strcmp(type, device) == 0) return true;
    }
    return false;
}

/* It applies if it is for the exporting device, or for the program's. As in PyTorch, a dtype of
 * None is that device's default, and float32 switches it off. */
static dp_status read_autocast(dp_instruction *instruction, const json_t *inputs, dp_device own) {
    const char *device = dp_text_field(argument_at(inputs, 0), "as_string");
    DP_TRY(dp_status_of(device));
    const json_t *graph =
        json_object_get(json_object_get(argument_at(inputs, 4), "as_graph"), "graph");
    instruction->sets_autocast =
        has_tensor_on(graph, device) || strcmp(device, own.type == DP_CUDA ? "cuda" : "cpu") == 0;
    if (!is_true_at(inputs, 2)) return DP_OK;
    const json_t *code = json_object_get(argument_at(inputs, 1), "as_scalar_type");
    dp_dtype dtype = strcmp(device, "cpu") == 0 ? DP_BF16 : DP_F16;
    if (code) DP_TRY(dp_read_dtype(&dtype, code));
    if (dtype == DP_BF16 || dtype == DP_F16) instruction->autocast_dtype = dtype;
    return DP_OK;
}

/* Reads arguments or results into one flat list. */
static dp_status read_flat(dp_graph_reader *scope, dp_uses *flat, const json_t *list,
                           bool defines) {
    DP_ARENA(scratch);
    const int count = (int)json_array_size(list);
    dp_use *nested;
    int total = 0;
    DP_TRY(DP_NEW_ITEMS(&scratch, nested, count));
    for (int i = 0; i < count; i++) {
        const json_t *each = json_array_get(list, (size_t)i);
        DP_TRY(defines ? dp_read_definition(scope, &nested[i], each)
                       : dp_read_use(scope, &nested[i], each, 0));
        total += dp_items_of(&nested[i]).count;
    }
    DP_TRY(DP_NEW_ITEMS(dp_arena_of(scope), flat->items, total));
    for (int i = 0; i < count; i++) {
        const dp_uses items = dp_items_of(&nested[i]);
        for (int item = 0; item < items.count; item++)
            flat->items[flat->count++] = items.items[item];
    }
    return DP_OK;
}

static dp_status read_region(dp_reader *reader, dp_region *region, const json_t *argument) {
    const json_t *graph =
        dp_field(dp_field(argument, "as_graph", JSON_OBJECT), "graph", JSON_OBJECT);
    const json_t *inputs = dp_field(graph, "inputs", JSON_ARRAY);
    DP_TRY(dp_status_of(inputs));
    json_auto_t *values = json_object();
    dp_graph_reader scope = {reader, graph, values, region};
    DP_TRY(read_flat(&scope, &region->inputs, inputs, true));
    return dp_read_graph(&scope);
}

static dp_status check_counts(const dp_instruction *instruction) {
    const bool is_loop = instruction->kind == DP_WHILE_LOOP;
    const int operands = instruction->arguments.count - (instruction->kind == DP_IF_ELSE);
    for (int i = 0; i < instruction->region_count; i++) {
        const dp_region *region = &instruction->regions[i];
        const int results = is_loop && i == 0 ? 1 : instruction->results.count;
        /* A region that returns nothing may say that it returns None. */
        if (region->inputs.count != operands || region->outputs.count < results ||
            (is_loop && results > operands))
            return DP_FAIL(
                DP_ERROR_FILE,
                "it has %d operands and %d results, but a graph with %d inputs and %d outputs",
                operands, results, region->inputs.count, region->outputs.count);
    }
    return DP_OK;
}

dp_status dp_read_regions(dp_graph_reader *scope, dp_instruction *instruction, const json_t *inputs,
                          const json_t *outputs) {
    static const size_t first_graphs[] = {
        [DP_WITH_GRAD_MODE] = 1, [DP_WITH_AUTOCAST] = 4, [DP_IF_ELSE] = 1, [DP_WHILE_LOOP] = 0};
    const dp_instruction_kind kind = instruction->kind;
    const size_t first = first_graphs[kind], count = kind >= DP_IF_ELSE ? 2 : 1;
    if (json_array_size(inputs) < first + count)
        return DP_FAIL(DP_ERROR_FILE, "it has too few inputs");
    json_auto_t *operands = json_array();
    for (size_t i = 0; i < json_array_size(inputs); i++) {
        json_t *argument = dp_field(json_array_get(inputs, i), "arg", JSON_OBJECT);
        DP_TRY(dp_status_of(argument));
        const bool is_operand = i >= first + count || (i == 0 && kind == DP_IF_ELSE);
        if (is_operand && json_array_append(operands, argument) != 0)
            return dp_fail_for_json_memory();
    }
    instruction->sets_grad_mode = kind == DP_WITH_GRAD_MODE;
    instruction->grad_enabled = is_true_at(inputs, 0);
    if (kind == DP_WITH_AUTOCAST)
        DP_TRY(read_autocast(instruction, inputs, scope->reader->model->device));
    DP_TRY(read_flat(scope, &instruction->arguments, operands, false));
    DP_TRY(DP_NEW_ITEMS(dp_arena_of(scope), instruction->regions, count));
    for (size_t i = 0; i < count; i++)
        DP_TRY(read_region(scope->reader, &instruction->regions[instruction->region_count++],
                           argument_at(inputs, first + i)));
    DP_TRY(read_flat(scope, &instruction->results, outputs, true));
    return check_counts(instruction);
}
