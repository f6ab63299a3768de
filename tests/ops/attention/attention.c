/* scaled_dot_product_attention. */
#include "support/tensors.h"

#include <float.h>
#include <math.h>

static dp_tensor *attend(const dp_tensor *query, const dp_tensor *key, const dp_tensor *value,
                         const dp_tensor *mask, bool is_causal) {
    return dp_scaled_dot_product_attention_ex(query, key, value, mask, 0, is_causal, DP_ABSENT,
                                              false);
}

static dp_tensor *attend_in_groups(const dp_tensor *query, const dp_tensor *key,
                                   const dp_tensor *value, bool is_causal) {
    return dp_scaled_dot_product_attention_ex(query, key, value, DP_NONE, 0, is_causal, DP_ABSENT,
                                              true);
}

/* For operands of heads x rows x depth, where those of key and value may be fewer heads. */
static double *plain_attention(const dp_tensor *query, const dp_tensor *key, const dp_tensor *value,
                               bool is_causal) {
    const int64_t heads = dp_size(query, 0), queries = dp_size(query, 1), depth = dp_size(query, 2);
    const int64_t keys = dp_size(key, 1), width = dp_size(value, 2);
    const double *q = values_of(query), *k = values_of(key), *v = values_of(value);
    double *out = new_values(heads * queries * width);
    for (int64_t row = 0; row < heads * queries; row++) {
        const double *its_keys = k + row / queries * dp_size(key, 0) / heads * keys * depth;
        const double *its_values = v + row / queries * dp_size(value, 0) / heads * keys * width;
        double total = 0;
        for (int64_t j = 0; j < keys && (!is_causal || j <= row % queries); j++) {
            double score = 0;
            for (int64_t i = 0; i < depth; i++)
                score += q[row * depth + i] * its_keys[j * depth + i];
            const double weight = exp(score / sqrt((double)depth));
            for (int64_t i = 0; i < width; i++)
                out[row * width + i] += weight * its_values[j * width + i];
            total += weight;
        }
        for (int64_t i = 0; i < width; i++) out[row * width + i] /= total;
    }
    return out;
}

TEST(attention_is_right_with_any_lengths_and_groups) {
    static const struct {
        int queries, keys, key_heads, value_heads;
    } cases[] = {{1, 37, 6, 6}, {5, 5, 6, 6}, {3, 9, 2, 3}, {9, 3, 1, 2}, {70, 70, 3, 3}};
    FOR_EACH(each, cases)
    FOR_EACH(dtype, floating_dtypes) for (int is_causal = 0; is_causal < 2; is_causal++) {
        DP_SCOPE;
        checking("case %d, %s, is_causal %d", (int)(each - cases), dp_dtype_name(*dtype),
                 is_causal);
        dp_tensor *query = dp_transpose(sample(*dtype, DP_INTS(each->queries, 6, 16), -1, 1), 0, 1);
        dp_tensor *cache = sample(*dtype, DP_INTS(each->key_heads, each->keys + 3, 16), -1, 1);
        dp_tensor *key = dp_narrow(cache, 1, 0, each->keys);
        dp_tensor *value = sample(*dtype, DP_INTS(each->value_heads, each->keys, 7), 0.5, 1);
        /* The terms are positive, and are rounded twice: as weights, and in their sum. */
        tolerance allowed = rounding_of(*dtype);
        allowed.relative *= 2;
        assert_values(attend_in_groups(query, key, value, is_causal),
                      plain_attention(query, key, value, is_causal), allowed);
    }
}

TEST(masks_choose_or_weigh_keys) {
    dp_tensor *query = ones(2, 1), *key = ones(3, 1), *value = T("[[2], [4], [16]]");
    assert_tensor(attend(query, key, value, T("bool [[1, 1, 0], [0, 0, 1]]"), false),
                  "[[3], [16]]");
    assert_tensor(attend(query, key, value, T("[5, -inf, 5]"), false), "[[9], [9]]");
    assert_tensor(attend(query, dp_narrow(key, 0, 0, 2), dp_narrow(value, 0, 0, 2), DP_NONE, true),
                  "[[2], [3]]");
    assert_tensor(
        attend(T("bf16 [[1]]"), T("bf16 [[1], [1]]"), T("bf16 [[2], [4]]"), T("[0, -1e9]"), false),
        "bf16 [[2]]");
}

