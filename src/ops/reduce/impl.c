/* Which reducer each reduction runs, and over which dimensions. */
#include "ops/reduce/reduce.h"
#include "ops_kernels.h"

dp_status sum_impl(dp_tensor *out, const dp_tensor *self, dp_ints dim, DP_UNUSED bool keepdim,
                   DP_UNUSED dp_dtype dtype, reduce_stub *kernel) {
    return dp_run_reduction(out, self, dim, DP_REDUCE_SUM, kernel);
}

dp_status mean_impl(dp_tensor *out, const dp_tensor *self, dp_ints dim, DP_UNUSED bool keepdim,
                    DP_UNUSED dp_dtype dtype, reduce_stub *kernel) {
    return dp_run_reduction(out, self, dim, DP_REDUCE_MEAN, kernel);
}

dp_status prod_impl(dp_tensor *out, const dp_tensor *self, DP_UNUSED dp_dtype dtype,
                    reduce_stub *kernel) {
    return dp_run_reduction(out, self, DP_ABSENT, DP_REDUCE_PROD, kernel);
}

dp_status prod_dim_impl(dp_tensor *out, const dp_tensor *self, int64_t dim, DP_UNUSED bool keepdim,
                        DP_UNUSED dp_dtype dtype, reduce_stub *kernel) {
    return dp_run_reduction(out, self, dp_int(dim), DP_REDUCE_PROD, kernel);
}

dp_status var_impl(dp_tensor *out, const dp_tensor *self, dp_ints dim, dp_scalar correction,
                   DP_UNUSED bool keepdim, reduce_stub *kernel) {
    return dp_run_variance(out, self, dim, DP_REDUCE_VAR, correction, kernel);
}

dp_status std_impl(dp_tensor *out, const dp_tensor *self, dp_ints dim, dp_scalar correction,
                   DP_UNUSED bool keepdim, reduce_stub *kernel) {
    return dp_run_variance(out, self, dim, DP_REDUCE_STD, correction, kernel);
}

dp_status max_impl(dp_tensor *out, const dp_tensor *self, reduce_stub *kernel) {
    return dp_run_reduction(out, self, DP_ABSENT, DP_REDUCE_MAX, kernel);
}

dp_status amax_impl(dp_tensor *out, const dp_tensor *self, dp_ints dim, DP_UNUSED bool keepdim,
                    reduce_stub *kernel) {
    return dp_run_reduction(out, self, dim, DP_REDUCE_MAX, kernel);
}

dp_status max_dim_impl(dp_tensor *values, dp_tensor *indices, const dp_tensor *self, int64_t dim,
                       DP_UNUSED bool keepdim, reduce_stub *kernel) {
    return dp_run_indexed_reduction(values, indices, self, dp_int(dim), DP_REDUCE_MAX, kernel);
}

dp_status argmax_impl(dp_tensor *out, const dp_tensor *self, dp_scalar dim, DP_UNUSED bool keepdim,
                      reduce_stub *kernel) {
    return dp_run_indexed_reduction(NULL, out, self, dim, DP_REDUCE_MAX, kernel);
}

dp_status min_impl(dp_tensor *out, const dp_tensor *self, reduce_stub *kernel) {
    return dp_run_reduction(out, self, DP_ABSENT, DP_REDUCE_MIN, kernel);
}

dp_status amin_impl(dp_tensor *out, const dp_tensor *self, dp_ints dim, DP_UNUSED bool keepdim,
                    reduce_stub *kernel) {
    return dp_run_reduction(out, self, dim, DP_REDUCE_MIN, kernel);
}

dp_status min_dim_impl(dp_tensor *values, dp_tensor *indices, const dp_tensor *self, int64_t dim,
                       DP_UNUSED bool keepdim, reduce_stub *kernel) {
    return dp_run_indexed_reduction(values, indices, self, dp_int(dim), DP_REDUCE_MIN, kernel);
}

dp_status argmin_impl(dp_tensor *out, const dp_tensor *self, dp_scalar dim, DP_UNUSED bool keepdim,
                      reduce_stub *kernel) {
    return dp_run_indexed_reduction(NULL, out, self, dim, DP_REDUCE_MIN, kernel);
}

dp_status any_impl(dp_tensor *out, const dp_tensor *self, reduce_stub *kernel) {
    return dp_run_reduction(out, self, DP_ABSENT, DP_REDUCE_ANY, kernel);
}

dp_status any_dim_impl(dp_tensor *out, const dp_tensor *self, int64_t dim, DP_UNUSED bool keepdim,
                       reduce_stub *kernel) {
    return dp_run_reduction(out, self, dp_int(dim), DP_REDUCE_ANY, kernel);
}

dp_status any_dims_impl(dp_tensor *out, const dp_tensor *self, dp_ints dim, DP_UNUSED bool keepdim,
                        reduce_stub *kernel) {
    if (dp_names_no_dims(dim)) return dp_status_of(dp_ne_scalar_out(out, self, dp_int(0)));
    return dp_run_reduction(out, self, dim, DP_REDUCE_ANY, kernel);
}

dp_status all_impl(dp_tensor *out, const dp_tensor *self, reduce_stub *kernel) {
    return dp_run_reduction(out, self, DP_ABSENT, DP_REDUCE_ALL, kernel);
}

dp_status all_dim_impl(dp_tensor *out, const dp_tensor *self, int64_t dim, DP_UNUSED bool keepdim,
                       reduce_stub *kernel) {
    return dp_run_reduction(out, self, dp_int(dim), DP_REDUCE_ALL, kernel);
}

dp_status all_dims_impl(dp_tensor *out, const dp_tensor *self, dp_ints dim, DP_UNUSED bool keepdim,
                        reduce_stub *kernel) {
    if (dp_names_no_dims(dim)) return dp_status_of(dp_ne_scalar_out(out, self, dp_int(0)));
    return dp_run_reduction(out, self, dim, DP_REDUCE_ALL, kernel);
}
