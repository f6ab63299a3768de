/* Sparse tensors. tests/conformance/test_sparse.py compares them with PyTorch's at random. */
#include "support/tools.h"
#include <math.h>
#include <pthread.h>

#define coo(indices, values, ...)                                                                  \
    dp_sparse_coo_tensor(T("i64 " indices), T(values), DP_INTS(__VA_ARGS__))

#define assert_sparse(actual, text) check_sparse(HERE, actual, text)

static void check_sparse(source_line where, const dp_tensor *actual, const char *text) {
    check_tensor(where, dp_to_dense(actual), T(text), true);
    if (dp_layout_of(actual) != DP_SPARSE_COO) fail_at(where, "the tensor is not sparse");
}

static bool is_coalesced(const dp_tensor *sparse) {
    bool result;
    assert_ok(dp_is_coalesced(sparse, &result));
    return result;
}

static int64_t count_of(const dp_tensor *sparse) {
    int64_t result;
    assert_ok(dp_nnz(sparse, &result));
    return result;
}

TEST(duplicates_sum) {
    dp_tensor *twice = coo("[[1, 1]]", "[3, -5]", 2);
    assert_sparse(twice, "[0, -2]");
    assert_tensor(dp_add(ones(2), twice), "[1, -1]");
    assert_tensor(dp_sum(twice), "-2");
    assert_int_equal(count_of(twice), 2);
    assert_fails(dp_values(twice), DP_ERROR_ARGUMENT, "not coalesced", "dp_coalesce");
    assert_tensor(dp_values(dp_coalesce(twice)), "[-2]");
    assert_int_equal(count_of(dp_coalesce(coo("[[1, 1]]", "[3, -3]", 2))), 1);
}

TEST(a_transpose_is_not_taken_for_coalesced) {
    dp_tensor *transposed = dp_t(dp_coalesce(coo("[[0, 1], [1, 0]]", "[2, 3]", 2, 2)));
    assert_false(is_coalesced(transposed));
    assert_tensor(dp_mm(transposed, T("[[1], [10]]")), "[[30], [2]]");
    assert_tensor(dp_indices(dp_coalesce(transposed)), "i64 [[0, 1], [1, 0]]");
    assert_tensor(dp_values(dp_coalesce(transposed)), "[3, 2]");
    assert_true(is_coalesced(dp_t(transposed)));
}

TEST(an_absent_entry_stays_zero_beside_infinity_and_nan) {
    dp_tensor *corner = coo("[[0], [0]]", "[2]", 2, 2);
    assert_tensor(dp_addmm_ex(T("[[nan], [nan]]"), corner, T("[[1], [inf]]"), dp_int(0), dp_int(1)),
                  "[[2], [0]]");
    assert_sparse(dp_mul(coo("[[0]]", "[2]", 2), T("[1, nan]")), "[2, 0]");
    assert_sparse(dp_mul_scalar(corner, dp_float(INFINITY)), "[[inf, 0], [0, 0]]");
}

TEST(a_product_does_not_read_what_its_target_held) {
    FOR_EACH(dtype, floating_dtypes) {
        checking("%s", dp_dtype_name(*dtype));
        const dp_tensor *corner = dp_to(coo("[[1], [0]]", "[2]", 3, 2), as(*dtype));
        const dp_tensor *dense = filled(*dtype, DP_INTS(2, 1), 3);
        dp_tensor *out = filled(*dtype, DP_INTS(3, 1), NAN);
        assert_same(dp_mm_out(out, corner, dense), dp_to(T("[[0], [6], [0]]"), as(*dtype)));
    }
}

TEST(wrong_parts_are_refused_when_the_tensor_is_made) {
    assert_fails(coo("[[5]]", "[1]", 2), DP_ERROR_INDEX, "has 5 for dimension 0", "size is 2");
    assert_fails(coo("[[0], [-1]]", "[1]", 2, 2), DP_ERROR_INDEX, "has -1 for dimension 1");
    assert_fails(coo("[[0, 1]]", "[1]", 2), DP_ERROR_SHAPE, "values has shape");
    assert_fails(coo("[0]", "[1]", 2), DP_ERROR_SHAPE, "indices has shape");
    assert_fails(dp_sparse_coo_tensor(T("[[0]]"), T("[1]"), DP_INTS(2)), DP_ERROR_DTYPE, "indices");
    assert_fails(dp_sparse_coo_tensor_ex(T("i64 [[1, 0]]"), T("[1, 2]"), DP_INTS(2),
                                         (dp_options){0}, dp_bool(true)),
                 DP_ERROR_ARGUMENT, "is_coalesced is true");
}

