/* The upsampling operators, which may also shrink. */
#include "ops/resample/taps.h"
#include "ops_kernels.h"

static dp_status check_images(const dp_tensor *self, int dims, dp_resampling mode) {
    const dp_impl *impl = self->impl;
    if (impl->ndim != dims + 2)
        return DP_FAIL(DP_ERROR_SHAPE,
                       "the input has shape %s; it must have %d dimensions, of which the first two "
                       "are the batch and the channels",
                       DP_SHAPE(self), dims + 2);
    for (int dim = 1; dim < impl->ndim; dim++)
        if (impl->sizes[dim] == 0)
            return DP_FAIL(DP_ERROR_SHAPE, "the input has shape %s; only its batch may be empty",
                           DP_SHAPE(self));
    const bool takes_bytes = mode < DP_LINEAR || dims == 2;
    return dp_check_dtype("the input", impl->dtype,
                          DP_FLOATING_DTYPES | (takes_bytes ? DP_DTYPE_BIT(DP_U8) : 0));
}

/* `scales` has an item for each dimension, which may be absent. */
static dp_tensor *to_size(const dp_tensor *self, dp_ints output_size, dp_scalars scales,
                          dp_resampling mode, bool align_corners) {
    const int dims = scales.count;
    if (check_images(self, dims, mode) != DP_OK) return NULL;
    bool is_valid = output_size.count == dims;
    static const int64_t no_padding[DP_AXIS_COUNT];
    double factors[DP_AXIS_COUNT] = {0};
    for (int i = 0; is_valid && i < dims; i++) {
        is_valid = output_size.ints[i] > 0;
        if (!dp_is_absent(scales.scalars[i]))
            factors[DP_AXIS_COUNT - dims + i] = dp_as_double(scales.scalars[i]);
    }
    if (!is_valid)
        return DP_FAIL_NULL(DP_ERROR_SHAPE, "output_size is %s; it must be %d positive sizes",
                            dp_value_text(output_size).text, dims);
    return dp_resample(self, output_size, mode, dp_int_list(no_padding, dims), factors[DP_DEPTH],
                       factors[DP_HEIGHT], factors[DP_WIDTH], align_corners, false);
}

static dp_tensor *to_size_or_scale(const dp_tensor *input, dp_ints output_size,
                                   dp_scalars scale_factors, int dims, dp_resampling mode,
                                   bool align_corners) {
    if (dp_is_absent(output_size) == dp_is_absent(scale_factors))
        return DP_FAIL_NULL(DP_ERROR_ARGUMENT,
                            "exactly one of output_size and scale_factors must be given");
    if (dp_is_absent(scale_factors)) {
        const dp_scalar absent[] = {DP_ABSENT, DP_ABSENT, DP_ABSENT};
        return to_size(input, output_size, dp_scalar_list(absent, dims), mode, align_corners);
    }
    if (check_images(input, dims, mode) != DP_OK) return NULL;
    if (scale_factors.count != dims)
        return DP_FAIL_NULL(DP_ERROR_SHAPE, "scale_factors has %d items; it must have %d",
                            scale_factors.count, dims);
    int64_t sizes[DP_AXIS_COUNT];
    for (int i = 0; i < dims; i++) {
        const double factor = dp_as_double(scale_factors.scalars[i]);
        sizes[i] = dp_truncate((double)input->impl->sizes[2 + i] * factor);
        if (sizes[i] <= 0)
            return DP_FAIL_NULL(
                DP_ERROR_SHAPE,
                "scale_factors has %g, which gives no valid size from dimension %d of shape %s",
                factor, 2 + i, DP_SHAPE(input));
    }
    return to_size(input, dp_int_list(sizes, dims), scale_factors, mode, align_corners);
}

dp_tensor *upsample_nearest1d(const dp_tensor *self, dp_ints output_size, dp_scalar scales) {
    return to_size(self, output_size, DP_SCALARS(scales), DP_NEAREST, false);
}

dp_tensor *upsample_nearest1d_vec(const dp_tensor *input, dp_ints output_size,
                                  dp_scalars scale_factors) {
    return to_size_or_scale(input, output_size, scale_factors, 1, DP_NEAREST, false);
}

dp_tensor *upsample_nearest2d(const dp_tensor *self, dp_ints output_size, dp_scalar scales_h,
                              dp_scalar scales_w) {
    return to_size(self, output_size, DP_SCALARS(scales_h, scales_w), DP_NEAREST, false);
}

dp_tensor *upsample_nearest2d_vec(const dp_tensor *input, dp_ints output_size,
                                  dp_scalars scale_factors) {
    return to_size_or_scale(input, output_size, scale_factors, 2, DP_NEAREST, false);
}

dp_tensor *upsample_nearest3d(const dp_tensor *self, dp_ints output_size, dp_scalar scales_d,
                              dp_scalar scales_h, dp_scalar scales_w) {
    return to_size(self, output_size, DP_SCALARS(scales_d, scales_h, scales_w), DP_NEAREST, false);
}

dp_tensor *upsample_nearest3d_vec(const dp_tensor *input, dp_ints output_size,
                                  dp_scalars scale_factors) {
    return to_size_or_scale(input, output_size, scale_factors, 3, DP_NEAREST, false);
}

