/* scaled_dot_product_attention: its operands are broadcast, and given the four dimensions of
 * `_attention`. */
#include "ops/attention/attention.h"
#include "ops/matmul/matmul.h"

#include <inttypes.h>
#include <math.h>

enum { HEADS = 3, ROWS = 2, COLUMNS = 1 }; /* places from the end */
enum { QUERY, KEY, VALUE, MASK, OPERANDS };

static int64_t size_from_end(const dp_tensor *tensor, int place) {
    return place > tensor->impl->ndim ? 1 : tensor->impl->sizes[tensor->impl->ndim - place];
}

static dp_status check_groups(const dp_tensor *query, const char *name, const dp_tensor *operand) {
    if (query->impl->ndim < HEADS || operand->impl->ndim < HEADS)
        return DP_FAIL(DP_ERROR_SHAPE,
                       "query has shape %s and %s has shape %s; with enable_gqa each needs heads",
                       DP_SHAPE(query), name, DP_SHAPE(operand));
    const int64_t heads = size_from_end(query, HEADS), groups = size_from_end(operand, HEADS);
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
        size_from_end(query, COLUMNS) != size_from_end(key, COLUMNS) ||
        size_from_end(key, ROWS) != size_from_end(value, ROWS))
        return DP_FAIL(DP_ERROR_SHAPE,
                       "query, key and value have shapes %s, %s and %s; they must end with LxE, "
                       "SxE and SxV",
                       DP_SHAPE(query), DP_SHAPE(key), DP_SHAPE(value));
    if (!enable_gqa) return DP_OK;
    DP_TRY(check_groups(query, "key", key));
    return check_groups(query, "value", value);
}

/* Broadcasts the batch of `shape`, which is at first that of query, with that of an operand. */
static dp_status broadcast_batch(dp_spec *shape, const dp_tensor *query, const char *name,
                                 const dp_tensor *operand, bool enable_gqa) {
    const int ndim = (int)dp_max_i64(shape->ndim, operand->impl->ndim);
    const dp_spec before = *shape;
    shape->ndim = ndim;
    for (int place = 1; place <= ndim; place++) {
        const int64_t own = place > before.ndim ? 1 : before.sizes[before.ndim - place];
        const int64_t other = place < HEADS + enable_gqa ? 1 : size_from_end(operand, place);
        if (own != other && own != 1 && other != 1)
            return DP_FAIL(DP_ERROR_SHAPE,
                           "query is %s and %s is %s; their batches must broadcast%s",
                           DP_SHAPE(query), name, DP_SHAPE(operand),
                           place == HEADS ? ", unless enable_gqa groups the heads" : "");
        shape->sizes[ndim - place] = own == 1 ? other : own;
    }
    return DP_OK;
}

static dp_status check_mask(const dp_tensor *mask, const dp_spec *scores) {
    if (mask == DP_NONE || dp_broadcasts_to(dp_shape_of(mask->impl), dp_sizes_in(scores)))
        return DP_OK;
    return DP_FAIL(DP_ERROR_SHAPE,
                   "attn_mask has shape %s, which does not broadcast to the scores' %s",
                   DP_SHAPE(mask), dp_shape_text(dp_sizes_in(scores)).text);
}

/* Broadcasts a tensor to the result's batch, which becomes one dimension, and to `heads`. */
static const dp_tensor *in_four_dims(const dp_tensor *tensor, dp_spec shape, int64_t heads) {
    if (!tensor) return NULL;
    int64_t sizes[] = {1, heads, size_from_end(tensor, ROWS), size_from_end(tensor, COLUMNS)};
    bool repeats = false;
    for (int place = 1; place <= shape.ndim; place++) {
        int64_t *size = &shape.sizes[shape.ndim - place];
        if (place <= HEADS) *size = sizes[4 - place];
        else sizes[0] *= *size;
        repeats |= *size != size_from_end(tensor, place);
    }
    if (repeats) tensor = dp_expand(tensor, dp_sizes_in(&shape));
    return dp_reshape_if_needed(tensor, dp_int_list(sizes, 4));
}

/* The product of the sizes before the heads. */
static int64_t batch_of(dp_ints sizes) {
    int64_t product = 1;
    for (int dim = 0; dim < sizes.count - HEADS; dim++) product *= sizes.ints[dim];
    return product;
}

/* `_attention` broadcasts a mask itself, but over only one dimension before the heads. */
static const dp_tensor *mask_in_four_dims(const dp_tensor *mask, const dp_spec *result) {
    if (mask == DP_NONE || result->ndim <= 4 || mask->impl->ndim <= HEADS) return mask;
    const dp_ints sizes = dp_shape_of(mask->impl);
    if (batch_of(sizes) != 1) return in_four_dims(mask, *result, size_from_end(mask, HEADS));
    return dp_view(mask, dp_int_list(sizes.ints + sizes.count - HEADS, HEADS));
}

/* Making one dimension of several copies a tensor that broadcasts along only some of them. This
 * says whether such a copy could be far larger than query, key and value are. */
