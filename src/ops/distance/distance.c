/* The distances between all pairs of rows, and their gradients: the checks, and the jobs. */
#include "ops/distance/distance.h"

#include "ops_kernels.h"

dp_status distances_meta(dp_spec *out, const dp_tensor *x1, const dp_tensor *x2, double p,
                         DP_UNUSED double eps) {
    const dp_impl *left = x1->impl, *right = x2->impl;
    if (!(p >= 0)) return DP_FAIL(DP_ERROR_ARGUMENT, "p is %g, and must be 0 or more", p);
    DP_TRY(dp_check_dtype("x1", left->dtype, DP_DTYPE_BIT(DP_F32) | DP_DTYPE_BIT(DP_F64)));
    DP_TRY(dp_check_same_dtype("x2", x2, "x1", x1));
    if (left->ndim != 3 || right->ndim != 3 || left->sizes[0] != right->sizes[0] ||
        left->sizes[2] != right->sizes[2])
        return DP_FAIL(DP_ERROR_SHAPE,
                       "x1 has shape %s and x2 has shape %s; they must be batches of matrices "
                       "that differ only in their numbers of rows",
                       DP_SHAPE(x1), DP_SHAPE(x2));
    *out = dp_spec_of(DP_INTS(left->sizes[0], left->sizes[1], right->sizes[1]), left->dtype);
    return DP_OK;
}

dp_status distances_backward_meta(dp_spec *out, const dp_tensor *weights, const dp_tensor *x1,
                                  const dp_tensor *x2, const dp_tensor *distances, double p,
                                  double eps) {
    DP_TRY(distances_meta(out, x1, x2, p, eps));
    const dp_ints pairs = dp_int_list(out->sizes, out->ndim);
    if (!dp_same_ints(dp_shape_of(weights->impl), pairs) ||
        !dp_same_ints(dp_shape_of(distances->impl), pairs))
        return DP_FAIL(DP_ERROR_SHAPE,
                       "weights has shape %s and distances has shape %s; both must have shape %s",
                       DP_SHAPE(weights), DP_SHAPE(distances), dp_shape_text(pairs).text);
    *out = dp_spec_of(dp_shape_of(x1->impl), x1->impl->dtype);
    return DP_OK;
}

static dp_metric metric_of(double p) {
    if (p == 1) return DP_MANHATTAN;
    if (p == 2) return DP_EUCLIDEAN;
    return isinf(p) ? DP_CHEBYSHEV : DP_MINKOWSKI;
}

static dp_status start_job(dp_distance_job *job, const dp_tensor *x1, const dp_tensor *x2, double p,
                           double eps) {
    const dp_dtype dtype = x1->impl->dtype;
    DP_TRY(dp_status_of(x1 = dp_dense(x1, dtype)));
    DP_TRY(dp_status_of(x2 = dp_dense(x2, dtype)));
    const dp_impl *left = x1->impl, *right = x2->impl;
    *job = (dp_distance_job){.device = left->device,
                             .dtype = dtype,
                             .metric = metric_of(p),
                             .p = p,
                             .eps = eps,
                             .batch = left->sizes[0],
                             .rows = left->sizes[1],
                             .columns = right->sizes[1],
                             .features = left->sizes[2],
                             .x1 = left->data,
                             .x2 = right->data};
    return DP_OK;
}

dp_status distances_impl(dp_tensor *out, const dp_tensor *x1, const dp_tensor *x2, double p,
                         double eps, distances_stub *kernel) {
    if (x1->impl->numel == 0 || x2->impl->numel == 0) return dp_status_of(dp_zero_(out));
    dp_distance_job job;
    DP_TRY(start_job(&job, x1, x2, p, eps));
    job.distances = out->impl->data;
    return kernel(&job);
}

dp_status distances_backward_impl(dp_tensor *out, const dp_tensor *weights, const dp_tensor *x1,
                                  const dp_tensor *x2, const dp_tensor *distances, double p,
                                  double eps, distance_gradients_stub *kernel) {
    if (x1->impl->numel == 0 || x2->impl->numel == 0) return dp_status_of(dp_zero_(out));
    dp_distance_job job;
    DP_TRY(start_job(&job, x1, x2, p, eps));
    DP_TRY(dp_status_of(weights = dp_dense(weights, job.dtype)));
    DP_TRY(dp_status_of(distances = dp_dense(distances, job.dtype)));
    job.distances = distances->impl->data;
    job.weights = weights->impl->data;
    job.grad_x1 = out->impl->data;
    return kernel(&job);
}
