#include "opcheck/sample.h"

#include "base/error.h"
#include "dispatch/autocast_state.h"
#include <stdarg.h>
#include <stdio.h>

dp_status dp_add_named_tensor(dp_named_tensors *list, dp_tensor *tensor,
                              const dp_parameter *parameter, const char *name, ...) {
    DP_TRY(dp_status_of(tensor));
    if (list->count == DP_MOST_SAMPLE_TENSORS)
        return DP_FAIL(DP_ERROR_ARGUMENT, "the sample has over %d inputs or outputs",
                       DP_MOST_SAMPLE_TENSORS);
    dp_named_tensor *item = &list->items[list->count++];
    item->tensor = tensor;
    item->parameter = parameter;
    va_list arguments;
    va_start(arguments, name);
    vsnprintf(item->name, sizeof item->name, name, arguments);
    va_end(arguments);
    return dp_check_strided(item->name, tensor->impl);
}

static dp_status add_value(dp_named_tensors *list, const dp_parameter *parameter, const char *name,
                           dp_value value) {
    const dp_tensors tensors = dp_tensors_in(&value);
    for (int i = 0; i < tensors.count; i++) {
        dp_tensor *tensor = (dp_tensor *)tensors.tensors[i];
        if (value.tag == DP_TAG_TENSOR)
            DP_TRY(dp_add_named_tensor(list, tensor, parameter, "%s", name));
        else if (tensor != DP_NONE)
            DP_TRY(dp_add_named_tensor(list, tensor, parameter, "%s[%d]", name, i));
    }
    return DP_OK;
}

static dp_status add_result(dp_named_tensors *outputs, const dp_op *op, int index, dp_value value) {
    const dp_parameter *result = &op->results[index];
    char name[64];
    if (*result->name) snprintf(name, sizeof name, "%s", result->name);
    else if (op->result_count == 1) snprintf(name, sizeof name, "result");
    else snprintf(name, sizeof name, "result%d", index);
    if (value.tag == DP_TAG_DEVICE) return DP_OK; /* it may rightly differ between devices */
    if (dp_is_ints(value))
        value = dp_tensor_value(dp_from_data(value.ints, DP_I64, DP_INTS(value.count)));
    else if (value.tag != DP_TAG_TENSOR && !dp_is_list(value) && !dp_is_absent(value))
        value = dp_tensor_value(
            dp_from_data(&value.integer, value.tag == DP_TAG_FLOAT ? DP_F64 : DP_I64, DP_INTS()));
    return add_value(outputs, result, name, value);
}

/* The same value with the list's next tensors in it. */
static dp_value substitute(dp_value value, const dp_named_tensor **next) {
    if (value.tag == DP_TAG_TENSOR) return dp_tensor_value((*next)++->tensor);
    if (!dp_is_list(value)) return value;
    const dp_tensor *items[DP_MOST_SAMPLE_TENSORS];
    for (int i = 0; i < value.count; i++)
        items[i] = value.tensors[i] == DP_NONE ? DP_NONE : (*next)++->tensor;
    return dp_new_list(dp_tensor_list(items, value.count));
}

static void restore_random_state(dp_random_state *const *outer) {
    dp_this_thread.opcheck_random_state = *outer;
}

/* Each call draws the same random numbers, on any device, and touches no generator. */
static dp_status call_repeatably(const dp_op *op, const dp_value *arguments, dp_value *results) {
    dp_random_state state = {0, 0};
    __attribute__((cleanup(restore_random_state), unused)) dp_random_state *const outer =
        dp_this_thread.opcheck_random_state;
    dp_this_thread.opcheck_random_state = &state;
    return dp_call(op, arguments, op->argument_count, results, DP_MAX_RESULTS);
}

dp_status dp_run_sample(const dp_sample *sample, const dp_named_tensors *inputs, dp_device device,
                        dp_named_tensors *outputs) {
    const dp_op *op = sample->op;
    dp_value arguments[DP_MAX_ARGUMENTS], results[DP_MAX_RESULTS];
    const dp_named_tensor *next = inputs->items;
    for (int i = 0; i < op->argument_count; i++) {
        arguments[i] = substitute(sample->arguments.values[i], &next);
        if (op->arguments[i].tags & DP_TAG_BIT(DP_TAG_DEVICE) &&
            !dp_same_device(device, sample->device))
            arguments[i] = dp_device_value(device);
    }
    DP_TRY(call_repeatably(op, arguments, results));

    outputs->count = 0;
    for (int i = 0; i < op->result_count; i++)
        if (!op->results[i].written) DP_TRY(add_result(outputs, op, i, results[i]));
    for (const dp_named_tensor *each = inputs->items; each < next; each++)
        if (each->parameter->written)
            DP_TRY(dp_add_named_tensor(outputs, each->tensor, each->parameter, "%s", each->name));
    return DP_OK;
}

static dp_status describe_sample(dp_sample *sample) {
    const dp_op *op = sample->op;
    for (int i = 0; i < op->argument_count; i++) {
        const dp_value value = sample->arguments.values[i];
        if (dp_tensors_in(&value).count > DP_MOST_SAMPLE_TENSORS)
            return DP_FAIL(DP_ERROR_ARGUMENT, "%s has over %d tensors", op->arguments[i].name,
                           DP_MOST_SAMPLE_TENSORS);
        DP_TRY(add_value(&sample->inputs, &op->arguments[i], op->arguments[i].name, value));
        if (value.tag == DP_TAG_DEVICE) sample->device = value.device;
    }
    for (int i = 0; i < sample->inputs.count; i++) {
        const dp_tensor *input = sample->inputs.items[i].tensor;
        if (sample->device.type == DP_CPU) sample->device = input->impl->device;
        sample->has_gradients |= dp_requires_grad(input);
    }
    if (sample->device.type != DP_META) return DP_OK;
    return DP_FAIL(DP_ERROR_ARGUMENT, "the sample is on the meta device, and so has no values");
}

static void restore_expectation(const bool *before) {
    dp_this_thread.expects_failures = *before;
}

/* A check makes calls that an operator may refuse, so only its verdict is a failure of the host's.
 */
static dp_status run_expecting_failures(dp_status (*check)(const dp_sample *sample),
                                        dp_sample *sample) {
    DP_GUARD(bool, dp_this_thread.expects_failures, restore_expectation);
    dp_this_thread.expects_failures = true;
    return describe_sample(sample) == DP_OK && check(sample) == DP_OK
               ? DP_OK
               : dp_annotate_error(sample->op->name);
}

dp_status dp_run_opcheck(const char *caller, dp_status (*check)(const dp_sample *sample),
                         const dp_op *op, const dp_value *arguments, int count) {
    if (!op) return dp_fail_on_null(caller, "op");
    dp_sample sample = {.op = op, .device = dp_cpu()};
    DP_TRY(dp_check_arguments(op, arguments, count, &sample.arguments));

    DP_SCOPE;
    DP_GUARD(bool, dp_set_grad_enabled(true), dp_set_grad_enabled_at);
    DP_EXCLUDE_KEYS(dp_autocast_keys());
    dp_saved_error callers;
    dp_save_error(&callers);
    if (run_expecting_failures(check, &sample) != DP_OK) {
        dp_trace_error(caller);
        return dp_annotate_error(caller);
    }
    dp_restore_error(&callers);
    return DP_OK;
}
