/* What every backend's copy_ and fill_ share. */
#ifndef LIBDISPATCH_KERNEL_COPY_H
#define LIBDISPATCH_KERNEL_COPY_H

#include <libdispatch/kernel/iter.h>

DP_BEGIN_C

/* Converts operand 1 into operand 0. They are on one device, do not overlap, and are not empty. */
typedef dp_status dp_copy_kernel(const dp_iter *iter);

/* All of copy_: the checks, overlap, the move between devices, and entering the device. */
DP_API dp_tensor *dp_run_copy(dp_tensor *self, const dp_tensor *src, dp_copy_kernel *kernel);

/* Likewise, for a backend that has pinned memory, and so can heed `non_blocking`. */
DP_API dp_tensor *dp_run_copy_ex(dp_tensor *self, const dp_tensor *src, bool non_blocking,
                                 dp_copy_kernel *kernel);

/* Sets each element of the only operand, which is not empty, to the first bytes of `element`. */
typedef dp_status dp_fill_kernel(const dp_iter *iter, dp_number element);

DP_API dp_tensor *dp_run_fill(dp_tensor *self, dp_scalar value, dp_fill_kernel *kernel);

/* The tensor itself, borrowed, if it is contiguous and of `dtype`, or else a copy that is, owned by
 * the caller's scope. Passes NULL and DP_NONE through. */
DP_API const dp_tensor *dp_dense(const dp_tensor *tensor, dp_dtype dtype);

DP_END_C

#endif
