/* The most memory that has been in use, by the device's figures and by the profiler's. */
#include "support/tools.h"

static int64_t peak(void) {
    return dp_memory_statistic(device, DP_PEAK_BYTES_IN_USE);
}

/* Returns the bytes in use while it holds them all. */
static int64_t hold(int count, int64_t elements) {
    DP_SCOPE;
    for (int i = 0; i < count; i++) assert_ok(dp_empty_ex(DP_INTS(elements), as(DP_F32), 0));
    return bytes_in_use(device);
}

TEST(the_peak_is_exact_whether_or_not_the_memory_came_from_the_cache) {
    static const struct {
        int count;
        int64_t elements;
    } cases[] = {{1, 1}, {1000, 1}, {3, 1000}, {3, 100000}, {2, 5000000}};
    FOR_EACH(each, cases) for (int round = 0; round < 2; round++) {
        checking("%d of %d elements, round %d", each->count, (int)each->elements, round);
        assert_ok(dp_reset_peaks(device));
        assert_int_equal(peak(), bytes_in_use(device));
        const int64_t most = hold(each->count, each->elements);
        assert_true(most > bytes_in_use(device));
        assert_int_equal(peak(), most);
        assert_true(dp_memory_statistic(device, DP_PEAK_BYTES_RESERVED) >= most);
    }
}

TEST(the_peak_of_reserved_bytes_outlasts_the_cache_until_it_is_reset) {
    const int64_t most = hold(4, 1 << 20);
    assert_ok(dp_empty_cache(device));
    assert_true(dp_memory_statistic(device, DP_BYTES_RESERVED) < most);
    assert_true(dp_memory_statistic(device, DP_PEAK_BYTES_RESERVED) >= most);
    assert_ok(dp_reset_peaks(device));
    assert_int_equal(dp_memory_statistic(device, DP_PEAK_BYTES_RESERVED),
                     dp_memory_statistic(device, DP_BYTES_RESERVED));
}

static void *hold_a_mebibyte(void *has_held) {
    DP_SCOPE;
    *(bool *)has_held = dp_empty_ex(DP_INTS(1 << 20), as(DP_U8), 0) != NULL;
    return NULL;
}

TEST(the_peak_counts_what_threads_hold_at_once) {
    bool has_held;
    assert_ok(dp_empty_ex(DP_INTS(1 << 20), as(DP_U8), 0));
    assert_ok(dp_reset_peaks(device));
    run_on_thread(hold_a_mebibyte, &has_held, 0);
    assert_true(has_held);
    assert_in_range(peak() - bytes_in_use(device), 1 << 20, (1 << 20) + (64 << 10));
}

static int64_t peak_of(const char *name) {
    return device.type == DP_CPU ? row(name)->cpu_peak : row(name)->device_peak;
}

TEST(the_profile_shows_which_range_holds_too_much) {
    use_tools();
    int64_t little = 0, much;
    assert_ok(dp_profile_start(0));
    {
        DP_RANGE("released at each step");
        for (int step = 0; step < 9; step++) little = hold(1, 1 << 18);
    }
    {
        DP_RANGE("held to the end");
        much = hold(8, 1 << 18);
    }
    stop_profile();
    assert_int_equal(peak_of("released at each step"), little);
    assert_int_equal(peak_of("held to the end"), much);
    assert_has(table_text(DP_BY_PEAK, 0), "CPU peak", "CUDA peak", "held to the end",
               "released at each step", "peak memory in use: ",
               device.type == DP_CPU ? "8.00 MiB on the CPU" : "8.00 MiB on a device");
}
