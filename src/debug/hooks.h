/* What the lower layers tell the debugging tools; see Note [Hooks] and Note [Watching]. */
#ifndef DP_DEBUG_HOOKS_H
#define DP_DEBUG_HOOKS_H

#include "base/watch.h"

/* Switches on the tools that the environment asks for, if that has not been done. Called with no
 * lock but DP_LOCK_PLUGINS. */
void dp_read_debug_settings(void);

/* Under DP_WATCH_PATHS: adds to what the trace says of the running kernel. */
void dp_trace_kernel_path(const char *words);

/* Calls `run(context)` in a frame. */
dp_status dp_watch_work(const dp_work *work, dp_status (*run)(void *), void *context);

/* dp_enter_kernel, in a frame. */
dp_boxed_kernel dp_watch_kernel;

/* The kernel for one of DP_CHECK_KEYS; NULL while its check is off, or if it has none. */
const dp_kernel *dp_debug_fallback(dp_key key);

/* Under DP_WATCH_FAILURES: the operator or function `name` has failed. If `is_passed_on`, it was
 * only given what an earlier failure returned. Called with no lock but DP_LOCK_PLUGINS. */
void dp_watch_failure(const char *name, const char *cause, bool is_passed_on);

/* Told of each handle that is about to be made, under DP_WATCH_HANDLES. Returns a tracked handle to
 * use, or NULL. */
dp_tensor *dp_watch_handle(const dp_impl *impl);

/* Takes a tracked handle over from dp_release. */
void dp_retire_handle(dp_tensor *handle);

/* dp_fail_on_released, with where the handle was made and released. */
DP_COLD dp_status dp_fail_on_tracked(const char *caller, const char *name, const dp_tensor *handle);

/* Frees memory from malloc, but only as late as a tracked handle. */
void dp_free_later(void *memory);

/* Under DP_WATCH_NAN: a description of the call that is making a node, from malloc. May be NULL. */
char *dp_describe_forward_call(void);

/* Under DP_WATCH_NAN: the running node has given the gradients `made` for those `given`. */
dp_status dp_watch_gradients(const dp_tensor *const *given, const dp_tensor *const *made);

/* Under DP_WATCH_DOT: backward is about to start from these. */
void dp_watch_backward(dp_tensors roots);

#endif
