/* Every kind of kernel keeps to the current stream without waiting for it, and can be captured. */
#include "cuda/support/gpu.h"

enum { SIDE = 256, ALL = SIDE * SIDE };

/* `x` is a float32 square, which it may write to. The result is the same each time. */
typedef dp_tensor *kind(dp_tensor *x);

static dp_tensor *new_input(void) {
    return sample(DP_F32, DP_INTS(SIDE, SIDE), 1, 2);
}

static dp_tensor *run_seeded(kind *run, dp_tensor *x) {
    dp_manual_seed(1);
    dp_tensor *result = dp_contiguous(run(x));
    assert_ok(result);
    return result;
}

/* The capture comes first, so that it is what loads the kernels, and makes cuBLAS's handle. */
static void check_replay(kind *run) {
    dp_tensor *x = new_input();
    dp_graph *graph = begin_graph();
    dp_tensor *result = run_seeded(run, x);
    assert_ok(dp_graph_end(graph));
    for (int replay = 0; replay < 2; replay++) {
        dp_tensor *fresh = new_input(), *expected = run_seeded(run, dp_clone(fresh));
        spoil(result);
        overwrite(x, fresh);
        dp_manual_seed(1);
        assert_ok(dp_graph_replay(graph));
        assert_same(result, expected);
    }
}

/* A kernel on any other stream runs too soon. It reads stale input, or its output is spoilt. */
static void check_stream(kind *run) {
    need_device_cache();
    const dp_stream *stream = enter_new_stream();
    dp_tensor *fresh = new_input(), *x = new_input();
    dp_tensor *expected = run_seeded(run, dp_clone(fresh));
    {
        DP_SCOPE; /* to leave wrong values in the memory that it will use again */
        assert_ok(run(x));
    }
    assert_ok(dp_synchronize(device));

    close_gate(stream);
    {
        DP_SCOPE;
        for (int i = 0; i < 8; i++) spoil(dp_empty_like(expected));
    }
    overwrite(x, fresh);
    dp_tensor *result = run_seeded(run, x);
    assert_cuda(cudaStreamSynchronize(cudaStreamLegacy));
    open_gate();
    assert_same(result, expected);
}

