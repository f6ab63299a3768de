/* The internal operator under upsampling and padding; see Note [Taps]. It maps the last dimensions
 * of self to `size`. In padding, `before` has the width in front of each of them. A scale factor of
 * 0 stands for the ratio of the sizes. */
#include "ops/common/memory_format.h"
#include "ops/resample/taps.h"
#include "ops_kernels.h"

static bool is_channels_last(const dp_impl *self, dp_ints size) {
    return self->ndim == size.count + 2 && dp_suggests_channels_last(self);
}

static double scale_of(const dp_axis *axis, double factor) {
    if (axis->align_corners)
        return axis->out > 1 ? (double)(axis->in - 1) / (double)(axis->out - 1) : 0;
    return factor > 0 ? fmin(1 / factor, 0x1p62) : (double)axis->in / (double)axis->out;
}

static dp_axis axis_of(int64_t from, int64_t to, dp_resampling mode, int64_t before, double factor,
                       bool align_corners, bool is_transposed) {
    dp_axis axis = {.mode = mode,
                    .align_corners = align_corners,
                    .in = is_transposed ? to : from,
                    .out = is_transposed ? from : to,
                    .scale = 1};
    /* As in PyTorch, only two modes heed a scale factor that leaves the size as it is. */
    if (mode <= DP_REPLICATE) axis.before = before;
    else if (from == to && mode != DP_NEAREST_EXACT && mode != DP_CUBIC) axis.mode = DP_REPLICATE;
    else axis.scale = scale_of(&axis, factor);
    axis.width = dp_axis_width(&axis);
    return axis;
}

/* Whether every output of a padded axis has an input. The public operators give better errors. */
static bool is_valid_padding(const dp_axis *axis) {
    if (axis->before < -INT64_MAX / 4 || axis->before > INT64_MAX / 4) return false;
    const dp_run kept = dp_cropped(axis);
    const int64_t most = axis->mode == DP_REFLECT ? axis->in - 1 : kept.end - kept.begin;
    return axis->mode >= DP_REPLICATE ||
           dp_max_i64(axis->before, axis->out - axis->before - axis->in) <= most;
}

dp_status resample_meta(dp_spec *out, const dp_tensor *self, dp_ints size, int64_t mode,
                        dp_ints before, DP_UNUSED double scale_d, DP_UNUSED double scale_h,
                        DP_UNUSED double scale_w, bool align_corners, bool transposed) {
    const dp_impl *impl = self->impl;
    const int first = impl->ndim - size.count;
    if (size.count < 1 || size.count > DP_AXIS_COUNT || first < 0 || before.count != size.count)
        return DP_FAIL(DP_ERROR_SHAPE, "size is %s and before is %s, for a tensor of shape %s",
                       dp_value_text(size).text, dp_value_text(before).text, DP_SHAPE(self));
    if (mode < 0 || mode > DP_CUBIC_ANTIALIASED)
        return DP_FAIL(DP_ERROR_ARGUMENT, "mode is %lld, which names no mode", (long long)mode);
    if (transposed || mode >= DP_LINEAR)
        DP_TRY(dp_check_dtype("self", impl->dtype, DP_FLOATING_DTYPES | DP_DTYPE_BIT(DP_U8)));
    int64_t sizes[DP_MAX_DIMS], numel;
    for (int dim = 0; dim < impl->ndim; dim++)
        sizes[dim] = dim < first ? impl->sizes[dim] : size.ints[dim - first];
    DP_TRY(dp_check_sizes(dp_int_list(sizes, impl->ndim), &numel));
    for (int i = 0; i < size.count && numel > 0 && impl->numel > 0; i++) {
        const dp_axis axis = axis_of(impl->sizes[first + i], size.ints[i], (dp_resampling)mode,
                                     before.ints[i], 0, align_corners, transposed);
        if (!is_valid_padding(&axis))
            return DP_FAIL(DP_ERROR_SHAPE, "the padding %s does not fit a tensor of shape %s",
                           dp_value_text(before).text, DP_SHAPE(self));
    }
    *out = dp_spec_in_format(dp_int_list(sizes, impl->ndim), impl->dtype,
                             is_channels_last(impl, size));
    return DP_OK;
}

