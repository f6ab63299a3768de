/* The library's state for one thread, as a value: for fibers, coroutines and longjmp.
 *
 * The state is the open scopes, the latest error, whether gradients are recorded, autocast, the
 * included and excluded keys, the current streams, a CUDA graph's capture, and the profiler's open
 * ranges. */
#ifndef LIBDISPATCH_THREAD_STATE_H
#define LIBDISPATCH_THREAD_STATE_H

#include <libdispatch/error.h>

DP_BEGIN_C

typedef struct dp_thread_state dp_thread_state;

/* The state of a thread that has just started. */
DP_API DP_MUST_USE dp_thread_state *dp_thread_state_create(void);

/* Exchanges the contents of `state` with the calling thread's own, so a second swap undoes the
 * first. It takes constant time, and fails only for NULL. A state may move between threads, unless
 * it is capturing a CUDA graph. */
DP_API dp_status dp_thread_state_swap(dp_thread_state *state);

/* Ends the scopes that are open in `state`, and frees it. NULL is ignored. */
DP_API void dp_thread_state_destroy(dp_thread_state *state);

DP_END_C

#endif
