/* Precision that a host may give up for speed. */
#ifndef LIBDISPATCH_PRECISION_H
#define LIBDISPATCH_PRECISION_H

#include <libdispatch/value.h>

DP_BEGIN_C

/* Lets float32 matrix products and convolutions on CUDA round their operands to TF32, which has 10
 * bits of fraction where float32 has 23, and so use tensor cores. TF32 is off at first. The setting
 * applies to every thread, and changes nothing on the CPU. Returns the previous setting. */
DP_API bool dp_set_tf32_allowed(bool allowed);
DP_API bool dp_tf32_allowed(void);

DP_END_C

#endif
