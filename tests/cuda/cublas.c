/* What cuBLAS would get wrong if it were called the obvious way. The gemms are large or have a
 * large k, since small gemms do not reach cuBLAS. */
#include "cuda/support/gpu.h"
#include <pthread.h>

enum { SIDE = 64, DEPTH = 4096, ROUNDS = 300, THREADS = 2 };

typedef struct worker {
    pthread_t thread;
    int factor;
    int right_rounds;
} worker;

/* The gemm has a large k and a small result, so that cuBLAS uses split-K, which needs its
 * workspace. */
static void *multiply_on_own_stream(void *argument) {
    worker *self = argument;
    dp_stream *stream = dp_stream_create(device, 0);
    if (dp_set_current_stream(stream) != DP_OK) return NULL;
    for (int round = 0; round < ROUNDS; round++) {
        DP_SCOPE;
        const int value = self->factor * (round + 1);
        dp_tensor *product = dp_mm(dp_full_ex(DP_INTS(SIDE, DEPTH), dp_int(value), as(DP_F32)),
                                   dp_ones_ex(DP_INTS(DEPTH, SIDE), as(DP_F32)));
        double wrong = 1;
        const dp_tensor *count = dp_sum(dp_ne_scalar(product, dp_int((int64_t)value * DEPTH)));
        self->right_rounds += dp_item(count, &wrong) == DP_OK && wrong == 0;
    }
    dp_stream_destroy(stream);
    return NULL;
}

/* The second generation of threads inherits the handles of the first. */
TEST(threads_multiply_at_once_on_their_own_streams) {
    for (int generation = 0; generation < 2; generation++) {
        worker workers[THREADS] = {{.factor = 1}, {.factor = -1}};
        for (int i = 0; i < THREADS; i++)
            assert_int_equal(
                pthread_create(&workers[i].thread, NULL, multiply_on_own_stream, &workers[i]), 0);
        for (int i = 0; i < THREADS; i++)
            assert_int_equal(pthread_join(workers[i].thread, NULL), 0);
        for (int i = 0; i < THREADS; i++) assert_int_equal(workers[i].right_rounds, ROUNDS);
    }
}

static void *multiply_at_once(void *stream) {
    DP_SCOPE;
    DP_ON_STREAM(stream);
    dp_tensor *x = dp_full_ex(DP_INTS(SIDE, DEPTH), dp_int(2), as(DP_F32));
    expect_all(dp_mm(x, dp_t(x)), 4 * DEPTH);
    return NULL;
}

RACE(a_gemm_that_is_held_up_keeps_its_stream_and_its_workspace) {
    dp_stream *slow = enter_new_stream(), *other = new_stream(0);
    dp_tensor *x = filled(DP_F32, DP_INTS(SIDE, DEPTH), 0);
    delay(slow);
    dp_tensor *product = dp_mm(dp_fill_(x, dp_int(round)), dp_t(x));
    run_on_thread(multiply_at_once, other, 0);
    multiply_at_once(other);
    assert_all(product, round * round * DEPTH);
}

static void *multiply_first_of_all(void *x) {
    DP_SCOPE;
    expect_all(dp_linear(x, x, dp_select(x, 0, 0)), 1025);
    return NULL;
}

/* The second thread inherits a handle and finds its memory cached, so the gemm is its first call to
 * CUDA. */
TEST(a_gemm_may_be_a_threads_first_work) {
    dp_tensor *x = filled(DP_F16, DP_INTS(1024, 1024), 1);
    for (int i = 0; i < 2; i++) run_on_thread(multiply_first_of_all, x, 0);
}

TEST(halves_accumulate_in_float) {
    static const dp_dtype halves[] = {DP_F16, DP_BF16};
    const int64_t length = 2 * (int64_t)DEPTH;
    FOR_EACH(dtype, halves) {
        /* Each half of the sum alone is too large for float16, and too fine for bfloat16. */
        dp_tensor *a = filled(*dtype, DP_INTS(8, length), 1024);
        assert_ok(dp_neg_(dp_narrow(a, 1, DEPTH, DEPTH)));
        assert_ok(dp_fill_(dp_select(a, 1, 0), dp_int(1032)));
        dp_tensor *b = filled(*dtype, DP_INTS(length, 8), 1);
        assert_same(dp_mm(a, b), filled(*dtype, DP_INTS(8, 8), 8));
        assert_same(dp_addmm(dp_select(b, 0, 0), a, b), filled(*dtype, DP_INTS(8, 8), 9));
        assert_same(dp_matmul(a, dp_expand(b, DP_INTS(2, -1, -1))),
                    filled(*dtype, DP_INTS(2, 8, 8), 8));
    }
}

TEST(a_leading_dimension_may_pass_32_bits) {
    const int64_t leading = ((int64_t)1 << 31) + 8;
    dp_tensor *memory = dp_zeros_ex(DP_INTS(leading + DEPTH), as(DP_F16));
    if (!memory && dp_error_code() == DP_ERROR_MEMORY) skip_because("it needs 4 GiB on the GPU");
    dp_tensor *a = strided(memory, DP_INTS(2, 2), DP_INTS(leading, 1), 0);
    assert_ok(dp_copy_(a, T("f16 [[1, 2], [3, 4]]")));
    assert_tensor(dp_mm(a, a), "f16 [[7, 10], [15, 22]]");
    assert_tensor(dp_mm(dp_t(a), a), "f16 [[10, 14], [14, 20]]");

    dp_tensor *deep = strided(memory, DP_INTS(2, DEPTH), DP_INTS(leading, 1), 0);
    assert_tensor(dp_mm(deep, dp_t(deep)), "f16 [[5, 11], [11, 25]]");
    assert_tensor(dp_mv(deep, dp_select(deep, 0, 1)), "f16 [11, 25]");
    assert_tensor(dp_narrow(dp_mv(dp_t(deep), T("f16 [1, 2]")), 0, 0, 3), "f16 [7, 10, 0]");
}

TEST(integer_matrices_are_refused) {
    dp_tensor *x = T("i64 [[1]]");
    assert_fails(dp_mm(x, x), DP_ERROR_DTYPE, "aten::mm", "int64");
    assert_fails(dp_addmm(x, x, x), DP_ERROR_DTYPE, "aten::addmm", "int64");
}
