/* resize_, view.dtype and the operators that give sizes. */
#include "support/tensors.h"

#include <libdispatch/autograd.h>

TEST(growth_keeps_the_elements_in_the_order_of_the_storage) {
    dp_tensor *x = dp_clone(T("[[1, 2], [3, 4]]"));
    assert_ok(dp_resize_(x, DP_INTS(1)));
    for (int64_t size = 5; size < 5000; size *= 3) {
        assert_ok(dp_resize_(x, DP_INTS(size, 2)));
        assert_strides(x, 2, 1);
        DP_SCOPE;
        assert_tensor(dp_narrow(x, 0, 0, 2), "[[1, 2], [3, 4]]");
        assert_ok(dp_fill_(dp_select(x, 0, -1), dp_int(7)));
    }
    assert_ok(dp_resize_ex_(x, DP_INTS(100, 3, 4, 5), DP_CHANNELS_LAST));
    assert_strides(x, 60, 1, 15, 3);
}

TEST(an_empty_tensor_grows_whoever_holds_it) {
    dp_tensor *x = dp_empty_ex(DP_INTS(0), as(DP_F32), DP_ANY_FORMAT), *same = dp_ref(x);
    const dp_tensor *view = dp_alias(x);
    assert_ok(dp_fill_(dp_resize_(x, DP_INTS(2)), dp_int(3)));
    assert_tensor(same, "[3, 3]");
    assert_shape(view, 0);
}

TEST(a_view_is_resized_within_its_base) {
    dp_tensor *x = T("[1, 2, 3, 4]"), *view = dp_narrow(x, 0, 1, 1);
    assert_ok(dp_neg_(dp_resize_(view, DP_INTS(3))));
    assert_tensor(x, "[1, -2, -3, -4]");
    assert_fails(dp_resize_(view, DP_INTS(4)), DP_ERROR_ARGUMENT, "from shape 3 to 4", "a view");
    assert_fails(dp_resize_(x, DP_INTS(5)), DP_ERROR_ARGUMENT, "shares its memory");
    assert_tensor(view, "[-2, -3, -4]");
}

TEST(a_saved_tensor_cannot_move_or_change_unnoticed) {
    dp_tensor *x = dp_clone(T("[1, 2]")), *w = leaf("[3, 4]");
    const dp_tensor *loss = dp_sum(dp_mul(w, x));
    assert_fails(dp_resize_(x, DP_INTS(3)), DP_ERROR_ARGUMENT, "a saved tensor");
    assert_ok(dp_resize_(x, DP_INTS(1)));
    assert_fails(dp_backward(loss), DP_ERROR_AUTOGRAD, "modified in place");
    assert_ok(dp_resize_(w, DP_INTS(2)));
    assert_fails(dp_resize_(w, DP_INTS(1)), DP_ERROR_AUTOGRAD, "requires gradients");
}

TEST(external_memory_does_not_grow) {
    float data[] = {1, 2, 3};
    dp_tensor *x = dp_wrap(data, DP_F32, DP_INTS(3), DP_ABSENT, dp_cpu(), NULL, NULL);
    assert_fails(dp_resize_(x, DP_INTS(2, 2)), DP_ERROR_ARGUMENT, "external");
    assert_ok(dp_resize_(x, DP_INTS(2, 1)));
    assert_ptr_equal(dp_data(x), data);
}

TEST(memory_that_a_graph_uses_does_not_move) {
    if (device.type == DP_CPU) skip_because("the CPU has no graphs");
    dp_tensor *x = dp_clone(T("[1, 2]"));
    dp_graph *graph = dp_graph_begin(device);
    assert_ok(dp_neg_(x));
    assert_ok(dp_graph_end(graph));
    assert_fails(dp_resize_(x, DP_INTS(3)), DP_ERROR_ARGUMENT, "a CUDA graph");
    assert_ok(dp_graph_replay(graph));
    assert_tensor(x, "[-1, -2]");
    dp_graph_destroy(graph);
    assert_ok(dp_resize_(x, DP_INTS(3)));
}

TEST(a_view_of_another_dtype_shares_the_bytes_and_the_version) {
    dp_tensor *x = dp_clone(T("[1, 2]"));
    const dp_tensor *loss = dp_sum(dp_mul(leaf("[3, 4]"), x));
    dp_tensor *halves = dp_view_dtype(x, DP_BF16);
    assert_tensor(halves, "bf16 [0, 1, 0, 2]");
    assert_ok(dp_neg_(dp_select(halves, 0, 3)));
    assert_tensor(x, "[1, -2]");
    assert_fails(dp_backward(loss), DP_ERROR_AUTOGRAD, "modified in place");
    assert_fails(dp_view_dtype(dp_narrow(halves, 0, 1, 2), DP_F32), DP_ERROR_SHAPE, "aligned");
    assert_fails(dp_view_dtype(dp_narrow(halves, 0, 0, 3), DP_F32), DP_ERROR_SHAPE, "whole");
}

TEST(offsets_count_from_the_start_of_the_storage) {
    const dp_tensor *x = dp_narrow(iota(8), 0, 3, 4);
    int64_t offset;
    assert_ok(dp_sym_storage_offset(x, &offset));
    assert_int_equal(offset, 3);
    const dp_tensor *y =
        dp_as_strided_scatter_ex(x, T("[-1, -2]"), DP_INTS(2), DP_INTS(3), dp_int(1));
    assert_tensor(y, "[3, -2, 5, 6]");
    assert_int_equal(dp_storage_offset(y), 3);
    assert_tensor(x, "[3, 4, 5, 6]");
}
