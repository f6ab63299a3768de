/* Vector norms. The Euclidean norm has a reducer, and the others reduce a function of the
 * magnitudes. */
#include "ops/reduce/reduce.h"
#include "ops_kernels.h"
#include <math.h>

/* The magnitude with the largest power, or 1 where that magnitude cannot be divided by. */
static dp_tensor *dominant(const dp_tensor *magnitudes, double p, dp_ints dim) {
    if (dp_is_absent(dim)) dim = DP_INTS();
    const dp_tensor *extremum =
        p > 0 ? dp_amax_ex(magnitudes, dim, true) : dp_amin_ex(magnitudes, dim, true);
    const dp_tensor *is_unusable =
        dp_logical_or(dp_eq_scalar(extremum, dp_int(0)), dp_isinf(extremum));
    return dp_masked_fill(extremum, is_unusable, dp_int(1));
}

/* The sum and its root are in float64, since the root magnifies any error in `1 / p`. */
static dp_tensor *root_of_powers(const dp_tensor *magnitudes, double p, dp_ints dim) {
    const dp_tensor *sums =
        dp_sum_dim_ex(dp_pow_scalar(magnitudes, dp_float(p)), dim, true, DP_F64);
    return dp_pow_scalar(sums, dp_float(1 / p));
}

/* Where the powers span a wider range than the magnitudes, the largest power is scaled to 1. */
static dp_tensor *minkowski_norm(const dp_tensor *magnitudes, double p, dp_ints dim) {
    if (fabs(p) < 1) return root_of_powers(magnitudes, p, dim);
    const dp_tensor *unit = dominant(magnitudes, p, dim);
    return dp_mul(root_of_powers(dp_div(magnitudes, unit), p, dim), unit);
}

dp_status vector_norm_impl(dp_tensor *out, const dp_tensor *self, dp_scalar ord, dp_ints dim,
                           DP_UNUSED bool keepdim, DP_UNUSED dp_dtype dtype, reduce_stub *kernel) {
    const double p = dp_as_double(ord);
    if (p == 2 || self->impl->numel == 0)
        return dp_run_reduction(out, self, dim, DP_REDUCE_NORM, kernel);

    const dp_tensor *terms = p == 0 ? dp_ne_scalar(self, dp_int(0)) : dp_abs(self);
    DP_TRY(dp_status_of(terms));
    if (p == 0 || p == 1) return dp_run_reduction(out, terms, dim, DP_REDUCE_SUM, kernel);
    if (isinf(p))
        return dp_run_reduction(out, terms, dim, p > 0 ? DP_REDUCE_MAX : DP_REDUCE_MIN, kernel);

    const dp_tensor *norms =
        minkowski_norm(dp_to_dtype(terms, dp_compute_dtype(out->impl->dtype)), p, dim);
    return dp_status_of(dp_copy_(out, dp_reshape(norms, dp_shape_of(out->impl))));
}
