#ifndef DP_DISPATCH_LIBRARY_H
#define DP_DISPATCH_LIBRARY_H

#include <libdispatch/kernel/op.h>

/* These two set no error, and do not apply DISPATCH_OPS. */
const dp_op *dp_op_named(const char *name);
const dp_op *dp_op_in(const dp_library *library, const char *name);

/* The libraries' part of dp_roll_back. Needs DP_LOCK_REGISTRY. */
void dp_withdraw_libraries(uint64_t mark);

#endif
