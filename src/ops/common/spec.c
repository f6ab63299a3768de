/* The order of a result's dimensions in memory. A spec holds each dimension's number plus 1. */
#include "ops/common/spec.h"

#include <libdispatch/kernel/iter.h>

enum { NO_SUCH_DIM = UINT8_MAX };

void dp_set_dim_order(dp_spec *spec, dp_ints order) {
    memset(spec->dim_order, 0, sizeof spec->dim_order);
    for (int i = 0; i < order.count && i < DP_MAX_DIMS; i++) {
        const bool exists = order.ints[i] >= 0 && order.ints[i] < DP_MAX_DIMS;
        spec->dim_order[i] = exists ? (uint8_t)(order.ints[i] + 1) : NO_SUCH_DIM;
    }
    if (order.count < 0 || order.count > DP_MAX_DIMS) spec->dim_order[0] = NO_SUCH_DIM;
}

dp_spec dp_spec_like(const dp_tensor *model, dp_dtype dtype) {
    const dp_impl *impl = model->impl;
    dp_spec spec = dp_spec_of(dp_shape_of(impl), dtype);
    dp_geometry dense;
    if (impl->contiguous || dp_is_sparse(impl) ||
        dp_broadcast(&dense, &model, (const char *const[]){"model"}, 1) != DP_OK)
        return spec;
    /* A dimension of size 1 may have the same stride as the next dimension out. It is then ordered
     * inside that dimension. */
    for (int dim = 0; dim < spec.ndim; dim++) {
        int place = 0;
        for (int other = 0; other < spec.ndim; other++) {
            const int64_t ahead = dense.strides[other] - dense.strides[dim];
            const int64_t larger = (dense.sizes[other] > 1) - (dense.sizes[dim] > 1);
            place += ahead ? ahead > 0 : larger ? larger > 0 : other < dim;
        }
        spec.dim_order[place] = (uint8_t)(dim + 1);
    }
    return spec;
}

dp_status dp_ordered_geometry(const dp_spec *spec, dp_geometry *geometry) {
    const dp_ints sizes = dp_int_list(spec->sizes, spec->ndim);
    int64_t numel, stride = 1;
    DP_TRY(dp_check_sizes(sizes, &numel));
    *geometry = dp_row_major(sizes);
    uint32_t named = 0;
    for (int place = DP_MAX_DIMS - 1; place >= 0; place--) {
        const int dim = spec->dim_order[place] - 1;
        if (place >= spec->ndim && dim < 0) continue;
        if (dim < 0 || dim >= spec->ndim || named >> dim & 1)
            return DP_FAIL(DP_ERROR_BACKEND,
                           "its meta function gave an order that does not name each of the "
                           "result's %d dimensions once",
                           spec->ndim);
        named |= 1U << dim;
        geometry->strides[dim] = stride;
        stride *= dp_max_i64(spec->sizes[dim], 1);
    }
    return DP_OK;
}
