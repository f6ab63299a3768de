/* Seeing what a program does, and finding its faults. Each tool here can also be switched on by an
 * environment variable, and costs nothing while it is off. The tools apply to every thread.
 *
 * Wherever a `path` is written to, NULL means standard error. */
#ifndef LIBDISPATCH_DEBUG_H
#define LIBDISPATCH_DEBUG_H

#include <libdispatch/error.h>
#include <libdispatch/value.h>

DP_BEGIN_C

/* Level 0 is off. Level 1 prints a line for each kernel entered and each failure. Level 2 adds the
 * call's keys, stream, thread and arguments. */
DP_API dp_status dp_set_trace(int level);
DP_API int dp_trace_level(void);

/* Limits the trace to the operators that match any of `globs`, which are separated by commas. A
 * glob may leave out the namespace and the overload. NULL means all operators. */
DP_API dp_status dp_set_trace_filter(const char *globs);

DP_API dp_status dp_set_trace_file(const char *path);

/* The debugging checks. Later releases may add more. */
typedef enum dp_check {
    DP_CHECK_NAN = 1,     /* finds the operator that makes a NaN from inputs that have none */
    DP_CHECK_CPU = 2,     /* repeats each call of a device's kernel on the CPU, and compares */
    DP_CHECK_SYNC = 4,    /* synchronizes after each kernel, to find the call that faults */
    DP_CHECK_LEAKS = 8,   /* tracks where each new handle is made and released */
    DP_CHECK_ERRORS = 16, /* reports each call that fails, with its caller */
} dp_check;

/* Switches the given checks on and the others off, and forgets all findings. Each check prints its
 * first finding on standard error, and DP_CHECK_ERRORS prints every finding. */
DP_API dp_status dp_set_checks(unsigned checks);
DP_API unsigned dp_checks(void);

/* The first finding, or NULL if there is none. It is valid until dp_set_checks. */
DP_API const char *dp_finding(dp_check check);

/* These two count and list the handles that were made under DP_CHECK_LEAKS and have not been
 * released. */
DP_API int64_t dp_live_tensor_count(void);
DP_API dp_status dp_write_live_tensors(const char *path);

/* Writes the autograd graph behind a tensor, in Graphviz's dot language. */
DP_API dp_status dp_write_dot(const dp_tensor *tensor, const char *path);

/* Lists the operators that this process has called, for a selective build. */
DP_API dp_status dp_write_used_ops(const char *path);

DP_END_C

#endif
