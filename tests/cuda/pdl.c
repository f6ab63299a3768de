/* Each kernel that starts early waits for its input; see Note [Early starts]. */
#include "cuda/support/foreign_code.h"
#include "cuda/support/gpu.h"
#include "cuda/support/old_code.h"
#include "cuda/support/spin.h"

/* It holds zeros until well after the next kernel has started. */
static dp_tensor *late(dp_ints sizes, int value) {
    dp_tensor *x = filled(DP_F32, sizes, 0);
    assert_cuda(launch_late_fill(x, (float)value, DELAY_MS));
    return x;
}

RACE(pointwise_kernels_wait) {
    const dp_tensor *integers = filled(DP_I32, DP_INTS(4), 3);
    assert_all(dp_neg(late(DP_INTS(4), round)), -round);
    assert_all(dp_neg(late(DP_INTS(1 << 18), round)), -round);
    assert_all(dp_mul(late(DP_INTS(4), round), integers), 3 * round);
}

RACE(a_write_is_not_overtaken) {
    assert_all(dp_exp_(late(DP_INTS(4), 0)), 1);
}

RACE(reductions_wait) {
    assert_all(dp_sum(late(DP_INTS(4), round)), 4 * round);
    assert_all(dp_sum(late(DP_INTS(1 << 20), round)), round << 20);
    assert_all(dp_sum_dim(late(DP_INTS(1024, 1024), round), DP_INTS(0)), 1024 * round);
}

RACE(kernels_over_rows_wait) {
    const int64_t lengths[] = {256, 1 << 18}; /* that a team holds, and that it does not */
    FOR_EACH(length, lengths) {
        const dp_tensor *x = late(DP_INTS(2, *length), round);
        assert_all(dp_native_layer_norm(x, DP_INTS(*length), DP_NONE, DP_NONE, 1e-5).result1,
                   round);
    }
}

RACE(lookups_wait) {
    const dp_tensor *index = T("i64 [1, 0]");
    assert_all(dp_index_select(late(DP_INTS(2, 8), round), 0, index), round);
}

RACE(losses_wait) {
    const dp_tensor *target = T("i64 [0]");
    const int64_t reductions[] = {DP_REDUCTION_NONE, DP_REDUCTION_SUM};
    FOR_EACH(reduction, reductions) {
        const dp_tensor *x = late(DP_INTS(1, 1), round);
        assert_all(dp_nll_loss_ex(x, target, DP_NONE, *reduction, -1), -round);
    }
    dp_tensor *scores = leaf("[[1]]"), *loss = dp_nll_loss(scores, target);
    assert_ok(dp_backward_ex(loss, late(DP_INTS(), round), 0));
    assert_all(dp_grad(scores), -round);
}

RACE(products_wait) {
    const dp_tensor *matrix = ones(64, 64), *turned = dp_t(matrix);
    assert_all(dp_mm(late(DP_INTS(64, 64), round), matrix), 64 * round);
    assert_all(dp_mm(late(DP_INTS(1, 64), round), matrix), 64 * round);
    assert_all(dp_mm(late(DP_INTS(1, 64), round), turned), 64 * round);
}

/* The second round meets the answer that the first one left. */
RACE(code_that_cannot_wait_starts_in_order) {
    for (int only_in_graphs = 0; only_in_graphs < 2; only_in_graphs++) {
        dp_tensor *x = late(DP_INTS(1), round);
        assert_cuda(launch_old_negation(x, only_in_graphs));
        assert_all(x, -round);

        dp_graph *graph = begin_graph();
        assert_cuda(launch_late_fill(x, 7, DELAY_MS));
        assert_cuda(launch_old_negation(x, only_in_graphs));
        assert_ok(dp_graph_end(graph));
        assert_ok(dp_graph_replay(graph));
        assert_all(x, -7);
    }
}

/* The runtime cannot say whether such a kernel waits. */
TEST(code_that_the_chip_cannot_run_is_an_error) {
    int major;
    assert_cuda(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, device.index));
    if (major == 7) skip_because("this GPU can run the code");
    for (int attempt = 0; attempt < 2; attempt++) {
        assert_fails(DP_CUDA_CHECK(launch_foreign_kernel(device)), DP_ERROR_BACKEND,
                     "cudaErrorNoKernelImageForDevice");
        assert_all(dp_neg(ones(4)), -1);
    }
}

RACE(a_kernel_waits_for_a_copy_and_for_another_stream) {
    dp_tensor *x = ones(4), *y = ones(4), *source = pinned(4, 2 * round);
    dp_stream *first = enter_new_stream();
    dp_event *event = new_event(0);
    assert_ok(dp_synchronize(device));
    delay(first);
    assert_ok(dp_copy_ex_(x, source, true));
    assert_ok(dp_neg_(x));
    assert_ok(dp_event_record(event, first));

    dp_stream *second = enter_new_stream();
    assert_ok(dp_neg_(y));
    assert_ok(dp_stream_wait_event(second, event));
    assert_all(dp_mul(x, y), 2 * round);
}
