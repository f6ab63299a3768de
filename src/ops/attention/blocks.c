/* Attention as plain operators: two batched products around a softmax, for as many queries at a
 * time as keep the scores to a fixed size. Autograd can record the backward, and so this gives the
 * second derivatives too.
 *
 * With 16-bit operands all but the first product is in float32. Scores would overflow or lose the
 * differences that the softmax depends on, and rounded weights would not sum to 1. */
#include "ops/attention/attention.h"
#include "ops/attention/dropout.h"
#include "ops/matmul/matmul.h"

#include <math.h>

/* A GPU needs large products to be busy. The CPU's kernels leave it only a few queries. */
enum { MOST_SCORES = 1 << 26 };

typedef struct problem {
    dp_attention_call call;
    int64_t batch, heads, groups, queries, keys;
    int64_t rows;                     /* the queries of a block */
    const dp_tensor *key, *value;     /* as a batch of matrices */
    const dp_tensor **blocks_made[2]; /* room for two results of each block */
} problem;

typedef struct block {
    const problem *of;
    int64_t first, rows;
} block;

static const dp_tensor *in_dtype(const dp_tensor *tensor, dp_dtype dtype) {
    return tensor && tensor->impl->dtype == dtype ? tensor
                                                  : dp_to(tensor, (dp_options){.dtype = dtype});
}

static const dp_tensor *widened(const dp_tensor *tensor) {
    return tensor ? in_dtype(tensor, dp_compute_dtype(tensor->impl->dtype)) : NULL;
}

/* A matrix for each group. The rows of its heads are stacked, so that no key is repeated. */
static const dp_tensor *by_groups(const problem *all, const dp_tensor *tensor) {
    if (!tensor) return NULL;
    const int64_t *sizes = tensor->impl->sizes;
    const int64_t rows = (all->groups ? sizes[1] / all->groups : 1) * sizes[2];
    return dp_reshape(tensor, DP_INTS(all->batch * all->groups, rows, sizes[3]));
}

static const dp_tensor *by_heads(block at, const dp_tensor *tensor) {
    if (!tensor) return NULL;
    return dp_reshape(tensor, DP_INTS(at.of->batch, at.of->heads, at.rows, tensor->impl->sizes[2]));
}

static int64_t block_count(const problem *all) {
    return dp_max_i64(dp_divide_up(all->queries, all->rows), 1);
}

static block block_at(const problem *all, int64_t index) {
    return (block){all, index * all->rows, dp_min_i64(all->queries - index * all->rows, all->rows)};
}

static dp_status begin(problem *all, const dp_attention_call *call) {
    const dp_impl *query = call->query->impl;
    *all = (problem){.call = *call,
                     .batch = query->sizes[0],
                     .heads = query->sizes[1],
                     .groups = call->key->impl->sizes[1],
                     .queries = query->sizes[2],
                     .keys = call->key->impl->sizes[2]};
    int64_t row_scores;
    DP_TRY(dp_check_sizes(DP_INTS(all->batch, all->heads, all->keys), &row_scores));
    const bool takes_memory = row_scores > 0 && query->device.type != DP_META;
    all->rows = dp_max_i64(takes_memory ? MOST_SCORES / row_scores : all->queries, 1);
    for (size_t i = 0; i < DP_COUNT(all->blocks_made); i++)
        DP_TRY(
            dp_status_of(all->blocks_made[i] = dp_scratch(block_count(all), sizeof(dp_tensor *))));
    DP_TRY(dp_status_of(all->key = by_groups(all, call->key)));
    return dp_status_of(all->value = widened(by_groups(all, call->value)));
}

static bool has_rows(const dp_tensor *tensor, int dim) {
    return tensor->impl->ndim >= -dim && tensor->impl->sizes[tensor->impl->ndim + dim] != 1;
}

/* The block's part of a tensor whose dimension `dim`, from the end, has the queries. */
static const dp_tensor *part_of(block at, const dp_tensor *tensor, int dim) {
    if (at.rows == at.of->queries || !has_rows(tensor, dim)) return tensor;
    return dp_narrow(tensor, dim, at.first, at.rows);
}

static const dp_tensor *joined(const problem *all, const dp_tensor *const *blocks) {
    const int count = (int)block_count(all);
    return count == 1 ? blocks[0] : dp_cat(dp_tensor_list(blocks, count), -2);
}

