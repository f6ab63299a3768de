/* The tools' environment variables, and what they report at exit. */
#include "core/error.h"
#include "core/lock.h"
#include "debug/dot.h"
#include "debug/escape.h"
#include "debug/frames.h"
#include "debug/output.h"
#include "profile/recording.h"
#include <limits.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

enum { DEFAULT_ROW_LIMIT = 25 };

typedef struct path {
    char text[PATH_MAX]; /* empty for none */
} path;

typedef struct profile_settings {
    bool wants_table, wants_nvtx;
    unsigned flags;
    dp_row_order order;
    int row_limit;
    path timeline;
} profile_settings;

static pid_t reporter; /* a forked child reports nothing */
static profile_settings profiling;
static atomic_bool is_profiling;
static bool lists_leaks;
static path used_ops, dot;

/* They name files to write, so a setuid program must not heed them. */
static const char *setting(const char *variable) {
    const char *value = secure_getenv(variable);
    return value && *value && strcmp(value, "0") != 0 ? value : NULL;
}

static void refuse(const char *variable, const char *value, const char *valid) {
    char escaped[128];
    fprintf(stderr, "libdispatch: %s=%s is ignored; it takes %s\n", variable,
            dp_escape_text(escaped, sizeof escaped, value), valid);
}

/* `%p` stands for the process's number. */
static void expand(path *to, const char *from, size_t length) {
    for (const char *end = from + length; from < end; from++) {
        const bool is_mark = from[0] == '%' && from + 1 < end && from[1] == 'p';
        if (is_mark) dp_append(to->text, sizeof to->text, "%d", getpid());
        else dp_append(to->text, sizeof to->text, "%c", *from);
        from += is_mark;
    }
}

/* A relative path is kept with its folder, which the host may have left by the time it is used. */
static bool read_path(path *to, const char *value, size_t length) {
    *to->text = '\0';
    if (value && *value != '/' && getcwd(to->text, sizeof to->text - 1))
        dp_append(to->text, sizeof to->text, "/");
    if (value) expand(to, value, length);
    return value != NULL;
}

static bool read_path_from(path *to, const char *variable) {
    const char *value = setting(variable);
    return read_path(to, value, value ? strlen(value) : 0);
}

/* Moves to the next item of a list that commas separate, and gives its length; 0 at the end. */
static size_t next_item(const char **item, size_t length) {
    *item += length + strspn(*item + length, ", ");
    length = strcspn(*item, ",");
    while (length > 0 && (*item)[length - 1] == ' ') length--;
    return length;
}

/* The index of the item among some words, or -1. */
static int index_among(const char *item, size_t length, const char *const *words) {
    for (int i = 0; words[i]; i++)
        if (strlen(words[i]) == length && memcmp(item, words[i], length) == 0) return i;
    return -1;
}

#define INDEX_AMONG(item, length, ...)                                                             \
    index_among(item, length, (const char *const[]){__VA_ARGS__, NULL})

static void read_trace(void) {
    const char *value = setting("DISPATCH_TRACE");
    const int level = value ? INDEX_AMONG(value, strlen(value), "0", "1", "2")
                            : setting("TORCH_SHOW_DISPATCH_TRACE") != NULL;
    if (level < 0) refuse("DISPATCH_TRACE", value, "0, 1 or 2");
    else dp_set_trace(level);
    path file;
    if (level > 0 && read_path_from(&file, "DISPATCH_TRACE_FILE") &&
        dp_set_trace_file(file.text) != DP_OK)
        dp_complain("DISPATCH_TRACE_FILE");
    if (dp_set_trace_filter(setting("DISPATCH_TRACE_FILTER")) != DP_OK)
        dp_complain("DISPATCH_TRACE_FILTER");
}

static void read_checks(void) {
    const char *value = setting("DISPATCH_CHECK"), *item = value;
    unsigned checks = 0;
    for (size_t length = 0; item && (length = next_item(&item, length));) {
        const int index = INDEX_AMONG(item, length, "nan", "cpu", "sync", "leaks");
        if (index < 0) {
            refuse("DISPATCH_CHECK", value, "any of nan, cpu, sync and leaks, with commas between");
            return;
        }
        checks |= 1U << index;
    }
    dp_set_checks(checks);
    lists_leaks = checks & DP_CHECK_LEAKS;
}

