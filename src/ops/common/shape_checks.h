#ifndef DP_OPS_COMMON_SHAPE_CHECKS_H
#define DP_OPS_COMMON_SHAPE_CHECKS_H

#include <libdispatch/kernel/tensor.h>

static inline dp_status dp_check_rank(const char *name, const dp_tensor *tensor, int ndim) {
    if (tensor->impl->ndim == ndim) return DP_OK;
    return DP_FAIL(DP_ERROR_SHAPE, "%s has shape %s; it must have %d dimensions", name,
                   DP_SHAPE(tensor), ndim);
}

/* DP_NONE passes. */
static inline dp_status dp_check_has_shape(const char *name, const dp_tensor *tensor,
                                           dp_ints sizes) {
    if (tensor == DP_NONE || dp_same_ints(dp_shape_of(tensor->impl), sizes)) return DP_OK;
    return DP_FAIL(DP_ERROR_SHAPE, "%s has shape %s; it must be %s", name, DP_SHAPE(tensor),
                   dp_shape_text(sizes).text);
}

#endif
