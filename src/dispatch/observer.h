#ifndef DP_DISPATCH_OBSERVER_H
#define DP_DISPATCH_OBSERVER_H

#include <libdispatch/internal/table.h>
#include <libdispatch/kernel/op.h>

typedef struct dp_observed_call {
    const dp_call_observer *observer; /* NULL if the operator has none */
    const dp_op *op;
    const dp_value *arguments, *result;
    int count;
} dp_observed_call;

static inline dp_observed_call dp_begin_observed(const dp_op *op, const dp_value *arguments,
                                                 int count, const dp_value *result) {
    const dp_call_observer *observer = op ? __atomic_load_n(&op->observer, __ATOMIC_ACQUIRE) : NULL;
    if (DP_UNLIKELY(observer)) observer->begin(op);
    return (dp_observed_call){observer, op, arguments, result, count};
}

DP_COLD void dp_tell_of_end(dp_observed_call call);

static inline void dp_end_observed(const dp_observed_call *call) {
    if (DP_UNLIKELY(call->observer)) dp_tell_of_end(*call);
}

/* Tells the operator's observer, if it has one, that the rest of the block is a call. `result` is
 * where the first goes, or NULL. */
#define DP_OBSERVED(op, arguments, count, result)                                                  \
    DP_GUARD(dp_observed_call, dp_begin_observed(op, arguments, count, result), dp_end_observed)

#endif
