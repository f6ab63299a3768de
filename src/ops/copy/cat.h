#ifndef DP_OPS_COPY_CAT_H
#define DP_OPS_COPY_CAT_H

#include <libdispatch/kernel/tensor.h>

/* As in PyTorch, cat skips a tensor of shape (0), whatever the shape of the other tensors. */
static inline bool dp_cat_should_skip(const dp_tensor *tensor) {
    return tensor->impl->ndim == 1 && tensor->impl->numel == 0;
}

#endif
