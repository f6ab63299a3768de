/* Memory stays flat over a long run, and with threads that come and go. */
#include "support/tensors.h"

#include <malloc.h>

/* By the C library's count, which sees what the library's own does not. */
static int64_t bytes_taken(void) {
    const struct mallinfo2 heap = mallinfo2();
    return (int64_t)(heap.uordblks + heap.hblkhd);
}

static bool train_once(dp_tensor *weight, dp_tensor *bias, const dp_tensor *x, const dp_tensor *y) {
    DP_SCOPE;
    if (dp_backward(dp_mse_loss(dp_tanh(dp_linear(x, weight, bias)), y)) != DP_OK) return false;
    DP_NO_GRAD;
    return dp_zero_grad(dp_sub_ex_(weight, dp_grad(weight), dp_float(0.1))) == DP_OK &&
           dp_zero_grad(dp_sub_ex_(bias, dp_grad(bias), dp_float(0.1))) == DP_OK;
}

TEST(a_million_training_steps_take_no_more_than_ten) {
    need_plain_process("a sanitizer or an emulator makes it too slow");
    dp_tensor *weight = leaf("[[0.1, 0.2]]"), *bias = leaf("[0]");
    const dp_tensor *x = T("[[1, 0], [0, 1]]"), *y = T("[[0.5], [-0.25]]");
    for (int step = 0; step < 10; step++) assert_true(train_once(weight, bias, x, y));
    const int64_t taken = bytes_taken();
    int step = 0;
    while (step < 1000000 && train_once(weight, bias, x, y)) step++;
    assert_int_equal(step, 1000000);
    assert_int_equal(bytes_taken(), taken);
    assert_values(dp_tanh(dp_linear(x, weight, bias)), values_of(y), ((tolerance){0, 1e-5}));
}

static int64_t bytes_cached(void) {
    return dp_memory_statistic(dp_cpu(), DP_BYTES_RESERVED) - bytes_in_use(dp_cpu());
}

TEST(a_threads_cache_has_at_most_64_mib) {
    assert_ok(dp_empty_cache(dp_cpu()));
    int64_t most = 0;
    for (int64_t count = 1 << 10; count <= 1 << 22; count += count / 2) {
        {
            DP_SCOPE;
            for (int i = 0; i < 12; i++) assert_ok(dp_empty(DP_INTS(count)));
        }
        most = dp_greater(most, bytes_cached());
    }
    assert_true(most <= 64 << 20);
}

static void *work_and_fail(void *has_worked) {
    DP_SCOPE;
    const dp_tensor *x = dp_ones(DP_INTS(100, 100));
    *(bool *)has_worked =
        dp_backward(dp_sum(dp_require_grad(dp_exp(x)))) == DP_OK && !dp_add(x, dp_ones(DP_INTS(3)));
    return NULL;
}

TEST(threads_that_end_give_their_caches_back) {
    bool has_worked;
    run_on_thread(work_and_fail, &has_worked, 0);
    const int64_t reserved = dp_memory_statistic(dp_cpu(), DP_BYTES_RESERVED),
                  taken = bytes_taken();
    for (int i = 0; i < 200; i++) {
        run_on_thread(work_and_fail, &has_worked, 0);
        assert_true(has_worked);
    }
    assert_int_equal(dp_memory_statistic(dp_cpu(), DP_BYTES_RESERVED), reserved);
    assert_int_equal(bytes_taken(), taken);
}
