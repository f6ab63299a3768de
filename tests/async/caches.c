/* A device's cache: reuse across streams, its figures, its cap, and the host's allocator. */
#include "async/common.h"

#include <stdlib.h>

static dp_tensor *read_by(int call, const dp_tensor *x) {
    switch (call) {
    case 0: return dp_add_scalar(x, dp_int(0));
    case 1: return dp_clone(x);
    case 2: return moved(x, second_device);
    default: return dp_copy_ex_(dp_zeros_ex(DP_INTS(1), PINNED), x, true);
    }
}

TEST(a_block_that_another_stream_has_yet_to_read_is_not_overwritten) {
    use_host_kernels();
    dp_stream *side = side_stream();
    for (int call = 0; call < 4; call++) {
        checking("call %d", call);
        dp_tensor *x = number(1), *y;
        assert_ok(dp_stream_wait_stream(side, dp_current_stream(device)));
        {
            DP_ON_STREAM(side);
            hold(side);
            y = read_by(call, x);
        }
        dp_release(x);
        assert_true(value_of(number(9)) == 9);
        assert_ok(dp_stream_synchronize(side));
        assert_true(value_of(y) == 1);
    }
}

TEST(a_block_that_another_stream_has_yet_to_write_is_not_reused) {
    use_host_kernels();
    dp_stream *side = side_stream();
    const dp_tensor *sources[] = {NULL, number(1), on_cpu("[1]")};
    FOR_EACH(source, sources) {
        dp_tensor *x = number(0);
        assert_ok(dp_synchronize(device));
        {
            DP_ON_STREAM(side);
            hold(side);
            assert_ok(*source ? dp_copy_(x, *source) : dp_fill_(x, dp_int(1)));
        }
        dp_release(x);
        const dp_tensor *next = number(9);
        assert_ok(dp_synchronize(device));
        assert_true(value_of(next) == 9);
    }
}

TEST(a_host_that_runs_ahead_of_another_stream_does_not_fill_the_device) {
    use_host_kernels();
    dp_stream *side = side_stream();
    for (int step = 0; step < 12; step++) {
        DP_SCOPE;
        hold(side);
        assert_ok(dp_record_stream(new_bytes(device, 64 * MIB), side));
    }
    assert_int_equal(figure(DP_BYTES_RESERVED), 320 * MIB);
    assert_false(is_idle(side));
}

TEST(figures_and_peaks_follow_each_device) {
    use_host_kernels();
    assert_ok(dp_reset_peaks(device));
    const int64_t allocations = figure(DP_ALLOCATIONS), frees = figure(DP_SYSTEM_FREES);
    assert_ok(new_bytes(device, 1));
    assert_ok(new_bytes(second_device, 1));
    dp_release(new_bytes(device, 20 * MIB));
    assert_ok(dp_empty_cache(device));
    assert_int_equal(figure(DP_ALLOCATIONS), allocations + 2);
    assert_int_equal(figure(DP_SYSTEM_FREES), frees + 1);
    assert_int_equal(figure(DP_PEAK_BYTES_IN_USE), 20 * MIB + 512);
    assert_int_equal(figure(DP_PEAK_BYTES_RESERVED), 22 * MIB);
    assert_ok(dp_reset_peaks(device));
    assert_int_equal(figure(DP_PEAK_BYTES_IN_USE), 512);
    assert_int_equal(figure(DP_PEAK_BYTES_RESERVED), 2 * MIB);
}

TEST(a_cap_empties_the_cache_and_then_refuses_and_work_goes_on) {
    use_host_kernels();
    dp_release(new_bytes(device, 40 * MIB));
    assert_ok(dp_set_memory_limit(device, 32 * MIB));
    assert_int_equal(figure(DP_BYTES_RESERVED), 0);
    const int64_t retries = figure(DP_ALLOCATION_RETRIES);
    dp_release(new_bytes(device, 20 * MIB));
    assert_ok(new_bytes(device, 30 * MIB));
    assert_int_equal(figure(DP_ALLOCATION_RETRIES), retries + 1);
    assert_fails(new_bytes(device, 3 * MIB), DP_ERROR_MEMORY, "3145728 bytes", "limit of 33554432");
    assert_tensor(times(number(2), 3), "[6]");
    assert_ok(new_bytes(second_device, 40 * MIB));
    assert_fails(dp_set_memory_limit(device, -1), DP_ERROR_ARGUMENT, "bytes is -1");
    assert_ok(dp_set_memory_limit(device, INT64_MAX));
    assert_ok(new_bytes(device, 3 * MIB));
}

typedef struct source {
    int64_t bytes;
    size_t skew;
    bool is_empty, was_misused;
} source;

static void *own_allocate(size_t bytes, dp_device where, void *context) {
    source *own = context;
    own->was_misused |= where.index != current_host_device;
    if (own->is_empty) return NULL;
    own->bytes += (int64_t)bytes;
    return (char *)aligned_alloc(256, bytes + 256) + own->skew;
}

static const dp_stream *busy;

static void own_free(void *memory, size_t bytes, dp_device where, void *context) {
    source *own = context;
    own->was_misused |= where.index != current_host_device || (busy && !is_idle(busy));
    own->bytes -= (int64_t)bytes;
    free((char *)memory - own->skew);
}

TEST(the_hosts_allocator_gets_its_memory_back_once_the_work_has_run) {
    use_host_kernels();
    source own = {0};
    dp_release(new_bytes(second_device, 1));
    assert_ok(dp_set_allocator(second_device, &(dp_allocator){own_allocate, own_free, &own}));
    dp_tensor *x = new_bytes(second_device, 1);
    assert_int_equal(own.bytes, 2 * MIB);
    assert_int_equal(host_backend.allocated, 0);
    assert_ok(dp_set_allocator(second_device, NULL));
    hold(busy = dp_current_stream(second_device));
    dp_release(x);
    host_backend.has_fault = true;
    assert_ok(dp_empty_cache(second_device));
    busy = NULL;
    assert_fails(dp_synchronize(second_device), DP_ERROR_BACKEND, "fault");
    assert_int_equal(own.bytes, 0);
    assert_false(own.was_misused);
}

TEST(the_hosts_allocator_may_run_out_but_not_misalign) {
    use_host_kernels();
    source own = {.is_empty = true};
    assert_fails(dp_set_allocator(device, &(dp_allocator){own_allocate, NULL, &own}),
                 DP_ERROR_ARGUMENT, "both");
    assert_ok(dp_set_allocator(device, &(dp_allocator){own_allocate, own_free, &own}));
    assert_fails(new_bytes(device, 1), DP_ERROR_MEMORY, "out of memory");
    own = (source){.skew = 8};
    assert_fails(new_bytes(device, 1), DP_ERROR_BACKEND, "not aligned");
    assert_int_equal(own.bytes, 0);
    assert_ok(dp_set_allocator(device, NULL));
}

TEST(a_steady_loop_on_one_stream_asks_the_backend_for_nothing) {
    use_host_kernels();
    DP_ON_STREAM(side_stream());
    dp_tensor *w = dp_require_grad(number(3));
    const int64_t allocations = figure(DP_SYSTEM_ALLOCATIONS), events = host_backend.events;
    for (int step = 0; step < 50; step++) {
        DP_SCOPE;
        assert_ok(dp_backward(dp_sum(dp_mul(w, w))));
    }
    assert_int_equal(figure(DP_SYSTEM_ALLOCATIONS), allocations);
    assert_int_equal(host_backend.events, events);
    assert_int_equal(host_backend.waits, 0);
    assert_tensor(dp_grad(w), "[300]");
}
