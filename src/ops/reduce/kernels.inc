/* A backend's kernel for each reduction, all served by its engine. The includer defines `engine`,
 * a dp_reduction_kernel, and KERNEL(stem), which makes sum_cpu or sum_cuda of `sum`. */

dp_status KERNEL(sum)(dp_tensor *out, const dp_tensor *self, dp_ints dim, DP_UNUSED bool keepdim,
                      DP_UNUSED dp_dtype dtype) {
    return dp_run_reduction(out, self, dim, DP_REDUCE_SUM, engine);
}

dp_status KERNEL(mean)(dp_tensor *out, const dp_tensor *self, dp_ints dim, DP_UNUSED bool keepdim,
                       DP_UNUSED dp_dtype dtype) {
    return dp_run_reduction(out, self, dim, DP_REDUCE_MEAN, engine);
}

dp_status KERNEL(prod)(dp_tensor *out, const dp_tensor *self, DP_UNUSED dp_dtype dtype) {
    return dp_run_reduction(out, self, DP_ABSENT, DP_REDUCE_PROD, engine);
}

dp_status KERNEL(prod_dim)(dp_tensor *out, const dp_tensor *self, int64_t dim,
                           DP_UNUSED bool keepdim, DP_UNUSED dp_dtype dtype) {
    return dp_run_reduction(out, self, dp_int(dim), DP_REDUCE_PROD, engine);
}

dp_status KERNEL(var)(dp_tensor *out, const dp_tensor *self, dp_ints dim, dp_scalar correction,
                      DP_UNUSED bool keepdim) {
    return dp_run_variance(out, self, dim, correction, engine);
}

dp_status KERNEL(logsumexp)(dp_tensor *out, const dp_tensor *self, dp_ints dim,
                            DP_UNUSED bool keepdim) {
    return dp_run_reduction(out, self, dim, DP_REDUCE_LOGSUMEXP, engine);
}

dp_status KERNEL(max)(dp_tensor *out, const dp_tensor *self) {
    return dp_run_reduction(out, self, DP_ABSENT, DP_REDUCE_MAX, engine);
}

dp_status KERNEL(amax)(dp_tensor *out, const dp_tensor *self, dp_ints dim, DP_UNUSED bool keepdim) {
    return dp_run_reduction(out, self, dim, DP_REDUCE_MAX, engine);
}

dp_status KERNEL(max_dim)(dp_tensor *values, dp_tensor *indices, const dp_tensor *self, int64_t dim,
                          DP_UNUSED bool keepdim) {
    return dp_run_indexed_reduction(values, indices, self, dp_int(dim), DP_REDUCE_MAX, engine);
}

dp_status KERNEL(argmax)(dp_tensor *out, const dp_tensor *self, dp_scalar dim,
                         DP_UNUSED bool keepdim) {
    return dp_run_indexed_reduction(NULL, out, self, dim, DP_REDUCE_MAX, engine);
}

dp_status KERNEL(min)(dp_tensor *out, const dp_tensor *self) {
    return dp_run_reduction(out, self, DP_ABSENT, DP_REDUCE_MIN, engine);
}

dp_status KERNEL(amin)(dp_tensor *out, const dp_tensor *self, dp_ints dim, DP_UNUSED bool keepdim) {
    return dp_run_reduction(out, self, dim, DP_REDUCE_MIN, engine);
}

dp_status KERNEL(min_dim)(dp_tensor *values, dp_tensor *indices, const dp_tensor *self, int64_t dim,
                          DP_UNUSED bool keepdim) {
    return dp_run_indexed_reduction(values, indices, self, dp_int(dim), DP_REDUCE_MIN, engine);
}

dp_status KERNEL(argmin)(dp_tensor *out, const dp_tensor *self, dp_scalar dim,
                         DP_UNUSED bool keepdim) {
    return dp_run_indexed_reduction(NULL, out, self, dim, DP_REDUCE_MIN, engine);
}

dp_status KERNEL(any)(dp_tensor *out, const dp_tensor *self) {
    return dp_run_reduction(out, self, DP_ABSENT, DP_REDUCE_ANY, engine);
}

dp_status KERNEL(any_dim)(dp_tensor *out, const dp_tensor *self, int64_t dim,
                          DP_UNUSED bool keepdim) {
    return dp_run_reduction(out, self, dp_int(dim), DP_REDUCE_ANY, engine);
}

dp_status KERNEL(all)(dp_tensor *out, const dp_tensor *self) {
    return dp_run_reduction(out, self, DP_ABSENT, DP_REDUCE_ALL, engine);
}

dp_status KERNEL(all_dim)(dp_tensor *out, const dp_tensor *self, int64_t dim,
                          DP_UNUSED bool keepdim) {
    return dp_run_reduction(out, self, dp_int(dim), DP_REDUCE_ALL, engine);
}

#undef KERNEL
