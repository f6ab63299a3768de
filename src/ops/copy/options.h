#ifndef DP_OPS_COPY_OPTIONS_H
#define DP_OPS_COPY_OPTIONS_H

#include <libdispatch/kernel/tensor.h>
#include <libdispatch/memory.h>

/* Whether the tensor already is all that the options ask for, so that `to` need not copy it. */
static inline bool dp_has_options(const dp_tensor *tensor, dp_options options) {
    const dp_impl *impl = tensor->impl;
    return (!options.dtype || options.dtype == impl->dtype) &&
           (!options.device.type || dp_same_device(options.device, impl->device)) &&
           (!options.layout || options.layout == dp_layout_of(tensor)) &&
           (!options.pin_memory || dp_is_pinned(tensor));
}

#endif
