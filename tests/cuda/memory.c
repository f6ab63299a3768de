/* The caching allocator, over the real driver. */
#include "cuda/support/gpu.h"

#define MIB ((int64_t)1 << 20)

enum { COUNT = 1 << 20 };

static int64_t statistic_of(dp_statistic statistic) {
    return dp_memory_statistic(device, statistic);
}

static dp_tensor *mebibytes(int64_t count) {
    return dp_empty_ex(DP_INTS(count * MIB), as(DP_U8), DP_ANY_FORMAT);
}

/* The host's allocator, which counts what passes through it. */
static struct account {
    int64_t calls, bytes, most_bytes;
    const dp_stream *watched; /* is to be idle whenever memory comes back */
    bool was_early;
} account;

static void *lend(size_t bytes, DP_UNUSED dp_device gpu, void *context) {
    struct account *own = context;
    void *memory = NULL;
    own->calls++;
    if (own->bytes + (int64_t)bytes > own->most_bytes || cudaMalloc(&memory, bytes) != cudaSuccess)
        return NULL;
    own->bytes += (int64_t)bytes;
    return memory;
}

static void take_back(void *memory, size_t bytes, DP_UNUSED dp_device gpu, void *context) {
    struct account *own = context;
    own->was_early |= own->watched && cudaStreamQuery(native(own->watched)) != cudaSuccess;
    if (cudaFree(memory) == cudaSuccess) own->bytes -= (int64_t)bytes;
}

static void borrow_from_the_host(int64_t most_bytes) {
    assert_ok(dp_set_allocator(device, &(dp_allocator){lend, take_back, &account}));
    account = (struct account){.most_bytes = most_bytes};
}

static void train_once(dp_tensor *weight, const dp_tensor *input, const dp_tensor *target) {
    DP_SCOPE;
    assert_ok(dp_backward(
        dp_cross_entropy_loss(dp_dropout(dp_linear(input, weight, DP_NONE), 0.1, true), target)));
    DP_NO_GRAD;
    assert_ok(dp_sub_ex_(weight, dp_grad(weight), dp_float(0.01)));
    assert_ok(dp_zero_grad(weight));
}

TEST(a_steady_loop_asks_the_driver_for_nothing) {
    need_device_cache();
    dp_tensor *weight = dp_require_grad(sample(DP_F32, DP_INTS(1000, 600), -0.1, 0.1));
    dp_tensor *input = sample(DP_F32, DP_INTS(16, 600), -1, 1);
    dp_tensor *target = sample(DP_I64, DP_INTS(16), 0, 999);
    for (int step = 0; step < 2; step++) train_once(weight, input, target);
    const int64_t warm = statistic_of(DP_SYSTEM_ALLOCATIONS);
    assert_true(warm > 0);
    for (int step = 0; step < 20; step++) train_once(weight, input, target);
    assert_int_equal(statistic_of(DP_SYSTEM_ALLOCATIONS), warm);
}

RACE(a_block_is_not_reused_while_a_recorded_stream_reads_it) {
    dp_stream *maker = enter_new_stream(), *reader = new_stream(0);
    dp_tensor *x = filled(DP_F32, DP_INTS(COUNT), round), *y;
    assert_ok(dp_stream_wait_stream(reader, maker));
    {
        DP_ON_STREAM(reader);
        delay(reader);
        y = dp_add_scalar(x, dp_int(1));
    }
    assert_ok(dp_record_stream(x, reader));
    dp_release(x);
    dp_tensor *z = filled(DP_F32, DP_INTS(COUNT), 9);
    assert_ok(dp_synchronize(device));
    assert_all(y, round + 1);
    assert_all(z, 9);
}

TEST(a_block_is_reused_at_once_on_its_own_stream_alone) {
    need_device_cache();
    assert_ok(dp_empty_cache(device));
    dp_stream *own = enter_new_stream(), *other = new_stream(0);
    close_gate(own);
    dp_tensor *x = mebibytes(16);
    const void *address = dp_data(x);
    dp_release(x);
    {
        DP_ON_STREAM(other);
        assert_ptr_not_equal(dp_data(mebibytes(16)), address);
    }
    assert_ptr_equal(dp_data(mebibytes(16)), address);
    open_gate();
}

TEST(a_recorded_block_is_reused_once_the_other_stream_is_done) {
    need_device_cache();
    assert_ok(dp_empty_cache(device));
    dp_stream *reader = new_stream(0);
    dp_tensor *x = mebibytes(16);
    const void *address = dp_data(x);
    close_gate(reader);
    assert_ok(dp_record_stream(x, reader));
    dp_release(x);
    assert_ptr_not_equal(dp_data(mebibytes(16)), address);
    open_gate();
    assert_ok(dp_stream_synchronize(reader));
    assert_ptr_equal(dp_data(mebibytes(16)), address);
}

TEST(emptying_the_cache_gives_the_driver_what_is_not_in_use) {
    need_device_cache();
    assert_ok(dp_empty_cache(device));
    assert_ok(dp_reset_peaks(device));
    const int64_t reserved = statistic_of(DP_BYTES_RESERVED), frees = statistic_of(DP_SYSTEM_FREES);
    dp_tensor *kept = mebibytes(32), *dropped = mebibytes(64);
    const void *address = dp_data(dropped);
    dp_release(dropped);
    assert_int_equal(statistic_of(DP_BYTES_RESERVED), reserved + 96 * MIB);
    assert_ok(dp_empty_cache(device));
    assert_int_equal(statistic_of(DP_BYTES_RESERVED), reserved + 32 * MIB);
    assert_int_equal(statistic_of(DP_PEAK_BYTES_RESERVED), reserved + 96 * MIB);
    assert_int_equal(statistic_of(DP_SYSTEM_FREES), frees + 1);

    struct cudaPointerAttributes memory;
    assert_cuda(cudaPointerGetAttributes(&memory, address));
    assert_int_equal(memory.type, cudaMemoryTypeUnregistered);
    assert_cuda(cudaPointerGetAttributes(&memory, dp_data(kept)));
    assert_int_equal(memory.type, cudaMemoryTypeDevice);
}

