#ifndef DP_DEBUG_DIFFERENCE_H
#define DP_DEBUG_DIFFERENCE_H

#include "debug/describe.h"

/* How far a device's floats may be from the CPU's. Rounding scales with the terms of a result, and
 * they may cancel. So an element may be off by a share of its own size plus a floor. */
typedef struct dp_leeway {
    double floor;
    bool mixes_elements; /* the floor is then at least the largest of the result */
} dp_leeway;

/* Raises `largest` to the greatest finite magnitude in a tensor. */
dp_status dp_find_largest(const dp_tensor *tensor, double *largest);

/* Says how a device's value differs from the CPU's, under `name`; nothing if it does not. */
dp_status dp_say_difference(dp_report *report, const char *name, dp_value theirs, dp_value ours,
                            dp_leeway leeway);

#endif
