/* Read-only tensors carry a key, so that no kernel has to test for them, and no other call pays. */
#ifndef DP_DISPATCH_READ_ONLY_H
#define DP_DISPATCH_READ_ONLY_H

#include <libdispatch/kernel/op.h>

/* The operator's kernel on DP_KEY_READ_ONLY: a fallthrough unless it writes an argument. */
const dp_kernel *dp_read_only_kernel(const dp_op *op);

#endif
