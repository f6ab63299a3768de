#ifndef DP_OPS_COMMON_SPEC_H
#define DP_OPS_COMMON_SPEC_H

#include <libdispatch/kernel/meta.h>

static inline bool dp_has_dim_order(const dp_spec *spec) {
    return spec->dim_order[0] != 0;
}

/* The sizes and strides of a spec that has an order. */
dp_status dp_ordered_geometry(const dp_spec *spec, dp_geometry *geometry);

#endif
