/* Arguments that name a tensor's dimensions. */
#ifndef DP_TENSOR_DIMS_H
#define DP_TENSOR_DIMS_H

#include <libdispatch/kernel/tensor.h>

/* dp_wrap_dim, for an operator that needs a dimension to be there. */
static inline dp_status dp_find_dim(const dp_tensor *self, int64_t dim, int *index) {
    if (self->impl->ndim == 0) return DP_FAIL(DP_ERROR_INDEX, "self has no dimensions");
    return dp_wrap_dim("dim", dim, self->impl->ndim, index);
}

/* Sets a bit of `mask` for each of `dims`, none of which may come twice. */
static inline dp_status dp_mask_of_dims(const char *name, dp_ints dims, int ndim, uint32_t *mask) {
    *mask = 0;
    for (int i = 0; i < dims.count; i++) {
        int at;
        DP_TRY(dp_wrap_dim(name, dims.ints[i], ndim, &at));
        if (*mask >> at & 1)
            return DP_FAIL(DP_ERROR_ARGUMENT, "%s is %s, which names dimension %d twice", name,
                           dp_value_text(dims).text, at);
        *mask |= 1U << at;
    }
    return DP_OK;
}

#endif
