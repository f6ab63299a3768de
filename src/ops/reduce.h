/* Reductions, laid out for any backend's engine. */
#ifndef DP_OPS_REDUCE_H
#define DP_OPS_REDUCE_H

#include <libdispatch/kernel/tensor.h>

DP_BEGIN_C

typedef enum dp_reducer { DP_REDUCE_SUM, DP_REDUCE_MEAN, DP_REDUCE_ARGMAX } dp_reducer;

/* Some dimensions of the input, innermost first and merged where possible. At least one. */
typedef struct dp_axes {
    int ndim;
    int64_t count; /* the product of the sizes */
    int64_t sizes[DP_MAX_DIMS];
    int64_t strides[DP_MAX_DIMS]; /* in bytes */
} dp_axes;

/* Where the element with a flat index lies, in bytes. */
DP_INLINE int64_t dp_axes_offset(const dp_axes *axes, int64_t index) {
    int64_t offset = 0;
    for (int dim = 0; dim + 1 < axes->ndim; dim++) {
        offset += index % axes->sizes[dim] * axes->strides[dim];
        index /= axes->sizes[dim];
    }
    return offset + index * axes->strides[axes->ndim - 1];
}

/* Element k of the contiguous output reduces, for r below reduced.count, the input's elements at
 * `dp_axes_offset(&kept, k) + dp_axes_offset(&reduced, r)`. For argmax, r is the index to report.
 * kept.count is positive; reduced.count may be 0, except for argmax. The input of a sum or a mean
 * is floating exactly when its output is. */
typedef struct dp_reduction {
    dp_reducer reducer;
    dp_device device;
    const char *input;
    char *output;
    dp_dtype input_dtype, output_dtype;
    dp_axes kept, reduced;
} dp_reduction;

typedef dp_status dp_reduction_kernel(const dp_reduction *reduction);

/* `dim` is a list, one int or absent, and has passed the operator's meta function. */
DP_API dp_status dp_run_reduction(dp_tensor *out, const dp_tensor *self, dp_value dim,
                                  dp_reducer reducer, dp_reduction_kernel *kernel);

DP_END_C

#endif
