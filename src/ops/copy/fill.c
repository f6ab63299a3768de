/* fill and zero. */
#include "ops/copy/fill.h"

#include "ops_kernels.h"

/* Leaves the job's iterator with no elements if there is nothing to do. */
static dp_status plan_fill(dp_fill_job *job, const dp_tensor *self, dp_scalar value) {
    dp_iter *iter = &job->iter;
    DP_TRY(dp_check_range("value", value, self->impl->dtype));
    iter->numel = 0;
    if (self->impl->numel == 0) return DP_OK;
    job->element.i64 = 0;
    dp_store_scalar(&job->element, self->impl->dtype, value);
    dp_iter_init(iter, self, NULL, 0);
    for (int dim = 0; dim < iter->ndim; dim++) {
        if (iter->operands[0].strides[dim] != 0) continue;
        iter->numel /= iter->sizes[dim]; /* an expanded dimension is written once */
        iter->sizes[dim] = 1;
    }
    return DP_OK;
}

dp_tensor *fill_impl(dp_tensor *self, dp_scalar value, fill_stub *kernel) {
    dp_fill_job job;
    if (plan_fill(&job, self, value) != DP_OK) return NULL;
    return job.iter.numel == 0 || kernel(&job) == DP_OK ? self : NULL;
}

dp_tensor *dp_run_fill(dp_tensor *self, dp_scalar value, dp_fill_kernel *kernel) {
    dp_fill_job job;
    if (plan_fill(&job, self, value) != DP_OK) return NULL;
    return job.iter.numel == 0 || kernel(&job.iter, job.element) == DP_OK ? self : NULL;
}

/* The Meta device gets all the checks, and no work. */
dp_status fill_meta(DP_UNUSED const dp_fill_job *job) {
    return DP_OK;
}

dp_tensor *filled_copy(const dp_tensor *self, dp_scalar value) {
    return dp_fill_(dp_empty_like(self), value);
}
