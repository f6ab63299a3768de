/* scaled_dot_product_attention. */
#include "support/tensors.h"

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
}
