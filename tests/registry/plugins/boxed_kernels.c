/* Kernels for a file to name. */
#include <libdispatch/kernel.h>
#include <libdispatch/kernel/plugin.h>
#include <libdispatch/libdispatch.h>

static dp_status twice(DP_UNUSED const dp_op *op, DP_UNUSED dp_context context,
                       const dp_value *arguments, dp_value *results) {
    results[0] = dp_tensor_value(dp_mul_scalar(arguments[0].tensor, dp_int(2)));
    return DP_OK;
}

static dp_status plus_one(const dp_op *op, dp_context context, const dp_value *arguments,
                          dp_value *results) {
    DP_TRY(dp_call_beneath(op, context, arguments, results));
    results[0] = dp_tensor_value(dp_add_scalar(results[0].tensor, dp_int(1)));
    return DP_OK;
}

DP_PLUGIN_KERNEL(twice);
DP_PLUGIN_KERNEL(plus_one);