TEST(entries_cannot_change_once_they_are_checked) {
    dp_tensor *indices = T("i64 [[1]]");
    dp_tensor *sparse = dp_sparse_coo_tensor(indices, T("[3]"), DP_INTS(2));
    assert_ok(dp_fill_(indices, dp_int(99)));
    assert_null(dp_fill_(dp_indices(sparse), dp_int(99)));
    assert_has(dp_error_message(), "read-only");
    assert_null(dp_zero_(dp_values(sparse)));
    assert_null(dp_mul_scalar_(sparse, dp_int(2)));
    assert_null(dp_copy_(sparse, ones(2)));
    assert_sparse(sparse, "[0, 3]");
}

TEST(an_operator_without_a_sparse_kernel_says_so) {
    dp_tensor *sparse = coo("[[0], [1]]", "[2]", 2, 2);
    float data[4];
    assert_fails(dp_relu(sparse), DP_ERROR_UNSUPPORTED, "aten::relu", "no kernel for SparseC");
    assert_fails(dp_add(sparse, ones(2, 2)), DP_ERROR_UNSUPPORTED, "put the dense first");
    assert_fails(dp_mm(sparse, sparse), DP_ERROR_UNSUPPORTED, "both factors are sparse");
    assert_fails(dp_reshape(dp_to_sparse(ones(0, 2)), DP_INTS(2, 0)), DP_ERROR_UNSUPPORTED,
                 "sparse");
    assert_fails(dp_data(sparse), DP_ERROR_UNSUPPORTED, "dp_data", "dp_to_dense");
    assert_fails(dp_to_data(sparse, data, DP_F32, 4), DP_ERROR_UNSUPPORTED, "sparse");
    assert_fails(dp_require_grad(sparse), DP_ERROR_UNSUPPORTED, "sparse");
    assert_fails(dp_zeros_ex(DP_INTS(2), (dp_options){.layout = DP_SPARSE_COO}),
                 DP_ERROR_UNSUPPORTED, "dp_to_sparse");
    assert_fails(dp_to(sparse, (dp_options){.device = {DP_META, 0}}), DP_ERROR_UNSUPPORTED, "meta");
    assert_fails(dp_coalesce(ones(2)), DP_ERROR_UNSUPPORTED, "no kernel for C");
}

TEST(an_operand_on_another_device_is_refused) {
    dp_tensor *sparse = coo("[[0], [1]]", "[2]", 2, 2);
    dp_tensor *far = dp_ones_ex(DP_INTS(2, 2), (dp_options){.device = {DP_META, 0}});
    const dp_text near = dp_device_text(device);
    assert_fails(dp_mm(sparse, far), DP_ERROR_DEVICE, near.text, "meta");
    assert_fails(dp_add(far, sparse), DP_ERROR_DEVICE, near.text, "meta");
    assert_fails(dp_mul(sparse, far), DP_ERROR_DEVICE, near.text, "meta");
}

TEST(a_gradient_passes_through_a_sparse_operand_on_either_side) {
    dp_tensor *weights = leaf("[[1, 2], [3, 4]]"), *x = T("[[1, 10], [100, 1000]]");
    dp_tensor *masked = dp_mul(coo("[[0], [1]]", "[2]", 2, 2), weights);
    assert_ok(dp_backward(dp_sum(dp_add(dp_mm(masked, x), dp_mm(x, masked)))));
    assert_tensor(dp_grad(weights), "[[0, 2402], [0, 0]]");
}

static const dp_tensor *keep_only(const dp_tensor *grad, void *mask) {
    return dp_mul(grad, mask);
}

TEST(a_hook_may_give_a_sparse_gradient) {
    dp_tensor *x = leaf("[1, 2]");
    assert_ok(dp_add_hook(x, keep_only, NULL, coo("[[1]]", "[3]", 2)));
    assert_ok(dp_backward(dp_sum(x)));
    assert_tensor(dp_grad(x), "[0, 3]");
}

TEST(the_checks_of_an_operator_name_a_sparse_tensor) {
    const dp_value arguments[] = {dp_tensor_value(dp_to_sparse(ones(1, 1))),
                                  dp_tensor_value(leaf("[[1]]"))};
    assert_fails(dp_gradcheck(dp_find("aten::mm"), arguments, 2), DP_ERROR_UNSUPPORTED,
                 "self is sparse");
    assert_fails(dp_opcheck(dp_find("aten::to_sparse"), &arguments[1], 1), DP_ERROR_UNSUPPORTED,
                 "result is sparse");
}

