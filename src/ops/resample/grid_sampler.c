/* grid_sampler, and the two internal operators that it and its derivatives are made of. */
#include "ops/common/memory_format.h"
#include "ops/resample/grid.h"
#include "ops_kernels.h"
#include <libdispatch/kernel/copy.h>

/* `input` is the images or the samples. */
static dp_status check_grid(const dp_tensor *input, const dp_tensor *grid, int axes,
                            int64_t interpolation_mode, int64_t padding_mode) {
    const dp_impl *x = input->impl, *points = grid->impl;
    if (axes < 2 || axes > DP_MAX_GRID_AXES || x->ndim != axes + 2 || points->ndim != x->ndim ||
        points->sizes[0] != x->sizes[0] || points->sizes[axes + 1] != axes)
        return DP_FAIL(DP_ERROR_SHAPE,
                       "input has shape %s and grid has shape %s; both must have %d dimensions and "
                       "the same first size, and grid's last size must be %d",
                       DP_SHAPE(input), DP_SHAPE(grid), axes + 2, axes);
    if (interpolation_mode < 0 ||
        interpolation_mode > (axes == 2 ? DP_GRID_CUBIC : DP_GRID_NEAREST))
        return DP_FAIL(DP_ERROR_ARGUMENT,
                       "interpolation_mode is %lld; it must be 0 for linear, 1 for nearest, or in "
                       "two dimensions 2 for cubic",
                       (long long)interpolation_mode);
    if (padding_mode < 0 || padding_mode > DP_GRID_REFLECTION)
        return DP_FAIL(
            DP_ERROR_ARGUMENT,
            "padding_mode is %lld; it must be 0 for zeros, 1 for border or 2 for reflection",
            (long long)padding_mode);
    DP_TRY(dp_check_dtype("input", x->dtype, DP_FLOATING_DTYPES));
    return dp_check_same_dtype("input", input, "grid", grid);
}

/* A result like `model`, with `size` after its batch and channels. */
static dp_status describe(dp_spec *out, const dp_tensor *model, dp_ints size) {
    const dp_impl *impl = model->impl;
    int64_t sizes[DP_MAX_DIMS] = {impl->sizes[0], impl->sizes[1]};
    for (int i = 0; i < size.count; i++) sizes[2 + i] = size.ints[i];
    *out = dp_spec_in_format(dp_int_list(sizes, impl->ndim), impl->dtype,
                             dp_suggests_channels_last(impl));
    return dp_check_dtype("input", impl->dtype, DP_DTYPE_BIT(DP_F32) | DP_DTYPE_BIT(DP_F64));
}

dp_status grid_sample_meta(dp_spec *out, const dp_tensor *input, const dp_tensor *grid,
                           int64_t interpolation_mode, int64_t padding_mode,
                           DP_UNUSED bool align_corners, dp_ints orders) {
    DP_TRY(check_grid(input, grid, orders.count, interpolation_mode, padding_mode));
    for (int dim = 2; dim < input->impl->ndim; dim++)
        if (input->impl->sizes[dim] == 0)
            return DP_FAIL(DP_ERROR_SHAPE, "input has shape %s, and so has no pixels to sample",
                           DP_SHAPE(input));
    return describe(out, input, dp_int_list(grid->impl->sizes + 1, orders.count));
}

dp_status grid_scatter_meta(dp_spec *out, const dp_tensor *samples, const dp_tensor *grid,
                            dp_ints size, int64_t interpolation_mode, int64_t padding_mode,
                            DP_UNUSED bool align_corners, dp_ints orders) {
    const int axes = orders.count;
    DP_TRY(check_grid(samples, grid, axes, interpolation_mode, padding_mode));
    if (size.count != axes || !dp_same_ints(dp_int_list(samples->impl->sizes + 2, axes),
                                            dp_int_list(grid->impl->sizes + 1, axes)))
        return DP_FAIL(DP_ERROR_SHAPE, "samples has shape %s, grid has shape %s and size is %s",
                       DP_SHAPE(samples), DP_SHAPE(grid), dp_value_text(size).text);
    return describe(out, samples, size);
}

