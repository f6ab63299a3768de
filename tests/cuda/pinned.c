/* Pinned memory, and the copies that do not wait. */
#include "cuda/support/gpu.h"

enum { COUNT = 1 << 20 };

static bool runtime_has_pinned(const dp_tensor *tensor) {
    struct cudaPointerAttributes memory;
    assert_ok(tensor);
    assert_cuda(cudaPointerGetAttributes(&memory, dp_data(tensor)));
    assert_int_equal(dp_is_pinned(tensor), memory.type == cudaMemoryTypeHost);
    return memory.type == cudaMemoryTypeHost;
}

static dp_tensor *upload(const dp_tensor *host) {
    return dp_to_copy_ex(host, (dp_options){.device = device}, true, DP_ANY_FORMAT);
}

static dp_tensor *download(const dp_tensor *x, bool non_blocking) {
    const dp_options options = {.device = dp_cpu(), .pin_memory = true};
    return dp_to_copy_ex(x, options, non_blocking, DP_ANY_FORMAT);
}

TEST(every_factory_pins_its_result_when_asked) {
    const dp_options pin = {.pin_memory = true};
    const dp_tensor *model = dp_ones(DP_INTS(4));
    assert_false(runtime_has_pinned(model));
    assert_true(runtime_has_pinned(dp_empty_ex(DP_INTS(4), pin, DP_ANY_FORMAT)));
    assert_true(runtime_has_pinned(dp_empty_strided_ex(DP_INTS(4), DP_INTS(2), pin)));
    assert_true(runtime_has_pinned(dp_zeros_like_ex(model, pin, DP_ANY_FORMAT)));
    assert_true(runtime_has_pinned(dp_scalar_tensor_ex(dp_int(1), pin)));
    assert_true(runtime_has_pinned(dp_eye_ex(2, pin)));
    assert_true(runtime_has_pinned(dp_randn_ex(DP_INTS(4), pin)));
    assert_true(runtime_has_pinned(dp_to(model, pin)));
    assert_true(runtime_has_pinned(dp_narrow(pinned(4, 1), 0, 1, 2)));
    assert_true(runtime_has_pinned(dp_arange_ex(dp_int(4), pin)));
    assert_true(runtime_has_pinned(dp_randperm_ex(4, pin)));
    assert_false(runtime_has_pinned(dp_neg(pinned(4, 1))));
    assert_fails(dp_ones_ex(DP_INTS(4), (dp_options){.device = device, .pin_memory = true}),
                 DP_ERROR_DEVICE, "pin_memory", "cuda:0");
}

TEST(copies_in_both_directions_return_before_they_run) {
    need_device_cache();
    dp_stream *stream = enter_new_stream();
    dp_tensor *source = pinned(COUNT, 3), *target = pinned(COUNT, 0), *x = ones(COUNT);
    close_gate(stream);
    assert_ok(dp_copy_ex_(x, source, true));
    assert_ok(dp_copy_ex_(target, x, true));
    assert_true(stays_busy(stream));
    assert_all(target, 0);
    open_gate();
    assert_ok(dp_stream_synchronize(stream));
    assert_all(target, 3);
}

RACE(a_source_is_not_reused_while_its_copy_is_pending) {
    delay(enter_new_stream());
    dp_tensor *host = pinned(COUNT, round), *x = upload(host);
    dp_release(host);
    dp_tensor *next = pinned(COUNT, 9);
    assert_all(x, round);
    assert_all(next, 9);
}

RACE(a_target_is_not_reused_while_its_copy_is_pending) {
    dp_stream *stream = enter_new_stream();
    dp_tensor *x = ones(COUNT);
    delay(stream);
    dp_tensor *dropped = download(x, true);
    assert_ok(dropped);
    dp_release(dropped);
    dp_tensor *next = pinned(COUNT, 9);
    assert_ok(dp_stream_synchronize(stream));
    assert_all(next, 9);
}

RACE(a_blocking_copy_is_done_with_pinned_memory_when_it_returns) {
    const dp_stream *stream = enter_new_stream();
    dp_tensor *host = pinned(COUNT, round), *x = filled(DP_F32, DP_INTS(COUNT), 0);
    delay(stream);
    assert_ok(dp_copy_(x, host));
    assert_ok(dp_fill_(host, dp_int(9)));
    delay(stream);
    assert_all(download(dp_neg(x), false), -round);
}

RACE(non_blocking_is_safe_with_memory_that_the_library_has_not_pinned) {
    void *memory = NULL;
    assert_cuda(cudaMallocHost(&memory, COUNT * sizeof(float)));
    dp_tensor *const hosts[] = {
        dp_empty(DP_INTS(COUNT)),
        dp_wrap(memory, DP_F32, DP_INTS(COUNT), DP_ABSENT, dp_cpu(), NULL, NULL),
    };
    const dp_stream *stream = enter_new_stream();
    FOR_EACH(host, hosts) {
        assert_ok(dp_fill_(*host, dp_int(round)));
        delay(stream);
        dp_tensor *x = upload(*host);
        assert_ok(dp_fill_(*host, dp_int(9)));
        delay(stream);
        assert_all(dp_copy_ex_(*host, dp_neg(x), true), -round);
    }
    assert_cuda(cudaFreeHost(memory));
}

RACE(non_blocking_copies_convert_and_take_any_strides) {
    dp_stream *stream = enter_new_stream();
    dp_tensor *host = pinned(8, round), *wide = filled(DP_F64, DP_INTS(2, 4), 0);
    dp_tensor *every_other = dp_slice_ex(host, 0, DP_ABSENT, DP_ABSENT, 2);
    delay(stream);
    assert_all(dp_copy_ex_(wide, every_other, true), round);
    delay(stream);
    assert_ok(dp_copy_ex_(every_other, dp_sum_dim(wide, DP_INTS(0)), true));
    assert_ok(dp_stream_synchronize(stream));
    assert_all(every_other, 2 * round);
    assert_all(dp_slice_ex(host, 0, dp_int(1), DP_ABSENT, 2), round);
}

TEST(a_steady_loop_pins_nothing_and_emptying_unpins_all) {
    need_device_cache();
    int64_t warm = 0;
    for (int step = 0; step < 20; step++) {
        DP_SCOPE;
        if (step == 10) warm = dp_pinned_statistic(DP_SYSTEM_ALLOCATIONS);
        dp_tensor *result = download(dp_neg(upload(pinned(COUNT, step))), true);
        assert_int_equal(dp_pinned_statistic(DP_BYTES_IN_USE), sizeof(float) * 2 * COUNT);
        assert_ok(dp_synchronize(device));
        assert_all(dp_select(result, 0, -1), -step);
    }
    assert_int_equal(dp_pinned_statistic(DP_SYSTEM_ALLOCATIONS), warm);
    assert_ok(dp_empty_cache(dp_cpu()));
    assert_int_equal(dp_pinned_statistic(DP_BYTES_RESERVED), 0);
}

TEST(more_than_the_machine_has_is_refused) {
    const dp_options in_pinned_memory = {.pin_memory = true};
    assert_fails(dp_empty_ex(DP_INTS(1LL << 44), in_pinned_memory, DP_ANY_FORMAT), DP_ERROR_MEMORY,
                 "memory");
    assert_all(pinned(4, 1), 1);
}