static bool is_costly_to_merge(const dp_tensor *const *operands, const dp_spec *result) {
    const int64_t batch = batch_of(dp_sizes_in(result));
    if (result->ndim <= 4 || result->sizes[0] > INT32_MAX ||
        operands[QUERY]->impl->device.type == DP_META)
        return false;
    double given = 0;
    for (int i = QUERY; i < MASK; i++) given += (double)operands[i]->impl->numel;
    for (int i = KEY; i < OPERANDS && operands[i] != DP_NONE; i++) {
        const dp_impl *impl = operands[i]->impl;
        const int64_t own = batch_of(dp_shape_of(impl));
        const bool is_view = own == 1 || (own == batch && impl->contiguous);
        if (!is_view && (double)impl->numel / (double)own * (double)batch > 2 * given) return true;
    }
    return false;
}

typedef struct options {
    double dropout_p;
    bool is_causal;
    dp_scalar scale;
    bool enable_gqa;
} options;

/* One call for each index of the result's first dimension. */
static dp_tensor *attend_in_turn(const dp_tensor *const *operands, const dp_spec *result,
                                 options with) {
    const int64_t count = result->sizes[0];
    dp_tensors parts[OPERANDS];
    for (int i = 0; i < OPERANDS; i++) {
        const bool has_dim = operands[i] != DP_NONE && operands[i]->impl->ndim == result->ndim;
        parts[i] = has_dim ? dp_unbind(operands[i], 0) : dp_tensor_list(&operands[i], 1);
        if (parts[i].count < 0) return NULL;
    }
    const dp_tensor **outputs = dp_scratch(count, sizeof(dp_tensor *));
    for (int64_t index = 0; outputs && index < count; index++) {
        const dp_tensor *own[OPERANDS];
        for (int i = 0; i < OPERANDS; i++) own[i] = parts[i].tensors[index % parts[i].count];
        const dp_tensor *output = dp_scaled_dot_product_attention_ex(
            own[QUERY], own[KEY], own[VALUE], own[MASK], with.dropout_p, with.is_causal, with.scale,
            with.enable_gqa);
        if (!(outputs[index] = dp_transpose(output, -HEADS, -ROWS))) return NULL;
    }
    if (!outputs) return NULL;
    return dp_transpose(dp_contiguous(dp_stack(dp_tensor_list(outputs, (int)count), 0)), -HEADS,
                        -ROWS);
}

/* The fewest heads that both key and value can be repeated to. */
static int64_t common_groups(const dp_tensor *key, const dp_tensor *value) {
    const int64_t of_key = size_from_end(key, HEADS), of_value = size_from_end(value, HEADS);
    if (of_key == 0 || of_value == 0) return 0;
    int64_t divisor = of_key;
    for (int64_t other = of_value; other;) {
        const int64_t rest = divisor % other;
        divisor = other, other = rest;
    }
    return of_key / divisor * of_value;
}

static const dp_tensor *in_groups(const dp_tensor *operand, const dp_spec *result, int64_t groups) {
    const int64_t own = size_from_end(operand, HEADS);
    if (own > 1 && own != groups)
        operand = dp_repeat_interleave_int(operand, groups / own, dp_int(-HEADS));
    return in_four_dims(operand, *result, groups);
}

/* See Note [Attention's dropout]. */
static const dp_tensor *draw_seeds(const dp_tensor *query) {
    if (!query) return NULL;
    return dp_randint_ex(INT64_MIN, INT64_MAX, dp_int_list(query->impl->sizes, 3),
                         (dp_options){.dtype = DP_I64, .device = query->impl->device});
}

dp_tensor *scaled_dot_product_attention(const dp_tensor *query, const dp_tensor *key,
                                        const dp_tensor *value, const dp_tensor *attn_mask,
                                        double dropout_p, bool is_causal, dp_scalar scale,
                                        bool enable_gqa) {
    if (check_operands(query, key, value, enable_gqa) != DP_OK) return NULL;
    if (!(dropout_p >= 0 && dropout_p <= 1))
        return DP_FAIL_NULL(DP_ERROR_ARGUMENT, "dropout_p is %g; it must be from 0 to 1",
                            dropout_p);
    dp_spec shape = dp_spec_of(dp_shape_of(query->impl), query->impl->dtype);
    if (broadcast_batch(&shape, query, "key", key, enable_gqa) != DP_OK) return NULL;
    shape.sizes[shape.ndim - 1] = size_from_end(key, ROWS);
    if (check_mask(attn_mask, &shape) != DP_OK ||
        broadcast_batch(&shape, query, "value", value, enable_gqa) != DP_OK)
        return NULL;
    shape.sizes[shape.ndim - 1] = size_from_end(value, COLUMNS);
    int64_t numel;
    if (dp_check_sizes(dp_sizes_in(&shape), &numel) != DP_OK) return NULL;
    const dp_tensor *const operands[] = {query, key, value, attn_mask};
    if (numel > 0 && is_costly_to_merge(operands, &shape))
        return attend_in_turn(operands, &shape, (options){dropout_p, is_causal, scale, enable_gqa});

    const int64_t depth = dp_max_i64(size_from_end(query, COLUMNS), 1);
    const int64_t groups = common_groups(key, value);
    query = in_four_dims(query, shape, shape.ndim < HEADS ? 1 : shape.sizes[shape.ndim - HEADS]);
    const dp_attention_result results = dp_attention(
        query, in_groups(key, &shape, groups), in_groups(value, &shape, groups),
        mask_in_four_dims(attn_mask, &shape), dropout_p > 0 ? draw_seeds(query) : DP_NONE,
        dropout_p, is_causal, dp_is_absent(scale) ? 1 / sqrt((double)depth) : dp_as_double(scale));
    return shape.ndim == 4 ? results.output : dp_view(results.output, dp_sizes_in(&shape));
}
