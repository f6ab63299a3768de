/* Pinned memory, and copies that do not wait. */
#include "async/common.h"
#include "support/forking.h"

static dp_tensor *pinned(double value) {
    return dp_full_ex(DP_INTS(1), dp_float(value), PINNED);
}

static dp_tensor *upload(const dp_tensor *tensor) {
    return dp_to_copy_ex(tensor, as(DP_F32), true, DP_ANY_FORMAT);
}

TEST(pinned_memory_is_neither_reused_nor_freed_while_a_copy_is_pending) {
    use_host_kernels();
    dp_tensor *host = pinned(1);
    enqueue_work(device);
    const dp_tensor *there = upload(host);
    dp_release(host);
    dp_release(pinned(9));
    assert_int_equal(host_backend.waits, 0);
    assert_ok(dp_empty_cache(dp_cpu()));
    assert_int_equal(host_backend.pinned, 0);
    assert_true(value_of(there) == 1);
}

TEST(a_pinned_segment_comes_back_only_once_its_copy_has_run) {
    use_host_kernels();
    const dp_ints whole = DP_INTS(4 * MIB);
    dp_tensor *host = dp_empty_ex(whole, PINNED, DP_ANY_FORMAT);
    const void *address = dp_data(host);
    enqueue_work(device);
    dp_tensor *part = dp_narrow(host, 0, 0, 1);
    assert_ok(upload(part));
    dp_release(part);
    dp_release(host);
    assert_ptr_not_equal(dp_data(dp_empty_ex(whole, PINNED, DP_ANY_FORMAT)), address);
    assert_ok(dp_synchronize(device));
    assert_ptr_equal(dp_data(dp_empty_ex(whole, PINNED, DP_ANY_FORMAT)), address);
}

TEST(a_download_lands_when_its_stream_gets_there) {
    use_host_kernels();
    dp_tensor *host = pinned(0);
    enqueue_work(second_device);
    assert_ok(dp_copy_ex_(host, moved(number(7), second_device), true));
    settle();
    assert_true(value_of(host) == 0);
    assert_ok(dp_synchronize(second_device));
    assert_true(value_of(host) == 7);
}

TEST(other_copies_are_done_with_the_host_when_they_return) {
    use_host_kernels();
    dp_tensor *plain = on_cpu("[1]"), *host = pinned(2);
    enqueue_work(device);
    const dp_tensor *total = dp_add(upload(plain), moved(host, device));
    assert_ok(dp_fill_(plain, dp_int(9)));
    assert_ok(dp_fill_(host, dp_int(9)));
    assert_ok(dp_copy_ex_(plain, total, true));
    assert_true(value_of(plain) == 3);
}

TEST(pinned_memory_is_cached_and_counted) {
    use_host_kernels();
    dp_release(pinned(0));
    const int64_t allocations = dp_pinned_statistic(DP_SYSTEM_ALLOCATIONS);
    for (int step = 0; step < 20; step++) {
        DP_SCOPE;
        assert_true(value_of(upload(dp_ones_ex(DP_INTS(1), PINNED))) == 1);
    }
    assert_int_equal(dp_pinned_statistic(DP_SYSTEM_ALLOCATIONS), allocations);
    assert_int_equal(dp_pinned_statistic(DP_BYTES_IN_USE), 0);
    assert_int_equal(dp_pinned_statistic(DP_BYTES_RESERVED), host_backend.pinned);
}

static dp_tensor *made_by(int factory, dp_options options) {
    const dp_tensor *model = dp_t(on_cpu("[[1, 2], [3, 4]]"));
    dp_manual_seed(1);
    switch (factory) {
    case 0: return dp_zero_(dp_empty_ex(DP_INTS(0), options, DP_ANY_FORMAT));
    case 1: return dp_zero_(dp_empty_strided_ex(DP_INTS(2), DP_INTS(3), options));
    case 2: return dp_zeros_ex(DP_INTS(2), options);
    case 3: return dp_scalar_tensor_ex(dp_int(3), options);
    case 4: return dp_full_like_ex(model, dp_int(3), options, DP_ANY_FORMAT);
    case 5: return dp_ones_like_ex(model, options, DP_ANY_FORMAT);
    case 6: return dp_arange_ex(dp_int(100), options);
    case 7: return dp_eye_ex(2, options);
    case 8: return dp_rand_ex(DP_INTS(2), options);
    case 9: return dp_randn_ex(DP_INTS(2), options);
    case 10: return dp_randint_ex(0, 9, DP_INTS(2), options);
    case 11: return dp_randperm_ex(5, options);
    default: return dp_to(model, options);
    }
}

TEST(each_factory_pins_on_the_cpu_and_nowhere_else) {
    use_host_kernels();
    for (int factory = 0; factory <= 12; factory++) {
        checking("factory %d", factory);
        const dp_tensor *made = made_by(factory, PINNED),
                        *plain = made_by(factory, (dp_options){0});
        assert_same(made, plain);
        assert_true(dp_is_pinned(made));
        assert_false(dp_is_pinned(plain));
        assert_fails(made_by(factory, (dp_options){.device = dp_meta(), .pin_memory = true}),
                     DP_ERROR_DEVICE, "pin_memory is for the CPU");
    }
}

/* Neither sees what the other writes after the fork. */
TEST(a_forked_child_has_its_own_pinned_tensors) {
    use_host_kernels();
    dp_tensor *const hosts[] = {pinned(1), pinned(1), dp_ones_ex(DP_INTS(MIB / 2), PINNED)};
    write_on_both_sides_of_a_fork(hosts, DP_COUNT(hosts));
    FOR_EACH(each, hosts) assert_true(value_of(upload(dp_select(*each, 0, -1))) == 2);
}
