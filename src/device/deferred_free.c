#include "device/deferred_free.h"

#include "base/host_memory.h"
#include "device/device.h"
#include "device/stream_uses.h"
#include <sched.h>
#include <stdlib.h>

/* What a small buffer counts as, so that few events are pending too. */
enum { LEAST_BYTES = 64 << 10 };

struct dp_deferred_free {
    dp_device_state *state;
    dp_deleter *deleter;
    void *context;
    size_t bytes;
    dp_stream_use *uses;
    dp_deferred_free *next;
};

static void run_deleter(dp_deferred_free *pending) {
    pending->deleter(pending->context);
    free(pending);
}

static void append(dp_deferred_free *pending) {
    dp_deferred_frees *list = &pending->state->deferred_frees;
    DP_LOCK_HEAP(&pending->state->heap);
    if (list->newest) list->newest->next = pending;
    else list->oldest = pending;
    list->newest = pending;
    list->bytes += pending->bytes;
}

static void take_out(dp_deferred_free *pending, dp_deferred_free *previous) {
    dp_deferred_frees *list = &pending->state->deferred_frees;
    DP_LOCK_HEAP(&pending->state->heap);
    if (previous) previous->next = pending->next;
    else list->oldest = pending->next;
    if (list->newest == pending) list->newest = previous;
    list->bytes -= pending->bytes;
}

/* Too much is pending if it is over the limit even without the newest. */
static dp_deferred_free *next_after(dp_device_state *state, const dp_deferred_free *previous,
                                    bool *is_too_much) {
    DP_LOCK_HEAP(&state->heap);
    const dp_deferred_frees *list = &state->deferred_frees;
    *is_too_much = list->newest && list->bytes - list->newest->bytes > DP_MOST_BYTES_AWAITED;
    return previous ? previous->next : list->oldest;
}

typedef enum effort { UNTIL_ONE_IS_BUSY, ASKING_OF_ALL, WAITING_FOR_ALL } effort;

/* If another thread is running the deleters already, a release leaves them to that thread. A wait
 * must see them finished, unless the wait comes from inside one of the deleters. */
static bool start_collecting(dp_deferred_frees *list, bool insists) {
    for (const dp_thread *collector;; sched_yield()) {
        collector = NULL;
        if (atomic_compare_exchange_strong(&list->collector, &collector, &dp_this_thread))
            return true;
        if (!insists || collector == &dp_this_thread) return false;
    }
}

static void stop_collecting(dp_deferred_frees *const *list) {
    (*list)->collector = NULL;
}

static void collect(dp_device_state *state, effort how) {
    if (DP_LIKELY(!state->deferred_frees.oldest && !state->deferred_frees.collector) ||
        state->heap.is_abandoned ||
        !start_collecting(&state->deferred_frees, how != UNTIL_ONE_IS_BUSY))
        return;
    __attribute__((cleanup(stop_collecting), unused)) dp_deferred_frees *const collected =
        &state->deferred_frees;
    bool is_too_much;
    for (dp_deferred_free *previous = NULL, *each;
         (each = next_after(state, previous, &is_too_much));) {
        if (dp_are_uses_complete(&each->uses, is_too_much || how == WAITING_FOR_ALL)) {
            take_out(each, previous);
            run_deleter(each);
        } else if (how == UNTIL_ONE_IS_BUSY && !is_too_much) {
            break;
        } else {
            previous = each;
        }
    }
}

void dp_run_deferred_frees(dp_device_state *state, bool wait) {
    collect(state, wait ? WAITING_FOR_ALL : ASKING_OF_ALL);
}

void dp_defer_free(void *wrapped) {
    dp_deferred_free *pending = wrapped;
    dp_device_state *state = pending->state;
    dp_forget_idle_uses(&pending->uses);
    dp_record_use_events(pending->uses);
    if (!pending->uses) run_deleter(pending);
    else if (!state->heap.is_abandoned) append(pending);
    collect(state, UNTIL_ONE_IS_BUSY);
}

dp_deferred_free *dp_wrap_deleter(dp_device device, size_t bytes, dp_deleter *deleter,
                                  void *context) {
    dp_deferred_free *pending = dp_alloc_record(sizeof *pending);
    if (bytes < LEAST_BYTES) bytes = LEAST_BYTES;
    if (pending)
        *pending = (dp_deferred_free){dp_state_of(device), deleter, context, .bytes = bytes};
    return pending;
}

dp_status dp_record_external_use(const dp_storage *storage, dp_stream *stream) {
    if (storage->kind != DP_STORAGE_EXTERNAL || storage->deleter != dp_defer_free) return DP_OK;
    dp_deferred_free *pending = storage->context;
    DP_LOCK_HEAP(&pending->state->heap);
    return dp_add_use(&pending->uses, stream);
}