TEST(a_query_that_sees_nothing_gives_zeros_and_no_nan_in_backward) {
    static const char *const masks[] = {"bool [[0, 0], [1, 1]]", "[[-inf, -inf], [0, 0]]"};
    FOR_EACH(mask, masks) {
        dp_tensor *query = leaf("[[1], [0]]"), *key = leaf("[[1], [3]]"),
                  *value = leaf("[[2], [4]]");
        dp_tensor *out = attend(query, key, value, T(*mask), false);
        assert_tensor(out, "[[0], [3]]");
        assert_ok(dp_backward(dp_sum(out)));
        assert_tensor(dp_grad(query), "[[0], [1]]");
        assert_tensor(dp_grad(key), "[[0], [0]]");
        assert_tensor(dp_grad(value), "[[0.5], [0.5]]");
    }
    assert_tensor(attend(ones(1, 2), ones(0, 2), ones(0, 3), DP_NONE, true), "[[0, 0, 0]]");
    assert_tensor(attend(T("[[nan]]"), ones(2, 1), ones(2, 1), DP_NONE, false), "[[nan]]");
}

TEST(a_long_masked_stretch_leaves_the_rest_of_the_row) {
    dp_tensor *mask = filled(DP_BOOL, DP_INTS(4098), 0);
    assert_ok(dp_fill_(dp_narrow(mask, 0, -2, 2), dp_bool(true)));
    assert_tensor(attend(ones(1, 1), ones(4098, 1), iota(4098, 1), mask, false), "[[4096.5]]");
}

TEST(scores_of_halves_are_kept_in_float) {
    /* They are 90000 and 90300, past float16; and 4096 and 4112, which are one bfloat16. */
    assert_tensor(
        attend(T("f16 [[300]]"), T("f16 [[300], [301]]"), T("f16 [[1], [2]]"), DP_NONE, false),
        "f16 [[2]]");
    assert_tensor(dp_scaled_dot_product_attention_ex(
                      T("bf16 [[64, 16]]"), T("bf16 [[64, 0], [64, 1]]"), T("bf16 [[1], [2]]"),
                      DP_NONE, 0, false, dp_float(1), false),
                  "bf16 [[2]]");
}

TEST(a_scale_of_zero_weighs_all_alike_and_keeps_nan) {
    assert_tensor(dp_scaled_dot_product_attention_ex(T("[[1], [nan]]"), T("[[1], [9]]"),
                                                     T("[[2], [4]]"), DP_NONE, 0, false,
                                                     dp_float(0), false),
                  "[[3], [nan]]");
}

TEST(dropout_removes_weights_and_scales_the_rest) {
    enum { QUERIES = 400 };
    const double *out = values_of(dp_scaled_dot_product_attention_ex(
        ones(QUERIES, 1), ones(2, 1), T("[[1], [2]]"), DP_NONE, 0.5, false, DP_ABSENT, false));
    int counts[4] = {0}; /* by which of the two keys are left */
    for (int i = 0; i < QUERIES; i++)
        for (int left = 0; left < 4; left++) counts[left] += out[i] == left;
    assert_int_equal(counts[0] + counts[1] + counts[2] + counts[3], QUERIES);
    FOR_EACH(count, counts) assert_in_range(*count, 50, 150);
}

