/* Switching the checks, and what they share. */
#include "debug/checks.h"

#include "autograd/node.h"
#include "base/lock.h"
#include "debug/glob.h"
#include "debug/hooks.h"
#include "device/device.h"
#include "dispatch/retire.h"
#include "dispatch/table.h"
#include <stdio.h>

/* In the order of the bits of dp_check. */
static struct check {
    const char *word;
    const dp_kernel kernel;
    dp_report finding;
    atomic_bool has_found, has_skipped;
} checks[] = {
    {.word = "nan", .kernel = {"check_nan", DP_KEY_CHECK_NAN, .boxed = dp_debug_nan_fallback}},
    {.word = "cpu", .kernel = {"check_cpu", DP_KEY_CHECK_CPU, .boxed = dp_debug_cpu_fallback}},
    {.word = "sync", .kernel = {"check_sync", DP_KEY_CHECK_SYNC, .boxed = dp_debug_sync_fallback}},
    {.word = "leaks"},
    {.word = "errors"},
};

const dp_kernel *dp_debug_fallback(dp_key key) {
    for (int i = 0; i < DP_COUNT(checks); i++)
        if (checks[i].kernel.key == key && dp_is_watching(1U << (DP_WATCH_CHECK_SHIFT + i)))
            return &checks[i].kernel;
    return NULL;
}

dp_status dp_set_checks(unsigned chosen) {
    if (chosen >> DP_COUNT(checks))
        return dp_fail_in(__func__, DP_ERROR_ARGUMENT, "checks is %u, which has an unknown bit",
                          chosen);
    dp_read_debug_settings();
    for (int i = 0; i < DP_COUNT(checks); i++) checks[i].has_found = checks[i].has_skipped = false;
    dp_watch(DP_WATCH_CHECKS, chosen << DP_WATCH_CHECK_SHIFT);
    return DP_OK;
}

unsigned dp_checks(void) {
    dp_read_debug_settings();
    return (__atomic_load_n(&dp_watching, __ATOMIC_RELAXED) & DP_WATCH_CHECKS) >>
           DP_WATCH_CHECK_SHIFT;
}

dp_status dp_watch_gradients(const dp_tensor *const *given, const dp_tensor *const *made) {
    dp_frame *frame = dp_current_frame();
    return frame && frame->work.node ? dp_detect_nan_in_node(frame, given, made) : DP_OK;
}

const char *dp_finding(dp_check check) {
    for (int i = 0; i < DP_COUNT(checks); i++)
        if (check == 1U << i && checks[i].has_found) return checks[i].finding.text;
    return NULL;
}

static bool keep_if_first(struct check *finder, const dp_report *finding) {
    DP_LOCKED(DP_LOCK_TRACE);
    if (finder->has_found) return false;
    finder->finding = *finding;
    finder->has_found = true;
    return true;
}

void dp_report_finding(dp_check check, const dp_report *finding) {
    struct check *finder = &checks[__builtin_ctz(check)];
    if (keep_if_first(finder, finding) || check == DP_CHECK_ERRORS)
        fprintf(stderr, "libdispatch: check %s: %s\n", finder->word, finding->text);
}

dp_status dp_skip_if_unsupported(dp_check check, dp_status status, const dp_saved_error *before) {
    if (status != DP_ERROR_UNSUPPORTED && status != DP_ERROR_MEMORY) return status;
    struct check *skipper = &checks[__builtin_ctz(check)];
    if (!atomic_exchange(&skipper->has_skipped, true))
        fprintf(stderr, "libdispatch: check %s: skips what it cannot read: %s\n", skipper->word,
                dp_error_message());
    dp_restore_error(before);
    return DP_OK;
}

void dp_describe_call_stack(dp_report *report, const dp_frame *frame) {
    for (; frame; frame = frame->parent) {
        const dp_work *outer = &frame->work;
        if (frame->is_continued) continue;
        DP_APPEND(report, "\n  in ");
        if (outer->op) dp_describe_call(report, outer->op, outer->arguments);
        else DP_APPEND(report, "%s%s", outer->is_module ? "module " : "", outer->name);
        if (outer->node && outer->node->origin)
            DP_APPEND(report, ", the backward of %s", outer->node->origin);
    }
    const void *caller = dp_find_call_site().caller;
    if (caller) DP_APPEND(report, "\n  called");
    dp_describe_address(report, caller);
}

void dp_describe_callers(dp_report *report, const dp_frame *frame) {
    while (frame && frame->is_continued) frame = frame->parent;
    dp_describe_call_stack(report, frame ? frame->parent : NULL);
}

bool dp_returns_uninitialized(const dp_op *op) {
    return dp_name_matches(op->name, "aten::empty*, aten::new_empty*, aten::as_strided*");
}

bool dp_has_no_values(dp_device device) {
    if (device.type == DP_CPU || device.type == DP_META) return device.type == DP_META;
    return dp_stream_is_capturing(dp_current_stream_on(dp_state_of(device)));
}

dp_device dp_device_to_debug(const dp_op *op, dp_context context, const dp_value *arguments) {
    DP_READING_KERNELS;
    const dp_kernel *kernel =
        dp_slot_beneath(op, dp_highest_key(context.keys & DP_BACKEND_KEYS), NULL);
    if (!kernel || kernel->key >= DP_KEY_AUTOGRAD_CPU) return dp_cpu();
    const dp_device device = dp_device_of_call(op, context.keys, arguments);
    return dp_has_no_values(device) ? dp_cpu() : device;
}
