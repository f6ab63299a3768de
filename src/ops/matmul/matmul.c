/* dot, mv and matmul, as composites over mm and bmm. */
#include "ops/matmul/matmul.h"

#include "ops_kernels.h"
#include <libdispatch/autograd.h>

const dp_tensor *dp_reshape_if_needed(const dp_tensor *tensor, dp_ints sizes) {
    return tensor && dp_same_ints(dp_shape_of(tensor->impl), sizes) ? tensor
                                                                    : dp_reshape(tensor, sizes);
}

/* Whether the first `count` dimensions can be viewed as one. */
static bool leading_dims_merge(const dp_impl *tensor, int count) {
    int64_t step = 0, run = 1;
    for (int dim = count - 1; dim >= 0; dim--) {
        if (tensor->sizes[dim] == 1) continue;
        if (run == 1) step = tensor->strides[dim];
        else if (tensor->strides[dim] != step * run) return false;
        run *= tensor->sizes[dim];
    }
    return true;
}

/* The size that a tensor has along `dim` of a broadcast result with `ndim` dimensions. */
static int64_t size_within(const dp_tensor *tensor, int dim, int ndim) {
    const int own = dim - (ndim - tensor->impl->ndim);
    return own < 0 ? 1 : tensor->impl->sizes[own];
}

/* Whether a batch times one matrix should stay a bmm: a gemm can take the batch as it is, but
 * folding it into one mm would need a copy. If the matrix needs a gradient, the copy is better,
 * since a bmm would compute a whole batch of gradients for the matrix. */
static bool is_better_as_batch(const dp_tensor *batch, const dp_tensor *matrix) {
    const dp_impl *impl = batch->impl;
    return !leading_dims_merge(impl, impl->ndim - 1) && leading_dims_merge(impl, impl->ndim - 2) &&
           !(dp_grad_enabled() && dp_any_needs_grad(&matrix, 1));
}

/* Repeats an operand along the first `batch_ndim` dimensions of the result. */
static const dp_tensor *repeated(const dp_tensor *operand, dp_spec result, int batch_ndim) {
    bool repeats = false;
    for (int dim = 0; dim < result.ndim; dim++) {
        const int64_t own = size_within(operand, dim, result.ndim);
        if (dim >= batch_ndim) result.sizes[dim] = own;
        repeats |= result.sizes[dim] != own;
    }
    return repeats ? dp_expand(operand, dp_sizes_in(&result)) : operand;
}

dp_status dp_plan_matmul(dp_matmul_plan *plan, const dp_tensor *left, const dp_tensor *right,
                         const char *const *names, bool prefers_mm) {
    const int ndim = (int)dp_max_i64(dp_max_i64(left->impl->ndim, right->impl->ndim), 2);
    dp_spec result = {.dtype = left->impl->dtype, .ndim = ndim};
    /* In the dimensions after the first batch_ndim, every matrix of `left` meets the same matrix of
     * `right`. Those dimensions are folded into the rows of `left`. */
    int batch_ndim = 0;
    for (int dim = 0; dim < ndim - 2; dim++) {
        const int64_t a = size_within(left, dim, ndim), b = size_within(right, dim, ndim);
        if (a != b && a != 1 && b != 1)
            return DP_FAIL(DP_ERROR_SHAPE, "%s is %s and %s is %s; their batches must broadcast",
                           names[0], DP_SHAPE(left), names[1], DP_SHAPE(right));
        result.sizes[dim] = a == 1 ? b : a;
        if (b != 1) batch_ndim = dim + 1;
    }
    if (batch_ndim == 0 && is_better_as_batch(left, right)) batch_ndim = ndim - 2;
    const int64_t depth = size_within(left, ndim - 1, ndim);
    const int64_t columns = size_within(right, ndim - 1, ndim);
    result.sizes[ndim - 2] = size_within(left, ndim - 2, ndim);
    result.sizes[ndim - 1] = columns;

    int64_t numel, batch = 1, rows = 1;
    DP_TRY(dp_check_sizes(dp_sizes_in(&result), &numel));
    for (int dim = 0; dim < batch_ndim; dim++) batch *= result.sizes[dim];
    for (int dim = batch_ndim; dim < ndim - 1; dim++) rows *= result.sizes[dim];
    const int64_t left_sizes[] = {batch, rows, depth}, right_sizes[] = {batch, depth, columns};
    const int first = prefers_mm && batch == 1;
    *plan = (dp_matmul_plan){dp_reshape_if_needed(repeated(left, result, batch_ndim),
                                                  dp_int_list(left_sizes + first, 3 - first)),
                             dp_reshape_if_needed(repeated(right, result, batch_ndim),
                                                  dp_int_list(right_sizes + first, 3 - first)),
                             result};
    DP_TRY(dp_status_of(plan->left));
    return dp_status_of(plan->right);
}

dp_tensor *matmul(const dp_tensor *self, const dp_tensor *other) {
    const dp_impl *a = self->impl, *b = other->impl;
    if (a->ndim == 0 || b->ndim == 0)
        return DP_FAIL_NULL(DP_ERROR_SHAPE,
                            "self has shape %s and other has shape %s; each needs a dimension",
                            DP_SHAPE(self), DP_SHAPE(other));
    if (a->sizes[a->ndim - 1] != b->sizes[dp_max_i64(b->ndim - 2, 0)])
        return DP_FAIL_NULL(DP_ERROR_SHAPE,
                            "self is %s and other is %s; their inner sizes must agree",
                            DP_SHAPE(self), DP_SHAPE(other));
    if (dp_check_same_dtype("self", self, "other", other) != DP_OK) return NULL;
    if (a->ndim == 2 && b->ndim == 2) return dp_mm(self, other);
    /* This way round, the batch's rows can be stacked. */
    if (a->ndim == 1 && b->ndim > 2) return dp_matmul(dp_transpose(other, -2, -1), self);

    const dp_tensor *left = a->ndim == 1 ? dp_unsqueeze(self, 0) : self;
    const dp_tensor *right = b->ndim == 1 ? dp_unsqueeze(other, 1) : other;
    dp_matmul_plan plan;
    if (!left || !right ||
        dp_plan_matmul(&plan, left, right, (const char *[]){"self", "other"}, true) != DP_OK)
        return NULL;
    dp_spec *result = &plan.result;
    if (a->ndim == 1) result->sizes[0] = result->sizes[1];
    result->ndim -= (a->ndim == 1) + (b->ndim == 1);
    const dp_tensor *flat =
        plan.left->impl->ndim == 2 ? dp_mm(plan.left, plan.right) : dp_bmm(plan.left, plan.right);
    return dp_ref(dp_reshape_if_needed(flat, dp_sizes_in(result)));
}
