#include "consistency/observer.h"

#include "consistency/fingerprint.h"
#include "group.h"
#include <libdispatch/internal/glue.h>
#include <pthread.h>
#include <stdio.h>

extern DP_HIDDEN dp_library dp_comm_ops_library;

static __thread int depth;

/* The sequence number of the call whose autograd node is about to run. */
static __thread int64_t next_forward_sequence_number;

static bool is_backward(const dp_op *op) {
    return strstr(op->name, "_backward") != NULL;
}

static void begin(const dp_op *op) {
    if (depth++ > 0) return;
    dp_comm_current_call = (dp_comm_call){.is_backward = is_backward(op)};
    if (dp_comm_current_call.is_backward)
        dp_comm_current_call.forward_sequence_number = next_forward_sequence_number;
    next_forward_sequence_number = 0;
}

static const dp_tensor *record_sequence_number(const dp_tensor *grad, void *sequence_number) {
    next_forward_sequence_number = (intptr_t)sequence_number;
    return grad;
}

/* An in-place call on a view puts its node in the base's autograd graph, where no hook can be
 * added. Such a node gets no sequence number. */
static void tag_autograd_node(const dp_tensor *result) {
    void *sequence_number =
        (void *)(intptr_t)dp_comm_current_call.sequence_number; // NOLINT(performance-no-int-to-ptr)
    if (!dp_requires_grad(result) || !dp_grad_fn_name(result) || result->impl->base) return;
    if (dp_add_hook(result, record_sequence_number, NULL, sequence_number) != DP_OK)
        dp_error_clear();
}

/* This rank keeps its own error, even if reporting it to the other ranks fails. */
static void report_failure(dp_comm_group group) {
    const dp_status code = dp_error_code();
    char message[1024];
    snprintf(message, sizeof message, "%s", dp_error_message());
    DP_COMM_ACQUIRE(comm, group);
    if (comm) dp_comm_report_failure(comm, code);
    if (strcmp(message, dp_error_message()) != 0) dp_set_error(code, "%s", message);
}

/* No other rank takes part in a call on a Meta tensor. */
static bool is_meta(dp_value self) {
    return self.tag == DP_TAG_TENSOR && dp_is_tensor(self.tensor) &&
           self.tensor->impl->device.type == DP_META;
}

/* Each operator's first argument is its tensor, and its last is the group. */
static void end(const dp_op *op, const dp_value *arguments, int count, const dp_value *result) {
    if (result && dp_comm_current_call.has_exchanged && dp_grad_enabled() && !is_backward(op))
        tag_autograd_node(result->tensor);
    if (--depth > 0) return;
    const int last = op->argument_count - 1;
    if (!result && !dp_comm_current_call.has_exchanged && count > last &&
        arguments[last].tag == DP_TAG_INT && !is_meta(*arguments))
        report_failure(arguments[last].integer);
    dp_comm_current_call = (dp_comm_call){0};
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
