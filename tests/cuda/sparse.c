/* Sparse tensors with streams, graphs and devices. The tests in ../ops cover their arithmetic. */
#include "cuda/support/gpu.h"
#include "support/tools.h"

#include <stdio.h>
#include <unistd.h>

enum { SIDE = 4096 };

/* Each row has `value` twice in one column, so the matrix is not coalesced. */
static dp_tensor *doubled_diagonal(double value) {
    const dp_tensor *indices = dp_repeat(counting(DP_I64, DP_INTS(SIDE)), DP_INTS(2, 2));
    return dp_sparse_coo_tensor(indices, filled(DP_F32, DP_INTS(2LL * SIDE), value),
                                DP_INTS(SIDE, SIDE));
}

TEST(a_sparse_tensor_moves_to_the_cpu_and_back) {
    const dp_tensor *transposed = dp_t(dp_to_sparse(T("[[0, 2, 0], [3, 0, 4]]")));
    const dp_tensor *moved = dp_to(transposed, (dp_options){.device = dp_cpu(), .dtype = DP_F64});
    assert_int_equal(dp_layout_of(moved), DP_SPARSE_COO);
    assert_same(dp_to_dense(moved), on_cpu("f64 [[0, 3], [2, 0], [0, 4]]"));
    assert_tensor(dp_mm(dp_to(moved, as(DP_F32)), T("[[1], [10]]")), "[[30], [2], [40]]");
    assert_fails(dp_mm(transposed, on_cpu("[[1], [10]]")), DP_ERROR_DEVICE, "cuda:0", "cpu");
    assert_fails(dp_mm(moved, T("f64 [[1], [10]]")), DP_ERROR_DEVICE, "cuda:0", "cpu");
}

TEST(spmm_of_integers_is_refused) {
    assert_fails(dp_mm(dp_to_sparse(T("i32 [[1]]")), T("i32 [[1]]")), DP_ERROR_DTYPE, "int32",
                 "floating");
}

RACE(a_csr_made_on_one_stream_serves_another) {
    const dp_tensor *matrix = dp_coalesce(doubled_diagonal(round)), *dense = ones(SIDE, 8);
    assert_ok(dp_synchronize(device));
    delay(enter_new_stream());
    const dp_tensor *first = dp_mm(matrix, dense);
    enter_new_stream();
    assert_all(dp_mm(matrix, dense), 2 * round);
    assert_ok(dp_synchronize(device));
    assert_all(first, 2 * round);
}

RACE(a_recorded_stream_keeps_the_coo_and_the_csr) {
    need_device_cache();
    dp_stream *home = enter_new_stream();
    dp_tensor *matrix = dp_coalesce(doubled_diagonal(round));
    const dp_tensor *dense = ones(SIDE, 8);
    assert_all(dp_mm(matrix, dense), 2 * round);

    dp_stream *other = enter_new_stream();
    assert_ok(dp_record_stream(matrix, other));
    delay(other);
    const dp_tensor *product = dp_mm(matrix, dense), *sum = dp_sum(matrix);
    dp_release(matrix);
    assert_ok(dp_set_current_stream(home));
    for (int i = 0; i < 200; i++) assert_ok(dp_zeros_ex(DP_INTS(SIDE), as(DP_F32)));
    assert_ok(dp_synchronize(device));
    assert_all(product, 2 * round);
    assert_all(sum, 2 * round * SIDE);
}

TEST(a_graph_replays_spmm_and_caches_no_csr_of_its_own) {
    const dp_tensor *used = doubled_diagonal(1), *unused = doubled_diagonal(2);
    const dp_tensor *merged = dp_coalesce(unused);
    dp_tensor *dense = ones(SIDE, 8);
    assert_all(dp_mm(used, dense), 2);

    dp_graph *graph = begin_graph();
    assert_fails(dp_mm(unused, dense), DP_ERROR_UNSUPPORTED, "aten::mm", "not coalesced");
    const dp_tensor *product = dp_mm(dp_t(merged), dp_mm(used, dense));
    assert_ok(dp_graph_end(graph));
    assert_all(dp_mm(dp_t(merged), dense), 4);
    for (int value = 1; value <= 2; value++) {
        assert_ok(dp_fill_(dense, dp_int(value)));
        assert_ok(dp_graph_replay(graph));
        assert_all(product, 8 * value);
    }
}

TEST(a_matrix_that_replays_write_caches_no_csr) {
    const dp_tensor *pattern = dp_coalesce(doubled_diagonal(1));
    const dp_tensor *dense = filled(DP_BF16, DP_INTS(SIDE, 8), 1);
    dp_tensor *weights = ones(SIDE);
    assert_all(dp_mm(pattern, ones(SIDE, 8)), 2);
    dp_graph *graph = begin_graph();
    const dp_tensor *transposed = dp_t(dp_to(dp_mul(pattern, weights), as(DP_BF16)));
    const dp_tensor *product = dp_mm(transposed, dense);
    assert_ok(dp_graph_end(graph));
    for (int value = 1; value <= 2; value++) {
        assert_ok(dp_fill_(weights, dp_int(value)));
        assert_ok(dp_graph_replay(graph));
        assert_all(product, 2 * value);
        assert_all(dp_mm(transposed, dense), 2 * value);
    }
}

static dp_status unscaled(DP_UNUSED const dp_op *op, DP_UNUSED dp_context context,
                          const dp_value *arguments, dp_value *results) {
    *results = dp_tensor_value(dp_clone(arguments->tensor));
    return dp_status_of(results->tensor);
}

TEST(the_check_against_the_cpu_compares_and_saves_entries) {
    use_tools();
    assert_ok(dp_set_checks(DP_CHECK_CPU | DP_CHECK_SYNC | DP_CHECK_NAN));
    const dp_tensor *matrix = dp_to_sparse(T("[[0, 2], [3, 0]]"));
    assert_tensor(dp_mm(dp_add(matrix, dp_t(matrix)), T("[[1], [2]]")), "[[10], [5]]");
    assert_null(dp_finding(DP_CHECK_CPU));

    WITH(dp_register_boxed(dp_find("aten::mul.Scalar"), DP_KEY_SPARSE_CUDA, "no", unscaled, NULL));
    assert_ok(dp_mul_scalar(matrix, dp_int(2)));
    char path[64];
    snprintf(path, sizeof path, "dispatch-check-%d.safetensors", getpid());
    assert_has(dp_finding(DP_CHECK_CPU), "result.values[0] is 2, and the CPU's is 4", path);
    assert_int_equal(unlink(path), 0);
}
