/* einsum. Each operand first loses the dimensions that need no other operand. Then operands are
 * contracted in pairs, each pair by one bmm, or by one mul if it has nothing to sum over. */
#include "ops/matmul/equation.h"
#include "ops/matmul/matmul.h"
#include "ops_kernels.h"

#include <math.h>

enum { MOST_OPERANDS = 256 }; /* choosing their order takes cubic time */

/* The operands that are left, whose subscripts are the equation's. */
typedef struct contraction {
    dp_equation equation;
    dp_tensor **tensors;
    int count;
} contraction;

/* The labels that at least two operands have, and at least three. The output counts as an operand.
 */
typedef struct sharing {
    dp_label_set twice, thrice;
} sharing;

static sharing sharing_in(const contraction *state) {
    dp_label_set once = dp_labels_of(&state->equation.output);
    sharing shared = {0};
    for (int i = 0; i < state->count; i++) {
        const dp_label_set labels = dp_labels_of(&state->equation.operands[i]);
        shared.thrice |= shared.twice & labels;
        shared.twice |= once & labels;
        once |= labels;
    }
    return shared;
}

/* Removes the labels from the subscripts, and lists the dimensions that had them in `dims`. */
static dp_ints remove_labels(dp_subscripts *subscripts, dp_label_set labels, int64_t *dims) {
    const dp_subscripts old = *subscripts;
    subscripts->count = 0;
    for (int dim = 0; dim < old.count; dim++) {
        if (labels & dp_label_bit(old.labels[dim])) dims[dim - subscripts->count] = dim;
        else subscripts->labels[subscripts->count++] = old.labels[dim];
    }
    return dp_int_list(dims, old.count - subscripts->count);
}

static dp_tensor *take_diagonals(dp_tensor *tensor, dp_subscripts *subscripts) {
    const dp_subscripts old = *subscripts;
    for (int dim = 1; dim < old.count; dim++) {
        const int first = dp_dim_of_label(&old, old.labels[dim]);
        if (first == dim) continue;
        subscripts->count = 0;
        for (int other = 0; other < old.count; other++)
            if (other != first && other != dim)
                subscripts->labels[subscripts->count++] = old.labels[other];
        subscripts->labels[subscripts->count++] = old.labels[dim];
        return take_diagonals(dp_diagonal_ex(tensor, 0, first, dim), subscripts);
    }
    return tensor;
}

/* An operand that broadcasts along a label does not depend on that label. */
static dp_tensor *squeeze_operand(dp_tensor *tensor, dp_subscripts *subscripts) {
    dp_label_set single = 0;
    for (int dim = 0; tensor && dim < subscripts->count; dim++)
        if (tensor->impl->sizes[dim] == 1) single |= dp_label_bit(subscripts->labels[dim]);
    int64_t dims[DP_MAX_DIMS];
    return single ? dp_squeeze_dims(tensor, remove_labels(subscripts, single, dims)) : tensor;
}

/* Afterwards no operand repeats a label, and each label is in another operand or in the output. */
static dp_status simplify_operands(contraction *state, dp_tensors given) {
    dp_subscripts *operands = state->equation.operands;
    for (int i = 0; i < state->count; i++) {
        dp_tensor *tensor = take_diagonals(dp_ref(given.tensors[i]), &operands[i]);
        state->tensors[i] = state->count > 1 ? squeeze_operand(tensor, &operands[i]) : tensor;
        DP_TRY(dp_status_of(state->tensors[i]));
    }
    const dp_label_set needed = sharing_in(state).twice;
    bool has_widened = false;
    for (int i = 0; i < state->count; i++) {
        int64_t dims[DP_MAX_DIMS];
        const dp_ints summed = remove_labels(&operands[i], ~needed, dims);
        if (summed.count == 0) continue;
        DP_TRY(dp_status_of(state->tensors[i] = dp_sum_dim(state->tensors[i], summed)));
        has_widened |= state->tensors[i]->impl->dtype == DP_I64;
    }
    /* A sum of integers is int64, and bmm needs one dtype. */
    for (int i = 0; has_widened && i < state->count; i++)
        if (!dp_is_floating(state->tensors[i]->impl->dtype))
            DP_TRY(dp_status_of(state->tensors[i] = dp_to_dtype(state->tensors[i], DP_I64)));
    return DP_OK;
}

