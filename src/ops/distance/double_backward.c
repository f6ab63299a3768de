/* The second derivatives of distances, from calls of other operators. The calls take a block of
 * rows at a time, so the differences of all the pairs are never in memory together.
 *
 * The first derivative is `sum_j weights[i, j] * slope(difference[i, j, k], distances[i, j])`. For
 * a finite order p, the slope is `sign(difference) * abs(difference / distance) ** (p - 1)`. */
#include "ops_kernels.h"
#include <math.h>

enum { ROW = 1, COLUMN = 2, FEATURE = 3 }; /* a block's dimensions, after the batch */

typedef struct rows {
    int64_t first, count;
} rows;

static dp_tensor *rows_of(const dp_tensor *tensor, rows block) {
    return dp_narrow(tensor, ROW, block.first, block.count);
}

static dp_tensor *sum_along(const dp_tensor *terms, int64_t dim) {
    return dp_sum_dim(terms, DP_INTS(dim));
}

/* The quotient, or 0 where the divisor is 0. */
static dp_tensor *over(const dp_tensor *dividend, const dp_tensor *divisor) {
    return dp_div(dividend,
                  dp_masked_fill(divisor, dp_eq_scalar(divisor, dp_int(0)), dp_float(INFINITY)));
}

static dp_tensor *slopes_of(const dp_tensor *differences, const dp_tensor *distances, double p) {
    if (isinf(p)) return dp_mul(dp_sign(differences), dp_eq(dp_abs(differences), distances));
    return dp_vector_norm_backward(dp_ones_like(distances), differences, distances, dp_float(p),
                                   DP_INTS(FEATURE), true);
}

static dp_status add_block(dp_distances_double_backward_result sums, rows block,
                           const dp_tensor *grad, const dp_tensor *weights, const dp_tensor *x1,
                           const dp_tensor *x2, const dp_tensor *distances, double p, double eps) {
    DP_SCOPE;
    grad = dp_unsqueeze(rows_of(grad, block), COLUMN);
    distances = dp_unsqueeze(rows_of(distances, block), FEATURE);
    const dp_tensor *differences = dp_add_scalar(
        dp_sub(dp_unsqueeze(rows_of(x1, block), COLUMN), dp_unsqueeze(x2, ROW)), dp_float(eps));
    const dp_tensor *slopes = slopes_of(differences, distances, p), *terms = dp_mul(grad, slopes);
    const dp_tensor *by_weight = sum_along(terms, FEATURE);
    DP_TRY(dp_status_of(dp_copy_(rows_of(sums.grad_weights, block), by_weight)));
    if (p == 0 || p == 1 || isinf(p)) return DP_OK; /* the slopes are steps */

    const dp_tensor *scales = dp_mul_scalar(rows_of(weights, block), dp_float(p - 1));
    const dp_tensor *by_difference = dp_mul(
        dp_unsqueeze(scales, FEATURE), p == 2 ? over(grad, distances) : over(terms, differences));
    const dp_tensor *by_distance =
        dp_neg(over(dp_mul(scales, by_weight), dp_squeeze_dim(distances, FEATURE)));
    DP_TRY(dp_status_of(dp_copy_(rows_of(sums.grad_x1, block), sum_along(by_difference, COLUMN))));
    DP_TRY(dp_status_of(dp_sub_(sums.grad_x2, sum_along(by_difference, ROW))));
    return dp_status_of(dp_copy_(rows_of(sums.grad_distances, block), by_distance));
}

dp_distances_double_backward_result
distances_double_backward(const dp_tensor *grad, const dp_tensor *weights, const dp_tensor *x1,
                          const dp_tensor *x2, const dp_tensor *distances, double p, double eps) {
    enum { BLOCK_ELEMENTS = 1 << 20 };
    const dp_distances_double_backward_result failure = {0};
    dp_spec unused;
    if (distances_backward_meta(&unused, weights, x1, x2, distances, p, eps) != DP_OK)
        return failure;
    const dp_distances_double_backward_result sums = {dp_zeros_like(weights), dp_zeros_like(x1),
                                                      dp_zeros_like(x2), dp_zeros_like(distances)};
    if (!sums.grad_weights || !sums.grad_x1 || !sums.grad_x2 || !sums.grad_distances)
        return failure;
    if (x2->impl->numel == 0) return sums;

    const int64_t count = x1->impl->sizes[ROW],
                  step = dp_divide_up(BLOCK_ELEMENTS, x2->impl->numel);
    for (int64_t first = 0; first < count; first += step) {
        const rows block = {first, dp_min_i64(step, count - first)};
        if (add_block(sums, block, grad, weights, x1, x2, distances, p, eps) != DP_OK)
            return failure;
    }
    return sums;
}
