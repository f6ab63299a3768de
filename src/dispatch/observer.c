#include "dispatch/observer.h"

#include "base/error.h"
#include "base/lock.h"
#include "dispatch/table.h"

void dp_observe_calls(dp_op *op, const dp_call_observer *observer) {
    DP_LOCKED(DP_LOCK_REGISTRY);
    __atomic_store_n(&op->observer, observer, __ATOMIC_RELEASE);
    dp_invalidate(op);
}

void dp_tell_of_end(dp_observed_call call) {
    const bool has_result = call.result && !dp_is_failure(*call.result);
    call.observer->end(call.op, call.arguments, call.arguments ? call.count : 0,
                       has_result ? call.result : NULL);
}
