/* What follows from a program's code: which of its tensors a run writes, which views can be copies,
 * and when each value is released. */
#include "program/model.h"

#include "dispatch/library.h"

typedef struct analysis {
    dp_model *model;
    int *bases;       /* for each value, the first one over the same memory */
    bool *is_written; /* for each base: by the instruction in hand, or a later one */
    bool *is_used;    /* by an instruction after the one in hand */
} analysis;

static void mark_written(analysis *a, dp_use *use) {
    const dp_uses items = dp_items_of(use);
    for (int i = 0; i < items.count; i++)
        if (items.items[i].value >= 0) a->is_written[a->bases[items.items[i].value]] = true;
}

static void share_base(analysis *a, dp_use *alias, const dp_use *original) {
    const dp_uses items = dp_items_of(alias);
    for (int i = 0; i < items.count && original->value >= 0; i++)
        if (items.items[i].value >= 0) a->bases[items.items[i].value] = a->bases[original->value];
}

static bool is_named(const dp_parameter *parameter, const char *name) {
    return strcmp(parameter->name, name) == 0;
}

/* ATen's schemas of batch norm and instance norm do not say that they write their statistics. */
static bool updates_statistics(const dp_instruction *call) {
    if (strstr(call->op->name, "_functional") || strstr(call->op->name, "_backward")) return false;
    for (int i = 0; i < call->arguments.count; i++) {
        const dp_parameter *parameter = &call->op->arguments[i];
        const dp_use *argument = &call->arguments.items[i];
        if (is_named(parameter, "training") || is_named(parameter, "use_input_stats"))
            return argument->value >= 0 || argument->constant.integer;
    }
    return false;
}

/* The letter in `Tensor(a!)`, or 0. */
static int alias_set(const dp_parameter *parameter) {
    const char *annotation = strchr(parameter->type, '(');
    return annotation ? annotation[1] : 0;
}

/* These may return their argument, though their schemas do not say so. */
static bool may_return_self(const dp_op *op) {
    static const char *const parts[] = {"::type_as",     "dropout",     "::atleast_",
                                        "::sum_to_size", "unsafe_view", "unsafe_split",
                                        "unsafe_chunk"};
    for (int i = 0; i < DP_COUNT(parts); i++)
        if (strstr(op->name, parts[i]))
            return dp_is_built_in_name(op->name) && op->result_count == 1;
    return false;
}

static void trace_call(analysis *a, const dp_instruction *call) {
    const dp_op *op = call->op;
    if (may_return_self(op)) share_base(a, &call->results.items[0], &call->arguments.items[0]);
    for (int i = 0; i < op->argument_count; i++)
        for (int result = 0; alias_set(&op->arguments[i]) && result < op->result_count; result++)
            if (alias_set(&op->results[result]) == alias_set(&op->arguments[i]))
                share_base(a, &call->results.items[result], &call->arguments.items[i]);
}

static void note_writes(analysis *a, const dp_instruction *call) {
    for (int i = 0; i < call->op->argument_count; i++) {
        const dp_parameter *parameter = &call->op->arguments[i];
        const bool is_statistic =
            is_named(parameter, "running_mean") || is_named(parameter, "running_var");
        if (parameter->written || (is_statistic && updates_statistics(call)))
            mark_written(a, &call->arguments.items[i]);
    }
}

static void trace_aliases(analysis *a, const dp_region *region) {
    for (const dp_instruction *each = region->instructions;
         each < region->instructions + region->count; each++) {
        if (each->kind == DP_CALL_OPERATOR) trace_call(a, each);
        const dp_use *operands = each->arguments.items + (each->kind == DP_IF_ELSE);
        for (int which = 0; which < each->region_count; which++) {
            const dp_region *inner = &each->regions[which];
            for (int i = 0; i < inner->inputs.count; i++)
                share_base(a, &inner->inputs.items[i], &operands[i]);
            trace_aliases(a, inner);
            for (int i = 0; each->region_count == 1 && i < each->results.count; i++)
                share_base(a, &each->results.items[i], &inner->outputs.items[i]);
        }
    }
}

