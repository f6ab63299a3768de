/* The checks of `_attention` and its backward, and the choice between tiles and blocks. */
#include "ops/attention/attention.h"

#include "ops/common/shape_checks.h"
#include "ops/random/probabilities.h"
#include <libdispatch/internal/glue.h>

static dp_status check_operands(const dp_attention_call *call) {
    DP_TRY(dp_check_dtype("query", call->query->impl->dtype, DP_FLOATING_DTYPES));
    DP_TRY(dp_check_same_dtype("query", call->query, "key", call->key));
    DP_TRY(dp_check_same_dtype("query", call->query, "value", call->value));
    DP_TRY(dp_check_rank("query", call->query, 4));
    DP_TRY(dp_check_rank("key", call->key, 4));
    DP_TRY(dp_check_rank("value", call->value, 4));
    const int64_t *query = call->query->impl->sizes, *key = call->key->impl->sizes;
    DP_TRY(dp_check_has_shape("key", call->key, DP_INTS(query[0], key[1], key[2], query[3])));
    DP_TRY(dp_check_has_shape("value", call->value,
                              DP_INTS(query[0], key[1], key[2], call->value->impl->sizes[3])));
    if (key[1] ? query[1] % key[1] == 0 : query[1] == 0) return DP_OK;
    return DP_FAIL(DP_ERROR_SHAPE, "query has shape %s, whose heads cannot share those of %s",
                   DP_SHAPE(call->query), DP_SHAPE(call->key));
}

static dp_status check_mask(const dp_attention_call *call) {
    if (call->mask == DP_NONE) return DP_OK;
    if (call->is_causal)
        return DP_FAIL(DP_ERROR_ARGUMENT, "attn_mask cannot be given with is_causal");
    const dp_impl *query = call->query->impl;
    DP_TRY(
        dp_check_dtype("attn_mask", call->mask->impl->dtype,
                       DP_DTYPE_BIT(DP_BOOL) | DP_DTYPE_BIT(DP_F32) | DP_DTYPE_BIT(query->dtype)));
    const dp_ints scores =
        DP_INTS(query->sizes[0], query->sizes[1], query->sizes[2], call->key->impl->sizes[2]);
    if (dp_broadcasts_to(dp_shape_of(call->mask->impl), scores)) return DP_OK;
    return DP_FAIL(DP_ERROR_SHAPE, "attn_mask has shape %s, which does not broadcast to %s",
                   DP_SHAPE(call->mask), dp_shape_text(scores).text);
}

static dp_status check_call(const dp_attention_call *call) {
    DP_TRY(check_operands(call));
    DP_TRY(check_mask(call));
    if (call->seeds == DP_NONE) return DP_OK;
    DP_TRY(dp_check_probability(call->dropout_p));
    DP_TRY(dp_check_dtype("seeds", call->seeds->impl->dtype, DP_DTYPE_BIT(DP_I64)));
    return dp_check_has_shape("seeds", call->seeds, dp_int_list(call->query->impl->sizes, 3));
}

static dp_status check_backward(const dp_attention_call *call, const dp_attention_saved *saved) {
    DP_TRY(check_call(call));
    if (saved->output_mask.count != 4)
        return DP_FAIL(DP_ERROR_ARGUMENT, "output_mask has %d items; it must have 4",
                       saved->output_mask.count);
    if (saved->output_mask.ints[3] && call->mask == DP_NONE)
        return DP_FAIL(DP_ERROR_ARGUMENT, "output_mask asks for the gradient of no mask");
    const dp_impl *query = call->query->impl;
    const int64_t *sizes = query->sizes;
    const dp_ints result = DP_INTS(sizes[0], sizes[1], sizes[2], call->value->impl->sizes[3]);
    DP_TRY(dp_check_has_shape("grad", saved->grad, result));
    DP_TRY(dp_check_has_shape("output", saved->output, result));
    DP_TRY(dp_check_same_dtype("grad", saved->grad, "query", call->query));
    DP_TRY(dp_check_same_dtype("output", saved->output, "query", call->query));
    if (saved->statistics->impl->numel == 0) return DP_OK;
    DP_TRY(dp_check_dtype("statistics", saved->statistics->impl->dtype,
                          DP_DTYPE_BIT(dp_compute_dtype(query->dtype))));
    return dp_check_has_shape("statistics", saved->statistics,
                              DP_INTS(sizes[0], sizes[1], sizes[2], 2));
}

dp_geometry dp_interleaved_heads(dp_ints sizes) {
    const int64_t *of = sizes.ints;
    const dp_geometry stored = dp_row_major(DP_INTS(of[0], of[2], of[1], of[3]));
    const int64_t *strides = stored.strides;
    return (dp_geometry){
        4, {of[0], of[1], of[2], of[3]}, {strides[0], strides[2], strides[1], strides[3]}};
}

/* In both implementations, `kernel` is NULL for a backend without tiled kernels. */
dp_attention_result attention_impl(const dp_tensor *query, const dp_tensor *key,
                                   const dp_tensor *value, const dp_tensor *mask,
                                   const dp_tensor *seeds, double dropout_p, bool is_causal,
                                   double scale, tiled_attention_stub *kernel) {
    const dp_attention_call call = {query, key, value, mask, seeds, dropout_p, is_causal, scale};
    dp_attention_result results = {0};
    if (check_call(&call) != DP_OK ||
        (kernel && kernel(&(dp_attention_request){&call, &results}) != DP_OK))
        return (dp_attention_result){0};
    return results.output ? results : dp_attention_in_blocks(&call);
}

dp_attention_backward_result
attention_backward_impl(const dp_tensor *grad, const dp_tensor *query, const dp_tensor *key,
                        const dp_tensor *value, const dp_tensor *mask, const dp_tensor *seeds,
                        double dropout_p, bool is_causal, double scale, const dp_tensor *output,
                        const dp_tensor *statistics, dp_ints output_mask,
                        tiled_attention_backward_stub *kernel) {
    const dp_attention_call call = {query, key, value, mask, seeds, dropout_p, is_causal, scale};
    const dp_attention_saved saved = {grad, output, statistics, output_mask};
    dp_attention_backward_result results = {0};
    if (check_backward(&call, &saved) != DP_OK ||
        (kernel && statistics->impl->numel &&
         kernel(&(dp_attention_backward_request){&call, &saved, &results}) != DP_OK))
        return (dp_attention_backward_result){0};
    return results.grad_query ? results : dp_attention_backward_in_blocks(&call, &saved);
}

dp_attention_result attention_in_blocks(const dp_tensor *query, const dp_tensor *key,
                                        const dp_tensor *value, const dp_tensor *mask,
                                        const dp_tensor *seeds, double dropout_p, bool is_causal,
                                        double scale) {
    return attention_impl(query, key, value, mask, seeds, dropout_p, is_causal, scale, NULL);
}

dp_attention_backward_result attention_backward_in_blocks(
    const dp_tensor *grad, const dp_tensor *query, const dp_tensor *key, const dp_tensor *value,
    const dp_tensor *mask, const dp_tensor *seeds, double dropout_p, bool is_causal, double scale,
    const dp_tensor *output, const dp_tensor *statistics, dp_ints output_mask) {
    return attention_backward_impl(grad, query, key, value, mask, seeds, dropout_p, is_causal,
                                   scale, output, statistics, output_mask, NULL);
}