#define KIND(name, ...)                                                                            \
    static dp_tensor *run_##name(DP_UNUSED dp_tensor *x) {                                         \
        return __VA_ARGS__;                                                                        \
    }                                                                                              \
    TEST(name##_is_replayed) {                                                                     \
        check_replay(run_##name);                                                                  \
    }                                                                                              \
    TEST(name##_keeps_to_the_current_stream) {                                                     \
        check_stream(run_##name);                                                                  \
    }

static dp_tensor *row(const dp_tensor *x) {
    return dp_select(x, 0, 0);
}

static dp_tensor *halves(const dp_tensor *x) {
    return dp_to_dtype(x, DP_BF16);
}

static dp_tensor *batches(const dp_tensor *x) {
    return dp_view(x, DP_INTS(16, 64, 64));
}

static dp_tensor *heads(const dp_tensor *x) {
    return dp_view(x, DP_INTS(2, 8, 64, 64));
}

static dp_tensor *classes(const dp_tensor *x) {
    return dp_argmax_ex(x, dp_int(1), false);
}

/* No index is there twice in a row, so that no sum depends on the order of atomic additions. */
static dp_tensor *order(const dp_tensor *x) {
    return dp_sort(x).indices;
}

static dp_tensor *attend(const dp_tensor *x, double dropout) {
    return dp_scaled_dot_product_attention_ex(x, x, x, DP_NONE, dropout, true, DP_ABSENT, false);
}

static dp_tensor *tracked(const dp_tensor *x) {
    return dp_require_grad(x ? dp_detach(x) : NULL);
}

static dp_tensor *slope(const dp_tensor *y, const dp_tensor *x) {
    return dp_backward(dp_sum(dp_sin(y))) == DP_OK ? dp_grad(x) : NULL;
}

/* The same for the gradient of a formula in `x`, which takes its forward kernels too. */
#define GRADIENT(name, ...) KIND(name##_backward, (x = tracked(x), slope(__VA_ARGS__, x)))

/* In a graph each of these kernels starts early, and reads what the one before it writes last. */
static dp_tensor *chain_of_vectors(const dp_tensor *x) {
    dp_tensor *v = row(x);
    for (int i = 0; i < 8; i++) {
        v = dp_layer_norm(dp_mv(x, v), DP_INTS(SIDE), DP_NONE, DP_NONE);
        v = dp_softmax(dp_mv(dp_t(x), dp_mv(x, v)), 0);
        v = dp_add(dp_sin(dp_mv(x, v)), dp_sum(dp_mm(x, dp_mul(x, v))));
    }
    return v;
}

KIND(vectors, chain_of_vectors(x))
KIND(mm, dp_mm(x, x))
KIND(linear_with_bias, dp_linear(x, x, row(x)))
KIND(linear_of_halves, dp_linear(halves(x), halves(x), halves(row(x))))
KIND(large_linear, (x = dp_repeat(x, DP_INTS(2, 2)), dp_linear(x, x, row(x))))
KIND(split_product, dp_mm(dp_view(x, DP_INTS(8, -1)), dp_view(x, DP_INTS(-1, 8))))
KIND(baddbmm, dp_baddbmm(batches(x), batches(x), batches(x)))
KIND(mv_and_dot, dp_dot(dp_mv(x, row(x)), row(x)))

KIND(unary, dp_exp(x))
KIND(broadcast, dp_addcmul(x, dp_t(x), halves(row(x))))
KIND(where, dp_where(dp_gt_scalar(x, dp_float(1.5)), x, dp_neg(x)))
KIND(clone, dp_clone(x))
KIND(strided_copy, dp_t(x))
KIND(conversion, dp_to_dtype(x, DP_F64))
KIND(fill, dp_fill_(row(x), dp_int(7)) ? x : NULL)
KIND(joining, dp_cat(DP_TENSORS(dp_flip(x, DP_INTS(0)), dp_repeat(x, DP_INTS(2, 1))), 0))
KIND(padding, dp_constant_pad_nd(x, DP_INTS(1, 2)))
KIND(arange, dp_arange_ex(dp_int(ALL), as(DP_F32)))
KIND(eye, dp_eye_ex(SIDE, as(DP_F32)))
KIND(triangles, dp_sub(dp_tril(x), dp_triu(x)))

KIND(sum, dp_sum(x))
KIND(columns, dp_add(dp_mean_dim(x, DP_INTS(0)), dp_max_dim(x, 0).values))
KIND(var_and_logsumexp, dp_add(dp_var(x), dp_logsumexp(x, DP_INTS(1))))
KIND(cumsum, dp_add(dp_cumsum(x, 0), dp_cumsum(x, 1)))
KIND(long_cumsum, dp_cumsum(dp_flatten(x), 0))
KIND(sort, order(x))
KIND(long_sort, dp_sort(dp_flatten(x)).values)
KIND(topk, dp_add(dp_topk(x, 5).values, dp_topk(dp_flatten(x), 5).values))

KIND(scatter, dp_scatter(x, 1, order(x), dp_neg(x)))
GRADIENT(gather, dp_gather(x, 1, order(x)))
GRADIENT(index_select, dp_index_select(x, 0, order(row(x))))
GRADIENT(embedding, dp_embedding_ex(x, order(row(x)), -1, true, false))

KIND(long_softmax, dp_softmax(dp_flatten(x), 0))
GRADIENT(softmax, dp_add(dp_softmax(x, 0), dp_softmax(x, 1)))
GRADIENT(cross_entropy, dp_cross_entropy_loss(x, classes(x)))
GRADIENT(mse_loss, dp_mse_loss(dp_gelu(x), dp_t(x)))
GRADIENT(layer_norm, dp_layer_norm(x, DP_INTS(SIDE), row(x), row(x)))
GRADIENT(rms_norm, dp_rms_norm(x, DP_INTS(SIDE), row(x)))
GRADIENT(attention, attend(heads(x), 0))
GRADIENT(attention_of_halves, attend(heads(halves(x)), 0.25))
GRADIENT(views, dp_diagonal(dp_mul_(dp_narrow(dp_clone(x), 0, 1, 9), row(x))))
GRADIENT(folds, dp_add(dp_prod_dim(dp_narrow(x, 1, 0, 4), 1), dp_amax(x, DP_INTS(0))))
GRADIENT(gradient, dp_gradient_of(dp_sum(dp_tanh(dp_mul(x, x))), x, DP_CREATE_GRAPH))

KIND(uniform, dp_uniform_(x, 0, 1))
KIND(normal, dp_normal_(dp_t(x), 0, 1))
KIND(randint, dp_randint_ex(0, 1000, DP_INTS(ALL), as(DP_I32)))
KIND(randperm, dp_randperm_ex(5000, as(DP_I64)))
GRADIENT(dropout, dp_dropout(x, 0.5, true))

RACE(nonzero_waits_for_the_current_stream) {
    const dp_stream *stream = enter_new_stream();
    dp_tensor *x = T("[0, 0, 0]"), *fresh = T(round == 1 ? "[1, 0, 0]" : "[0, 1, 1]");
    delay(stream);
    overwrite(x, fresh);
    assert_tensor(dp_nonzero(x), round == 1 ? "i64 [[0]]" : "i64 [[1], [2]]");
}
