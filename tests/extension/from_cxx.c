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

TEST(a_list_lasts_to_the_end_of_its_block_as_in_c) {
    for (int rows = 1; rows < 40; rows += 19) {
        assert_shape(ones_of_named_shape(rows), rows, 3);
        assert_shape(ones_after_recursion(rows), rows, 3);
    }
    assert_tensor(join_and_sum_by_name(T("[1, 2, 3]"), T("[10, 20, 30]")), "[66, 66]");
}

TEST(one_that_a_later_list_has_replaced_is_an_error_and_not_that_list) {
    dp_ints shapes[20];
    for (volatile int i = 0; i < DP_COUNT(shapes); i++) shapes[i] = stale_shape(i + 1);
    for (int i = 0; i < DP_COUNT(shapes) - 1; i++)
        assert_fails(dp_ones(shapes[i]), DP_ERROR_ARGUMENT, "size is NULL or invalid");
}