/* gemm does not read its operands if alpha is 0, but a NaN in them must reach the result. */
static dp_tensor *scaled_product(const dp_tensor *left, const dp_tensor *right, double scale) {
    dp_tensor *product = dp_wide_bmm(left, right, scale == 0 ? 1 : scale);
    return scale == 0 ? dp_mul_scalar(product, dp_int(0)) : product;
}

static const dp_tensor *masked(block at, const dp_tensor *scores) {
    if (at.of->call.mask == DP_NONE) return scores;
    const dp_tensor *mask = part_of(at, at.of->call.mask, -2);
    if (at.of->call.mask->impl->dtype == DP_BOOL) return dp_mask_scores(scores, mask);
    return dp_mask_scores(dp_add(scores, mask), dp_ne_scalar(mask, dp_float(-INFINITY)));
}

static dp_tensor *weights_of(block at, const dp_tensor *query) {
    DP_SCOPE;
    const problem *all = at.of;
    const dp_tensor *scores = scaled_product(query, dp_transpose(all->key, 1, 2), all->call.scale);
    return dp_escape(dp_softmax_of_scores(masked(at, by_heads(at, scores)),
                                          all->call.is_causal ? dp_int(at.first) : DP_ABSENT));
}

static dp_tensor *low_word(dp_tensor *bits) {
    return dp_bitwise_and_scalar_(bits, dp_int(UINT32_MAX));
}

static dp_tensor *fold(dp_tensor *bits) {
    DP_SCOPE;
    return dp_bitwise_xor_(bits, dp_bitwise_right_shift_scalar(bits, dp_int(DP_HASH_SHIFT)));
}

/* Which weights dropout keeps, by dp_dropout_hash; or DP_NONE. */
static const dp_tensor *kept_in(block at) {
    const dp_attention_call *call = &at.of->call;
    if (call->seeds == DP_NONE) return DP_NONE;
    DP_SCOPE;
    const dp_tensor *seeds = dp_unsqueeze(part_of(at, call->seeds, -1), -1);
    const dp_tensor *high = low_word(dp_bitwise_right_shift_scalar(seeds, dp_int(32)));
    const dp_tensor *keys = dp_arange_ex(dp_int(at.of->keys), dp_options_of(call->seeds));
    dp_tensor *bits = low_word(dp_add_ex(seeds, keys, dp_int(DP_HASH_STEP)));
    bits = low_word(dp_mul_scalar_(fold(bits), dp_int(DP_HASH_FIRST)));
    bits = low_word(dp_mul_scalar_(dp_bitwise_xor_(fold(bits), high), dp_int(DP_HASH_SECOND)));
    return dp_escape(dp_ge_scalar(bits, dp_int(dp_dropout_threshold(call->dropout_p))));
}

static const dp_tensor *dropped(const problem *all, const dp_tensor *weights,
                                const dp_tensor *kept) {
    if (kept == DP_NONE) return weights;
    return dp_apply_dropout_mask(weights, kept, dp_dropout_scale(all->call.dropout_p));
}

static dp_tensor *attend(block at) {
    DP_SCOPE;
    const problem *all = at.of;
    const dp_tensor *weights = weights_of(at, by_groups(all, part_of(at, all->call.query, -2)));
    weights = by_groups(all, dropped(all, weights, kept_in(at)));
    return dp_escape(by_heads(at, dp_bmm(weights, all->value)));
}

static dp_tensor *as_result(const dp_tensor *output, dp_dtype dtype) {
    if (!output) return NULL;
    const dp_impl *impl = output->impl;
    const bool is_interleaved = impl->sizes[1] == 1 || impl->sizes[2] == 1 || impl->numel == 0;
    if (is_interleaved) return dp_to(output, (dp_options){.dtype = dtype});
    const dp_geometry geometry = dp_interleaved_heads(dp_shape_of(impl));
    return dp_copy_(dp_new_strided(&geometry, dtype, impl->device), output);
}

dp_attention_result dp_attention_in_blocks(const dp_attention_call *call) {
    const dp_attention_result failure = {0};
    problem all;
    if (begin(&all, call) != DP_OK) return failure;
    const dp_tensor **outputs = all.blocks_made[0];
    for (int64_t i = 0; i < block_count(&all); i++)
        if (!(outputs[i] = attend(block_at(&all, i)))) return failure;
    const dp_impl *query = call->query->impl;
    return (dp_attention_result){
        as_result(joined(&all, outputs), query->dtype),
        dp_new_tensor(DP_INTS(0), dp_compute_dtype(query->dtype), query->device)};
}

