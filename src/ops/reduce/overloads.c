/* Overloads of reductions that call another overload. */
#include "ops_kernels.h"

dp_tensor *sum_all(const dp_tensor *self, dp_dtype dtype) {
    return dp_sum_dim_ex(self, DP_ABSENT, false, dtype);
}

dp_tensor *mean_all(const dp_tensor *self, dp_dtype dtype) {
    return dp_mean_dim_ex(self, DP_ABSENT, false, dtype);
}

/* These two out variants are not generated, because ATen does not name their outs after the
 * results. */

dp_max_dim_out_result max_dim_out(dp_tensor *max, dp_tensor *max_values, const dp_tensor *self,
                                  int64_t dim, bool keepdim) {
    const dp_max_dim_result found = dp_max_dim_ex(self, dim, keepdim);
    dp_tensor *const outs[] = {max, max_values}, *const results[] = {found.values, found.indices};
    if (dp_deliver_all(outs, results, 2) != DP_OK) return (dp_max_dim_out_result){0};
    return (dp_max_dim_out_result){max, max_values};
}

dp_min_dim_out_result min_dim_out(dp_tensor *min, dp_tensor *min_indices, const dp_tensor *self,
                                  int64_t dim, bool keepdim) {
    const dp_min_dim_result found = dp_min_dim_ex(self, dim, keepdim);
    dp_tensor *const outs[] = {min, min_indices}, *const results[] = {found.values, found.indices};
    if (dp_deliver_all(outs, results, 2) != DP_OK) return (dp_min_dim_out_result){0};
    return (dp_min_dim_out_result){min, min_indices};
}
