/* The generated headers serve C++: for callers, for kernels and for overrides. */
#include "extension/from_cxx.h"
#include "support/tensors.h"

TEST(cxx_calls_a_kernel_in_cxx) {
    const my_sum_and_product_result result = call_from_cxx(T("[1, 2]"), T("[3, 4]"));
    assert_tensor(result.sum, "[[4], [6]]");
    assert_tensor(result.result_operator, "[[3], [8]]");
}

TEST(a_lambda_is_an_override) {
    assert_ok(my_register());
    dp_registration *override = swap_results_from_cxx((dp_key)device.type);
    assert_tensor(call_from_cxx(T("[1, 2]"), T("[3, 4]")).sum, "[[3], [8]]");
    dp_unregister(override);
}
