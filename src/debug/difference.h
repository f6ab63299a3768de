#ifndef DP_DEBUG_DIFFERENCE_H
#define DP_DEBUG_DIFFERENCE_H

#include "debug/describe.h"

/* How far a device's floats may be from the CPU's. Rounding error scales with the terms of a
 * result, and the terms may cancel. So the tolerance has an absolute part. An element passes if it
 * is within `rtol * abs(expected) + atol`, where `atol` is `rtol * atol_scale`. */
typedef struct dp_tolerance {
    double atol_scale;
    bool mixes_elements; /* `atol_scale` is then at least the result's largest magnitude */
} dp_tolerance;

/* Raises `largest` to the greatest finite magnitude in a tensor. */
dp_status dp_find_largest(const dp_tensor *tensor, double *largest);

/* Says how a device's value differs from the CPU's, under `name`; nothing if it does not. */
dp_status dp_describe_difference(dp_report *report, const char *name, dp_value theirs,
                                 dp_value ours, dp_tolerance tolerance);

#endif