TEST(attention_refuses_operands_that_do_not_fit) {
    dp_tensor *x = ones(2, 3);
    assert_fails(attend(ones(3), x, x, DP_NONE, false), DP_ERROR_SHAPE,
                 "aten::scaled_dot_product_attention", "3, 2x3 and 2x3");
    assert_fails(attend(x, ones(2, 4), x, DP_NONE, false), DP_ERROR_SHAPE, "2x4");
    assert_fails(attend(x, x, ones(5, 3), DP_NONE, false), DP_ERROR_SHAPE, "5x3");
    assert_fails(attend(x, x, T("f64 [[1], [1]]"), DP_NONE, false), DP_ERROR_DTYPE,
                 "value is float64");
    assert_fails(attend(x, x, x, ones(4, 2, 2), false), DP_ERROR_SHAPE,
                 "attn_mask has shape 4x2x2");
    assert_fails(attend(x, x, x, T("i64 1"), false), DP_ERROR_DTYPE, "attn_mask is int64");
    assert_fails(attend(x, x, x, ones(2, 2), true), DP_ERROR_ARGUMENT, "attn_mask", "is_causal");
    assert_fails(attend(ones(4, 1, 1), ones(2, 1, 1), ones(2, 1, 1), DP_NONE, false),
                 DP_ERROR_SHAPE, "query is 4x1x1", "broadcast");
    assert_fails(attend_in_groups(ones(4, 1, 1), ones(2, 1, 1), ones(3, 1, 1), false),
                 DP_ERROR_SHAPE, "4 heads", "3 of value");
    assert_fails(attend_in_groups(x, x, x, false), DP_ERROR_SHAPE, "enable_gqa");
    assert_fails(dp_scaled_dot_product_attention_ex(x, x, x, DP_NONE, 2, false, DP_ABSENT, false),
                 DP_ERROR_ARGUMENT, "dropout_p is 2");
    assert_fails(dp_scaled_dot_product_attention_ex(x, x, x, DP_NONE, NAN, false, DP_ABSENT, false),
                 DP_ERROR_ARGUMENT, "dropout_p is nan");
}

TEST(nan_in_a_key_that_a_query_cannot_see_is_ignored) {
    FOR_EACH(dtype, floating_dtypes) for (int64_t queries = 1; queries <= 10; queries += 9) {
        const dp_tensor *query = filled(*dtype, DP_INTS(queries, 2), 1);
        const dp_tensor *key = dp_to(T("[[1, 1], [nan, 1], [1, 1], [1, inf]]"), as(*dtype));
        const dp_tensor *value = dp_to(T("[[2, 2], [64, 64], [4, 4], [64, 64]]"), as(*dtype));
        const dp_tensor *expected = filled(*dtype, DP_INTS(queries, 2), 3);
        assert_same(attend(query, key, value, T("bool [1, 0, 1, 0]"), false), expected);
        assert_same(attend(query, key, value, T("[0, -inf, 0, -inf]"), false), expected);
        assert_same(dp_select(attend(query, key, value, DP_NONE, true), 0, 0),
                    dp_select(value, 0, 0));
        assert_same(attend(query, key, value, T("bool [1, 1, 1, 0]"), false),
                    filled(*dtype, DP_INTS(queries, 2), NAN));
    }
}

TEST(the_unfilled_part_of_a_16_bit_cache_is_not_read) {
    enum { ROOM = 2000, FILLED = 700 };
    dp_tensor *cache = filled(DP_BF16, DP_INTS(2, ROOM, 64), NAN);
    assert_ok(dp_fill_(dp_narrow(cache, 1, 0, FILLED), dp_int(3)));
    const dp_tensor *query = filled(DP_BF16, DP_INTS(8, 1, 64), 1);
    assert_same(dp_scaled_dot_product_attention_ex(query, cache, cache,
                                                   dp_lt_scalar(iota(ROOM), dp_int(FILLED)), 0,
                                                   false, DP_ABSENT, true),
                filled(DP_BF16, DP_INTS(8, 1, 64), 3));
}

