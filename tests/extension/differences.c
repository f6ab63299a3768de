#include "extension/differences.h"

typedef struct invocation {
    const dp_op *op;
    int count;
    dp_value arguments[DP_MAX_ARGUMENTS];
} invocation;

static bool holds_float64(dp_value value) {
    return value.tag == DP_TAG_TENSOR && dp_dtype_of(value.tensor) == DP_F64;
}

/* A number to which each element of each float64 result adds with a weight of its own. */
static dp_tensor *weighted_sum(invocation call) {
    if (call.op->arguments[0].written)
        call.arguments[0].tensor = dp_clone(call.arguments[0].tensor);
    dp_value results[DP_MAX_RESULTS];
    assert_ok(dp_call(call.op, call.arguments, call.count, results, DP_MAX_RESULTS));
    dp_tensor *sum = T("f64 0");
    for (int i = 0; i < call.op->result_count; i++) {
        if (!holds_float64(results[i])) continue;
        dp_tensor *indices = counting(DP_F64, dp_sizes(results[i].tensor));
        dp_tensor *weights = dp_sqrt(dp_add_scalar(indices, dp_float(0.5 + i)));
        sum = dp_add(sum, dp_sum(dp_mul(results[i].tensor, weights)));
    }
    return sum;
}

static double *slopes_of(invocation call, int input) {
    const double step = 1e-6;
    const dp_tensor *original = call.arguments[input].tensor;
    double *slopes = new_values(dp_numel(original));
    for (int64_t element = 0; element < dp_numel(original); element++)
        for (int side = -1; side <= 1; side += 2) {
            DP_SCOPE;
            double *values = values_of(original);
            values[element] += side * step;
            call.arguments[input].tensor = from_values(values, DP_F64, dp_sizes(original));
            slopes[element] += side * *values_of(weighted_sum(call)) / (2 * step);
        }
    return slopes;
}

static dp_tensor *gradient_of(invocation call, int input, bool is_alone) {
    for (int i = 0; i < call.count; i++)
        if (holds_float64(call.arguments[i]) && (i == input || !is_alone))
            call.arguments[i].tensor = dp_require_grad(dp_clone(call.arguments[i].tensor));
    assert_ok(dp_backward(weighted_sum(call)));
    return dp_grad(call.arguments[input].tensor);
}

void check_gradients(source_line where, const char *name, dp_value arguments) {
    DP_SCOPE;
    invocation call = {dp_find(name), arguments.count, {DP_ABSENT}};
    if (!call.op) fail_at(where, "%s", dp_error_message());
    memcpy(call.arguments, arguments.scalars, (size_t)call.count * sizeof(dp_value));
    int checked = 0;
    for (int input = 0; input < call.count; input++) {
        if (!holds_float64(call.arguments[input])) continue;
        checking("the gradient of %s in %s", call.op->arguments[input].name, name);
        const double *slopes = slopes_of(call, input);
        for (int is_alone = 0; is_alone < 2; is_alone++, checked++) {
            const dp_tensor *gradient = gradient_of(call, input, is_alone);
            check_shape(where, gradient, dp_sizes(call.arguments[input].tensor));
            check_values(where, gradient, slopes, (tolerance){1e-6, 1e-6});
        }
    }
    if (!checked) fail_at(where, "%s is given no float64 tensor", name);
}
