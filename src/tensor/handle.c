/* See Note [Quarantine]. */
#include "tensor/handle.h"

#include "base/error.h"
#include "base/hooks.h"
#include "base/lock.h"
#include "base/thread.h"
#include <libdispatch/internal/glue.h>
#include <stdlib.h>

enum {
    BATCH_SIZE = 2048,      /* that a thread gives to the surplus, or takes from it */
    MOST_SURPLUS = 1 << 20, /* beyond these two, the oldest are freed */
    MOST_ABANDONED = 1 << 16,
    MOST_RETIRED = 1 << 16,
};

dp_impl dp_released = {
    .device = {DP_CPU, 0},
    .dtype = DP_F32,
    .ndim = 1,
    .contiguous = true,
    .keys = DP_KEY_BIT(DP_KEY_CPU) | DP_RELEASED_KEY,
    .base_keys = &dp_released.keys,
    .storage = &dp_released.inline_storage,
    .refcount = INT32_MAX / 2,
    .inline_storage = {.refcount = INT32_MAX / 2},
};

/* Under DP_LOCK_HANDLES. */
static dp_quarantine *unused_quarantines;
static dp_handle_queue surplus, abandoned;

static void push_to_any(dp_handle_queue *queue, dp_tensor *handle) {
    if (queue->length > 0) dp_push_handle(queue, handle);
    else *queue = (dp_handle_queue){handle, handle, 1};
}

static void move(dp_handle_queue *to, dp_handle_queue *from, int count) {
    while (count-- > 0 && from->length > 0) push_to_any(to, dp_pop_handle(from));
}

static void shorten(dp_handle_queue *queue, int64_t length) {
    while (queue->length > length) free(dp_pop_handle(queue));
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
    for (dp_tensor *handle; queue->length < DP_QUARANTINE_LENGTH; push_to_any(queue, handle)) {
        if ((handle = new_released_handle())) continue;
        shorten(queue, 0);
        free(made);
        return NULL;
    }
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

/* They join the back of the queue, so they serve this thread's quarantine too. */
static void take_surplus(dp_quarantine *own) {
    DP_LOCKED(DP_LOCK_HANDLES);
    move(&own->handles, &surplus, BATCH_SIZE);
}

dp_tensor *dp_alloc_handle_slowly(void) {
    dp_quarantine *own = own_quarantine();
    if (own && own->handles.length <= DP_QUARANTINE_LENGTH) take_surplus(own);
    const bool has_spare = own && own->handles.length > DP_QUARANTINE_LENGTH;
    dp_tensor *handle = has_spare ? dp_pop_handle(&own->handles)
                        : own     ? new_released_handle()
                                  : NULL;
    if (!handle)
        return DP_FAIL_NULL(DP_ERROR_MEMORY, "out of host memory: cannot allocate a handle");
    own->made++;
    return handle;
}

void dp_free_handle_slowly(dp_tensor *handle) {
    dp_quarantine *own = own_quarantine();
    if (!own) {
        dp_free_abandoned_handle(handle);
        return;
    }
    dp_push_handle(&own->handles, handle);
    if (own->handles.length <= DP_LONGEST_QUARANTINE) return;
    DP_LOCKED(DP_LOCK_HANDLES);
    move(&surplus, &own->handles, BATCH_SIZE);
    shorten(&surplus, MOST_SURPLUS);
}

void dp_free_abandoned_handle(dp_tensor *handle) {
    DP_LOCKED(DP_LOCK_HANDLES);
    push_to_any(&abandoned, handle);
    shorten(&abandoned, MOST_ABANDONED);
}

void dp_free_surplus_handles(void) {
    DP_LOCKED(DP_LOCK_HANDLES);
    shorten(&surplus, 0);
}

void dp_free_after_quarantine(dp_retired *memory) {
    dp_quarantine *own = own_quarantine();
    if (!own) {
        free(memory);
        return;
    }
    while (own->oldest && (own->made - own->oldest->made > DP_QUARANTINE_LENGTH ||
                           own->retired_count == MOST_RETIRED)) {
        dp_retired *expired = own->oldest;
        own->oldest = expired->newer;
        own->retired_count--;
        free(expired);
    }
    *memory = (dp_retired){NULL, own->made};
    *(own->oldest ? &own->newest->newer : &own->oldest) = memory;
    own->newest = memory;
    own->retired_count++;
}

dp_status dp_fail_on_released(const char *caller, const char *name, const dp_tensor *handle) {
    if (handle->is_tracked) return dp_hooks.fail_on_tracked(caller, name, handle);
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
