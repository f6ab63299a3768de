/* See Note [Quarantine]. */
#include "core/handle.h"

#include "core/error.h"
#include "core/lock.h"
#include "core/memory.h"
#include "core/thread.h"
#include <libdispatch/kernel/glue.h>
#include <stdlib.h>

enum { MOST_ABANDONED = 1 << 16 };

dp_impl dp_released = {
    .device = {DP_CPU, 0},
    .dtype = DP_F32,
    .ndim = 1,
    .contiguous = true,
    .keys = DP_KEY_BIT(DP_KEY_CPU) | DP_RELEASED_KEY,
    .base_keys = &dp_released.keys,
    .storage = &dp_released.home,
    .refs = INT32_MAX / 2,
    .home = {.refs = INT32_MAX / 2},
};

/* Under DP_LOCK_HANDLES. */
static dp_quarantine *unused_quarantines;
static dp_handle_queue abandoned;

static void push_to_any(dp_handle_queue *queue, dp_tensor *handle) {
    if (dp_queue_length(queue) > 0) dp_push_handle(queue, handle);
    else *queue = (dp_handle_queue){handle, handle, queue->pushed + 1, queue->popped};
}

/* It does not count as popped, since that tells how many handles the thread has made. */
static void free_front(dp_handle_queue *queue) {
    dp_tensor *handle = queue->front;
    queue->front = handle->newer;
    queue->pushed--;
    free(handle);
}

static dp_tensor *new_released_handle(void) {
    dp_tensor *handle = malloc(sizeof *handle);
    if (handle) *handle = (dp_tensor){.impl = &dp_released, .owner = DP_OWNED_BY_QUARANTINE};
    return handle;
}

static dp_quarantine *new_quarantine(void) {
    dp_quarantine *made = calloc(1, sizeof *made);
    if (!made) return NULL;
    dp_handle_queue *queue = &made->handles;
    for (dp_tensor *handle; queue->pushed < DP_QUARANTINE_LENGTH; push_to_any(queue, handle)) {
        if ((handle = new_released_handle())) continue;
        while (queue->pushed > 0) free_front(queue);
        free(made);
        return NULL;
    }
    made->capacity = DP_QUARANTINE_LENGTH + DP_MOST_SPARE_HANDLES;
    return made;
}

static dp_quarantine *take_unused_quarantine(void) {
    DP_LOCKED(DP_LOCK_HANDLES);
    dp_quarantine *taken = unused_quarantines;
    if (taken) unused_quarantines = taken->next;
    return taken;
}

/* NULL if there is no memory for one. */
static dp_quarantine *own_quarantine(void) {
    dp_thread *thread = &dp_this_thread;
    if (thread->quarantine || !dp_clean_up_at_thread_exit()) return thread->quarantine;
    dp_number_scopes(thread);
    dp_quarantine *unused = take_unused_quarantine();
    return thread->quarantine = unused ? unused : new_quarantine();
}

void dp_leave_quarantine(void) {
    dp_quarantine *own = dp_this_thread.quarantine;
    if (!own) return;
    dp_this_thread.quarantine = NULL;
    DP_LOCKED(DP_LOCK_HANDLES);
    own->next = unused_quarantines;
    unused_quarantines = own;
}

/* Shortens a queue that a large scope has filled. What it held at the mark has served its time, and
 * enough of that stays to shield what was released since. */
static void trim(dp_quarantine *own) {
    dp_handle_queue *queue = &own->handles;
    if (queue->popped - own->marked_popped < DP_QUARANTINE_LENGTH) return;
    for (int64_t old = own->marked_pushed - queue->popped; old > DP_QUARANTINE_LENGTH; old--) {
        free_front(queue);
        own->capacity -= own->capacity > DP_QUARANTINE_LENGTH + DP_MOST_SPARE_HANDLES;
    }
    own->marked_pushed = queue->pushed;
    own->marked_popped = queue->popped;
}

dp_tensor *dp_alloc_handle_slowly(void) {
    dp_quarantine *own = own_quarantine();
    if (own) trim(own);
    if (own && dp_queue_length(&own->handles) > DP_QUARANTINE_LENGTH)
        return dp_pop_handle(&own->handles);
    dp_tensor *handle = own ? new_released_handle() : NULL;
    if (!handle)
        return DP_FAIL_NULL(DP_ERROR_MEMORY, "out of host memory: cannot allocate a handle");
    own->capacity++;
    own->handles.pushed++;
    own->handles.popped++;
    return handle;
}

void dp_free_handle_slowly(dp_tensor *handle) {
    dp_quarantine *own = own_quarantine();
    if (!own) {
        dp_free_abandoned_handle(handle);
        return;
    }
    dp_push_handle(&own->handles, handle);
    /* A thread that releases what others make must not gather handles for ever. */
    if (dp_queue_length(&own->handles) <= own->capacity) return;
    free_front(&own->handles);
    own->marked_pushed--;
}

void dp_free_abandoned_handle(dp_tensor *handle) {
    DP_LOCKED(DP_LOCK_HANDLES);
    push_to_any(&abandoned, handle);
    if (dp_queue_length(&abandoned) > MOST_ABANDONED) free_front(&abandoned);
}

void dp_free_after_quarantine(dp_retired *memory) {
    dp_quarantine *own = own_quarantine();
    if (!own) {
        free(memory);
        return;
    }
    /* Each of these went with a handle, so no more are needed than the queue has. */
    const int64_t now = own->handles.popped;
    while (own->oldest && (now - own->oldest->popped > DP_QUARANTINE_LENGTH ||
                           own->retired_count > dp_queue_length(&own->handles))) {
        dp_retired *expired = own->oldest;
        own->oldest = expired->newer;
        own->retired_count--;
        free(expired);
    }
    *memory = (dp_retired){NULL, now};
    *(own->oldest ? &own->newest->newer : &own->oldest) = memory;
    own->newest = memory;
    own->retired_count++;
}

dp_status dp_fail_on_released(const char *caller, const char *name, const dp_tensor *handle) {
    if (handle->is_followed) return dp_fail_on_followed(caller, name, handle);
    return dp_fail_in(caller, DP_ERROR_ARGUMENT,
                      "%s has been released, by dp_release or at the end of its scope; return a "
                      "tensor from a scope with dp_escape, pass it to a loop's next step with "
                      "dp_carry, or dp_keep it. DISPATCH_CHECK=leaks shows where it was released",
                      name);
}

dp_status dp_refuse_released(const char *caller, const char *name, dp_value value) {
    const dp_tensors tensors = dp_tensors_in(&value);
    for (int i = 0; i < tensors.count; i++)
        if (dp_is_released(tensors.tensors[i]))
            return dp_fail_on_released(caller, name, tensors.tensors[i]);
    return DP_OK;
}
