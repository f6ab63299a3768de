/* What the library tells the tools in src/debug and src/profile, which define all of this.
 *
 * Note [Watching]
 * A tool that is off must cost nothing. So no call tests for one: while any is on, tables send
 * every call by the boxed route (see Note [Two routes]), and that opens a frame around each kernel.
 * What is not a call, such as making a tensor or running a node, tests a bit of dp_watching. */
#ifndef DP_BASE_HOOKS_H
#define DP_BASE_HOOKS_H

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
    DP_WATCH_UNREAD = 1 << 5, /* the environment has yet to say */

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

/* Switches on the tools that the environment asks for, if that has not been done. Called with no
 * lock but DP_LOCK_PLUGINS. */
void dp_read_debug_settings(void);

/* Sets the bits of dp_watching that are in `mask` to those of `tools`. */
void dp_watch(unsigned mask, unsigned tools);

/* Whether this thread is in a tool's own calls, which no tool is to see. */
static inline bool dp_is_quiet(void) {
    return dp_this_thread.is_quiet;
}

/* Some work that a thread is in: a kernel, a node of backward, or a replay. */
typedef struct dp_work {
    const char *name;
    dp_device device; /* if the work itself enqueues something there */

    const dp_op *op; /* these three are a kernel's */
    dp_context context;
    const dp_value *arguments;

    const struct dp_node *node;
} dp_work;

/* Calls `run(context)` in a frame. */
dp_status dp_watch_work(const dp_work *work, dp_status (*run)(void *), void *context);

/* dp_enter_kernel, in a frame. */
dp_boxed_kernel dp_watch_kernel;

/* The kernel for one of DP_CHECK_KEYS; NULL while its check is off, or if it has none. */
const dp_kernel *dp_check_kernel(dp_key key);

/* Told of each handle that is about to be made, under DP_WATCH_HANDLES. Returns a followed one to
 * use, or NULL. */
dp_tensor *dp_watch_handle(const dp_impl *impl);

/* Under DP_WATCH_PROFILE: adds to the memory of the work that this thread is in. */
void dp_count_bytes(dp_device device, int64_t bytes);

/* Takes a followed handle over from dp_release. */
void dp_retire_handle(dp_tensor *handle);

/* dp_fail_on_released, with where the handle was made and released. */
DP_COLD dp_status dp_fail_on_followed(const char *caller, const char *name,
                                      const dp_tensor *handle);

/* Under DP_WATCH_FAILURES: the operator or function `name` has failed. If `is_passed_on`, it was
 * only given what an earlier failure returned. Called with no lock but DP_LOCK_PLUGINS. */
void dp_watch_failure(const char *name, const char *cause, bool is_passed_on);

/* Frees memory from malloc, but only as late as a followed handle. */
void dp_free_later(void *memory);

/* The next three are for autograd. */

/* Under DP_WATCH_NAN: words for the call that is making a node, from malloc. May be NULL. */
char *dp_describe_forward_call(void);

/* Under DP_WATCH_NAN: the running node has given these gradients for those. */
dp_status dp_watch_gradients(const dp_tensor *const *given, const dp_tensor *const *made);

/* Under DP_WATCH_DOT: backward is about to start from these. */
void dp_watch_backward(dp_tensors roots);

#endif
