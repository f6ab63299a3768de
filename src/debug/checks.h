/* The debugging checks of DISPATCH_CHECK. The nan, cpu and sync checks are boxed fallbacks, each on
 * its own key, above the autograd keys and below the modes. */
#ifndef DP_DEBUG_CHECKS_H
#define DP_DEBUG_CHECKS_H

#include "base/error.h"
#include "debug/describe.h"
#include "debug/frames.h"

dp_boxed_kernel dp_debug_nan_fallback, dp_debug_cpu_fallback, dp_debug_sync_fallback;

/* The node of `frame` has made these gradients from those that it was given. */
dp_status dp_detect_nan_in_node(dp_frame *frame, const dp_tensor *const *given,
                                const dp_tensor *const *made);

/* Prints and keeps a finding, if it is the check's first. DP_CHECK_ERRORS prints the others too. */
void dp_report_finding(dp_check check, const dp_report *finding);

/* Takes the status of a check's own work. A missing kernel or a lack of memory only skips the
 * check: the first skip is printed, the error `before` is restored, and the result is DP_OK. Any
 * other failure is returned. */
dp_status dp_skip_if_unsupported(dp_check check, dp_status status, const dp_saved_error *before);

/* A line for the call or node of a frame and for each that it is within, and for the host's call.
 */
void dp_describe_call_stack(dp_report *report, const dp_frame *frame);

/* As dp_describe_call_stack, without the line for `frame` itself. */
void dp_describe_callers(dp_report *report, const dp_frame *frame);

/* The device whose own kernel a call is bound for; the CPU if it is bound for a composite, whose
 * calls are checked instead, or if its work will not run now. */
dp_device dp_device_to_debug(const dp_op *op, dp_context context, const dp_value *arguments);

/* Whether an operator's results may show elements that nothing has written. */
bool dp_returns_uninitialized(const dp_op *op);

/* Whether a device's work produces no values now, as in a capture or on the Meta device. */
bool dp_has_no_values(dp_device device);

static inline dp_status dp_redispatch_below(const dp_op *op, dp_context context,
                                            const dp_value *arguments, dp_value *results) {
    return dp_redispatch(op, dp_keys_below(context), arguments, results);
}

#endif
