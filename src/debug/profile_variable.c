#include "debug/profile_variable.h"

#include "base/error.h"
#include "base/output.h"
#include "debug/variables.h"
#include "profile/recording.h"
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

enum { DEFAULT_ROW_LIMIT = 25 };

typedef struct profile_settings {
    bool wants_table, wants_modules, wants_nvtx;
    unsigned flags;
    dp_row_order order;
    int row_limit;
    dp_path timeline;
} profile_settings;

static pid_t recorder; /* a forked child reports nothing */
static profile_settings profiling;
static atomic_bool is_profiling;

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
    if (extension && DP_INDEX_AMONG(extension, (size_t)(item + length - extension), ".json") == 0)
        return dp_read_path(&profiling.timeline, item, length);
    if (take_prefix(&item, &length, "rows=")) return read_row_limit(item, length);
    if (take_prefix(&item, &length, "sort=")) {
        const int order =
            DP_INDEX_AMONG(item, length, "time", "cpu", "self", "cuda", "calls", "memory", "peak");
        profiling.order = (dp_row_order)order;
        return order >= 0;
    }
    switch (DP_INDEX_AMONG(item, length, "1", "nvtx", "events", "modules")) {
    case 0: return profiling.wants_table = true;
    case 1: return profiling.wants_nvtx = true;
    case 2: profiling.flags |= DP_PROFILE_EVENTS; return true;
    case 3: return profiling.wants_modules = profiling.wants_table = true;
    default: return false;
    }
}

void dp_report_profile(void) {
    if (getpid() != recorder || !atomic_exchange(&is_profiling, false)) return;
    DP_PRESERVE_ERROR;
    dp_profile *profile = dp_stop_recording(dp_report_profile);
    if (*profiling.timeline.text &&
        dp_profile_write_timeline(profile, profiling.timeline.text) != DP_OK) {
        dp_warn_about_variable("DISPATCH_PROFILE");
        profiling.wants_table = true; /* so that the run is not lost */
    }
    if (profiling.wants_table &&
        (profiling.wants_modules ? dp_profile_write_modules : dp_profile_write_table)(
            profile, NULL, profiling.order, profiling.row_limit) != DP_OK)
        dp_warn_about_variable("DISPATCH_PROFILE");
    dp_profile_destroy(profile);
}

void dp_read_profile_variable(void) {
    const char *value = dp_getenv("DISPATCH_PROFILE"), *item = value;
    if (!value) return;
    recorder = getpid();
    profiling.row_limit = DEFAULT_ROW_LIMIT;
    for (size_t length = 0; (length = dp_next_item(&item, length));) {
        if (read_profile_item(item, length)) continue;
        dp_warn_invalid_variable("DISPATCH_PROFILE", value,
                                 "any of 1, FILE.json, nvtx, events, modules, rows=N and "
                                 "sort=time|cpu|self|cuda|calls|memory|peak, with commas between");
        return;
    }
    if (profiling.wants_nvtx && dp_set_nvtx(true) != DP_OK)
        dp_warn_about_variable("DISPATCH_PROFILE");
    if (*profiling.timeline.text) profiling.flags |= DP_PROFILE_TIMELINE;
    else if (!profiling.wants_nvtx) profiling.wants_table = true;
    if (!profiling.wants_table && !*profiling.timeline.text) return;
    is_profiling = dp_start_recording(profiling.flags, dp_report_profile) == DP_OK;
    if (!is_profiling) dp_warn_about_variable("DISPATCH_PROFILE");
}
