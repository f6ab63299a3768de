/* The trace: a line for each kernel entered. It is written before the kernel runs and is not
 * buffered, so after a crash the last line names the culprit. */
#include "debug/trace.h"

#include "base/lock.h"
#include "base/output.h"
#include "base/thread.h"
#include "debug/describe.h"
#include "debug/glob.h"
#include "debug/hooks.h"
#include "device/device.h"
#include "dispatch/table.h"
#include <errno.h>
#include <fcntl.h>
#include <libdispatch/kernel/cpu.h>
#include <libdispatch/kernel/inspect.h>
#include <stdlib.h>
#include <unistd.h>

/* Under DP_LOCK_TRACE. */
static int file = -1; /* for standard error */
static char *filter;

static bool is_wanted(const char *name) {
    DP_LOCKED(DP_LOCK_TRACE);
    return !filter || dp_name_matches(name, filter);
}

/* In one write, so that not even the lines of several processes mix; and past stdio, whose lock the
 * host may hold while it waits for ours. */
static void put(dp_report *line) {
    char *end = strchr(line->text, '\0');
    *end++ = '\n';
    DP_LOCKED(DP_LOCK_TRACE);
    for (const char *rest = line->text; rest < end;) {
        const ssize_t count = write(file < 0 ? STDERR_FILENO : file, rest, (size_t)(end - rest));
        if (count > 0) rest += count;
        else if (count == 0 || errno != EINTR) return;
    }
}

static void describe_keys(dp_report *line, dp_keys keys) {
    /* Each call carries the CPU's key, whatever its tensors are. */
    if (keys & DP_BACKEND_KEYS & ~DP_KEY_BIT(DP_KEY_CPU)) keys &= ~DP_KEY_BIT(DP_KEY_CPU);
    for (const char *before = " | keys "; keys; before = ", ") {
        DP_APPEND(line, "%s%s", before, dp_key_name(dp_highest_key(keys)));
        keys &= ~DP_KEY_BIT(dp_highest_key(keys));
    }
}

static void describe_details(dp_report *line, const dp_frame *frame) {
    const dp_work *call = &frame->work;
    describe_keys(line, call->context.keys);
    const dp_device device = dp_device_of_call(call->op, call->context.keys, call->arguments);
    if (device.type != DP_CPU && device.type != DP_META)
        DP_APPEND(line, " | stream %d", dp_current_stream_on(dp_state_of(device))->number);
    DP_APPEND(line, " | thread %d", dp_system_thread_id());
    while (frame && !frame->work.node) frame = frame->parent;
    if (frame) DP_APPEND(line, " | node %s", frame->work.name);
    int number;
    const char *entry = dp_op_place(call->op, &number);
    if (entry) DP_APPEND(line, " | %s:%d", entry, number);
    DP_APPEND(line, " | (");
    dp_describe_arguments(line, call->op, call->arguments);
    DP_APPEND(line, ")");
}

void dp_trace_entry(const dp_frame *frame) {
    const dp_work *call = &frame->work;
    if (!is_wanted(call->name)) return;
    dp_report line = {""};
    DP_APPEND(&line, "[Dispatch] %*s%s -> DispatchKey::%s -> %s", 2 * frame->depth, "", call->name,
              dp_key_name(dp_highest_key(call->context.keys)), call->context.kernel->name);
    if (frame->parent && frame->parent->work.is_module)
        DP_APPEND(&line, " | module %s", frame->parent->work.name);
    if (frame->tools & DP_WATCH_PATHS) describe_details(&line, frame);
    put(&line);
}

void dp_trace_path(const dp_frame *frame) {
    if (!(frame->tools & DP_WATCH_PATHS) || !is_wanted(frame->work.name)) return;
    dp_report line = {""};
    DP_APPEND(&line, "[Dispatch] %*spath of %s: %s | thread %d", 2 * frame->depth + 2, "",
              frame->work.context.kernel->name, frame->path, dp_system_thread_id());
    put(&line);
}

void dp_trace_failure(const dp_frame *frame, const char *name, const char *text) {
    if (!is_wanted(name)) return;
    dp_report line = {""};
    DP_APPEND(&line, "[Dispatch] %*s%s", frame ? 2 * (frame->depth + (frame->work.op != NULL)) : 0,
              "", text);
    if (dp_is_watching(DP_WATCH_PATHS)) DP_APPEND(&line, " | thread %d", dp_system_thread_id());
    put(&line);
}

dp_status dp_set_trace(int level) {
    static const unsigned tools[] = {0, DP_WATCH_TRACE, DP_WATCH_TRACE | DP_WATCH_PATHS};
    if (level < 0 || level >= DP_COUNT(tools))
        return dp_fail_in(__func__, DP_ERROR_ARGUMENT, "level is %d; it must be 0, 1 or 2", level);
    dp_read_debug_settings();
    dp_watch(tools[2], tools[level]);
    /* Kernels then ask for the instruction set each time, which is how the trace learns of it. */
    if (tools[level] & DP_WATCH_PATHS) __atomic_store_n(&dp_known_isa, -1, __ATOMIC_SEQ_CST);
    return DP_OK;
}

int dp_trace_level(void) {
    dp_read_debug_settings();
    return dp_is_watching(DP_WATCH_TRACE) + dp_is_watching(DP_WATCH_PATHS);
}

dp_status dp_set_trace_filter(const char *globs) {
    dp_read_debug_settings();
    char *copy = globs ? strdup(globs) : NULL;
    if (globs && !copy) return dp_fail_in(__func__, DP_ERROR_MEMORY, "out of host memory");
    DP_LOCKED(DP_LOCK_TRACE);
    free(filter);
    filter = copy;
    return DP_OK;
}

/* It is emptied, and then appended to, as a forked child may do too. */
dp_status dp_set_trace_file(const char *path) {
    dp_read_debug_settings();
    const int opened =
        path ? open(path, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0666) : -1;
    if (path && opened < 0) return dp_status_from(__func__, dp_fail_to_write(path));
    DP_LOCKED(DP_LOCK_TRACE);
    if (file >= 0) close(file);
    file = opened;
    return DP_OK;
}
