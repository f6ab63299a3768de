/* One call of an operator: from a run's values to arguments, and from results back to values. */
#include "program/run.h"

#include "base/watch.h"
#include "tensor/tensor.h"
#include <libdispatch/internal/arguments.h>
#include <libdispatch/internal/frame.h>
#include <libdispatch/ops.h>

dp_status dp_define_value(dp_run *run, const dp_use *place, dp_value value) {
    const bool is_tensor = value.tag == DP_TAG_TENSOR;
    if (is_tensor) DP_TRY(dp_status_of(value.tensor));
    if (place->value < 0) {
        if (is_tensor) dp_release(value.tensor);
        return DP_OK;
    }
    if (place->is_tensor ? !is_tensor : !dp_is_scalar(value))
        return DP_FAIL(DP_ERROR_ARGUMENT, "it has %s where the program needs a %s",
                       dp_value_text(value).text, place->is_tensor ? "tensor" : "number");
    run->values[place->value] = value;
    return DP_OK;
}

dp_status dp_copy_value(dp_run *run, const dp_use *place, dp_value value) {
    if (value.tag == DP_TAG_TENSOR) value.tensor = dp_ref(value.tensor);
    return dp_define_value(run, place, value);
}

/* The loader has seen to it that tensors and numbers are each in lists of their own kind. */
static dp_value list_of(const dp_run *run, const dp_use *list, void *room) {
    dp_value made = list->constant;
    const dp_tensor **tensors = room;
    int64_t *ints = room;
    dp_scalar *scalars = room;
    for (int i = 0; i < made.count; i++) {
        const dp_value item = dp_value_of(run, &list->items[i]);
        if (made.tag == DP_TAG_TENSORS) tensors[i] = dp_is_absent(item) ? DP_NONE : item.tensor;
        else if (made.tag == DP_TAG_SCALARS) scalars[i] = item;
        else if (item.tag != DP_TAG_FLOAT) ints[i] = item.integer;
        else return item; /* which the call refuses by name */
    }
    made.ints = room;
    return made;
}

/* Python lets a bool stand for an int or a float, and an int for a bool. */
static dp_value as_number_for(const dp_parameter *parameter, dp_value value) {
    if (dp_has_tag(value, parameter->tags) || value.tag == DP_TAG_FLOAT) return value;
    return parameter->tags & DP_TAG_BIT(DP_TAG_BOOL) ? dp_bool(value.integer)
                                                     : dp_int(value.integer);
}

/* A number promotes as it would beside the call's first tensor. */
static dp_status wrap_numbers(const dp_op *op, dp_value *arguments, dp_device device) {
    const dp_tensor *first = NULL;
    for (int i = op->argument_count - 1; i >= 0; i--)
        if (arguments[i].tag == DP_TAG_TENSOR) first = arguments[i].tensor;
    for (int i = 0; i < op->argument_count; i++) {
        if (!dp_is_scalar(arguments[i]) || !(op->arguments[i].tags & DP_TAG_BIT(DP_TAG_TENSOR)))
            continue;
        const dp_options options = {.dtype = dp_scalar_dtype(arguments[i]), .device = device};
        const dp_tensor *wrapped = first ? dp_wrapped_number(arguments[i], first)
                                         : dp_scalar_tensor_ex(arguments[i], options);
        if (op->devices == DP_ONE_DEVICE) wrapped = dp_to(wrapped, (dp_options){.device = device});
        DP_TRY(dp_status_of(wrapped));
        if (!first) first = wrapped;
        arguments[i] = dp_tensor_value(wrapped);
    }
    return DP_OK;
}

/* as_strided may reach beyond its argument, so a copy serves only if that has no gaps. */
static dp_status restore_layout(const dp_run *run, const dp_instruction *call, dp_value *self) {
    dp_placement wanted;
    if (!dp_departs_from(run, call->layout, self->tensor, &wanted)) return DP_OK;
    const dp_geometry *geometry = &wanted.geometry;
    int64_t extent;
    DP_TRY(dp_check_geometry(geometry, &extent));
    if (call->may_copy && extent == self->tensor->impl->numel)
        return dp_status_of(self->tensor = dp_copy_to_placement(self->tensor, &wanted));
    return DP_FAIL(
        DP_ERROR_SHAPE,
        "as_strided is given a tensor that was exported with strides %s, but has %s here",
        dp_value_text(dp_int_list(geometry->strides, geometry->ndim)).text,
        dp_value_text(dp_peek_strides(self->tensor)).text);
}

/* Results pass to the run's scope, and the tensors that were made as arguments are released. */
static DP_NOINLINE dp_status call_with_temporaries(dp_run *run, const dp_instruction *call,
                                                   dp_value *arguments, dp_value *results) {
    DP_SCOPE;
    const dp_op *op = call->op;
    if (call->layout) DP_TRY(restore_layout(run, call, &arguments[0]));
    if (call->wraps_numbers) DP_TRY(wrap_numbers(op, arguments, run->model->device));
    DP_TRY(dp_call(op, arguments, op->argument_count, results, op->result_count));
    for (int i = 0; i < op->result_count; i++) {
        if (results[i].tag == DP_TAG_TENSOR) results[i].tensor = dp_escape(results[i].tensor);
        else results[i] = dp_escape_list(results[i]); /* which passes any other value through */
    }
    return DP_OK;
}

static dp_status define_items(dp_run *run, const dp_use *places, dp_value list) {
    const bool are_tensors = dp_is_list(list);
    if ((!are_tensors && !dp_is_ints(list)) || list.count != places->constant.count)
        return DP_FAIL(DP_ERROR_SHAPE, "it gave %s, but the program was exported for a list of %d",
                       dp_value_text(list).text, places->constant.count);
    for (int i = 0; i < list.count; i++)
        DP_TRY(
            dp_copy_value(run, &places->items[i],
                          are_tensors ? dp_tensor_value(list.tensors[i]) : dp_int(list.ints[i])));
    return DP_OK;
}

DP_NOINLINE dp_status dp_call_operator(dp_run *run, const dp_instruction *call) {
    const dp_op *op = call->op;
    dp_value arguments[DP_MAX_ARGUMENTS] = {0}, results[DP_MAX_RESULTS], *room = run->room;
    for (int i = 0; i < op->argument_count; i++) {
        const dp_use *use = &call->arguments.items[i];
        arguments[i] = use->items ? list_of(run, use, room) : dp_value_of(run, use);
        if (use->items) room += use->constant.count;
        else if (dp_is_scalar(arguments[i]) && !(op->arguments[i].tags & DP_TAG_BIT(DP_TAG_TENSOR)))
            arguments[i] = as_number_for(&op->arguments[i], arguments[i]);
    }
    const bool has_temporaries = call->layout || call->wraps_numbers;
    DP_TRY(has_temporaries ? call_with_temporaries(run, call, arguments, results)
                           : dp_call(op, arguments, op->argument_count, results, op->result_count));
    for (int i = 0; i < op->result_count; i++) {
        const dp_use *place = &call->results.items[i];
        const bool is_borrowed = op->results[i].written && !has_temporaries;
        if (place->items) DP_TRY(define_items(run, place, results[i]));
        else DP_TRY((is_borrowed ? dp_copy_value : dp_define_value)(run, place, results[i]));
        dp_release_list(results[i]);
    }
    return DP_OK;
}
