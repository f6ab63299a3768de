/* Failed calls, for the trace and for DP_CHECK_ERRORS. A failure is told once, under the innermost
 * name that it is blamed on. */
#include "debug/checks.h"
#include "debug/hooks.h"
#include "debug/trace.h"

void dp_watch_failure(const char *name, const char *cause, bool is_passed_on) {
    if (dp_is_quiet() || dp_this_thread.expects_failures) return;
    dp_read_debug_settings();
    if (!dp_is_watching(DP_WATCH_TRACE | DP_WATCH_ERRORS)) return;
    dp_report report = {""};
    DP_APPEND(&report, "%s failed: %s%s", name, cause,
              is_passed_on ? " is NULL or invalid, after an earlier failure" : "");
    const dp_frame *frame = dp_current_frame();
    if (dp_is_watching(DP_WATCH_TRACE)) dp_trace_failure(frame, name, report.text);
    /* Within a call, the failure that made the NULL has just been told. */
    if (!dp_is_watching(DP_WATCH_ERRORS) || (is_passed_on && frame)) return;
    dp_describe_call_stack(&report, frame);
    dp_report_finding(DP_CHECK_ERRORS, &report);
}
