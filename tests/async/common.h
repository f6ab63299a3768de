/* What this folder's tests share. */
#ifndef DP_TESTS_ASYNC_COMMON_H
#define DP_TESTS_ASYNC_COMMON_H

#include "support/host_backend.h"
#include "support/tensors.h"

#define PINNED ((dp_options){.device = dp_cpu(), .pin_memory = true})

/* Not one that a case has had lately. */
static inline dp_stream *side_stream(void) {
    return dp_pooled_stream(device, 0);
}

static inline dp_tensor *moved(const dp_tensor *tensor, dp_device where) {
    return dp_to(tensor, (dp_options){.device = where});
}

/* Of a tensor with one element; -1 on failure. Any thread may ask. */
static inline double value_of(const dp_tensor *tensor) {
    double value;
    return dp_item(tensor, &value) == DP_OK ? value : -1;
}

static inline dp_tensor *number(double value) {
    return dp_full_ex(DP_INTS(1), dp_float(value), as(DP_F32));
}

static inline dp_tensor *times(const dp_tensor *tensor, double factor) {
    return dp_mul_scalar(tensor, dp_float(factor));
}

static inline int64_t figure(dp_statistic statistic) {
    return dp_memory_statistic(device, statistic);
}

#endif
