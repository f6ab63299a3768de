/* Checks of probabilities. */
#ifndef DP_OPS_RANDOM_PROBABILITIES_H
#define DP_OPS_RANDOM_PROBABILITIES_H

#include "ops_kernels.h"

static inline dp_status dp_check_probability(double p) {
    if (p >= 0 && p <= 1) return DP_OK;
    return DP_FAIL(DP_ERROR_ARGUMENT, "p is %g; it must be from 0 to 1", p);
}

/* Fails with `message` unless every element is from 0 to 1. On a device other than the CPU, it is
 * the next synchronisation that fails; see Note [Deferred faults]. */
static inline dp_status dp_assert_probabilities(const dp_tensor *tensor, const char *message) {
    const dp_tensor *p = dp_detach(tensor);
    return dp_assert_async_msg(dp_all(dp_eq(dp_clamp(p, dp_int(0), dp_int(1)), p)), message);
}

#endif
