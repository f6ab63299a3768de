#include "ops/loss/cross_entropy_rows.h"

#include "ops/common/shape_checks.h"
#include "ops_kernels.h"
#include <libdispatch/kernel/copy.h>

static dp_status check_rows(const dp_tensor *self, const dp_tensor *target) {
    DP_TRY(dp_check_dtype("self", self->impl->dtype, DP_FLOATING_DTYPES));
    DP_TRY(
        dp_check_dtype("target", target->impl->dtype, DP_DTYPE_BIT(DP_U8) | DP_DTYPE_BIT(DP_I64)));
    DP_TRY(dp_check_rank("self", self, 2));
    if (self->impl->numel == 0) return DP_FAIL(DP_ERROR_SHAPE, "self has no elements");
    return dp_check_has_shape("target", target, DP_INTS(self->impl->sizes[0]));
}

dp_status cross_entropy_rows_meta(dp_spec *losses, dp_spec *statistics, const dp_tensor *self,
                                  const dp_tensor *target, const dp_tensor *weight,
                                  DP_UNUSED int64_t ignore_index, DP_UNUSED double smoothing) {
    DP_TRY(check_rows(self, target));
    const int64_t *sizes = self->impl->sizes;
    *losses = dp_spec_of(DP_INTS(sizes[0]), dp_compute_dtype(self->impl->dtype));
    *statistics = dp_spec_of(DP_INTS(DP_STATISTIC_COUNT, sizes[0]), losses->dtype);
    return dp_check_has_shape("weight", weight, DP_INTS(sizes[1]));
}

dp_status cross_entropy_rows_backward_meta(dp_spec *out, const dp_tensor *grad,
                                           const dp_tensor *self, const dp_tensor *target,
                                           const dp_tensor *statistics,
                                           DP_UNUSED int64_t ignore_index,
                                           DP_UNUSED double smoothing) {
    DP_TRY(check_rows(self, target));
    const int64_t rows = self->impl->sizes[0];
    *out = dp_spec_of(dp_shape_of(self->impl), self->impl->dtype);
    DP_TRY(dp_check_has_shape("grad", grad, DP_INTS(rows)));
    return dp_check_has_shape("statistics", statistics, DP_INTS(DP_STATISTIC_COUNT, rows));
}

/* Completes the job with dense operands. Those that forward writes are dense already. */
static dp_status run(cross_entropy_stub *kernel, dp_cross_entropy_job job, const dp_tensor *self,
                     const dp_tensor *target, const dp_tensor *weight, const dp_tensor *statistics,
                     const dp_tensor *losses) {
    const dp_dtype dtype = self->impl->dtype, wide = dp_compute_dtype(dtype);
    if (!(self = dp_dense(self, dtype)) || !(target = dp_dense(target, DP_I64)) ||
        !(weight = dp_dense(weight, wide)) || !(statistics = dp_dense(statistics, wide)) ||
        !(losses = dp_dense(losses, wide)))
        return dp_status_of(NULL);
    job.device = self->impl->device;
    job.dtype = dtype;
    job.rows = self->impl->sizes[0];
    job.classes = self->impl->sizes[1];
    job.logits = self->impl->data;
    job.targets = (const int64_t *)target->impl->data;
    job.weights = weight == DP_NONE ? NULL : weight->impl->data;
    job.statistics = statistics->impl->data;
    job.losses = losses->impl->data;
    return kernel(&job);
}

dp_status cross_entropy_rows_impl(dp_tensor *losses, dp_tensor *statistics, const dp_tensor *self,
                                  const dp_tensor *target, const dp_tensor *weight,
                                  int64_t ignore_index, double smoothing,
                                  cross_entropy_stub *kernel) {
    const dp_cross_entropy_job job = {.ignore_index = ignore_index, .smoothing = smoothing};
    return run(kernel, job, self, target, weight, statistics, losses);
}

dp_status cross_entropy_rows_backward_impl(dp_tensor *out, const dp_tensor *grad,
                                           const dp_tensor *self, const dp_tensor *target,
                                           const dp_tensor *statistics, int64_t ignore_index,
                                           double smoothing, cross_entropy_stub *kernel) {
    const dp_cross_entropy_job job = {
        .ignore_index = ignore_index, .smoothing = smoothing, .grad_logits = out->impl->data};
    return run(kernel, job, self, target, DP_NONE, statistics, grad);
}

/* The same gradient in operators, for a backward that autograd records. */
dp_tensor *cross_entropy_rows_backward_autograd(const dp_tensor *grad, const dp_tensor *self,
                                                const dp_tensor *target,
                                                const dp_tensor *statistics, int64_t ignore_index,
                                                double smoothing) {
    dp_spec spec;
    if (cross_entropy_rows_backward_meta(&spec, grad, self, target, statistics, ignore_index,
                                         smoothing) != DP_OK)
        return NULL;
    const dp_options wide = {.dtype = dp_compute_dtype(spec.dtype)};
    const dp_options indices = {.dtype = DP_I64, .device = self->impl->device};
    target = dp_to(target, indices);
    const dp_tensor *is_target =
        dp_eq(dp_unsqueeze(target, 1), dp_arange_ex(dp_int(spec.sizes[1]), indices));
    const dp_tensor *labels =
        dp_add_scalar(dp_mul_scalar(dp_to(is_target, wide), dp_float(1 - smoothing)),
                      dp_float(smoothing / (double)spec.sizes[1]));
    const dp_tensor *scales =
        dp_masked_fill(dp_mul(grad, dp_select(statistics, 0, DP_SAMPLE_WEIGHTS)),
                       dp_eq_scalar(target, dp_int(ignore_index)), dp_int(0));
    const dp_tensor *errors = dp_sub(dp_softmax(dp_to(self, wide), 1), labels);
    return dp_to(dp_mul(errors, dp_unsqueeze(scales, 1)), (dp_options){.dtype = spec.dtype});
}