static bool read_row_limit(const char *digits, size_t length) {
    if (length == 0 || length > 6 || strspn(digits, "0123456789") != length) return false;
    profiling.row_limit = (int)strtol(digits, NULL, 10);
    return true;
}

static bool take_prefix(const char **item, size_t *length, const char *prefix) {
    if (strncmp(*item, prefix, strlen(prefix)) != 0) return false;
    *item += strlen(prefix);
    *length -= strlen(prefix);
    return true;
}

static bool read_profile_item(const char *item, size_t length) {
    const char *extension = memrchr(item, '.', length);
    if (extension && INDEX_AMONG(extension, (size_t)(item + length - extension), ".json") == 0)
        return read_path(&profiling.timeline, item, length);
    if (take_prefix(&item, &length, "rows=")) return read_row_limit(item, length);
    if (take_prefix(&item, &length, "sort=")) {
        const int order =
            INDEX_AMONG(item, length, "time", "cpu", "self", "cuda", "calls", "memory");
        profiling.order = (dp_row_order)order;
        return order >= 0;
    }
    switch (INDEX_AMONG(item, length, "1", "nvtx", "events")) {
    case 0: return profiling.wants_table = true;
    case 1: return profiling.wants_nvtx = true;
    case 2: profiling.flags |= DP_PROFILE_EVENTS; return true;
    default: return false;
    }
}

static void report_profile(void) {
    if (getpid() != reporter || !atomic_exchange(&is_profiling, false)) return;
    DP_KEEP_ERROR;
    dp_profile *profile = dp_stop_recording(report_profile);
    if (*profiling.timeline.text &&
        dp_profile_write_timeline(profile, profiling.timeline.text) != DP_OK) {
        dp_complain("DISPATCH_PROFILE");
        profiling.wants_table = true; /* so that the run is not lost */
    }
    if (profiling.wants_table &&
        dp_profile_write_table(profile, NULL, profiling.order, profiling.row_limit) != DP_OK)
        dp_complain("DISPATCH_PROFILE");
    dp_profile_destroy(profile);
}

static void read_profile(void) {
    const char *value = setting("DISPATCH_PROFILE"), *item = value;
    if (!value) return;
    profiling.row_limit = DEFAULT_ROW_LIMIT;
    for (size_t length = 0; (length = next_item(&item, length));) {
        if (read_profile_item(item, length)) continue;
        refuse("DISPATCH_PROFILE", value,
               "any of 1, FILE.json, nvtx, events, rows=N and "
               "sort=time|cpu|self|cuda|calls|memory, with commas between");
        return;
    }
    if (profiling.wants_nvtx && dp_set_nvtx(true) != DP_OK) dp_complain("DISPATCH_PROFILE");
    if (*profiling.timeline.text) profiling.flags |= DP_PROFILE_TIMELINE;
    else if (!profiling.wants_nvtx) profiling.wants_table = true;
    if (!profiling.wants_table && !*profiling.timeline.text) return;
    is_profiling = dp_start_recording(profiling.flags, report_profile) == DP_OK;
    if (!is_profiling) dp_complain("DISPATCH_PROFILE");
}

void dp_read_debug_settings(void) {
    static bool has_begun;
    if (!(__atomic_load_n(&dp_watching, __ATOMIC_ACQUIRE) & DP_WATCH_UNREAD)) return;
    DP_LOCKED(DP_LOCK_PLUGINS);
    if (has_begun) return; /* also for the setters, calling back */
    has_begun = true;
    DP_KEEP_ERROR;
    reporter = getpid();
    read_trace();
    read_checks();
    read_profile();
    read_path_from(&used_ops, "DISPATCH_USED_OPS");
    if (read_path_from(&dot, "DISPATCH_DOT")) dp_draw_next_backward(dot.text);
    dp_watch(DP_WATCH_UNREAD, 0);
}

/* After the host's own handlers and destructors, which may release tensors. */
__attribute__((destructor(101))) static void report(void) {
    if (getpid() != reporter) return;
    report_profile();
    if (lists_leaks && dp_write_live_tensors(NULL) != DP_OK) dp_complain("DISPATCH_CHECK");
    if (*used_ops.text && dp_write_used_ops(used_ops.text) != DP_OK) {
        dp_complain("DISPATCH_USED_OPS");
        dp_write_used_ops(NULL);
    }
}
