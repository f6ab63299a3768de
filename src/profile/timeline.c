/* A profile as a Chrome trace. Its "processes" are the host and each device, and its "threads" are
 * the host's threads and the device's streams. */
#include "base/error.h"
#include "base/json_escape.h"
#include "base/output.h"
#include "profile/profile.h"
#include <inttypes.h>
#include <libdispatch/kernel/backend.h>
#include <libdispatch/kernel/tensor.h>

static int process_of(dp_device device) {
    return 1 + (device.type - DP_CPU) * DP_MAX_DEVICES + device.index;
}

/* A viewer may take a thread's number to be unique among all processes, and 0 to be special. */
static int64_t thread_of(dp_track track) {
    enum { ABOVE_THREADS = 1 << 22, MOST_STREAMS = 1 << 20 };
    if (track.device.type == DP_CPU) return track.number;
    return ABOVE_THREADS + (int64_t)process_of(track.device) * MOST_STREAMS + track.number;
}

static void put_track(FILE *file, dp_track track, bool is_first_of_device) {
    const int process = process_of(track.device);
    if (is_first_of_device)
        fprintf(file,
                "{\"ph\":\"M\",\"name\":\"process_name\",\"pid\":%d,\"args\":{\"name\":\"%s\"}},\n",
                process, dp_device_text(track.device).text);
    fprintf(file,
            "{\"ph\":\"M\",\"name\":\"thread_name\",\"pid\":%d,\"tid\":%" PRId64
            ",\"args\":{\"name\":\"%s %d\"}},\n",
            process, thread_of(track), track.device.type == DP_CPU ? "thread" : "stream",
            track.number);
}

/* Not by %f, which follows the host's locale. */
static void put_microseconds(FILE *file, const char *key, int64_t nanoseconds) {
    nanoseconds = dp_max_i64(nanoseconds, 0);
    fprintf(file, ",\"%s\":%" PRId64 ".%03d", key, nanoseconds / 1000, (int)(nanoseconds % 1000));
}

static void put_interval(FILE *file, const dp_profile *profile, const dp_interval *interval) {
    static const char *const categories[] = {
        [DP_ROW_OPERATOR] = "operator", [DP_ROW_NODE] = "node", [DP_ROW_RANGE] = "range",
        [DP_ROW_KERNEL] = "kernel",     [DP_ROW_COPY] = "copy", [DP_ROW_MODULE] = "module"};
    const dp_profile_row *row = &profile->rows[interval->row];
    fputs("{\"ph\":\"X\",\"name\":\"", file);
    dp_put_json_escaped(file, row->name);
    fprintf(file, "\",\"cat\":\"%s\",\"pid\":%d,\"tid\":%" PRId64, categories[row->kind],
            process_of(interval->track.device), thread_of(interval->track));
    put_microseconds(file, "ts", interval->start - profile->start);
    put_microseconds(file, "dur", interval->end - interval->start);
    if (interval->cause != DP_OTHER_ROW) {
        fputs(",\"args\":{\"launched by\":\"", file);
        dp_put_json_escaped(file, profile->rows[interval->cause].name);
        fputs("\"}", file);
    }
    fputc('}', file);
}

static dp_status print_timeline(FILE *file, const void *subject) {
    const dp_profile *profile = subject;
    fputs("{\"traceEvents\":[\n", file);
    for (int64_t i = 0; i < profile->interval_count; i++) {
        const dp_interval *interval = &profile->intervals[i];
        const bool is_new_device =
            i == 0 || !dp_same_device(interval->track.device, interval[-1].track.device);
        if (i > 0) fputs(",\n", file);
        if (is_new_device || interval->track.number != interval[-1].track.number)
            put_track(file, interval->track, is_new_device);
        put_interval(file, profile, interval);
    }
    fputs("\n],\"displayTimeUnit\":\"ns\",\"otherData\":{\"devices timed by\":\"", file);
    dp_put_json_escaped(file, profile->method.text);
    fputs("\",\"dropped\":[", file);
    for (int loss = 0, said = 0; loss < DP_LOSS_COUNT; loss++)
        if (profile->losses[loss])
            fprintf(file, "%s\"%s\"", said++ ? "," : "", dp_loss_text(profile, (dp_loss)loss).text);
    fputs("]}}\n", file);
    return DP_OK;
}

dp_status dp_profile_write_timeline(const dp_profile *profile, const char *path) {
    if (!profile) return dp_fail_on_null(__func__, "profile");
    if (!(profile->flags & DP_PROFILE_TIMELINE))
        return dp_fail_in(__func__, DP_ERROR_ARGUMENT,
                          "the profile was started without DP_PROFILE_TIMELINE");
    return dp_status_from(__func__, dp_print_to(path, print_timeline, profile));
}
