/* scatter_reduce, and its gradients. */
#include "ops/indexing/indexing.h"

#include "ops_kernels.h"
#include <math.h>

typedef enum reduction { SUM, MEAN, PROD, AMAX, AMIN } reduction;

static dp_status find_reduction(const char *name, reduction *found) {
    static const char *const names[] = {"sum", "mean", "prod", "amax", "amin", "max", "min", NULL};
    static const reduction meanings[] = {SUM, MEAN, PROD, AMAX, AMIN, AMAX, AMIN};
    DP_TRY(dp_check_choice("reduce", name, names));
    for (int i = 0; i < DP_COUNT(meanings); i++)
        if (dp_is_text(name, names[i])) *found = meanings[i];
    return DP_OK;
}

/* The value that changes no result of the reduction. */
static dp_scalar identity_of(reduction kind, dp_dtype dtype) {
    if (kind != AMAX && kind != AMIN) return dp_int(kind == PROD);
    if (dp_is_floating(dtype)) return dp_float(kind == AMAX ? -INFINITY : INFINITY);
    if (dtype == DP_BOOL) return dp_bool(kind == AMIN);
    if (dtype == DP_U8) return dp_int(kind == AMAX ? 0 : UINT8_MAX);
    const int64_t greatest = INT64_MAX >> (64 - 8 * dp_element_size(dtype));
    return dp_int(kind == AMAX ? -greatest - 1 : greatest);
}

/* For each element of self, how many elements are reduced there, or 1 if none are. */
static dp_tensor *count_terms(const dp_tensor *self, int64_t dim, const dp_tensor *index,
                              bool include_self) {
    const dp_options options = {.dtype = DP_I64, .device = self->impl->device};
    dp_tensor *counts = dp_full_ex(dp_peek_sizes(self), dp_int(include_self), options);
    if (!counts) return NULL;
    dp_tensor *ones = dp_constant_like(counts, dp_peek_sizes(index), dp_int(1));
    return dp_clamp_(dp_scatter_add_(counts, dim, index, ones), dp_int(1), DP_ABSENT);
}

dp_status scatter_reduce_meta(const dp_tensor *self, int64_t dim, const dp_tensor *index,
                              const dp_tensor *src, const char *reduce,
                              DP_UNUSED bool include_self) {
    reduction kind = SUM;
    DP_TRY(find_reduction(reduce, &kind));
    if (kind == MEAN)
        DP_TRY(dp_check_dtype("self", self->impl->dtype, DP_INTEGER_DTYPES | DP_FLOATING_DTYPES));
    return scatter_meta(self, dim, index, src);
}

static dp_status combine(const dp_indexing *how, dp_tensor *self, const dp_tensor *index,
                         const dp_tensor *values, reduction kind, bool include_self) {
    static const dp_index_action actions[] = {[SUM] = DP_INDEX_ADD,
                                              [MEAN] = DP_INDEX_ADD,
                                              [PROD] = DP_INDEX_MULTIPLY,
                                              [AMAX] = DP_INDEX_MAXIMUM,
                                              [AMIN] = DP_INDEX_MINIMUM};
    dp_selection selection;
    DP_TRY(dp_select_along_dim(&selection, how, self, index));
    selection.is_deterministic = true;
    if (!include_self) {
        const dp_tensor *identities =
            dp_constant_like(self, dp_indexed_shape(index), identity_of(kind, self->impl->dtype));
        DP_TRY(dp_run_scatter(how, self, index, identities, DP_ABSENT));
    }
    return dp_run_selection(&selection, actions[kind], self, values, dp_int(1));
}

dp_status scatter_reduce_impl(dp_tensor *self, int64_t dim, const dp_tensor *index,
                              const dp_tensor *src, const char *reduce, bool include_self,
                              gather_scatter_stub *kernel) {
    if (index->impl->numel == 0) return DP_OK;
    reduction kind = SUM;
    DP_TRY(find_reduction(reduce, &kind));
    const dp_indexing how = {kernel, "aten::scatter_reduce_.two", "index",
                             dp_indexed_dim(dim, self)};
    const dp_tensor *values = dp_leading_view(src, dp_indexed_shape(index));
    DP_TRY(dp_status_of(values));
    if (kind != MEAN) return combine(&how, self, index, values, kind, include_self);

    /* A sum or a count may be too large for a dtype that holds the mean. */
    const dp_dtype wide = dp_compute_dtype(self->impl->dtype);
    dp_tensor *sums = dp_to_copy_ex(self, (dp_options){.dtype = wide}, false, DP_ANY_FORMAT);
    DP_TRY(combine(&how, sums, index, dp_to_dtype(values, wide), kind, include_self));
    const dp_tensor *counts = count_terms(self, dim, index, include_self);
    const char *rounding = dp_is_floating(wide) ? NULL : "floor";
    return dp_status_of(dp_copy_(self, dp_div_mode_(sums, counts, rounding)));
}