TEST(a_gradient_that_would_be_lost_is_an_error) {
    dp_tensor *sparse = dp_sparse_coo_tensor(T("i64 [[0]]"), leaf("[1]"), DP_INTS(2));
    assert_fails(dp_backward(dp_sum(sparse)), DP_ERROR_AUTOGRAD, "sparse_coo_tensor");
    assert_fails(dp_backward(dp_to_sparse(leaf("[1]"))), DP_ERROR_UNSUPPORTED, "root is sparse");
}

TEST(a_sparse_tensor_may_be_far_larger_than_memory) {
    const int64_t side = 1000000000;
    dp_tensor *vast = coo("[[999999999, 0, 999999999], [5, 7, 5]]", "[1, 2, 4]", side, side);
    assert_tensor(dp_values(dp_coalesce(dp_add(vast, dp_t(vast)))), "[2, 5, 2, 5]");
    assert_tensor(dp_sum(dp_mul(vast, dp_expand(T("[3]"), DP_INTS(side, side)))), "21");
}

/* Small integers, so that every order of summing gives the same. Its last row is crowded. */
static dp_tensor *scattered(int64_t rows, int64_t columns, int64_t count) {
    dp_tensor *row_of = dp_minimum(dp_randint(0, rows + rows / 4, DP_INTS(count)),
                                   dp_full(DP_INTS(), dp_int(rows - 1)));
    dp_tensor *indices = dp_stack(DP_TENSORS(row_of, dp_randint(0, columns, DP_INTS(count))), 0);
    return dp_sparse_coo_tensor(indices, dp_randint_ex(-2, 3, DP_INTS(count), as(DP_F32)),
                                DP_INTS(rows, columns));
}

TEST(a_product_on_several_threads_is_the_dense_one_at_any_width) {
    const int64_t widths[] = {1, 15, 16, 64, 83, 200};
    dp_tensor *sparse = scattered(900, 300, 40000);
    FOR_EACH(width, widths) FOR_EACH(how, arrangements) {
        DP_SCOPE;
        checking("width %d, %s", (int)*width, arrangement_name(*how));
        dp_tensor *dense = arranged(dp_randint_ex(-2, 3, DP_INTS(300, *width), as(DP_F32)), *how);
        dp_tensor *bias = iota(*width);
        assert_same(dp_addmm_ex(bias, sparse, dense, dp_int(2), dp_int(3)),
                    dp_addmm_ex(bias, dp_to_dense(sparse), dense, dp_int(2), dp_int(3)));
    }
}

TEST(a_matrix_and_its_transpose_are_each_compressed_once) {
    dp_tensor *sparse = scattered(20, 20, 50), *dense = dp_require_grad(ones(20, 3));
    use_tools();
    assert_ok(dp_profile_start(0));
    for (int i = 0; i < 3; i++) assert_ok(dp_backward(dp_sum(dp_mm(sparse, dense))));
    stop_profile();
    assert_int_equal(row(device.type == DP_CPU ? "aten::index_select" : "aten::coalesce")->calls,
                     2);
}

static void *multiply(void *operands) {
    dp_tensor **t = operands;
    t[2] = dp_keep(dp_mm(t[0], t[1]));
    return NULL;
}

TEST(threads_may_be_the_first_to_multiply_by_one_matrix) {
    dp_tensor *sparse = scattered(500, 100, 20000), *dense = ones(100, 4), *operands[4][3];
    pthread_t threads[DP_COUNT(operands)];
    for (int i = 0; i < DP_COUNT(threads); i++) {
        operands[i][0] = sparse;
        operands[i][1] = dense;
        assert_int_equal(pthread_create(&threads[i], NULL, multiply, operands[i]), 0);
    }
    FOR_EACH(thread, threads) pthread_join(*thread, NULL);
    for (int i = 0; i < DP_COUNT(threads); i++) {
        assert_same(operands[i][2], dp_mm(dp_to_dense(sparse), dense));
        dp_release(operands[i][2]);
    }
}

TEST(the_tools_see_a_sparse_tensor) {
    use_tools();
    assert_ok(dp_set_checks(DP_CHECK_NAN));
    assert_ok(dp_mul_scalar(coo("[[0]]", "[inf]", 2), dp_int(0)));
    assert_has(dp_finding(DP_CHECK_NAN), "aten::mul.Scalar");
}
