#include "profile/profile.h"

#include "base/error.h"
#include "base/host_memory.h"
#include <inttypes.h>
#include <stdlib.h>

enum { LONGEST_NAME = 1024, FIRST_INTERVAL_ROOM = 4096 };

dp_profile *dp_new_profile(unsigned flags) {
    dp_profile *profile = dp_alloc_record(sizeof *profile);
    if (!profile) return NULL;
    profile->flags = flags;
    profile->rows[profile->row_count++] = (dp_profile_row){.name = "(other)", .kind = DP_ROW_RANGE};
    return profile;
}

void dp_profile_destroy(dp_profile *profile) {
    if (!profile) return;
    for (int i = DP_OTHER_ROW + 1; i < profile->row_count; i++) free((char *)profile->rows[i].name);
    free(profile->intervals);
    free(profile);
}

static uint32_t hash_of(const char *name) {
    uint32_t hash = 0;
    for (int i = 0; i < LONGEST_NAME && name[i]; i++) hash = hash * 33 + (unsigned char)name[i];
    return hash * 2654435761U >> 16;
}

dp_row_index dp_row_for(dp_profile *profile, dp_row_kind kind, const char *name) {
    dp_row_index *bucket;
    for (uint32_t at = hash_of(name); *(bucket = &profile->buckets[at % (2 * DP_MOST_ROWS)]);
         at++) {
        const dp_profile_row *row = &profile->rows[*bucket];
        if (row->kind == kind && strncmp(row->name, name, LONGEST_NAME) == 0) return *bucket;
    }
    const bool has_room = profile->row_count < DP_MOST_ROWS &&
                          (kind != DP_ROW_RANGE || profile->range_count < DP_MOST_RANGE_NAMES) &&
                          (kind != DP_ROW_MODULE || profile->module_count < DP_MOST_MODULES);
    const char *copy = has_room ? strndup(name, LONGEST_NAME) : NULL;
    if (!copy) {
        profile->losses[DP_LOST_NAMES]++;
        return DP_OTHER_ROW;
    }
    profile->range_count += kind == DP_ROW_RANGE;
    profile->module_count += kind == DP_ROW_MODULE;
    profile->rows[profile->row_count] = (dp_profile_row){.name = copy, .kind = kind};
    return *bucket = (dp_row_index)profile->row_count++;
}

static void make_room(dp_profile *profile) {
    const int64_t room =
        dp_min_i64(dp_max_i64(2 * profile->interval_room, FIRST_INTERVAL_ROOM), DP_MOST_INTERVALS);
    dp_interval *intervals = realloc(profile->intervals, (size_t)room * sizeof *intervals);
    if (!intervals) return;
    profile->intervals = intervals;
    profile->interval_room = room;
}

void dp_add_interval(dp_profile *profile, dp_interval interval) {
    if (!(profile->flags & DP_PROFILE_TIMELINE)) return;
    int64_t *lost = &profile->losses[DP_LOST_INTERVALS];
    if (profile->interval_count == profile->interval_room &&
        profile->interval_room < DP_MOST_INTERVALS && !*lost)
        make_room(profile);
    if (profile->interval_count < profile->interval_room)
        profile->intervals[profile->interval_count++] = interval;
    else if (++*lost, profile->intervals)
        profile->intervals[(*lost - 1) % profile->interval_room] = interval;
}

/* Of two that start together the longer comes first, since it holds the other. */
static int in_order(const void *first, const void *second) {
    const dp_interval *a = first, *b = second;
    const int64_t differences[] = {
        a->track.device.type - b->track.device.type, a->track.device.index - b->track.device.index,
        (int64_t)a->track.number - b->track.number, a->start - b->start, b->end - a->end};
    for (int i = 0; i < DP_COUNT(differences); i++)
        if (differences[i]) return differences[i] < 0 ? -1 : 1;
    return 0;
}

void dp_close_profile(dp_profile *profile) {
    if (profile->intervals)
        qsort(profile->intervals, (size_t)profile->interval_count, sizeof(dp_interval), in_order);
}

const dp_profile_row *dp_profile_row_at(const dp_profile *profile, int index) {
    if (!profile) dp_fail_on_null(__func__, "profile");
    if (!profile || index < 0) return NULL;
    const int first = profile->losses[DP_LOST_NAMES] ? DP_OTHER_ROW : DP_OTHER_ROW + 1;
    return index < profile->row_count - first ? &profile->rows[first + index] : NULL;
}

int64_t dp_profile_dropped(const dp_profile *profile) {
    if (!profile) {
        dp_fail_on_null(__func__, "profile");
        return -1;
    }
    int64_t count = 0;
    for (dp_loss loss = 0; loss < DP_LOSS_COUNT; loss++) count += profile->losses[loss];
    return count;
}

dp_text dp_loss_text(const dp_profile *profile, dp_loss loss) {
    static const char *const what[DP_LOSS_COUNT] = {
        [DP_LOST_NAMES] =
            "the names of calls that are summed as (other), since there were too many",
        [DP_LOST_DEPTH] = "calls and ranges that were nested too deeply",
        [DP_LOST_INTERVALS] = "the oldest calls of the timeline; the sums have them all",
        [DP_LOST_TIMES] = "times on a device, or the calls that they belong to",
    };
    dp_text words = {""};
    if (profile->losses[loss])
        dp_append(words.text, sizeof words.text, "dropped %" PRId64 ": %s", profile->losses[loss],
                  what[loss]);
    return words;
}