/* Note [Exported strides]
 * A graph is right for the strides that its tensors had as it was traced. They decide whether
 * `reshape` gives a view, and the export drops a `contiguous` that does nothing. So an input with
 * other strides is copied into the exported ones.
 *
 * A kernel here may still choose another layout than PyTorch's did on the exporting device. Then
 * `view` would fail, so it becomes `reshape`, unless that memory is written later. And `as_strided`
 * would read other elements, so its argument is copied as an input is. */
static void relax_view(const analysis *a, dp_instruction *call) {
    const bool is_view = strcmp(call->op->name, "aten::view") == 0;
    if (!is_view && !call->layout) return;
    const int self = call->arguments.items[0].value;
    if (self < 0 || a->is_written[a->bases[self]]) return;
    const dp_op *reshape = dp_op_named("aten::reshape");
    if (is_view && reshape) call->op = reshape;
    call->may_copy = true;
}

static int count_items(dp_uses uses) {
    int count = 0;
    for (int i = 0; i < uses.count; i++) count += dp_items_of(&uses.items[i]).count;
    return count;
}

/* Marks the values as used. Those that were not are released by `last`, unless it is NULL. */
static void note_uses(analysis *a, dp_uses uses, dp_instruction *last) {
    for (int i = 0; i < uses.count; i++) {
        const dp_uses items = dp_items_of(&uses.items[i]);
        for (const dp_use *use = items.items; use < items.items + items.count; use++) {
            if (use->value < a->model->weight_count || a->is_used[use->value]) continue;
            a->is_used[use->value] = true;
            if (last && use->is_tensor) last->released[last->released_count++] = use->value;
        }
    }
}

static dp_status plan_region(analysis *a, const dp_region *region) {
    note_uses(a, region->outputs, NULL);
    for (int i = region->count - 1; i >= 0; i--) {
        dp_instruction *each = &region->instructions[i];
        const int items = count_items(each->arguments);
        a->model->most_items = (int)dp_max_i64(a->model->most_items, items);
        DP_TRY(DP_NEW_ITEMS(&a->model->arena, each->released, items + count_items(each->results)));
        note_uses(a, each->results, each);
        note_uses(a, each->arguments, each);
        if (each->kind == DP_CALL_OPERATOR) {
            note_writes(a, each);
            relax_view(a, each);
            a->model->shows_offsets |= each->layout != NULL;
        }
        for (int which = 0; which < each->region_count; which++)
            DP_TRY(plan_region(a, &each->regions[which]));
    }
    return DP_OK;
}

dp_status dp_analyze_model(dp_model *model) {
    DP_ARENA(scratch);
    analysis a = {.model = model};
    DP_TRY(DP_NEW_ITEMS(&scratch, a.bases, model->value_count));
    DP_TRY(DP_NEW_ITEMS(&scratch, a.is_written, model->value_count));
    DP_TRY(DP_NEW_ITEMS(&scratch, a.is_used, model->value_count));
    DP_TRY(DP_NEW_ITEMS(&model->arena, model->is_written, model->storage_count));
    for (int i = 0; i < model->value_count; i++) a.bases[i] = i;
    trace_aliases(&a, &model->graph);
    DP_TRY(plan_region(&a, &model->graph));

    for (int i = 0; i < model->input_count; i++)
        model->inputs[i].is_written = a.is_written[model->graph.inputs.items[i].value];
    for (int i = 0; i < model->mutation_count; i++)
        if (!model->mutations[i].is_of_input) a.is_written[model->mutations[i].target] = true;
    for (int i = 0; i < model->weight_count; i++)
        if (a.is_written[i])
            model->writes_state = model->is_written[model->weights[i].storage] = true;
    return DP_OK;
}