dp_tensor *upsample_nearest_exact1d(const dp_tensor *self, dp_ints output_size, dp_scalar scales) {
    return to_size(self, output_size, DP_SCALARS(scales), DP_NEAREST_EXACT, false);
}

dp_tensor *upsample_nearest_exact1d_vec(const dp_tensor *input, dp_ints output_size,
                                        dp_scalars scale_factors) {
    return to_size_or_scale(input, output_size, scale_factors, 1, DP_NEAREST_EXACT, false);
}

dp_tensor *upsample_nearest_exact2d(const dp_tensor *self, dp_ints output_size, dp_scalar scales_h,
                                    dp_scalar scales_w) {
    return to_size(self, output_size, DP_SCALARS(scales_h, scales_w), DP_NEAREST_EXACT, false);
}

dp_tensor *upsample_nearest_exact2d_vec(const dp_tensor *input, dp_ints output_size,
                                        dp_scalars scale_factors) {
    return to_size_or_scale(input, output_size, scale_factors, 2, DP_NEAREST_EXACT, false);
}

dp_tensor *upsample_nearest_exact3d(const dp_tensor *self, dp_ints output_size, dp_scalar scales_d,
                                    dp_scalar scales_h, dp_scalar scales_w) {
    return to_size(self, output_size, DP_SCALARS(scales_d, scales_h, scales_w), DP_NEAREST_EXACT,
                   false);
}

dp_tensor *upsample_nearest_exact3d_vec(const dp_tensor *input, dp_ints output_size,
                                        dp_scalars scale_factors) {
    return to_size_or_scale(input, output_size, scale_factors, 3, DP_NEAREST_EXACT, false);
}

dp_tensor *upsample_linear1d(const dp_tensor *self, dp_ints output_size, bool align_corners,
                             dp_scalar scales) {
    return to_size(self, output_size, DP_SCALARS(scales), DP_LINEAR, align_corners);
}

dp_tensor *upsample_linear1d_vec(const dp_tensor *input, dp_ints output_size, bool align_corners,
                                 dp_scalars scale_factors) {
    return to_size_or_scale(input, output_size, scale_factors, 1, DP_LINEAR, align_corners);
}

dp_tensor *upsample_bilinear2d(const dp_tensor *self, dp_ints output_size, bool align_corners,
                               dp_scalar scales_h, dp_scalar scales_w) {
    return to_size(self, output_size, DP_SCALARS(scales_h, scales_w), DP_LINEAR, align_corners);
}

dp_tensor *upsample_bilinear2d_vec(const dp_tensor *input, dp_ints output_size, bool align_corners,
                                   dp_scalars scale_factors) {
    return to_size_or_scale(input, output_size, scale_factors, 2, DP_LINEAR, align_corners);
}

dp_tensor *upsample_trilinear3d(const dp_tensor *self, dp_ints output_size, bool align_corners,
                                dp_scalar scales_d, dp_scalar scales_h, dp_scalar scales_w) {
    return to_size(self, output_size, DP_SCALARS(scales_d, scales_h, scales_w), DP_LINEAR,
                   align_corners);
}

dp_tensor *upsample_trilinear3d_vec(const dp_tensor *input, dp_ints output_size, bool align_corners,
                                    dp_scalars scale_factors) {
    return to_size_or_scale(input, output_size, scale_factors, 3, DP_LINEAR, align_corners);
}

dp_tensor *upsample_bicubic2d(const dp_tensor *self, dp_ints output_size, bool align_corners,
                              dp_scalar scales_h, dp_scalar scales_w) {
    return to_size(self, output_size, DP_SCALARS(scales_h, scales_w), DP_CUBIC, align_corners);
}

dp_tensor *upsample_bicubic2d_vec(const dp_tensor *input, dp_ints output_size, bool align_corners,
                                  dp_scalars scale_factors) {
    return to_size_or_scale(input, output_size, scale_factors, 2, DP_CUBIC, align_corners);
}

dp_tensor *upsample_bilinear2d_aa(const dp_tensor *self, dp_ints output_size, bool align_corners,
                                  dp_scalar scales_h, dp_scalar scales_w) {
    return to_size(self, output_size, DP_SCALARS(scales_h, scales_w), DP_LINEAR_ANTIALIASED,
                   align_corners);
}

dp_tensor *upsample_bilinear2d_aa_vec(const dp_tensor *input, dp_ints output_size,
                                      bool align_corners, dp_scalars scale_factors) {
    return to_size_or_scale(input, output_size, scale_factors, 2, DP_LINEAR_ANTIALIASED,
                            align_corners);
}

dp_tensor *upsample_bicubic2d_aa(const dp_tensor *self, dp_ints output_size, bool align_corners,
                                 dp_scalar scales_h, dp_scalar scales_w) {
    return to_size(self, output_size, DP_SCALARS(scales_h, scales_w), DP_CUBIC_ANTIALIASED,
                   align_corners);
}

dp_tensor *upsample_bicubic2d_aa_vec(const dp_tensor *input, dp_ints output_size,
                                     bool align_corners, dp_scalars scale_factors) {
    return to_size_or_scale(input, output_size, scale_factors, 2, DP_CUBIC_ANTIALIASED,
                            align_corners);
}