TEST(the_weights_of_a_long_row_sum_to_one) {
    enum { KEYS = 500000 };
    const dp_tensor *one = filled(DP_F16, DP_INTS(1, 8), 1),
                    *all = dp_expand(one, DP_INTS(KEYS, 8));
    for (int64_t queries = 1; queries <= 10; queries += 9) {
        const dp_tensor *query = dp_expand(one, DP_INTS(queries, 8));
        assert_same(attend(query, all, all, DP_NONE, false), query);
        /* Each weight but the first is too small for float16, and together they are 1% of all. */
        dp_tensor *bias = filled(DP_F32, DP_INTS(KEYS), -17.7);
        assert_ok(dp_zero_(dp_select(bias, 0, 0)));
        assert_same(attend(query, all, all, bias, false), query);
    }
}

/* Such a row's logsumexp is that float, in which the count of its keys is lost. */
TEST(a_row_that_is_masked_by_the_least_float_weighs_its_keys_alike_in_backward_too) {
    FOR_EACH(dtype, floating_dtypes) {
        dp_tensor *value = dp_require_grad(dp_to(T("[[1], [2], [3], [6]]"), as(*dtype)));
        const dp_tensor *mask = filled(DP_F32, DP_INTS(4), -FLT_MAX);
        const dp_tensor *key = filled(*dtype, DP_INTS(4, 1), 1);
        dp_tensor *out = attend(filled(*dtype, DP_INTS(16, 1), 1), key, value, mask, false);
        assert_same(dp_detach(out), filled(*dtype, DP_INTS(16, 1), 3));
        assert_ok(dp_backward(dp_sum(out)));
        assert_same(dp_grad(value), filled(*dtype, DP_INTS(4, 1), 4));
    }
}

TEST(merging_the_heads_of_the_result_is_a_view) {
    FOR_EACH(dtype, floating_dtypes) {
        const dp_tensor *x = filled(*dtype, DP_INTS(2, 3, 5, 8), 1);
        assert_strides(attend(x, x, x, DP_NONE, false), 120, 8, 24, 1);
    }
    const dp_tensor *meta = dp_to(ones(2, 3, 5, 8), (dp_options){.device = dp_meta()});
    assert_strides(attend(meta, meta, meta, DP_NONE, true), 120, 8, 24, 1);
}

/* The mean of the positions up to each query, and the gradient of that for the values. */
static int64_t peak_bytes_for(int64_t tokens, dp_dtype dtype) {
    DP_SCOPE;
    const dp_tensor *zeros = filled(dtype, DP_INTS(tokens, 1), 0);
    const dp_tensor *ramp = dp_div_scalar(counting(DP_F64, DP_INTS(tokens, 1)), dp_int(tokens));
    dp_tensor *value = dp_require_grad(dp_to(ramp, as(dtype)));
    assert_ok(dp_reset_peaks(device));
    const int64_t before = bytes_in_use(device);
    const dp_tensor *out = attend(zeros, zeros, value, DP_NONE, true);
    assert_ok(dp_backward(dp_sum(out)));
    const int64_t peak = dp_memory_statistic(device, DP_PEAK_BYTES_IN_USE) - before;
    const tolerance allowed = {dtype == DP_F32 ? 1e-5 : 2 * epsilon_of(dtype), 0};
    assert_values(dp_detach(out), values_of(dp_div_scalar(ramp, dp_int(2))), allowed);
    double *harmonic = new_values(tokens + 1);
    for (int64_t i = tokens - 1; i >= 0; i--) harmonic[i] = harmonic[i + 1] + 1 / (double)(i + 1);
    assert_values(dp_grad(value), harmonic, allowed);
    return peak;
}

TEST(memory_grows_no_faster_than_the_sequence) {
    /* A GPU's float32 takes blocks of 2^26 scores, which shorter sequences do not fill. */
    const int64_t tokens = device.type == DP_CPU ? 1000 : 10000;
    static const dp_dtype dtypes[] = {DP_BF16, DP_F32};
    FOR_EACH(dtype, dtypes) {
        const int64_t shorter = peak_bytes_for(tokens, *dtype);
        assert_in_range(peak_bytes_for(3 * tokens, *dtype), 0, 4 * shorter + (1 << 20));
    }
}

