#include "tensor/external_memory.h"

#include "base/host_memory.h"
#include "device/device.h"
#include "device/stream_uses.h"
#include "tensor/tensor.h"
#include <sched.h>
#include <stdlib.h>

/* What a small loan counts as, so that few events are pending too. */
enum { LEAST_BYTES = 64 << 10 };

typedef struct dp_loan {
    dp_device_state *state;
    dp_deleter *deleter;
    void *context;
    size_t bytes;
    dp_use *uses;
    struct dp_loan *next;
} loan;

static void give_back(loan *lent) {
    lent->deleter(lent->context);
    free(lent);
}

static void append(loan *lent) {
    dp_loans *loans = &lent->state->loans;
    DP_LOCK_HEAP(&lent->state->heap);
    if (loans->newest) loans->newest->next = lent;
    else loans->oldest = lent;
    loans->newest = lent;
    loans->bytes += lent->bytes;
}

static void take_out(loan *lent, loan *previous) {
    dp_loans *loans = &lent->state->loans;
    DP_LOCK_HEAP(&lent->state->heap);
    if (previous) previous->next = lent->next;
    else loans->oldest = lent->next;
    if (loans->newest == lent) loans->newest = previous;
    loans->bytes -= lent->bytes;
}

/* Too much is pending if it is over the limit even without the newest. */
static loan *next_after(dp_device_state *state, const loan *previous, bool *is_too_much) {
    DP_LOCK_HEAP(&state->heap);
    const dp_loans *loans = &state->loans;
    *is_too_much = loans->newest && loans->bytes - loans->newest->bytes > DP_MOST_BYTES_AWAITED;
    return previous ? previous->next : loans->oldest;
}

typedef enum effort { UNTIL_ONE_IS_BUSY, ASKING_OF_ALL, WAITING_FOR_ALL } effort;

/* A release leaves the work to a thread that is at it already. A wait has to see it done, unless it
 * comes from one of that thread's deleters. */
static bool start_collecting(dp_loans *loans, bool insists) {
    for (const dp_thread *collector;; sched_yield()) {
        collector = NULL;
        if (atomic_compare_exchange_strong(&loans->collector, &collector, &dp_this_thread))
            return true;
        if (!insists || collector == &dp_this_thread) return false;
    }
}

static void stop_collecting(dp_loans *const *loans) {
    (*loans)->collector = NULL;
}

static void collect(dp_device_state *state, effort how) {
    if (DP_LIKELY(!state->loans.oldest && !state->loans.collector) || state->heap.is_abandoned ||
        !start_collecting(&state->loans, how != UNTIL_ONE_IS_BUSY))
        return;
    __attribute__((cleanup(stop_collecting), unused)) dp_loans *const collected = &state->loans;
    bool is_too_much;
    for (loan *previous = NULL, *each; (each = next_after(state, previous, &is_too_much));) {
        if (dp_are_over(&each->uses, is_too_much || how == WAITING_FOR_ALL)) {
            take_out(each, previous);
            give_back(each);
        } else if (how == UNTIL_ONE_IS_BUSY && !is_too_much) {
            break;
        } else {
            previous = each;
        }
    }
}

void dp_collect_loans(dp_device_state *state, bool wait) {
    collect(state, wait ? WAITING_FOR_ALL : ASKING_OF_ALL);
}

static void end_loan(void *context) {
    loan *lent = context;
    dp_device_state *state = lent->state;
    dp_forget_idle_uses(&lent->uses);
    dp_end_uses(lent->uses);
    if (!lent->uses) give_back(lent);
    else if (!state->heap.is_abandoned) append(lent);
    collect(state, UNTIL_ONE_IS_BUSY);
}

dp_tensor *dp_new_lent(void *data, const dp_geometry *geometry, dp_dtype dtype, dp_device device,
                       dp_deleter *deleter, void *context) {
    if (device.type == DP_CPU || !deleter)
        return dp_new_borrowed(data, geometry, dtype, device, deleter, context);
    loan *lent = dp_alloc_record(sizeof *lent);
    dp_tensor *tensor =
        lent ? dp_new_borrowed(data, geometry, dtype, device, end_loan, lent) : NULL;
    if (!tensor) {
        free(lent);
        return NULL;
    }
    const size_t bytes = (size_t)dp_max_i64((int64_t)tensor->impl->storage->bytes, LEAST_BYTES);
    *lent = (loan){dp_state_of(device), deleter, context, .bytes = bytes};
    return tensor;
}

dp_status dp_record_loan(const dp_storage *storage, dp_stream *stream) {
    if (storage->kind != DP_STORAGE_BORROWED || storage->deleter != end_loan) return DP_OK;
    loan *lent = storage->context;
    DP_LOCK_HEAP(&lent->state->heap);
    return dp_add_use(&lent->uses, stream);
}
