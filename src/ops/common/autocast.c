/* The Autocast kernel of each operator that has a policy. */
#include "ops/common/autocast.h"

#include "dispatch/autocast_state.h"
#include <libdispatch/internal/glue.h>

/* As in PyTorch, autocast leaves float64 alone. It also skips a CPU tensor in a device's call,
 * which is a number that is promoted anyway. */
static bool is_eligible(const dp_tensor *tensor, dp_device_type type) {
    return dp_is_tensor(tensor) && tensor->impl->device.type == type &&
           dp_is_floating(tensor->impl->dtype) && tensor->impl->dtype != DP_F64;
}

static dp_device_type device_type_of(dp_keys keys) {
    return (dp_device_type)(dp_highest_key(keys & DP_BACKEND_KEYS) % (DP_KEY_SPARSE_CPU - DP_CPU));
}

/* Returns the dtype of the eligible tensors if they agree, and otherwise float32, which holds any
 * of them. */
static dp_dtype widest_dtype(const dp_op *op, const dp_value *arguments, dp_device_type type) {
    dp_dtype widest = DP_ANY_DTYPE;
    for (int i = 0; i < op->argument_count; i++) {
        const dp_tensors tensors = dp_tensors_in(&arguments[i]);
        for (int each = 0; each < tensors.count; each++) {
            if (!is_eligible(tensors.tensors[each], type)) continue;
            if (widest && widest != tensors.tensors[each]->impl->dtype) return DP_F32;
            widest = tensors.tensors[each]->impl->dtype;
        }
    }
    return widest;
}

/* Replaces each eligible tensor in `value` with a tensor of `dtype`, which the scope owns. */
static dp_status cast(dp_value *value, dp_device_type type, dp_dtype dtype) {
    const dp_tensors tensors = dp_tensors_in(value);
    if (tensors.count == 0) return DP_OK;
    const dp_tensor *only, **items = &only;
    if (dp_is_list(*value)) items = dp_scratch(tensors.count, sizeof(dp_tensor *));
    DP_TRY(dp_status_of(items));
    for (int i = 0; i < tensors.count; i++) {
        items[i] = tensors.tensors[i];
        if (is_eligible(items[i], type)) items[i] = dp_to(items[i], (dp_options){.dtype = dtype});
        DP_TRY(dp_status_of(items[i]));
    }
    *value = dp_is_list(*value) ? dp_tensor_list(items, tensors.count) : dp_tensor_value(*items);
    return DP_OK;
}

/* The generator guarantees that the first argument is a tensor, and that there is a `dtype`. */
static void ask_for_float32(const dp_op *op, dp_value *arguments, dp_device_type type) {
    if (!is_eligible(dp_unbox_tensor(arguments[0]), type)) return;
    for (int i = 1; i < op->argument_count; i++)
        if (strcmp(op->arguments[i].name, "dtype") == 0 && dp_is_absent(arguments[i]))
            arguments[i] = dp_dtype_value(DP_F32);
}

static dp_cast_policy policy_on(const dp_cast_policies *policies, dp_device_type type) {
    return type == DP_CPU ? policies->on_cpu : policies->elsewhere;
}

dp_status dp_cast_arguments(const dp_op *op, const dp_cast_policies *policies, dp_device_type type,
                            dp_dtype dtype, dp_value *arguments) {
    DP_TRY(dp_check_autocast(dtype));
    switch (policy_on(policies, type)) {
    case DP_CAST_NONE:
    case DP_CAST_INNER: return DP_OK;
    case DP_CAST_FLOAT32_RESULT: ask_for_float32(op, arguments, type); return DP_OK;
    case DP_CAST_FLOAT32: dtype = DP_F32; break;
    case DP_CAST_WIDEST: dtype = widest_dtype(op, arguments, type); break;
    case DP_CAST_LOWER: break;
    }
    for (int i = 0; i < op->argument_count; i++) DP_TRY(cast(&arguments[i], type, dtype));
    return DP_OK;
}

dp_status dp_cast_by_policy(const dp_op *op, dp_context context, const dp_value *arguments,
                            dp_value *results) {
    const dp_device_type type = device_type_of(context.keys);
    const dp_dtype dtype = dp_autocast_dtype(type);
    if (policy_on(context.kernel->user, type) == DP_CAST_INNER)
        return dp_call_beneath(op, context, arguments, results);

    /* Autocast is off for the operators that this operator calls, since its policy has already
     * applied. */
    DP_EXCLUDE_KEYS(dp_autocast_keys());
    if (!dtype) return dp_call_beneath(op, context, arguments, results);

    dp_value converted[DP_MAX_ARGUMENTS];
    memcpy(converted, arguments, (size_t)op->argument_count * sizeof *arguments);
    DP_TRY(dp_cast_arguments(op, context.kernel->user, type, dtype, converted));
    return dp_call_beneath(op, context, converted, results);
}
