/* The caching allocator, over the real driver. */
#include "support/tensors.h"
#include <libdispatch/kernel/cuda.h>

static int64_t driver_allocations(void) {
    return dp_memory_statistic(device, DP_SYSTEM_ALLOCATIONS);
}

static void train_once(dp_tensor *weight, const dp_tensor *input, const dp_tensor *target) {
    DP_SCOPE;
    assert_ok(
        dp_backward(dp_cross_entropy_loss(dp_relu(dp_linear(input, weight, DP_NONE)), target)));
    DP_NO_GRAD;
    assert_ok(dp_sub_ex_(weight, dp_grad(weight), dp_float(0.01)));
    assert_ok(dp_zero_grad(weight));
}

TEST(a_steady_loop_asks_the_driver_for_nothing) {
    need_device_cache();
    dp_tensor *weight = dp_require_grad(sample(DP_F32, DP_INTS(1000, 600), -0.1, 0.1));
    dp_tensor *input = sample(DP_F32, DP_INTS(512, 600), -1, 1);
    dp_tensor *target = sample(DP_I64, DP_INTS(512), 0, 999);
    for (int step = 0; step < 2; step++) train_once(weight, input, target);
    const int64_t warm = driver_allocations();
    assert_true(warm > 0);
    for (int step = 0; step < 50; step++) train_once(weight, input, target);
    assert_int_equal(driver_allocations(), warm);
}

TEST(work_goes_on_after_running_out_of_memory) {
    dp_tensor *x = T("[[1, 2], [3, 4]]");
    assert_fails(dp_empty_ex(DP_INTS((int64_t)1 << 46), as(DP_U8), DP_ANY_FORMAT), DP_ERROR_MEMORY,
                 "out of memory on cuda:0", "70368744177664");
    assert_tensor(dp_add(x, x), "[[2, 4], [6, 8]]");
    assert_tensor(dp_mm(x, x), "[[7, 10], [15, 22]]");
}

TEST(a_failed_call_is_named_with_its_place_and_then_forgotten) {
    void *memory = NULL;
    assert_fails(DP_CUDA_CHECK(cudaMalloc(&memory, (size_t)1 << 46)), DP_ERROR_MEMORY,
                 "cudaErrorMemoryAllocation", "memory.c:");
    assert_int_equal(cudaGetLastError(), cudaSuccess);
    assert_fails(DP_CUDA_CHECK(cudaSetDevice(-1)), DP_ERROR_BACKEND, "cudaErrorInvalidDevice");
    assert_int_equal(cudaGetLastError(), cudaSuccess);
}
