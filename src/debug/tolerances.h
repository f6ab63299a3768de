/* When two results of one call agree. Another device or layout may add in another order. */
#ifndef DP_DEBUG_TOLERANCES_H
#define DP_DEBUG_TOLERANCES_H

#include <libdispatch/kernel/tensor.h>
#include <math.h>

static inline double dp_default_rtol(dp_dtype dtype) {
    if (dtype == DP_F64) return 1e-10;
    if (dtype == DP_F32) return 1e-4;
    return dtype == DP_F16 ? 1e-2 : 5e-2;
}

/* A finite float passes if it is within `rtol * (abs(expected) + atol_scale)`. Any other value must
 * be equal. */
static inline bool dp_is_close(dp_scalar found, dp_scalar expected, double rtol,
                               double atol_scale) {
    if (expected.tag != DP_TAG_FLOAT) return found.integer == expected.integer;
    if (isnan(expected.real)) return isnan(found.real);
    if (isinf(expected.real)) return found.real == expected.real;
    return fabs(found.real - expected.real) <= rtol * (fabs(expected.real) + atol_scale);
}

#endif
