/* What the kernels of layer_norm and rms_norm share.
 *
 * Note [Moments]
 * The mean of squares less the square of the mean cancels where the mean is large. So a first pass
 * over a row finds a rough mean, the pivot, and a second sums the deviations from it and their
 * squares. The mean deviation, the drift, is what the pivot lost to rounding. Backward finds all
 * this again from a row that it has to read anyway, and so does not depend on the statistics that
 * native_layer_norm returns, which may have been rounded to 16 bits. */
#ifndef DP_OPS_NORM_H
#define DP_OPS_NORM_H

#include <libdispatch/kernel/tensor.h>

DP_BEGIN_C

typedef struct dp_norm {
    int64_t rows, length;
    double eps;
    bool centers; /* subtracts the mean: layer_norm does, and rms_norm does not */
} dp_norm;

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

/* NULL for an operand that is absent, or a result that is not wanted. */
static inline char *dp_elements_if_any(const dp_tensor *tensor) {
    return tensor == DP_NONE || tensor->impl->numel == 0 ? NULL : tensor->impl->data;
}

/* All of the forward kernel for an input without elements. The results may be DP_NONE. */
DP_API dp_status dp_norm_nothing(dp_tensor *mean, dp_tensor *rstd);

/* Sums `parts`, which is 2 x groups x length, into those of the two gradients that are wanted. */
DP_API dp_status dp_sum_norm_parts(dp_tensor *grad_weight, dp_tensor *grad_bias,
                                   const dp_tensor *parts);

DP_END_C

#endif
