/* Memory stays flat over a long run, and with threads that come and go. The C library's count
 * of it sees what the library's own does not. */
#include "support/libc.h"
#include "support/tensors.h"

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
    const int64_t taken = heap_bytes_in_use();
    int step = 0;
    while (step < 1000000 && train_once(weight, bias, x, y)) step++;
    assert_int_equal(step, 1000000);
    assert_int_equal(heap_bytes_in_use(), taken);
    assert_values(dp_tanh(dp_linear(x, weight, bias)), values_of(y), ((tolerance){0, 1e-5}));
}

static dp_status count_call(const dp_op *op, dp_context context, const dp_value *arguments,
                            dp_value *results) {
    ++*(int *)context.kernel->user;
    return dp_call_beneath(op, context, arguments, results);
}

TEST(kernels_that_come_and_go_take_no_more_than_a_few_hundred) {
    enum { COUNT = 10000 };
    static int calls[COUNT];
    dp_key mode;
    assert_ok(dp_claim_mode("Counting", &mode));
    const dp_tensor *x = ones(2, 2);
    DP_INCLUDE_KEYS(DP_KEY_BIT(mode));
    int64_t taken = 0;
    for (int i = 0; i < COUNT; i++) {
        if (i == 500) taken = heap_bytes_in_use();
        DP_SCOPE;
        WITH(dp_register_fallback(mode, "count_call", count_call, &calls[i]));
        WITH(dp_register_boxed(dp_find("aten::t"), DP_KEY_CPU, "again", count_call, &calls[i]));
        assert_ok(dp_neg(dp_t(x)));
        assert_int_equal(calls[i], 3);
    }
    assert_true(heap_bytes_in_use() - taken < 64 << 10);
}

static void make_handles(dp_tensor **handles, int count) {
    const dp_tensor *x = ones(1);
    for (int i = 0; i < count; i++) handles[i] = dp_keep(dp_ref(x));
}

enum { BATCH_SIZE = 20000 };

static void *release_batch(void *handles) {
    for (int i = 0; i < BATCH_SIZE; i++) dp_release(((dp_tensor **)handles)[i]);
    return NULL;
}

TEST(a_thread_that_only_releases_does_not_gather_handles) {
    static dp_tensor *handles[BATCH_SIZE];
    int64_t taken = 0;
    for (int round = 0; round < 20; round++) {
        if (round == 2) taken = heap_bytes_in_use();
        make_handles(handles, BATCH_SIZE);
        run_on_thread(release_batch, handles, 0);
    }
    assert_true(heap_bytes_in_use() - taken < 64 << 10);
}

TEST(the_handles_of_a_large_scope_serve_again_until_the_cache_is_emptied) {
    const dp_tensor *x = ones(1);
    const int64_t at_first = heap_bytes_in_use();
    int64_t taken = 0;
    for (int round = 0; round < 4; round++) {
        if (round == 1) taken = heap_bytes_in_use();
        DP_SCOPE;
        for (int i = 0; i < 500000; i++) assert_non_null(dp_ref(x));
    }
    assert_int_equal(heap_bytes_in_use(), taken);
    assert_ok(dp_empty_cache(dp_cpu()));
    assert_true(heap_bytes_in_use() - at_first < 1 << 20);
}

TEST(released_lists_and_exposed_sizes_are_kept_only_for_a_while) {
    const dp_tensor *x = ones(2);
    int64_t taken = 0;
    for (int step = 0; step < 100000; step++) {
        if (step == 10000) taken = heap_bytes_in_use();
        DP_SCOPE;
        assert_int_equal(dp_sizes(dp_split(x, 1, 0).tensors[0]).count, 1);
    }
    assert_true(heap_bytes_in_use() - taken < 64 << 10);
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
        most = dp_max_i64(most, bytes_cached());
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
                  taken = heap_bytes_in_use();
    for (int i = 0; i < 200; i++) {
        run_on_thread(work_and_fail, &has_worked, 0);
        assert_true(has_worked);
    }
    assert_int_equal(dp_memory_statistic(dp_cpu(), DP_BYTES_RESERVED), reserved);
    assert_int_equal(heap_bytes_in_use(), taken);
}
