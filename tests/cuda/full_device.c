/* A device that is really full. No other test may run beside these. */
#include "cuda/support/gpu.h"
#include "cuda/support/stack.h"

#define GIB ((int64_t)1 << 30)

static dp_tensor *bytes(int64_t count) {
    return dp_empty_ex(DP_INTS(count), as(DP_U8), DP_ANY_FORMAT);
}

/* Fills the device with tensors that belong to the caller's scope. */
static void fill_the_device(void) {
    for (int64_t size = 4 * GIB; size >= 1 << 20; size /= 2) {
        while (bytes(size)) {
        }
        assert_error(DP_ERROR_MEMORY, "out of memory on cuda:0");
    }
}

static void let_the_cache_hold_everything(void) {
    need_device_cache();
    DP_SCOPE;
    fill_the_device();
}

/* Each of the first five cases makes the driver allocate for itself, for the first time in the
 * process. */

TEST(kernels_are_loaded_when_the_cache_holds_everything) {
    let_the_cache_hold_everything();
    FOR_EACH(dtype, floating_dtypes) {
        dp_tensor *x = dp_cumsum(dp_tril(dp_eye_ex(4, as(*dtype))), 0);
        x = dp_layer_norm(dp_topk(dp_sort(x).values, 1).values, DP_INTS(1), DP_NONE, DP_NONE);
        assert_all(dp_sum(dp_softmax(dp_uniform(dp_exp(x), 0, 1), 1)), 4);
    }
    assert_ok(dp_empty_cache(device));
}

TEST(a_kernel_gets_its_stacks_when_the_cache_holds_everything) {
    dp_tensor *total = T("0.0");
    let_the_cache_hold_everything();
    const int64_t frees = dp_memory_statistic(device, DP_SYSTEM_FREES);
    assert_cuda(launch_sum_on_the_stack(total, 100));
    assert_true(dp_memory_statistic(device, DP_SYSTEM_FREES) > frees);
    assert_all(total, 4950);
}

TEST(streams_and_events_are_made_when_the_cache_holds_everything) {
    let_the_cache_hold_everything();
    dp_event *event = new_event(DP_TIMED_EVENT);
    for (int i = 0; i < 32; i++) assert_ok(dp_event_record(event, dp_pooled_stream(device, 0)));
    assert_ok(dp_event_synchronize(event));
    assert_ok(dp_empty_cache(device));
}

TEST(cublas_starts_when_the_cache_holds_everything) {
    dp_tensor *x = T("f64 [[1, 2], [3, 4]]"); /* which goes to cuBLAS */
    let_the_cache_hold_everything();
    assert_tensor(dp_mm(x, x), "f64 [[7, 10], [15, 22]]");
    assert_ok(dp_empty_cache(device));
}

TEST(a_graph_is_captured_when_the_cache_holds_everything) {
    dp_tensor *x = T("f64 [[1, 2], [3, 4]]"); /* which goes to cuBLAS */
    let_the_cache_hold_everything();
    dp_graph *graph = begin_graph();
    dp_tensor *y = dp_mm(x, x);
    assert_ok(y);
    assert_ok(dp_graph_end(graph));
    assert_ok(dp_graph_replay(graph));
    assert_tensor(y, "f64 [[7, 10], [15, 22]]");
    assert_ok(dp_empty_cache(device));
}

TEST(another_stream_gets_what_the_cache_holds) {
    dp_stream *other = new_stream(0);
    let_the_cache_hold_everything();
    const int64_t retries = dp_memory_statistic(device, DP_ALLOCATION_RETRIES);
    assert_ok(dp_set_current_stream(other));
    assert_all(dp_min(dp_fill_(bytes(GIB), dp_int(7))), 7);
    assert_int_equal(dp_memory_statistic(device, DP_ALLOCATION_RETRIES), retries + 1);
    assert_true(dp_device_property(device, DP_FREE_MEMORY) > GIB);
}

TEST(running_out_gives_the_sizes_and_loses_nothing) {
    dp_tensor *x = T("[[1, 2], [3, 4]]");
    {
        DP_SCOPE;
        fill_the_device();
        assert_true(dp_device_property(device, DP_FREE_MEMORY) < GIB / 16);
        assert_fails(dp_repeat(x, DP_INTS(1 << 13, 1 << 13)), DP_ERROR_MEMORY, "aten::repeat",
                     "1073741824", "in use", "reserved");
    }
    assert_all(dp_max(dp_repeat(x, DP_INTS(1 << 13, 1 << 13))), 4);
    assert_ok(dp_empty_cache(device));
}
