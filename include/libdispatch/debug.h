/* Seeing what a program does, and finding its faults. Each of these is also an environment
 * variable, and none costs anything while it is off. They apply to every thread.
 *
 * Wherever a `path` is written to, NULL means standard error. */
#ifndef LIBDISPATCH_DEBUG_H
#define LIBDISPATCH_DEBUG_H

#include <libdispatch/error.h>
#include <libdispatch/value.h>

DP_BEGIN_C

/* 0 is off, 1 gives a line for each kernel entered and each failure, and 2 adds what is known of
 * the call. */
DP_API dp_status dp_set_trace(int level);
DP_API int dp_trace_level(void);

/* Keeps the trace to the operators that match one of some globs, which commas separate. A glob may
 * leave out the namespace and the overload. NULL means all. */
DP_API dp_status dp_set_trace_filter(const char *globs);

DP_API dp_status dp_set_trace_file(const char *path);

/* Later releases may add some. */
typedef enum dp_check {
    DP_CHECK_NAN = 1,     /* finds the operator that makes a NaN from inputs without one */
    DP_CHECK_CPU = 2,     /* repeats each call of a device's kernel on the CPU, and compares */
    DP_CHECK_SYNC = 4,    /* waits after each, so that a fault fails the call that caused it */
    DP_CHECK_LEAKS = 8,   /* follows the handles made from now on, to where each is released */
    DP_CHECK_ERRORS = 16, /* reports each call that fails, with its caller */
} dp_check;

/* Switches these checks on and the others off, and forgets what they have found. Each prints its
 * first finding on standard error, and DP_CHECK_ERRORS prints every one. */
DP_API dp_status dp_set_checks(unsigned checks);
DP_API unsigned dp_checks(void);

/* The first finding, or NULL if there is none. It is valid until dp_set_checks. */
DP_API const char *dp_finding(dp_check check);

/* The handles that DP_CHECK_LEAKS has seen made and not released: how many, and a list of them. */
DP_API int64_t dp_live_tensor_count(void);
DP_API dp_status dp_write_live_tensors(const char *path);

/* Writes the autograd graph behind a tensor, in Graphviz's dot language. */
DP_API dp_status dp_write_dot(const dp_tensor *tensor, const char *path);

/* Lists the operators that this process has called, for a selective build. */
DP_API dp_status dp_write_used_ops(const char *path);

DP_END_C

#endif