/* `job` has the settings. */
static dp_status run(dp_grid_job job, dp_tensor *out, const dp_tensor *operand,
                     const dp_tensor *grid, dp_ints orders, grid_sample_stub *kernel) {
    if (out->impl->numel == 0) return DP_OK;
    if (operand->impl->numel == 0) return dp_status_of(dp_zero_(out));
    job.device = out->impl->device;
    job.dtype = out->impl->dtype;
    job.channels_last = dp_suggests_channels_last(operand->impl);
    DP_TRY(dp_status_of(operand = dp_dense_in_format(operand, job.dtype, job.channels_last)));
    DP_TRY(dp_status_of(grid = dp_dense(grid, job.dtype)));
    const dp_impl *images = (job.scatters ? out : operand)->impl;
    const dp_impl *samples = (job.scatters ? operand : out)->impl;
    job.axes = orders.count;
    for (int axis = 0; axis < job.axes; axis++) {
        job.sizes[axis] = images->sizes[images->ndim - 1 - axis];
        job.orders[axis] = orders.ints[axis];
    }
    job.batch = images->sizes[0];
    job.channels = images->sizes[1];
    job.pixels = images->numel / (job.batch * job.channels);
    job.points = samples->numel / (job.batch * job.channels);
    job.images = images->data;
    job.samples = samples->data;
    job.grid = grid->impl->data;
    return kernel(&job);
}

dp_status grid_sample_impl(dp_tensor *out, const dp_tensor *input, const dp_tensor *grid,
                           int64_t interpolation_mode, int64_t padding_mode, bool align_corners,
                           dp_ints orders, grid_sample_stub *kernel) {
    const dp_grid_job job = {.mode = (dp_grid_mode)interpolation_mode,
                             .padding = (dp_grid_padding)padding_mode,
                             .align_corners = align_corners};
    return run(job, out, input, grid, orders, kernel);
}

dp_status grid_scatter_impl(dp_tensor *out, const dp_tensor *samples, const dp_tensor *grid,
                            DP_UNUSED dp_ints size, int64_t interpolation_mode,
                            int64_t padding_mode, bool align_corners, dp_ints orders,
                            grid_sample_stub *kernel) {
    const dp_grid_job job = {.mode = (dp_grid_mode)interpolation_mode,
                             .padding = (dp_grid_padding)padding_mode,
                             .align_corners = align_corners,
                             .scatters = true};
    return run(job, out, samples, grid, orders, kernel);
}

static dp_tensor *sample(const dp_tensor *input, const dp_tensor *grid, int64_t interpolation_mode,
                         int64_t padding_mode, bool align_corners, dp_ints orders) {
    if (check_grid(input, grid, orders.count, interpolation_mode, padding_mode) != DP_OK)
        return NULL;
    const dp_options wide = {.dtype = dp_compute_dtype(input->impl->dtype)};
    return dp_to(dp_grid_sample(dp_to(input, wide), dp_to(grid, wide), interpolation_mode,
                                padding_mode, align_corners, orders),
                 (dp_options){.dtype = input->impl->dtype});
}

dp_tensor *grid_sampler_2d(const dp_tensor *input, const dp_tensor *grid,
                           int64_t interpolation_mode, int64_t padding_mode, bool align_corners) {
    return sample(input, grid, interpolation_mode, padding_mode, align_corners, DP_INTS(0, 0));
}

dp_tensor *grid_sampler_3d(const dp_tensor *input, const dp_tensor *grid,
                           int64_t interpolation_mode, int64_t padding_mode, bool align_corners) {
    return sample(input, grid, interpolation_mode, padding_mode, align_corners, DP_INTS(0, 0, 0));
}
