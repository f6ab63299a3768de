/* Arithmetic on sizes, strides and dimensions. */
#include "tensor/tensor.h"

#include <inttypes.h>

/* The most elements in a tensor, such that its bytes can be counted in any dtype. */
#define MOST_ELEMENTS (INT64_MAX / 8)

dp_status dp_check_sizes(dp_ints sizes, int64_t *numel) {
    if (sizes.count > DP_MAX_DIMS)
        return DP_FAIL(DP_ERROR_SHAPE, "shape %s has %d dimensions; the most is %d",
                       dp_shape_text(sizes).text, sizes.count, DP_MAX_DIMS);
    /* Sizes of 0 are left out of the product, so that the strides do not overflow either. */
    int64_t product = 1;
    bool is_empty = false, overflows = false;
    for (int dim = 0; dim < sizes.count; dim++) {
        if (sizes.ints[dim] < 0)
            return DP_FAIL(DP_ERROR_SHAPE, "shape %s has a negative size",
                           dp_value_text(sizes).text);
        is_empty |= sizes.ints[dim] == 0;
        overflows |= __builtin_mul_overflow(product, dp_max_i64(sizes.ints[dim], 1), &product);
    }
    if (overflows || (!is_empty && product > MOST_ELEMENTS))
        return DP_FAIL(DP_ERROR_SHAPE, "shape %s has more elements than can be counted",
                       dp_shape_text(sizes).text);
    *numel = is_empty ? 0 : product;
    return DP_OK;
}

dp_geometry dp_row_major(dp_ints sizes) {
    dp_geometry geometry;
    geometry.ndim = sizes.count;
    int64_t stride = 1;
    for (int dim = sizes.count - 1; dim >= 0; dim--) {
        geometry.sizes[dim] = sizes.ints[dim];
        geometry.strides[dim] = stride;
        stride *= dp_max_i64(sizes.ints[dim], 1);
    }
    return geometry;
}

int64_t dp_extent(int ndim, const int64_t *sizes, const int64_t *strides) {
    int64_t extent = 1;
    bool overflows = false;
    for (int dim = 0; dim < ndim; dim++) {
        if (sizes[dim] == 0) return 0;
        int64_t reach;
        overflows |= __builtin_mul_overflow(sizes[dim] - 1, strides[dim], &reach);
        overflows |= __builtin_add_overflow(extent, reach, &extent);
    }
    return overflows || extent > MOST_ELEMENTS ? -1 : extent;
}

void dp_fail_on_dim(const char *name, int64_t dim, int ndim) {
    const int count = ndim ? ndim : 1;
    dp_set_error(DP_ERROR_INDEX,
                 "%s is %" PRId64 ", but with %d dimension%s it must be from %d to %d", name, dim,
                 ndim, ndim == 1 ? "" : "s", -count, count - 1);
}
