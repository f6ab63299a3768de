#ifndef DP_CPU_POINTWISE_MIXED_H
#define DP_CPU_POINTWISE_MIXED_H

#include <libdispatch/internal/pointwise.h>

/* dp_cpu_pointwise, for a call that `is_mixed`. */
dp_pointwise_kernel dp_cpu_mixed_pointwise;

#endif
