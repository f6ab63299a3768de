/* One boxed kernel for all the operators that the backend lacks, those of extensions too.
 *
 * It runs in a scope of its own, so it releases nothing. A copy that fails is a NULL tensor, which
 * fails the call that it goes into, or the dispatcher's check of the results. Each argument gets a
 * copy of its own, so an operator does not see its write to one show in another. */
#include "toy.h"

#include <libdispatch/libdispatch.h>

static dp_tensor *move_tensor(const dp_tensor *tensor, dp_device device) {
    return tensor == DP_NONE ? DP_NONE : dp_to(tensor, (dp_options){.device = device});
}

static dp_tensors move_list(dp_tensors list, dp_device device) {
    const size_t bytes = (size_t)list.count * sizeof(dp_tensor *);
    const dp_tensor **items = dp_alloc(bytes);
    if (!items) return dp_failed_list();
    for (int i = 0; i < list.count; i++) items[i] = move_tensor(list.tensors[i], device);
    const dp_tensors moved = dp_new_list(dp_tensor_list(items, list.count));
    dp_free(items, bytes);
    return moved;
}

static dp_value move(dp_value value, dp_device device) {
    switch (value.tag) {
    case DP_TAG_TENSOR: return dp_tensor_value(move_tensor(value.tensor, device));
    case DP_TAG_TENSORS:
    case DP_TAG_OWNED_TENSORS: return move_list(value, device);
    case DP_TAG_DEVICE: return dp_device_value(device);
    default: return value;
    }
}

/* dp_deliver copies, and first gives an empty `out` the shape that its copy has taken. */
static dp_status write_back(const dp_parameter *parameter, dp_value argument, dp_value copy) {
    const dp_tensors targets = dp_tensors_in(&argument), copies = dp_tensors_in(&copy);
    for (int i = 0; i < targets.count; i++) {
        dp_tensor *target = (dp_tensor *)targets.tensors[i];
        if (target == DP_NONE) continue;
        dp_tensor *written = move_tensor(copies.tensors[i], dp_device_of(target));
        DP_TRY(dp_status_of(dp_deliver(dp_target_of(target, parameter->keyword), written)));
    }
    return DP_OK;
}

dp_status toy_run_on_cpu(const dp_op *op, dp_context context, const dp_value *arguments,
                         dp_value *results) {
    for (int i = 0; i < op->result_count; i++)
        if (!op->results[i].written && strchr(op->results[i].type, '('))
            return DP_FAIL(DP_ERROR_UNSUPPORTED,
                           "it gives a view, which a copy cannot stand in for");

    dp_value copies[DP_MAX_ARGUMENTS];
    for (int i = 0; i < op->argument_count; i++) copies[i] = move(arguments[i], dp_cpu());
    DP_TRY(dp_call_beneath(op, context, copies, results));

    for (int i = 0; i < op->argument_count; i++)
        if (op->arguments[i].written)
            DP_TRY(write_back(&op->arguments[i], arguments[i], copies[i]));
    /* The dispatcher itself returns a written argument. */
    for (int i = 0; i < op->result_count; i++)
        if (!op->results[i].written)
            results[i] = move(results[i], (dp_device){DP_PRIVATE_USE_1, 0});
    return DP_OK;
}
