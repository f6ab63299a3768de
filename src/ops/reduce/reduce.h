/* The job that each backend's reduction engine takes. */
#ifndef DP_OPS_REDUCE_REDUCE_H
#define DP_OPS_REDUCE_REDUCE_H

#include "ops_kernels.h"
#include <float.h>

DP_BEGIN_C

typedef enum dp_reducer {
    DP_REDUCE_SUM,
    DP_REDUCE_MEAN,
    DP_REDUCE_PROD,
    DP_REDUCE_VAR,
    DP_REDUCE_STD,
    DP_REDUCE_NORM, /* the Euclidean norm */
    DP_REDUCE_MAX,  /* the first NaN, or else the first of the greatest */
    DP_REDUCE_MIN,
    DP_REDUCE_ANY,
    DP_REDUCE_ALL,
} dp_reducer;

/* Some dimensions of the input, innermost first and merged where possible. There is at least one
 * dimension. */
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
 * `dp_axes_offset(&kept, k) + dp_axes_offset(&reduced, r)`. kept.count is positive; reduced.count
 * may be 0, except for an extremum. Except in `any` and `all`, the input is floating exactly when
 * the output is. */
typedef struct dp_reduction {
    dp_reducer reducer;
    dp_device device;
    const char *input;
    char *output;     /* NULL if only indices are wanted */
    int64_t *indices; /* for the r of each extremum, or NULL */
    dp_dtype input_dtype, output_dtype;
    double divisor; /* of a mean's sum, or of a variance's squared deviations; otherwise 1 */
    dp_axes kept, reduced;
} dp_reduction;

/* In the next three functions, `dim` is a list, one int or absent, and has passed a meta
 * function. */

dp_status dp_run_reduction(dp_tensor *out, const dp_tensor *self, dp_value dim, dp_reducer reducer,
                           reduce_stub *kernel);

/* `values` may be NULL. */
dp_status dp_run_indexed_reduction(dp_tensor *values, dp_tensor *indices, const dp_tensor *self,
                                   dp_value dim, dp_reducer reducer, reduce_stub *kernel);

/* `reducer` is DP_REDUCE_VAR or DP_REDUCE_STD. */
dp_status dp_run_variance(dp_tensor *out, const dp_tensor *self, dp_value dim, dp_reducer reducer,
                          dp_scalar correction, reduce_stub *kernel);

/* Sets a bit for each dimension that `dim` names. An absent or empty `dim` names all dimensions. */
dp_status dp_reduced_dims(dp_value dim, int ndim, uint32_t *dims);

/* For `any.dims` and `all.dims`, in which an empty `dim` does not name all dimensions. */
static inline bool dp_names_no_dims(dp_ints dim) {
    return !dp_is_absent(dim) && dim.count == 0;
}

/* Any double that is too large to square can be squared after the first scaling, and any that is
 * too small can after the second. */
#define DP_DOWN_SCALE 0x1p-600
#define DP_UP_SCALE 0x1p600

/* The factor by which doubles must be scaled if their squares have summed to this. It is 1 if
 * nothing overflowed, and whatever underflowed is negligible. */
DP_INLINE double dp_scale_for_squares(double sum) {
    if (sum < 0x1p-900) return DP_UP_SCALE;
    return sum <= DBL_MAX ? 1 : DP_DOWN_SCALE;
}

static inline double dp_degrees_of_freedom(int64_t count, dp_scalar correction) {
    return (double)count - (dp_is_absent(correction) ? 1 : dp_as_double(correction));
}

/* The dtype of a sum or a product, given the operator's `dtype` argument. */
static inline dp_dtype dp_total_dtype(const dp_tensor *self, dp_dtype dtype) {
    if (dtype) return dtype;
    return dp_is_floating(self->impl->dtype) ? self->impl->dtype : DP_I64;
}

DP_END_C

#endif