static dp_status allocate_table(dp_resample_job *job, int index) {
    dp_axis *axis = &job->axes[index];
    const int64_t positions =
        axis->mode < DP_REPLICATE ? dp_max_i64(axis->in, axis->out) : axis->out;
    const dp_tensor *taps =
        dp_new_tensor(DP_INTS(positions, axis->width, sizeof(dp_tap)), DP_U8, job->device);
    DP_TRY(dp_status_of(taps));
    const dp_tensor *lists =
        dp_new_tensor(DP_INTS(dp_result_size(job, index), sizeof(dp_run)), DP_U8, job->device);
    DP_TRY(dp_status_of(lists));
    axis->taps = (dp_tap *)taps->impl->data;
    axis->lists = (dp_run *)lists->impl->data;
    return DP_OK;
}

/* The kernels' work is about that of each axis at the larger of its two sizes. */
static bool is_wasteful(const dp_impl *self, const dp_impl *out) {
    double work = 1;
    for (int dim = 0; dim < self->ndim; dim++)
        work *= (double)dp_max_i64(self->sizes[dim], out->sizes[dim]);
    return work > 8 * (double)dp_max_i64(self->numel, out->numel);
}

/* For some axes that shrink and others that grow. The result is still rounded only once. */
static dp_status shrink_then_grow(dp_tensor *out, const dp_tensor *self, dp_ints size, int64_t mode,
                                  dp_ints before, const double *factors, bool align_corners,
                                  bool transposed) {
    const dp_dtype dtype = self->impl->dtype;
    const int64_t *from = self->impl->sizes + self->impl->ndim - size.count;
    const dp_tensor *result = dp_to(self, (dp_options){.dtype = dtype == DP_F64 ? DP_F64 : DP_F32});
    for (int grows = 0; grows < 2; grows++) {
        int64_t sizes[DP_AXIS_COUNT], widths[DP_AXIS_COUNT] = {0};
        double scales[DP_AXIS_COUNT] = {0};
        for (int i = 0, axis = DP_AXIS_COUNT - size.count; i < size.count; i++, axis++) {
            sizes[i] = grows ? size.ints[i] : dp_min_i64(size.ints[i], from[i]);
            if ((size.ints[i] > from[i]) != grows) continue;
            widths[i] = before.ints[i];
            scales[axis] = factors[axis];
        }
        result = dp_resample(result, dp_int_list(sizes, size.count), mode,
                             dp_int_list(widths, size.count), scales[DP_DEPTH], scales[DP_HEIGHT],
                             scales[DP_WIDTH], align_corners, transposed);
    }
    if (dtype == DP_U8) result = dp_round(dp_clamp(result, dp_int(0), dp_int(UINT8_MAX)));
    return dp_status_of(dp_copy_(out, result));
}

dp_status resample_impl(dp_tensor *out, const dp_tensor *self, dp_ints size, int64_t mode,
                        dp_ints before, double scale_d, double scale_h, double scale_w,
                        bool align_corners, bool transposed, resample_stub *kernel) {
    const dp_impl *impl = self->impl;
    if (out->impl->numel == 0) return DP_OK;
    if (impl->numel == 0) return dp_status_of(dp_zero_(out));
    const double factors[] = {scale_d, scale_h, scale_w};
    const bool copies = !transposed && mode < DP_LINEAR;
    if (!copies && is_wasteful(impl, out->impl))
        return shrink_then_grow(out, self, size, mode, before, factors, align_corners, transposed);
    const bool channels_last = is_channels_last(impl, size);
    const dp_tensor *dense = dp_dense_in_format(self, impl->dtype, channels_last);
    DP_TRY(dp_status_of(dense));
    dp_resample_job job = {.device = impl->device,
                           .dtype = impl->dtype,
                           .is_transposed = transposed,
                           .copies = copies,
                           .planes = 1,
                           .inner = channels_last ? impl->sizes[1] : 1,
                           .result = out->impl->data,
                           .source = dense->impl->data};
    const int first = impl->ndim - size.count;
    for (int dim = 0; dim < first - channels_last; dim++) job.planes *= impl->sizes[dim];
    for (int axis = 0, i = size.count - DP_AXIS_COUNT; axis < DP_AXIS_COUNT; axis++, i++) {
        job.axes[axis] = i < 0 ? axis_of(1, 1, DP_REPLICATE, 0, 0, false, false)
                               : axis_of(impl->sizes[first + i], size.ints[i], (dp_resampling)mode,
                                         before.ints[i], factors[axis], align_corners, transposed);
        if (!job.copies) DP_TRY(allocate_table(&job, axis));
    }
    return kernel(&job);
}
