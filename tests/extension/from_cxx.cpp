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