RACE(emptying_the_cache_waits_for_work_on_what_it_frees) {
    const dp_stream *stream = enter_new_stream();
    dp_tensor *x = filled(DP_F32, DP_INTS(8 * (int64_t)COUNT), round);
    delay(stream);
    dp_tensor *largest = dp_max(x);
    dp_release(x);
    assert_ok(dp_empty_cache(device));
    assert_all(largest, round);
}

TEST(at_the_cap_the_cache_is_emptied_and_then_it_is_an_error) {
    need_device_cache();
    assert_ok(dp_empty_cache(device));
    assert_ok(dp_set_memory_limit(device, 100 * MIB));
    const int64_t retries = statistic_of(DP_ALLOCATION_RETRIES);
    dp_release(mebibytes(60));
    dp_tensor *large = mebibytes(80);
    assert_ok(large);
    assert_int_equal(statistic_of(DP_ALLOCATION_RETRIES), retries + 1);
    assert_fails(mebibytes(40), DP_ERROR_MEMORY, "cuda:0", "41943040", "83886080", "104857600");

    dp_tensor *x = T("f64 [[1, 2], [3, 4]]");               /* which goes to cuBLAS */
    assert_fails(dp_mm(x, x), DP_ERROR_MEMORY, "aten::mm"); /* for want of a workspace */
    dp_release(large);
    assert_tensor(dp_mm(x, x), "f64 [[7, 10], [15, 22]]");
    assert_true(statistic_of(DP_BYTES_RESERVED) <= 100 * MIB);
}

RACE(at_the_cap_a_block_that_another_stream_reads_is_waited_for) {
    assert_ok(dp_empty_cache(device));
    assert_ok(dp_set_memory_limit(device, 40 * MIB));
    dp_stream *reader = new_stream(0);
    dp_tensor *x = filled(DP_F32, DP_INTS(8 * (int64_t)COUNT), round), *largest;
    assert_ok(dp_stream_wait_stream(reader, dp_current_stream(device)));
    {
        DP_ON_STREAM(reader);
        delay(reader);
        largest = dp_max(x);
    }
    assert_ok(dp_record_stream(x, reader));
    dp_release(x);
    filled(DP_F32, DP_INTS(8 * (int64_t)COUNT), 9);
    assert_ok(dp_synchronize(device));
    assert_all(largest, round);
}

TEST(the_hosts_allocator_supplies_all_and_gets_all_back) {
    need_device_cache();
    borrow_from_the_host(256 * MIB);
    {
        DP_SCOPE;
        dp_tensor *weight = dp_require_grad(ones(100, 60)), *input = ones(32, 60);
        dp_tensor *target = filled(DP_I64, DP_INTS(32), 1);
        for (int step = 0; step < 2; step++) train_once(weight, input, target);
        const int64_t warm = account.calls;
        for (int step = 0; step < 10; step++) train_once(weight, input, target);
        assert_int_equal(account.calls, warm);
        assert_int_equal(account.bytes, statistic_of(DP_BYTES_RESERVED));
        assert_fails(mebibytes(300), DP_ERROR_MEMORY, "cuda:0", "314572800");
        assert_all(dp_sum(input), 32 * 60);

        dp_tensor *doomed = mebibytes(64);
        account.watched = enter_new_stream();
        assert_ok(dp_record_stream(doomed, dp_current_stream(device)));
        delay(account.watched);
        dp_release(doomed);
        assert_ok(dp_set_allocator(device, NULL));
        assert_true(account.bytes > 0); /* which tensors are still using */
    }
    assert_ok(dp_empty_cache(device));
    assert_int_equal(account.bytes, 0);
    assert_false(account.was_early);
}

TEST(work_goes_on_after_running_out_of_memory) {
    dp_tensor *x = T("f64 [[1, 2], [3, 4]]"); /* which goes to cuBLAS */
    assert_fails(dp_empty_ex(DP_INTS((int64_t)1 << 46), as(DP_U8), DP_ANY_FORMAT), DP_ERROR_MEMORY,
                 "out of memory on cuda:0", "70368744177664");
    assert_tensor(dp_add(x, x), "f64 [[2, 4], [6, 8]]");
    assert_tensor(dp_mm(x, x), "f64 [[7, 10], [15, 22]]");
}

TEST(a_failed_call_is_named_with_its_place_and_then_forgotten) {
    void *memory = NULL;
    assert_fails(DP_CUDA_CHECK(cudaMalloc(&memory, (size_t)1 << 46)), DP_ERROR_MEMORY,
                 "cudaErrorMemoryAllocation", "memory.c:");
    assert_int_equal(cudaGetLastError(), cudaSuccess);
    assert_fails(DP_CUDA_CHECK(cudaSetDevice(-1)), DP_ERROR_BACKEND, "cudaErrorInvalidDevice");
    assert_int_equal(cudaGetLastError(), cudaSuccess);
}
