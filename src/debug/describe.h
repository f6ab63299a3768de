/* Descriptions of calls, for the trace and for findings. */
#ifndef DP_DEBUG_DESCRIBE_H
#define DP_DEBUG_DESCRIBE_H

#include "base/error.h"
#include <libdispatch/kernel/op.h>

/* Some lines for a person. What does not fit is cut. */
typedef struct dp_report {
    char text[2048];
} dp_report;

#define DP_APPEND(report, ...) dp_append((report)->text, sizeof(report)->text, __VA_ARGS__)

/* float32[2, 3] */
dp_text dp_tensor_type_text(dp_dtype dtype, dp_ints sizes);

/* self=float32[2, 3]@cpu, alpha=1 */
void dp_describe_arguments(dp_report *report, const dp_op *op, const dp_value *arguments);

/* The operator's name, and then its arguments in parentheses. */
void dp_describe_call(dp_report *report, const dp_op *op, const dp_value *arguments);

/* Where the code outside the library called into it. Both are NULL in a static link. */
typedef struct dp_call_site {
    const void *caller; /* an address in that code */
    const void *callee; /* and one in the function that it called */
} dp_call_site;

dp_call_site dp_find_call_site(void);

/* " at ./program+0x1a2b", as addr2line takes it; nothing for NULL. */
void dp_describe_address(dp_report *report, const void *address);

#endif