TEST(dropout_treats_each_weight_by_itself) {
    enum { SIDE = 512 };
    const dp_tensor *zeros = filled(DP_F32, DP_INTS(SIDE, 1), 0);
    const double *out = values_of(dp_scaled_dot_product_attention_ex(
        zeros, zeros, dp_to(dp_eye(SIDE), as(DP_F32)), DP_NONE, 0.25, false, DP_ABSENT, false));
    static const int distances[] = {0, 1, 2, 8, 64, SIDE, SIDE + 1};
    FOR_EACH(distance, distances) {
        checking("weights that are %d apart", *distance);
        const int count = SIDE * SIDE - *distance;
        double both = 0;
        for (int i = 0; i < count; i++) both += out[i] == 0 && out[i + *distance] == 0;
        const double chance = *distance ? 0.25 * 0.25 : 0.25;
        assert_true(fabs(both - chance * count) < 5 * sqrt(chance * count));
    }
}

/* The gradients of the scores are 1e5 in the first call, and 7e-9 in the second. */
TEST(float16_gradients_are_right_where_those_of_the_scores_are_out_of_its_range) {
    static const double sizes[][2] = {{0x1p-9, 448}, {1024, 0x1p-13}};
    FOR_EACH(size, sizes) {
        const double length = (*size)[0], value = (*size)[1];
        const dp_tensor *signs = T("f16 [[1], [-1]]");
        dp_tensor *query = dp_require_grad(filled(DP_F16, DP_INTS(16, 1), length));
        dp_tensor *key = dp_require_grad(filled(DP_F16, DP_INTS(2, 1), 0));
        const dp_tensor *values = dp_mul_scalar(signs, dp_float(value));
        const dp_tensor *grad = filled(DP_F16, DP_INTS(16, 1), value);
        assert_ok(dp_backward_ex(attend(query, key, values, DP_NONE, false), grad, 0));
        const double expected = value * value / 2 * length;
        assert_values(dp_grad(key), ((double[]){16 * expected, -16 * expected}), EXACTLY);

        query = dp_require_grad(filled(DP_F16, DP_INTS(16, 1), 0));
        key = dp_mul_scalar(signs, dp_float(length));
        assert_ok(dp_backward_ex(attend(query, key, values, DP_NONE, false), grad, 0));
        assert_same(dp_grad(query), filled(DP_F16, DP_INTS(16, 1), 2 * expected));
    }
}

TEST(an_empty_batch_may_have_a_mask) {
    const dp_tensor *x = ones(0, 5, 8);
    assert_shape(attend(x, x, x, filled(DP_BOOL, DP_INTS(5, 5), 1), false), 0, 5, 8);
}

/* As in a beam search, whose beams share the keys of their prompt. */
TEST(keys_and_masks_that_broadcast_along_part_of_the_batch_are_not_copied) {
    enum { BEAMS = 16, KEYS = 4000, KEY_BYTES = 2 * 2 * KEYS * 32 * 2 };
    const dp_tensor *query = sample(DP_BF16, DP_INTS(2, BEAMS, 2, 3, 32), -1, 1);
    const dp_tensor *key = sample(DP_BF16, DP_INTS(2, 1, 2, KEYS, 32), -1, 1);
    const dp_tensor *mask =
        dp_gt_scalar(sample(DP_F32, DP_INTS(2, 1, 1, 3, KEYS), -1, 1), dp_int(0));
    assert_ok(dp_reset_peaks(device));
    const int64_t before = bytes_in_use(device);
    const dp_tensor *out = attend(query, key, key, mask, false);
    assert_in_range(dp_memory_statistic(device, DP_PEAK_BYTES_IN_USE) - before, 0, KEY_BYTES);
    assert_strides(out, BEAMS * 192L, 192, 32, 64, 1);
    const dp_tensor *second = dp_select(key, 0, 1);
    assert_same(dp_select(out, 0, 1),
                attend(dp_select(query, 0, 1), second, second, dp_select(mask, 0, 1), false));
}
