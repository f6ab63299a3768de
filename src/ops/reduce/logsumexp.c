/* logsumexp over any dimensions, from the rowwise entry that reduces the last. */
#include "ops/reduce/reduce.h"
#include "ops_kernels.h"
#include <math.h>

/* A matrix with a row, or else a column, for each of the `count` results. It is a view if the
 * strides allow. */
static dp_tensor *as_matrix(const dp_tensor *self, uint32_t dims, int64_t count, bool by_columns) {
    const dp_impl *input = self->impl;
    const uint32_t inner_dims = by_columns ? ~dims : dims;
    const int64_t width = by_columns ? count : input->numel / count;
    int64_t order[DP_MAX_DIMS];
    int placed = 0;
    for (uint32_t is_inner = 0; is_inner < 2; is_inner++)
        for (int dim = 0; dim < input->ndim; dim++)
            if ((inner_dims >> dim & 1) == is_inner) order[placed++] = dim;
    return dp_reshape(dp_permute(self, dp_int_list(order, placed)), DP_INTS(-1, width));
}

/* The same arithmetic in separate calls, for a matrix with a column for each result. */
static dp_tensor *down_columns(const dp_tensor *columns) {
    const dp_tensor *maxima = dp_amax(columns, DP_INTS(0));
    const dp_tensor *shifts = dp_masked_fill(maxima, dp_isinf(maxima), dp_int(0));
    return dp_add_(dp_log_(dp_sum_dim(dp_exp_(dp_sub(columns, shifts)), DP_INTS(0))), shifts);
}

/* On the CPU, starting a row costs as much as dozens of its elements do, and a transposition costs
 * more than the separate passes. */
static bool suits_columns(const dp_impl *input, uint32_t dims, int64_t count) {
    enum { SHORT_ROW = 32, MANY_RESULTS = 256 };
    const bool are_leading = (dims & (dims + 1)) == 0;
    return input->device.type == DP_CPU && count >= MANY_RESULTS &&
           (input->numel / count < SHORT_ROW || (are_leading && input->contiguous));
}

dp_status logsumexp_impl(dp_tensor *out, const dp_tensor *self, dp_ints dim, DP_UNUSED bool keepdim,
                         DP_UNUSED reduce_stub *kernel) {
    const dp_impl *output = out->impl;
    const int64_t count = output->numel;
    uint32_t dims;
    DP_TRY(dp_reduced_dims(dim, self->impl->ndim, &dims));
    if (self->impl->numel == 0) return dp_status_of(dp_fill_(out, dp_float(-INFINITY)));

    const bool by_columns = suits_columns(self->impl, dims, count);
    const dp_tensor *matrix = as_matrix(self, dims, count, by_columns);
    if (by_columns)
        return dp_status_of(
            dp_copy_(dp_view(out, DP_INTS(count)),
                     down_columns(dp_dense(matrix, dp_compute_dtype(output->dtype)))));
    return dp_status_of(
        dp_logsumexp_rows_out(dp_view(out, DP_INTS(count, 1)), dp_to_dtype(matrix, output->dtype)));
}