enum { QUERY, KEY, VALUE, MASK };

static const dp_tensor *sum_to_shape(const dp_tensor *terms, const dp_impl *model) {
    int64_t dims[4];
    int count = 0;
    for (int dim = -4; dim < 0; dim++)
        if (-dim > model->ndim || model->sizes[model->ndim + dim] == 1) dims[count++] = dim;
    if (count) terms = dp_sum_dim(terms, dp_int_list(dims, count));
    return dp_reshape(terms, dp_shape_of(model));
}

/* `*total` is the caller's scope's, and DP_NONE before the first block. */
static dp_status add_to(const dp_tensor **total, const dp_tensor *term) {
    *total =
        *total == DP_NONE ? dp_escape(term) : dp_carry((dp_tensor *)*total, dp_add(*total, term));
    return dp_status_of(*total);
}

/* The gradients of query, and of a mask with rows, are kept by blocks. The others are summed. */
static dp_status differentiate(const problem *all, int64_t index, const dp_attention_saved *saved,
                               const dp_tensor **totals) {
    DP_SCOPE;
    const block at = block_at(all, index);
    const dp_attention_call *call = &all->call;
    const dp_tensor *query = widened(by_groups(all, part_of(at, call->query, -2)));
    const dp_tensor *grad = widened(by_groups(all, part_of(at, saved->grad, -2)));
    const dp_tensor *weights = weights_of(at, query), *kept = kept_in(at);
    DP_TRY(add_to(&totals[VALUE],
                  dp_bmm(dp_transpose(by_groups(all, dropped(all, weights, kept)), 1, 2), grad)));

    const dp_tensor *grad_weights = by_heads(at, dp_bmm(grad, dp_transpose(all->value, 1, 2)));
    const dp_tensor *grad_scores =
        dp_softmax_backward(dropped(all, grad_weights, kept), weights, -1, all->value->impl->dtype);
    const dp_tensor *stacked = by_groups(all, grad_scores);
    DP_TRY(add_to(&totals[KEY], scaled_product(dp_transpose(stacked, 1, 2), query, call->scale)));
    DP_TRY(dp_status_of(all->blocks_made[0][index] = dp_escape(
                            by_heads(at, scaled_product(stacked, all->key, call->scale)))));
    if (!saved->output_mask.ints[MASK]) return DP_OK;

    const dp_tensor *mask = part_of(at, call->mask, -2);
    DP_TRY(dp_status_of(mask));
    const dp_tensor *grad_mask = sum_to_shape(grad_scores, mask->impl);
    if (!has_rows(call->mask, -2)) return add_to(&totals[MASK], grad_mask);
    return dp_status_of(all->blocks_made[1][index] = dp_escape(grad_mask));
}

static dp_tensor *gradient_for(const dp_tensor *operand, const dp_tensor *gradient) {
    return dp_to(dp_reshape_if_needed(gradient, dp_shape_of(operand->impl)),
                 (dp_options){.dtype = operand->impl->dtype});
}

dp_attention_backward_result dp_attention_backward_in_blocks(const dp_attention_call *call,
                                                             const dp_attention_saved *saved) {
    const dp_attention_backward_result failure = {0};
    const dp_tensor *totals[] = {DP_NONE, DP_NONE, DP_NONE, DP_NONE};
    problem all;
    if (begin(&all, call) != DP_OK || !(all.key = widened(all.key))) return failure;
    for (int64_t i = 0; i < block_count(&all); i++)
        if (differentiate(&all, i, saved, totals) != DP_OK) return failure;
    const bool wants_mask = saved->output_mask.ints[MASK];
    if (wants_mask && totals[MASK] == DP_NONE) totals[MASK] = joined(&all, all.blocks_made[1]);
    const dp_impl *query = call->query->impl;
    return (dp_attention_backward_result){
        gradient_for(call->query, joined(&all, all.blocks_made[0])),
        gradient_for(call->key, totals[KEY]), gradient_for(call->value, totals[VALUE]),
        wants_mask ? gradient_for(call->mask, totals[MASK])
                   : dp_new_tensor(DP_INTS(0), query->dtype, query->device)};
}
