/* The caching allocators: the host's, and the devices' through a backend over host memory. */
#include "support/host_backend.h"
#include "support/tensors.h"

#include <stdlib.h>

static int64_t system_allocations(dp_device where) {
    return dp_memory_statistic(where, DP_SYSTEM_ALLOCATIONS);
}

static int64_t bytes_reserved(dp_device where) {
    return dp_memory_statistic(where, DP_BYTES_RESERVED);
}

static void *release_and_give_address(dp_tensor *tensor) {
    assert_ok(tensor);
    void *data = dp_data(tensor);
    dp_release(tensor);
    return data;
}

TEST(a_steady_loop_on_the_cpu_asks_the_system_for_nothing) {
#ifdef __SANITIZE_ADDRESS__
    skip_because("memory is not recycled under AddressSanitizer");
#endif
    dp_tensor *w = dp_require_grad(ones(100, 100));
    int64_t settled = 0;
    for (int step = 0; step < 10; step++) {
        DP_SCOPE;
        assert_ok(dp_backward(dp_sum(dp_relu(dp_mm(w, w)))));
        if (step == 2) settled = system_allocations(dp_cpu());
    }
    assert_int_equal(system_allocations(dp_cpu()), settled);
    assert_true(bytes_reserved(dp_cpu()) > bytes_in_use(dp_cpu()));
    assert_ok(dp_empty_cache(dp_cpu()));
    assert_int_equal(bytes_reserved(dp_cpu()), bytes_in_use(dp_cpu()));
}

TEST(memory_is_aligned_and_counted) {
    static const int64_t sizes[] = {1, 256, 257, 1025, 5000, MIB + 1, 17 * MIB};
    const dp_device places[] = {dp_cpu(), use_host_backend()};
    FOR_EACH(where, places) FOR_EACH(size, sizes) {
        const int64_t before = bytes_in_use(*where);
        dp_tensor *x = new_bytes(*where, *size);
        assert_int_equal((uintptr_t)dp_data(x) % (where->type == DP_CPU ? 64 : 256), 0);
        assert_in_range(bytes_in_use(*where) - before, *size, *size + *size / 4 + 1024);
    }
    assert_int_equal(bytes_reserved(places[1]), host_backend.allocated);
    assert_int_equal(dp_memory_statistic(dp_cpu(), (dp_statistic)9), -1);
    assert_error(DP_ERROR_ARGUMENT, "dp_memory_statistic", "9");
}

TEST(a_freed_block_is_reused_on_its_stream_without_waiting) {
    const dp_device there = use_host_backend();
    const int64_t before = system_allocations(there);
    void *first = release_and_give_address(new_bytes(there, 1000));
    enqueue_work(there);
    assert_ptr_equal(dp_data(new_bytes(there, 1000)), first);
    assert_ok(new_bytes(there, 1000));
    assert_int_equal(system_allocations(there), before + 1);
    assert_int_equal(host_backend.waits, 0);
}

TEST(an_empty_tensor_takes_no_device_memory) {
    assert_ok(new_bytes(use_host_backend(), 0));
    assert_int_equal(host_backend.allocated, 0);
}

TEST(free_neighbours_merge) {
    const dp_device there = use_host_backend();
    dp_tensor *parts[3];
    for (int i = 0; i < 3; i++) parts[i] = new_bytes(there, 4 * MIB);
    const int64_t before = system_allocations(there);
    void *first = release_and_give_address(parts[0]);
    dp_release(parts[2]);
    dp_release(parts[1]);
    assert_ptr_equal(dp_data(new_bytes(there, 15 * MIB)), first);
    assert_int_equal(system_allocations(there), before);
}

TEST(emptying_the_cache_frees_all_that_no_tensor_pins) {
    const dp_device there = use_host_backend();
    dp_release(new_bytes(there, 20 * MIB));
    dp_tensor *small = new_bytes(there, 1);
    assert_ok(dp_empty_cache(there));
    assert_in_range(host_backend.allocated, 1, 2 * MIB);
    dp_release(small);
    assert_ok(dp_empty_cache(there));
    assert_int_equal(host_backend.allocated, 0);
    assert_int_equal(bytes_reserved(there), 0);
}

TEST(a_full_device_gives_up_its_cache_before_it_fails) {
    const dp_device there = use_host_backend();
    host_backend.capacity = 31 * MIB;
    dp_release(new_bytes(there, 20 * MIB));
    assert_ok(new_bytes(there, 30 * MIB));
    assert_fails(new_bytes(there, 2 * MIB), DP_ERROR_MEMORY, "aten::empty", "privateuseone:0",
                 "2097152 bytes", "31457280 in use");
    assert_ok(new_bytes(there, MIB)); /* less than a whole segment */
}