/* A view with a dimension for each label of `order`, of size 1 where the operand lacks the label.
 */
static const dp_tensor *aligned(const contraction *state, int operand, const dp_subscripts *order) {
    const dp_tensor *tensor = state->tensors[operand];
    int64_t dims[DP_MAX_DIMS], sizes[DP_MAX_DIMS];
    int count = 0;
    bool moves = false;
    for (int at = 0; at < order->count; at++) {
        const int dim = dp_dim_of_label(&state->equation.operands[operand], order->labels[at]);
        sizes[at] = dim < 0 ? 1 : tensor->impl->sizes[dim];
        if (dim < 0) continue;
        moves |= dim != count;
        dims[count++] = dim;
    }
    if (moves) tensor = dp_permute(tensor, dp_int_list(dims, count));
    return dp_reshape_if_needed(tensor, dp_int_list(sizes, order->count));
}

/* Labels that become one dimension of a bmm. */
typedef struct group {
    dp_subscripts order;
    int64_t size;
} group;

/* The labels are in the order that they have in the operand's memory, so that they can mostly be
 * merged without a copy. */
static group group_of(const contraction *state, int operand, dp_label_set labels) {
    const dp_subscripts *own = &state->equation.operands[operand];
    const dp_impl *impl = state->tensors[operand]->impl;
    group merged = {.size = 1};
    while (labels) {
        int outermost = -1;
        for (int dim = 0; dim < own->count; dim++)
            if (labels & dp_label_bit(own->labels[dim]) &&
                (outermost < 0 || impl->strides[dim] > impl->strides[outermost]))
                outermost = dim;
        merged.order.labels[merged.order.count++] = own->labels[outermost];
        merged.size *= impl->sizes[outermost];
        labels ^= dp_label_bit(own->labels[outermost]);
    }
    return merged;
}

static dp_subscripts joined(const group *first, const group *second, const group *third) {
    const group *const groups[] = {first, second, third};
    dp_subscripts all = {0};
    for (int i = 0; i < DP_COUNT(groups); i++)
        for (int dim = 0; dim < groups[i]->order.count; dim++)
            all.labels[all.count++] = groups[i]->order.labels[dim];
    return all;
}

static const dp_tensor *as_matrices(const contraction *state, int operand, const group *batch,
                                    const group *rows, const group *columns) {
    const dp_subscripts order = joined(batch, rows, columns);
    return dp_reshape_if_needed(aligned(state, operand, &order),
                                DP_INTS(batch->size, rows->size, columns->size));
}

/* The labels that the product of two operands has. */
static dp_label_set kept_by(dp_label_set left, dp_label_set right, sharing shared) {
    return (left ^ right) | (left & right & shared.thrice);
}

static dp_tensor *contract(const contraction *state, int left, int right, dp_subscripts *result) {
    DP_SCOPE;
    const dp_label_set a = dp_labels_of(&state->equation.operands[left]);
    const dp_label_set b = dp_labels_of(&state->equation.operands[right]);
    const dp_label_set kept = kept_by(a, b, sharing_in(state));
    if (__builtin_popcountll(kept) > DP_MAX_DIMS)
        return DP_FAIL_NULL(DP_ERROR_SHAPE,
                            "an intermediate result would have %d dimensions; the most is %d",
                            __builtin_popcountll(kept), DP_MAX_DIMS);
    const bool is_left_larger =
        state->tensors[left]->impl->numel >= state->tensors[right]->impl->numel;
    const group batch = group_of(state, is_left_larger ? left : right, a & b & kept);
    const group depth = group_of(state, is_left_larger ? left : right, a & b & ~kept);
    const group rows = group_of(state, left, a & ~b), columns = group_of(state, right, b & ~a);
    *result = joined(&batch, &rows, &columns);
    if (depth.order.count == 0)
        return dp_escape(dp_mul(aligned(state, left, result), aligned(state, right, result)));
    int64_t sizes[DP_MAX_DIMS];
    for (int dim = 0; dim < result->count; dim++)
        sizes[dim] = state->equation.sizes[result->labels[dim]];
    const dp_tensor *product = dp_bmm(as_matrices(state, left, &batch, &rows, &depth),
                                      as_matrices(state, right, &batch, &depth, &columns));
    return dp_escape(dp_reshape_if_needed(product, dp_int_list(sizes, result->count)));
}

