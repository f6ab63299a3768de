/* scaled_dot_product_attention: two batched matmuls around a softmax.
 *
 * With 16-bit operands the scores are float32, since they would overflow or lose the differences
 * that the softmax depends on. The weights are rounded for the second matmul, so that keys and
 * values are read where they lie: decoding would otherwise convert its whole cache for each
 * token. */
#include "ops/matmul/matmul.h"
#include "ops_kernels.h"

#include <inttypes.h>
#include <libdispatch/autograd.h>
#include <libdispatch/kernel/node.h>
#include <math.h>

static int64_t size_from_end(const dp_tensor *tensor, int place) {
    return tensor->impl->sizes[tensor->impl->ndim - place];
}

static dp_status check_groups(const dp_tensor *query, const char *name, const dp_tensor *operand) {
    if (query->impl->ndim < 3 || operand->impl->ndim < 3)
        return DP_FAIL(DP_ERROR_SHAPE,
                       "query has shape %s and %s has shape %s; with enable_gqa each needs heads",
                       DP_SHAPE(query), name, DP_SHAPE(operand));
    const int64_t heads = size_from_end(query, 3), groups = size_from_end(operand, 3);
    if (groups == heads || (groups > 0 && heads % groups == 0)) return DP_OK;
    return DP_FAIL(DP_ERROR_SHAPE,
                   "query has %" PRId64 " heads, which cannot share the %" PRId64 " of %s evenly",
                   heads, groups, name);
}

static dp_status check_operands(const dp_tensor *query, const dp_tensor *key,
                                const dp_tensor *value, bool enable_gqa) {
    DP_TRY(dp_check_dtype("query", query->impl->dtype, DP_FLOATING_DTYPES));
    DP_TRY(dp_check_same_dtype("query", query, "key", key));
    DP_TRY(dp_check_same_dtype("query", query, "value", value));
    if (query->impl->ndim < 2 || key->impl->ndim < 2 || value->impl->ndim < 2 ||
        size_from_end(query, 1) != size_from_end(key, 1) ||
        size_from_end(key, 2) != size_from_end(value, 2))
        return DP_FAIL(DP_ERROR_SHAPE,
                       "query, key and value have shapes %s, %s and %s; they must end with LxE, "
                       "SxE and SxV",
                       DP_SHAPE(query), DP_SHAPE(key), DP_SHAPE(value));
    if (!enable_gqa) return DP_OK;
    DP_TRY(check_groups(query, "key", key));
    return check_groups(query, "value", value);
}

static dp_status check_mask(const dp_tensor *mask, dp_dtype dtype, bool is_causal) {
    if (mask == DP_NONE) return DP_OK;
    if (is_causal) return DP_FAIL(DP_ERROR_ARGUMENT, "attn_mask cannot be given with is_causal");
    return dp_check_dtype("attn_mask", mask->impl->dtype,
                          DP_DTYPE_BIT(DP_BOOL) | DP_DTYPE_BIT(DP_F32) | DP_DTYPE_BIT(dtype));
}

/* Plans `lhs @ rhs`. With `is_grouped`, neighbouring heads of `lhs` share one head of `rhs`.
 * Their rows are stacked, so that no head of `rhs` is repeated. */
static dp_status plan_heads(dp_matmul_plan *plan, const dp_tensor *lhs, const dp_tensor *rhs,
                            bool is_grouped, const char *const *names) {
    DP_TRY(dp_status_of(lhs));
    DP_TRY(dp_status_of(rhs));
    if (!is_grouped || size_from_end(lhs, 3) == size_from_end(rhs, 3))
        return dp_plan_matmul(plan, lhs, rhs, names, false);

    const int64_t heads = size_from_end(lhs, 3), rows = size_from_end(lhs, 2);
    const int64_t groups = size_from_end(rhs, 3);
    dp_spec stacked = dp_spec_of(dp_shape_of(lhs->impl), lhs->impl->dtype);
    stacked.sizes[stacked.ndim - 3] = groups;
    stacked.sizes[stacked.ndim - 2] = heads / groups * rows;
    DP_TRY(dp_status_of(lhs = dp_reshape(lhs, dp_sizes_in(&stacked))));
    DP_TRY(dp_plan_matmul(plan, lhs, rhs, names, false));
    plan->result.sizes[plan->result.ndim - 3] = heads;
    plan->result.sizes[plan->result.ndim - 2] = rows;
    return DP_OK;
}

