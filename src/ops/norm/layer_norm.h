/* What the kernels of layer_norm and rms_norm share.
 *
 * Note [Moments]
 * The formula mean(x^2) - mean(x)^2 cancels where the mean is large. So the kernels use the
 * corrected two-pass algorithm. A first pass over a row finds a rough mean, the shifted mean. A
 * second pass sums the deviations from the shifted mean, and their squares. The mean deviation is
 * the correction, which restores what the shifted mean lost to rounding. Backward computes these
 * moments again from a row that it has to read anyway. So backward does not depend on the
 * statistics that native_layer_norm returns, which may have been rounded to 16 bits.
 *
 * Squares overflow, or underflow, long before the elements do. Where the variance shows that the
 * squares may have done so, the moments are computed again, with each element multiplied by a power
 * of two, the scale. Scaling rounds nothing, and other rows pay only for the test. */
#ifndef DP_OPS_NORM_LAYER_NORM_H
#define DP_OPS_NORM_LAYER_NORM_H

#include <libdispatch/kernel/tensor.h>
#include <math.h>

DP_BEGIN_C

typedef struct dp_norm {
    int64_t rows, length;
    double eps;
    bool centers; /* subtracts the mean: layer_norm does, and rms_norm does not */
} dp_norm;

/* The forward pass over an input that is not empty. Each of `mean`, `rstd`, `weight` and `bias` is
 * DP_NONE if it is absent or not wanted. */
typedef struct dp_norm_job {
    dp_tensor *out, *mean, *rstd;
    const dp_tensor *input, *weight, *bias;
    dp_norm norm;
} dp_norm_job;

static inline dp_norm dp_norm_of(const dp_tensor *input, dp_ints normalized_shape, double eps,
                                 bool centers) {
    const dp_impl *impl = input->impl;
    dp_norm norm = {1, 1, eps, centers};
    for (int dim = 0; dim < impl->ndim; dim++) {
        if (dim < impl->ndim - normalized_shape.count) norm.rows *= impl->sizes[dim];
        else norm.length *= impl->sizes[dim];
    }
    return norm;
}

/* The greatest power of two that a compute type of this size holds along with its reciprocal. */
DP_INLINE double dp_max_norm_scale(size_t size) {
    return size == sizeof(float) ? 0x1p126 : 0x1p1022;
}

/* Whether a variance plus eps, summed in a compute type of this size, has kept all its digits. */
DP_INLINE bool dp_is_safe_variance(double variance_plus_eps, size_t size) {
    return variance_plus_eps >= 0x1p26 / dp_max_norm_scale(size) && variance_plus_eps < INFINITY;
}

/* Whether layer_norm's row with these extremes is constant. Such a row is never scaled, since its
 * variance plus eps is only eps, which scaling might underflow. Its shifted mean is one of its
 * elements. */
DP_INLINE bool dp_is_constant_row(const dp_norm *norm, double minimum, double maximum) {
    return norm->centers && minimum == maximum;
}

/* The scale that brings the elements of a row with these extremes, and sqrt(eps), to at most about
 * 1. */
DP_INLINE double dp_norm_scale_for(const dp_norm *norm, double minimum, double maximum,
                                   size_t size) {
    const double largest = fmax(fmax(-minimum, maximum), sqrt(fabs(norm->eps)));
    if (dp_is_constant_row(norm, minimum, maximum) || !(largest < INFINITY)) return 1;
    int exponent = 0;
    (void)frexp(largest, &exponent);
    const double limit = dp_max_norm_scale(size);
    return fmin(fmax(ldexp(1.0, -exponent), 1 / limit), limit);
}

/* NULL for an operand that is absent, or a result that is not wanted. */
static inline char *dp_elements_if_any(const dp_tensor *tensor) {
    return tensor == DP_NONE || tensor->impl->numel == 0 ? NULL : tensor->impl->data;
}

/* Sums `partials`, which is 2 x groups x length, into each of the two gradients that is wanted. */
DP_API dp_status dp_sum_norm_partials(dp_tensor *grad_weight, dp_tensor *grad_bias,
                                      const dp_tensor *partials);

DP_END_C

#endif
