/* The checks. Those of values are boxed kernels, each on its own key, above autograd's and beneath
 * the modes'. */
#ifndef DP_DEBUG_CHECKS_H
#define DP_DEBUG_CHECKS_H

#include "base/error.h"
#include "debug/describe.h"
#include "debug/frames.h"

dp_boxed_kernel dp_check_for_nan, dp_check_against_cpu, dp_check_for_faults;

/* The node of `frame` has made these gradients from those that it was given. */
dp_status dp_check_node_for_nan(dp_frame *frame, const dp_tensor *const *given,
                                const dp_tensor *const *made);

/* Prints and keeps a finding, if it is the check's first. DP_CHECK_ERRORS prints the others too. */
void dp_report_finding(dp_check check, const dp_report *finding);

/* Passes on the status of a check's own work if that met a fault of the device. A want of kernels
 * or of memory is not the host's concern: the first is printed, and the error is put back. */
dp_status dp_excuse(dp_check check, dp_status status, const dp_kept_error *before);

/* A line for the call or node of a frame and for each that it is within, and for the host's call.
 */
void dp_say_calls(dp_report *report, const dp_frame *frame);

/* The same, without the frame's own. */
void dp_say_whereabouts(dp_report *report, const dp_frame *frame);

/* The device whose own kernel a call is bound for; the CPU if it is bound for a composite, whose
 * calls are checked instead, or if its work will not run now. */
dp_device dp_device_to_check(const dp_op *op, dp_context context, const dp_value *arguments);

/* Whether an operator's results may show elements that nothing has written. */
bool dp_uncovers_memory(const dp_op *op);

/* Whether a device's work is being recorded, or is only pretended. */
bool dp_has_no_values(dp_device device);

static inline dp_status dp_pass_on(const dp_op *op, dp_context context, const dp_value *arguments,
                                   dp_value *results) {
    return dp_redispatch(op, dp_keys_below(context), arguments, results);
}

#endif
