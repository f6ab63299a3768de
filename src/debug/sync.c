/* DP_CHECK_SYNC. A device reports a fault to whichever call next waits, and under this check every
 * call waits. */
#include "debug/checks.h"

#include "device/stream.h"

static DP_NOINLINE dp_status wait_and_blame(dp_device device, const char *when, const dp_op *op,
                                            const dp_value *arguments) {
    dp_stream *stream = dp_current_stream(device);
    const dp_status status = dp_wait_for_stream(stream);
    if (status == DP_OK) return DP_OK;
    dp_report finding = {""};
    DP_APPEND(&finding, "%s failed %s ", dp_device_text(device).text, when);
    dp_describe_call(&finding, op, arguments);
    DP_APPEND(&finding, ": %s", dp_error_message());
    dp_describe_callers(&finding, dp_current_frame());
    dp_report_finding(DP_CHECK_SYNC, &finding);
    return status;
}

dp_status dp_debug_sync_fallback(const dp_op *op, dp_context context, const dp_value *arguments,
                                 dp_value *results) {
    const dp_device device = dp_device_to_debug(op, context, arguments);
    if (device.type == DP_CPU) return dp_redispatch_below(op, context, arguments, results);
    /* The host's own kernels, and replays, are not this call's fault. */
    if (wait_and_blame(device, "in work from before", op, arguments) != DP_OK)
        return DP_FAIL(dp_error_code(), "in work from before this call: %s", dp_error_message());
    DP_TRY(dp_redispatch_below(op, context, arguments, results));
    return wait_and_blame(device, "in", op, arguments);
}