TEST(a_block_never_passes_to_another_stream) {
    const dp_device there = use_host_backend();
    void *first = release_and_give_address(new_bytes(there, 1000));
    dp_stream *side = dp_stream_create(there, 0);
    assert_ok(dp_set_current_stream(side));
    assert_ptr_not_equal(dp_data(new_bytes(there, 1000)), first);
    dp_stream_destroy(side);
    assert_ptr_equal(dp_data(new_bytes(there, 1000)), first);
}

/* Frees a whole segment that `side` has yet to read, and returns its address. */
static void *free_while_in_use(dp_device there, dp_stream *side) {
    dp_stream *own = dp_current_stream(there);
    dp_tensor *x = new_bytes(there, 16 * MIB), *view = dp_narrow(x, 0, 5, 5);
    assert_ok(dp_record_stream(view, side));
    assert_ok(dp_record_stream(x, side));
    assert_ok(dp_set_current_stream(side));
    enqueue_work(there);
    assert_ok(dp_set_current_stream(own));
    dp_release(view);
    return release_and_give_address(x);
}

TEST(a_block_is_not_reused_until_a_recorded_stream_is_done_with_it) {
    const dp_device there = use_host_backend();
    dp_stream *side = dp_stream_create(there, 0);
    void *first = free_while_in_use(there, side);
    assert_ptr_not_equal(dp_data(new_bytes(there, 16 * MIB)), first);
    assert_int_equal(host_backend.waits, 0);
    assert_ok(dp_stream_synchronize(side));
    assert_ptr_equal(dp_data(new_bytes(there, 16 * MIB)), first);
    assert_int_equal(host_backend.live_events, 0);
    dp_stream_destroy(side);
}

TEST(a_full_device_waits_for_recorded_streams) {
    const dp_device there = use_host_backend();
    dp_stream *side = dp_stream_create(there, 0);
    host_backend.capacity = 16 * MIB;
    free_while_in_use(there, side);
    assert_ok(new_bytes(there, 16 * MIB));
    assert_int_equal(host_backend.waits, 1);
    dp_stream_destroy(side);
}

TEST(live_tensors_never_share_memory) {
    enum { SLOTS = 24 };
    const dp_device there = use_host_backend();
    dp_tensor *live[SLOTS] = {NULL};
    unsigned short seed[3] = {1, 2, 3};
    for (int step = 0; step < 3000; step++) {
        const long slot = nrand48(seed) % SLOTS, bits = 8 + nrand48(seed) % 16;
        const int64_t size = 1 + nrand48(seed) % ((int64_t)1 << bits);
        dp_release(live[slot]);
        if (step % 500 == 0) assert_ok(dp_empty_cache(there));
        live[slot] = new_bytes(there, size);
        assert_ok(live[slot]);
        const uintptr_t start = (uintptr_t)dp_data(live[slot]);
        for (int other = 0; other < SLOTS; other++) {
            if (other == slot || !live[other]) continue;
            const uintptr_t its = (uintptr_t)dp_data(live[other]);
            assert_true(start + (uintptr_t)size <= its ||
                        its + (uintptr_t)dp_numel(live[other]) <= start);
        }
    }
    for (int slot = 0; slot < SLOTS; slot++) dp_release(live[slot]);
    assert_ok(dp_empty_cache(there));
    assert_int_equal(host_backend.allocated, 0);
}

TEST(with_the_cache_off_a_memory_checker_sees_each_tensor_by_itself) {
    const dp_device there = use_host_backend();
    const int64_t before = host_backend.allocated;
    assert_int_equal(setenv("DISPATCH_DEVICE_CACHE", "0", 1), 0);
    dp_tensor *small = new_bytes(there, 13), *large = new_bytes(there, MIB + 1);
    assert_int_equal(unsetenv("DISPATCH_DEVICE_CACHE"), 0);
    assert_int_equal(host_backend.allocated - before, 13 + MIB + 1);

    dp_release(small);
    assert_int_equal(host_backend.allocated - before, MIB + 1);
    dp_stream *other = dp_stream_create(there, 0);
    assert_ok(dp_record_stream(large, other));
    dp_release(large);
    assert_int_equal(host_backend.allocated, before);
    dp_stream_destroy(other);
}
