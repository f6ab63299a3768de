/* The parts of copy_ and fill_ that are the same on every backend. */
#ifndef LIBDISPATCH_KERNEL_COPY_H
#define LIBDISPATCH_KERNEL_COPY_H

#include <libdispatch/kernel/iter.h>

DP_BEGIN_C

/* Converts operand 1 into operand 0. They are on one device, do not overlap, and are not empty. */
typedef dp_status dp_copy_kernel(const dp_iter *iter);

/* Implements copy_ around `kernel`: it checks the arguments, resolves overlap, transfers between
 * devices, and makes the device current. */
DP_API dp_tensor *dp_run_copy(dp_tensor *self, const dp_tensor *src, dp_copy_kernel *kernel);

/* As dp_run_copy, for a backend that has pinned memory and so supports `non_blocking`. */
DP_API dp_tensor *dp_run_copy_ex(dp_tensor *self, const dp_tensor *src, bool non_blocking,
                                 dp_copy_kernel *kernel);

/* Sets each element of the only operand, which is not empty, to the first bytes of `element`. */
typedef dp_status dp_fill_kernel(const dp_iter *iter, dp_number element);

DP_API dp_tensor *dp_run_fill(dp_tensor *self, dp_scalar value, dp_fill_kernel *kernel);

/* Returns the tensor itself, borrowed, if it is contiguous and of `dtype`. Otherwise it returns a
 * contiguous copy of `dtype`, which the caller's scope owns. NULL and DP_NONE are returned
 * unchanged. */
DP_API const dp_tensor *dp_dense(const dp_tensor *tensor, dp_dtype dtype);

DP_END_C

#endif
