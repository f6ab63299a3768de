/* The tools' environment variables, and what they report at exit. */
#include "base/error.h"
#include "base/lock.h"
#include "base/output.h"
#include "debug/dot.h"
#include "debug/frames.h"
#include "debug/hooks.h"
#include "debug/profile_variable.h"
#include "debug/variables.h"
#include "dispatch/table.h"
#include <unistd.h>

static pid_t reporter; /* a forked child reports nothing */
static bool lists_leaks;
static dp_path used_ops, dot;

static void read_trace(void) {
    const char *value = dp_getenv("DISPATCH_TRACE");
    const int level = value ? DP_INDEX_AMONG(value, strlen(value), "0", "1", "2")
                            : dp_getenv("TORCH_SHOW_DISPATCH_TRACE") != NULL;
    if (level < 0) dp_warn_invalid_variable("DISPATCH_TRACE", value, "0, 1 or 2");
    else dp_set_trace(level);
    dp_path file;
    if (level > 0 && dp_read_path_from(&file, "DISPATCH_TRACE_FILE") &&
        dp_set_trace_file(file.text) != DP_OK)
        dp_warn_about_variable("DISPATCH_TRACE_FILE");
    if (dp_set_trace_filter(dp_getenv("DISPATCH_TRACE_FILTER")) != DP_OK)
        dp_warn_about_variable("DISPATCH_TRACE_FILTER");
}

static void read_checks(void) {
    const char *value = dp_getenv("DISPATCH_CHECK"), *item = value;
    unsigned checks = 0;
    for (size_t length = 0; item && (length = dp_next_item(&item, length));) {
        const int index = DP_INDEX_AMONG(item, length, "nan", "cpu", "sync", "leaks", "errors");
        if (index < 0) {
            dp_warn_invalid_variable(
                "DISPATCH_CHECK", value,
                "any of nan, cpu, sync, leaks and errors, with commas between");
            return;
        }
        checks |= 1U << index;
    }
    dp_set_checks(checks);
    lists_leaks = checks & DP_CHECK_LEAKS;
}

void dp_read_debug_settings(void) {
    static bool has_begun;
    if (!(__atomic_load_n(&dp_watching, __ATOMIC_ACQUIRE) & DP_WATCH_UNREAD)) return;
    DP_LOCKED(DP_LOCK_PLUGINS);
    if (has_begun) return; /* also for the setters, calling back */
    has_begun = true;
    DP_PRESERVE_ERROR;
    reporter = getpid();
    read_trace();
    read_checks();
    dp_read_profile_variable();
    dp_read_path_from(&used_ops, "DISPATCH_USED_OPS");
    if (dp_read_path_from(&dot, "DISPATCH_DOT")) dp_draw_next_backward(dot.text);
    dp_watch(DP_WATCH_UNREAD, 0);
}

/* After the host's own handlers and destructors, which may release tensors. */
__attribute__((destructor(101))) static void report(void) {
    if (getpid() != reporter) return;
    dp_report_profile();
    if (lists_leaks && dp_write_live_tensors(NULL) != DP_OK)
        dp_warn_about_variable("DISPATCH_CHECK");
    if (*used_ops.text && dp_write_used_ops(used_ops.text) != DP_OK) {
        dp_warn_about_variable("DISPATCH_USED_OPS");
        dp_write_used_ops(NULL);
    }
}
