#ifndef DP_DISPATCH_TRACE_H
#define DP_DISPATCH_TRACE_H

#include <libdispatch/kernel/op.h>

/* Whether the environment asks for the trace. It is read once. */
bool dp_is_tracing(void);

/* Around each kernel, while tracing. */
void dp_trace_enter(const dp_op *op, dp_context context);
void dp_trace_leave(void);

#endif
