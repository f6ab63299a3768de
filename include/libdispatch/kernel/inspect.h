/* Asking how calls would be dispatched, as dispatchctl does. */
#ifndef LIBDISPATCH_KERNEL_INSPECT_H
#define LIBDISPATCH_KERNEL_INSPECT_H

#include <libdispatch/kernel/op.h>

DP_BEGIN_C

/* The name of the YAML file that has the operator's entry, and the entry's line, from 1. NULL for
 * an operator from dp_define. */
DP_API const char *dp_op_place(const dp_op *op, int *line);

/* The kernel in the operator's slot for a key. If `above` is a kernel, the result is the next
 * kernel that `above` overrides. NULL if there is no such kernel. A kernel with neither `typed` nor
 * `boxed` is a fallthrough. A registered kernel lasts until dp_unregister. */
DP_API const dp_kernel *dp_kernel_in_slot(const dp_op *op, dp_key key, const dp_kernel *above);

/* The file name of the CBLAS that the library was built with, or "none". */
DP_API const char *dp_blas_name(void);

DP_END_C

#endif
