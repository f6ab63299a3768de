#include "calls.h"

#include "agreement.h"
#include "group.h"
#include <libdispatch/internal/glue.h>
#include <pthread.h>
#include <stdio.h>

extern DP_HIDDEN dp_library dp_comm_ops_library;

static __thread int depth;
static __thread int64_t differentiated; /* the call whose node is about to run */

static bool is_gradient(const dp_op *op) {
    return strstr(op->name, "_backward") != NULL;
}

static void begin(const dp_op *op) {
    if (depth++ > 0) return;
    dp_comm_this_call = (dp_comm_call){.is_gradient = is_gradient(op)};
    if (dp_comm_this_call.is_gradient) dp_comm_this_call.gradient_of = differentiated;
    differentiated = 0;
}

static const dp_tensor *name_the_call(const dp_tensor *grad, void *number) {
    differentiated = (intptr_t)number;
    return grad;
}

/* A write through a view has its node in the history of the base, where no hook can be put. */
static void mark_node(const dp_tensor *result) {
    void *number = (void *)(intptr_t)dp_comm_this_call.number; // NOLINT(performance-no-int-to-ptr)
    if (!dp_requires_grad(result) || !dp_grad_fn_name(result) || result->impl->base) return;
    if (dp_add_hook(result, name_the_call, NULL, number) != DP_OK) dp_error_clear();
}

/* The rank keeps its own error, whatever becomes of the meeting. */
static void excuse(dp_comm_group group) {
    const dp_status code = dp_error_code();
    char message[1024];
    snprintf(message, sizeof message, "%s", dp_error_message());
    DP_COMM_HOLD(channel, group);
    if (channel) dp_comm_excuse(channel, code);
    if (strcmp(message, dp_error_message()) != 0) dp_set_error(code, "%s", message);
}

/* No other rank takes part in a call on one. */
static bool is_meta(dp_value self) {
    return self.tag == DP_TAG_TENSOR && dp_is_tensor(self.tensor) &&
           self.tensor->impl->device.type == DP_META;
}

/* Each operator's first argument is its tensor, and its last is the group. */
static void end(const dp_op *op, const dp_value *arguments, int count, const dp_value *result) {
    if (result && dp_comm_this_call.has_met && dp_grad_enabled() && !is_gradient(op))
        mark_node(result->tensor);
    if (--depth > 0) return;
    const int last = op->argument_count - 1;
    if (!result && !dp_comm_this_call.has_met && count > last &&
        arguments[last].tag == DP_TAG_INT && !is_meta(*arguments))
        excuse(arguments[last].integer);
    dp_comm_this_call = (dp_comm_call){0};
}

static void observe(void) {
    static const dp_call_observer observer = {begin, end};
    for (int i = 0; i < dp_comm_ops_library.op_count; i++)
        dp_observe_calls(dp_comm_ops_library.ops[i], &observer);
}

void dp_comm_observe_calls(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, observe);
}
