/* The memory of handles.
 *
 * Note [Quarantine]
 * A host that uses a handle after its release must get an error, and not another tensor. So a
 * released handle points to dp_released, and joins the back of its thread's queue. New handles come
 * from the front, and the queue is never shorter than DP_QUARANTINE_LENGTH, so the thread makes at
 * least that many before it reuses a handle. dp_released carries a key that no table serves
 * directly, which is why operators need no test for it. A queue that grows long gives its front to
 * a surplus that all threads share, and a queue that runs short takes from there. */
#ifndef DP_TENSOR_HANDLE_H
#define DP_TENSOR_HANDLE_H

#include "base/error.h"
#include "base/thread.h"
#include <libdispatch/kernel/tensor.h>

enum { DP_QUARANTINE_LENGTH = 2048, DP_LONGEST_QUARANTINE = 4 * DP_QUARANTINE_LENGTH };

/* A valid tensor without elements. */
extern DP_HIDDEN dp_impl dp_released;

/* Handles from malloc, linked by `newer`. */
typedef struct dp_handle_queue {
    dp_tensor *front, *back;
    int64_t length;
} dp_handle_queue;

/* The head of any other memory that is in quarantine. */
typedef struct dp_retired {
    struct dp_retired *newer;
    int64_t made; /* the quarantine's, at its release */
} dp_retired;

typedef struct dp_quarantine {
    dp_handle_queue handles;
    int64_t made; /* how many handles it has given out */
    dp_retired *oldest, *newest;
    int64_t retired_count;
    struct dp_quarantine *next; /* among those whose threads have ended */
} dp_quarantine;

/* These two are for a queue that is not empty. */

static inline dp_tensor *dp_pop_handle(dp_handle_queue *queue) {
    dp_tensor *handle = queue->front;
    queue->front = handle->newer;
    queue->length--;
    __builtin_prefetch(queue->front, 1);
    return handle;
}

static inline void dp_push_handle(dp_handle_queue *queue, dp_tensor *handle) {
    queue->back->newer = handle;
    queue->back = handle;
    queue->length++;
}

static inline bool dp_is_released(const dp_tensor *tensor) {
    return DP_UNLIKELY(dp_is_tensor(tensor) && tensor->impl == &dp_released);
}

static inline void dp_mark_released(dp_tensor *handle) {
    handle->impl = &dp_released;
    handle->owner = DP_OWNED_BY_QUARANTINE;
}

dp_tensor *dp_alloc_handle_slowly(void);
void dp_free_handle_slowly(dp_tensor *handle);

/* Sets the error and returns NULL on failure. */
static inline dp_tensor *dp_alloc_handle(void) {
    dp_quarantine *own = dp_this_thread.quarantine;
    if (DP_UNLIKELY(!own || own->handles.length <= DP_QUARANTINE_LENGTH))
        return dp_alloc_handle_slowly();
    own->made++;
    return dp_pop_handle(&own->handles);
}

/* Takes a handle that dp_mark_released has marked. */
static inline void dp_free_handle(dp_tensor *handle) {
    dp_quarantine *own = dp_this_thread.quarantine;
    if (DP_LIKELY(own && own->handles.length < DP_LONGEST_QUARANTINE))
        dp_push_handle(&own->handles, handle);
    else dp_free_handle_slowly(handle);
}

/* As dp_free_handle, for a handle whose scope was ended from outside. That scope may be a suspended
 * fiber's, so only tens of thousands of other such handles displace this one. */
void dp_free_abandoned_handle(dp_tensor *handle);

/* For dp_empty_cache. */
void dp_free_surplus_handles(void);

/* Frees memory from malloc, but no sooner than a handle that is released now. */
void dp_free_after_quarantine(dp_retired *memory);

/* At the end of a thread. Its queue passes to a later thread, since the host may still have the
 * handles that are in it. */
void dp_leave_quarantine(void);

/* Sets the error for the use of a released handle. */
DP_COLD dp_status dp_fail_on_released(const char *caller, const char *name,
                                      const dp_tensor *handle);

/* Whether a public function was given a tensor. Sets the error if not. */
static inline bool dp_expect_tensor(const char *caller, const dp_tensor *tensor) {
    if (DP_LIKELY(dp_is_tensor(tensor) && tensor->impl != &dp_released)) return true;
    if (dp_is_tensor(tensor)) dp_fail_on_released(caller, "the tensor", tensor);
    else if (tensor)
        dp_fail_in(caller, DP_ERROR_ARGUMENT, "the tensor is required, but is DP_NONE");
    else dp_fail_on_null(caller, "the tensor");
    return false;
}

/* dp_fail_on_released, if any tensor of a value is released. A list must be valid, though its
 * items may be NULL. */
dp_status dp_refuse_released(const char *caller, const char *name, dp_value value);

#endif
