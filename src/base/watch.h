/* Which debugging tools are on, and the work that they see. They are told through dp_hooks.
 *
 * Note [Watching]
 * A tool that is off must cost nothing. So no call tests for a tool: while any tool is on, tables
 * send every call by the boxed route (see Note [Two routes]), which opens a frame around each
 * kernel. What is not a call, such as making a tensor or running a node, tests a bit of
 * dp_watching. */
#ifndef DP_BASE_WATCH_H
#define DP_BASE_WATCH_H

#include <libdispatch/debug.h>
#include <libdispatch/kernel/op.h>
#include <libdispatch/kernel/tensor.h>

/* Keeps a function's large variables out of its caller's frame, which is on the stack for as long
 * as the calls beneath it run; see Note [Workspaces]. */
#define DP_NOINLINE __attribute__((noinline))

/* The bits of dp_watching, after DP_WATCH_PATHS. */
enum {
    DP_WATCH_TRACE = 1 << 1,
    DP_WATCH_PROFILE = 1 << 2,
    DP_WATCH_NVTX = 1 << 3,
    DP_WATCH_DOT = 1 << 4,    /* the next backward is to be drawn */
    DP_WATCH_UNREAD = 1 << 5, /* the environment variables have not been read yet */

    DP_WATCH_CHECK_SHIFT = 8,
    DP_WATCH_NAN = DP_CHECK_NAN << DP_WATCH_CHECK_SHIFT,
    DP_WATCH_CPU = DP_CHECK_CPU << DP_WATCH_CHECK_SHIFT,
    DP_WATCH_SYNC = DP_CHECK_SYNC << DP_WATCH_CHECK_SHIFT,
    DP_WATCH_LEAKS = DP_CHECK_LEAKS << DP_WATCH_CHECK_SHIFT,
    DP_WATCH_ERRORS = DP_CHECK_ERRORS << DP_WATCH_CHECK_SHIFT,
    DP_WATCH_CHECKS =
        DP_WATCH_NAN | DP_WATCH_CPU | DP_WATCH_SYNC | DP_WATCH_LEAKS | DP_WATCH_ERRORS,

    DP_WATCH_CALLS = DP_WATCH_TRACE | DP_WATCH_PROFILE | DP_WATCH_NVTX | DP_WATCH_CHECKS,
    DP_WATCH_HANDLES = DP_WATCH_UNREAD | DP_WATCH_PROFILE | DP_WATCH_LEAKS,
    DP_WATCH_FAILURES = DP_WATCH_UNREAD | DP_WATCH_TRACE | DP_WATCH_ERRORS,
};

/* Whether this thread is in a tool's own calls, which no tool is to see. */
static inline bool dp_is_quiet(void) {
    return dp_this_thread.is_quiet;
}

/* Some work that a thread is in: a kernel, an autograd node, a program's module, or the replay of a
 * CUDA graph. */
typedef struct dp_work {
    const char *name;
    dp_device device; /* if the work itself enqueues something there */

    const dp_op *op; /* these three are a kernel's */
    dp_context context;
    const dp_value *arguments;

    const struct dp_node *node;
    bool is_module;
} dp_work;

#endif