static const dp_tensor *scores_of(const dp_tensor *query, const dp_tensor *key, double scale,
                                  bool is_grouped) {
    dp_matmul_plan plan;
    if (plan_heads(&plan, query, dp_transpose(key, -2, -1), is_grouped,
                   (const char *[]){"query", "the transpose of key"}) != DP_OK)
        return NULL;
    /* gemm does not read its operands if alpha is 0, but a NaN in them must reach the scores. */
    dp_tensor *scores = dp_wide_bmm(plan.left, plan.right, scale == 0 ? 1 : scale);
    return dp_reshape_if_needed(scale == 0 ? dp_mul_scalar(scores, dp_int(0)) : scores,
                                dp_sizes_in(&plan.result));
}

static const dp_tensor *masked(const dp_tensor *scores, const dp_tensor *mask) {
    if (!scores || mask == DP_NONE) return scores;
    if (!dp_broadcasts_to(dp_shape_of(mask->impl), dp_shape_of(scores->impl)))
        return DP_FAIL_NULL(DP_ERROR_SHAPE,
                            "attn_mask has shape %s, which does not broadcast to the scores' %s",
                            DP_SHAPE(mask), DP_SHAPE(scores));
    return mask->impl->dtype == DP_BOOL ? dp_mask_scores(scores, mask) : dp_add(scores, mask);
}

static const dp_tensor *weighted_sum(const dp_tensor *weights, const dp_tensor *value,
                                     bool is_grouped) {
    dp_matmul_plan plan;
    if (plan_heads(&plan, weights, value, is_grouped,
                   (const char *[]){"the product of query and key", "value"}) != DP_OK)
        return NULL;
    return dp_reshape_if_needed(dp_bmm(plan.left, plan.right), dp_sizes_in(&plan.result));
}

dp_tensor *scaled_dot_product_attention(const dp_tensor *query, const dp_tensor *key,
                                        const dp_tensor *value, const dp_tensor *attn_mask,
                                        double dropout_p, bool is_causal, dp_scalar scale,
                                        bool enable_gqa) {
    const dp_dtype dtype = query->impl->dtype;
    if (check_operands(query, key, value, enable_gqa) != DP_OK ||
        check_mask(attn_mask, dtype, is_causal) != DP_OK)
        return NULL;
    if (dropout_p > 1)
        return DP_FAIL_NULL(DP_ERROR_ARGUMENT, "dropout_p is %g; it must be from 0 to 1",
                            dropout_p);
    const double softmax_scale = dp_is_absent(scale)
                                     ? 1 / sqrt((double)dp_max_i64(size_from_end(query, 1), 1))
                                     : dp_as_double(scale);

    /* The softmax's gradient is a difference of nearly equal terms, which must not be rounded to 16
     * bits first. */
    const dp_tensor *const operands[] = {query, key, value, attn_mask};
    const bool is_recorded = dp_grad_enabled() && dp_any_needs_grad(operands, DP_COUNT(operands));
    const dp_options compute = {.dtype = is_recorded ? dp_compute_dtype(dtype) : dtype};
    if (compute.dtype != dtype) {
        query = dp_to(query, compute), key = dp_to(key, compute), value = dp_to(value, compute);
        if (!query || !key || !value) return NULL;
    }
    const dp_tensor *scores = masked(scores_of(query, key, softmax_scale, enable_gqa), attn_mask);
    const dp_tensor *weights = dp_attention_softmax(scores, is_causal, compute.dtype);
    if (dropout_p > 0) weights = dp_dropout(weights, dropout_p, true);
    return dp_to(weighted_sum(weights, value, enable_gqa), (dp_options){.dtype = dtype});
}
