/* The checks of scans, and the job that each of them runs. */
#include "ops/scan/scan.h"

#include "ops/reduce/reduce.h"
#include "ops_kernels.h"

static dp_status scanned_spec(dp_spec *spec, const dp_tensor *self, int64_t dim, dp_dtype dtype) {
    int index;
    *spec = dp_spec_of(dp_shape_of(self->impl), dtype);
    return dp_wrap_dim("dim", dim, self->impl->ndim, &index);
}

dp_status running_total_meta(dp_spec *out, const dp_tensor *self, int64_t dim, dp_dtype dtype) {
    DP_TRY(scanned_spec(out, self, dim, dp_total_dtype(self, dtype)));
    if (self->impl->ndim == 0 || self->impl->numel == 0) return DP_OK;
    return dp_check_dtype("dtype", out->dtype, DP_INTEGER_DTYPES | DP_FLOATING_DTYPES);
}

dp_status running_extremum_meta(dp_spec *values, dp_spec *indices, const dp_tensor *self,
                                int64_t dim) {
    DP_TRY(scanned_spec(values, self, dim, self->impl->dtype));
    return scanned_spec(indices, self, dim, DP_I64);
}

dp_status logcumsumexp_meta(dp_spec *out, const dp_tensor *self, int64_t dim) {
    DP_TRY(dp_check_dtype("self", self->impl->dtype, DP_FLOATING_DTYPES));
    return scanned_spec(out, self, dim, self->impl->dtype);
}

dp_status linear_scan_meta(dp_spec *out, const dp_tensor *links, const dp_tensor *terms,
                           int64_t dim) {
    int index;
    DP_TRY(dp_wrap_dim("dim", dim, terms->impl->ndim, &index));
    *out = dp_spec_of(dp_shape_of(terms->impl), DP_F64);
    dp_spec gaps = *out;
    gaps.sizes[index] = dp_max_i64(gaps.sizes[index] - 1, 0);
    if (gaps.ndim > 0 && dp_same_ints(dp_shape_of(links->impl), dp_int_list(gaps.sizes, gaps.ndim)))
        return DP_OK;
    return DP_FAIL(DP_ERROR_SHAPE,
                   "links has shape %s and terms has shape %s; there must be a link between each "
                   "two terms along dimension %d",
                   DP_SHAPE(links), DP_SHAPE(terms), index);
}

/* `job` has its kind, and any array that only this kind takes. */
static dp_status run(dp_scan_job job, dp_tensor *out, const dp_tensor *self, int64_t dim,
                     scan_stub *kernel) {
    const dp_impl *output = out->impl;
    if (output->numel == 0) return DP_OK;
    /* The output serves as the buffer for an input that has to be converted or gathered. */
    if (!self->impl->contiguous || self->impl->dtype != output->dtype) {
        self = dp_copy_(out, self);
        DP_TRY(dp_status_of(self));
    }
    job.device = output->device;
    job.dtype = output->dtype;
    job.lines = dp_lines_along(output, dim);
    job.input = self->impl->data;
    job.output = output->data;
    return kernel(&job);
}

dp_status cumsum_impl(dp_tensor *out, const dp_tensor *self, int64_t dim, DP_UNUSED dp_dtype dtype,
                      scan_stub *kernel) {
    return run((dp_scan_job){.kind = DP_SCAN_SUM}, out, self, dim, kernel);
}

dp_status cumprod_impl(dp_tensor *out, const dp_tensor *self, int64_t dim, DP_UNUSED dp_dtype dtype,
                       scan_stub *kernel) {
    return run((dp_scan_job){.kind = DP_SCAN_PRODUCT}, out, self, dim, kernel);
}

dp_status cummax_impl(dp_tensor *values, dp_tensor *indices, const dp_tensor *self, int64_t dim,
                      scan_stub *kernel) {
    const dp_scan_job job = {.kind = DP_SCAN_MAX, .indices = (int64_t *)indices->impl->data};
    return run(job, values, self, dim, kernel);
}

dp_status cummin_impl(dp_tensor *values, dp_tensor *indices, const dp_tensor *self, int64_t dim,
                      scan_stub *kernel) {
    const dp_scan_job job = {.kind = DP_SCAN_MIN, .indices = (int64_t *)indices->impl->data};
    return run(job, values, self, dim, kernel);
}

dp_status logcumsumexp_impl(dp_tensor *out, const dp_tensor *self, int64_t dim, scan_stub *kernel) {
    return run((dp_scan_job){.kind = DP_SCAN_LOGSUMEXP}, out, self, dim, kernel);
}

dp_status linear_scan_impl(dp_tensor *out, const dp_tensor *links, const dp_tensor *terms,
                           int64_t dim, scan_stub *kernel) {
    const dp_tensor *factors = dp_empty_like(out);
    DP_TRY(dp_status_of(dp_zero_(dp_slice_ex(factors, dim, dp_int(0), dp_int(1), 1))));
    DP_TRY(dp_status_of(dp_copy_(dp_slice_ex(factors, dim, dp_int(1), DP_ABSENT, 1), links)));
    const dp_scan_job job = {.kind = DP_SCAN_LINEAR, .factors = (double *)factors->impl->data};
    return run(job, out, terms, dim, kernel);
}

/* The in-place variants are not generated, because integers keep their dtype in them. */

static dp_status check_keeps_dtype(const dp_tensor *self, dp_dtype dtype) {
    if (!dtype || dtype == self->impl->dtype) return DP_OK;
    return DP_FAIL(DP_ERROR_DTYPE, "dtype is %s, but self is %s and is written in place",
                   dp_dtype_name(dtype), dp_dtype_name(self->impl->dtype));
}

dp_tensor *cumsum_inplace(dp_tensor *self, int64_t dim, dp_dtype dtype) {
    if (check_keeps_dtype(self, dtype) != DP_OK) return NULL;
    return dp_copy_(self, dp_cumsum_ex(self, dim, self->impl->dtype));
}

dp_tensor *cumprod_inplace(dp_tensor *self, int64_t dim, dp_dtype dtype) {
    if (check_keeps_dtype(self, dtype) != DP_OK) return NULL;
    /* The gradient needs the factors, which are about to be overwritten. */
    return dp_copy_(self, dp_cumprod_ex(dp_clone(self), dim, self->impl->dtype));
}
