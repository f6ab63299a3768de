#include "extension/from_cxx.h"

#include "my_ops_kernels.h"
#include <libdispatch/ops_override.h>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
my_sum_and_product_result sum_and_product(dp_tensors pair, dp_ints shape, dp_scalar alpha) {
    const dp_tensor *a = dp_reshape(pair.tensors[0], shape),
                    *b = dp_reshape(pair.tensors[1], shape);
    return {dp_add_ex(a, b, alpha), dp_mul(a, b)};
}

my_sum_and_product_result call_from_cxx(const dp_tensor *a, const dp_tensor *b) {
    return my_sum_and_product(DP_TENSORS(a, b), DP_INTS(-1, 1));
}

dp_registration *swap_results_from_cxx(dp_key key) {
    const auto swapped = [](dp_context context, dp_tensors pair, dp_ints shape, dp_scalar alpha) {
        const auto beneath = my_beneath_sum_and_product(context, pair, shape, alpha);
        return my_sum_and_product_result{beneath.result_operator, beneath.sum};
    };
    return my_override_sum_and_product(key, "swapped", swapped, nullptr);
}

dp_tensor *ones_of_named_shape(int rows) {
    const dp_ints shape = DP_INTS(rows, 3);
    dp_ints other;
    other = DP_INTS(7, 9);
    return dp_ones(other) ? dp_ones(shape) : nullptr;
}

// NOLINTNEXTLINE(misc-no-recursion): each call must have a list of its own
dp_tensor *ones_after_recursion(int rows) {
    const dp_ints shape = DP_INTS(rows, 3);
    return rows == 0 || ones_after_recursion(rows - 1) ? dp_ones(shape) : nullptr;
}

dp_tensor *join_and_sum_by_name(const dp_tensor *a, const dp_tensor *b) {
    const dp_tensors pair = DP_TENSORS(a, b), swapped = DP_TENSORS(b, a);
    const dp_tensor *difference = dp_sub(dp_stack(pair, 0), dp_neg(dp_stack(swapped, 0)));
    const dp_value arguments[] = {dp_tensor_value(difference), DP_INTS(1)};
    dp_value result;
    const dp_status status = dp_call(dp_find("aten::sum.dim_IntList"), arguments, 2, &result, 1);
    return status == DP_OK ? result.tensor : nullptr;
}

dp_ints stale_shape(int rows) {
    const volatile int columns = 3; /* which keeps this from being a tail call */
    const dp_ints shape = DP_INTS(rows, 3);
    return columns == 3 ? shape : DP_ABSENT;
}