/* The terms of the reductions are the elements of self and of src. The gradients compute one number
 * for each term, and so work on such pairs of tensors. */
typedef struct terms {
    const dp_tensor *self, *src; /* src has the shape of the index */
} terms;

typedef struct grouping {
    int64_t dim;
    const dp_tensor *index;
    bool include_self;
} grouping;

/* For each term, the element of `results` that it goes to. */
static terms spread(const grouping *groups, const dp_tensor *results) {
    return (terms){results, dp_gather(results, groups->dim, groups->index)};
}

/* For each term, the reduction of all the terms that go where it does. */
static terms reduce_groups(const grouping *groups, terms x, const char *reduce) {
    return spread(groups, dp_scatter_reduce_ex(x.self, groups->dim, groups->index, x.src, reduce,
                                               groups->include_self));
}

static terms map(dp_tensor *(*function)(const dp_tensor *, const dp_tensor *), terms a, terms b) {
    return (terms){function(a.self, b.self), function(a.src, b.src)};
}

static terms sum_of_others(const grouping *groups, terms x) {
    return map(dp_sub, reduce_groups(groups, x, "sum"), x);
}

static dp_tensor *is_result(const dp_tensor *term, const dp_tensor *result) {
    return dp_to_dtype(dp_logical_or(dp_eq(term, result), dp_isnan(term)), DP_I64);
}

static dp_tensor *keep_if(const dp_tensor *x, const dp_tensor *condition) {
    return dp_masked_fill(x, dp_logical_not(condition), dp_int(0));
}

/* The terms that tie for an extremum share its gradient. */
static terms extremum_gradients(const grouping *groups, terms grads, terms x, const char *reduce) {
    const terms plain = {dp_detach(x.self), dp_detach(x.src)};
    const terms ties = map(is_result, plain, reduce_groups(groups, plain, reduce));
    return map(keep_if, map(dp_div, grads, reduce_groups(groups, ties, "sum")), ties);
}

/* The product of `count` zeros, whose sum is `sum`. One zero has a derivative; several have none.
 */
static dp_tensor *product_of_zeros(const dp_tensor *sum, const dp_tensor *count) {
    return dp_add(keep_if(sum, dp_eq_scalar(count, dp_int(1))), dp_eq_scalar(count, dp_int(0)));
}

static dp_tensor *one_if(const dp_tensor *x, const dp_tensor *condition) {
    return dp_masked_fill(x, dp_to_dtype(condition, DP_BOOL), dp_int(1));
}

/* A term's gradient has the product of the other terms. Zeros are set apart, so that the rest of
 * that product is a quotient. */
static terms product_gradients(const grouping *groups, terms grads, terms x) {
    const terms is_zero = {dp_to_dtype(dp_logical_not(x.self), DP_I64),
                           dp_to_dtype(dp_logical_not(x.src), DP_I64)};
    const terms factors = map(one_if, x, is_zero);
    const terms rest = map(dp_div, reduce_groups(groups, factors, "prod"), factors);
    const terms zeros = map(product_of_zeros, sum_of_others(groups, map(keep_if, x, is_zero)),
                            sum_of_others(groups, is_zero));
    return map(dp_mul, grads, map(dp_mul, rest, zeros));
}

dp_scatter_reduce_backward_result scatter_reduce_backward(const dp_tensor *grad,
                                                          const dp_tensor *self, int64_t dim,
                                                          const dp_tensor *index,
                                                          const dp_tensor *src, const char *reduce,
                                                          bool include_self) {
    reduction kind = SUM;
    if (find_reduction(reduce, &kind) != DP_OK || scatter_meta(self, dim, index, src) != DP_OK)
        return (dp_scatter_reduce_backward_result){0};
    if (index->impl->numel == 0)
        return (dp_scatter_reduce_backward_result){dp_alias(grad), dp_zeros_like(src)};
    const dp_dtype wide = dp_compute_dtype(grad->impl->dtype);
    const grouping groups = {dim, index, include_self};
    const dp_tensor *shares = dp_to_dtype(grad, kind == SUM ? grad->impl->dtype : wide);
    if (kind == MEAN) shares = dp_div(shares, count_terms(self, dim, index, include_self));
    terms grads = spread(&groups, shares);
    if (kind != SUM && kind != MEAN) {
        const dp_tensor *used = dp_reshape(dp_covered_part(src, index), dp_peek_sizes(index));
        const terms x = {dp_to_dtype(self, wide), dp_to_dtype(used, wide)};
        grads = kind == PROD ? product_gradients(&groups, grads, x)
                             : extremum_gradients(&groups, grads, x, reduce);
    }
    return (dp_scatter_reduce_backward_result){
        include_self ? dp_alias(grads.self) : dp_scatter_value(grad, dim, index, dp_int(0)),
        dp_pad_to_src(grads.src, dp_peek_sizes(src), index)};
}