static double numel_of(const contraction *state, dp_label_set labels) {
    double numel = 1;
    for (; labels; labels &= labels - 1)
        numel *= (double)state->equation.sizes[__builtin_ctzll(labels)];
    return numel;
}

/* Greedily takes the pair whose product frees the most memory. A pair with no label in common is an
 * outer product, and waits until there is no other. */
static void choose_pair(const contraction *state, int *left, int *right) {
    const sharing shared = sharing_in(state);
    double least_growth = INFINITY;
    bool has_related = false;
    *left = 0;
    *right = 1;
    for (int j = 1; j < state->count; j++) {
        const dp_label_set b = dp_labels_of(&state->equation.operands[j]);
        for (int i = 0; i < j; i++) {
            const dp_label_set a = dp_labels_of(&state->equation.operands[i]);
            const dp_label_set kept = kept_by(a, b, shared);
            const bool is_related = a & b;
            if (is_related < has_related || __builtin_popcountll(kept) > DP_MAX_DIMS) continue;
            const double growth = numel_of(state, kept) - numel_of(state, a) - numel_of(state, b);
            if (is_related == has_related && growth >= least_growth) continue;
            least_growth = growth;
            has_related = is_related;
            *left = i;
            *right = j;
        }
    }
}

static dp_status check_path(dp_ints path, int count) {
    bool is_valid = path.count == (count == 1 ? 1 : 2 * (count - 1));
    for (int i = 0; is_valid && count > 1 && i < path.count; i++)
        is_valid =
            path.ints[i] >= 0 && path.ints[i] < count - i / 2 && path.ints[i] != path.ints[i ^ 1];
    if (is_valid) return DP_OK;
    return DP_FAIL(DP_ERROR_ARGUMENT,
                   "path is %s; for each of %d steps, it must have the positions of two of the "
                   "operands that are left",
                   dp_value_text(path).text, count - 1);
}

/* Removes two operands, and appends their product. */
static dp_status replace_pair(contraction *state, int left, int right) {
    dp_subscripts result, *operands = state->equation.operands;
    dp_tensor *product = contract(state, left, right, &result);
    DP_TRY(dp_status_of(product));
    dp_release(state->tensors[left]);
    dp_release(state->tensors[right]);
    int count = 0;
    for (int i = 0; i < state->count; i++) {
        if (i == left || i == right) continue;
        state->tensors[count] = state->tensors[i];
        operands[count++] = operands[i];
    }
    state->tensors[count] = product;
    operands[count] = result;
    state->count = count + 1;
    return DP_OK;
}

dp_tensor *einsum(const char *equation, dp_tensors tensors, dp_ints path) {
    if (tensors.count < 1 || tensors.count > MOST_OPERANDS)
        return DP_FAIL_NULL(DP_ERROR_ARGUMENT, "there are %d tensors; there must be from 1 to %d",
                            tensors.count, MOST_OPERANDS);
    contraction state = {.tensors = dp_scratch(tensors.count, sizeof(dp_tensor *)),
                         .count = tensors.count};
    if (!state.tensors || dp_parse_equation(&state.equation, equation, tensors) != DP_OK ||
        (!dp_is_absent(path) && check_path(path, tensors.count) != DP_OK) ||
        simplify_operands(&state, tensors) != DP_OK)
        return NULL;
    for (int at = 0; state.count > 1; at += 2) {
        int left, right;
        if (dp_is_absent(path)) {
            choose_pair(&state, &left, &right);
        } else {
            left = (int)dp_min_i64(path.ints[at], path.ints[at + 1]);
            right = (int)dp_max_i64(path.ints[at], path.ints[at + 1]);
        }
        if (replace_pair(&state, left, right) != DP_OK) return NULL;
    }
    return dp_ref(aligned(&state, 0, &state.equation.output));
}
