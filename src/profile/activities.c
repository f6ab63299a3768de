/* Timing a device by what its backend observes. The backend tells of a launch on the launching
 * thread, where the open spans say whose it is, and of its times later and on any thread. */
#include "profile/activities.h"

#include "base/host_memory.h"
#include "base/lock.h"
#include "profile/recording.h"
#include "profile/spans.h"
#include <stdlib.h>

/* Launches are numbered with gaps, so there are more places than launches. */
enum { MOST_LAUNCHES = 1 << 16, PLACES = 1 << 20 };

typedef struct launch {
    uint32_t number;
    dp_owners owners;
} launch;

/* Under DP_LOCK_PROFILE. Each new launch replaces the oldest. */
static struct launches {
    launch latest[MOST_LAUNCHES];
    uint16_t next, places[PLACES];
} * launches;

static void note_launch(uint32_t number) {
    const launch made = {number, dp_owners_from(0)};
    DP_LOCKED(DP_LOCK_PROFILE);
    if (!launches) return;
    launches->places[number % PLACES] = launches->next;
    launches->latest[launches->next++] = made;
}

static void note_activity(const dp_activity *activity) {
    DP_LOCKED(DP_LOCK_PROFILE);
    dp_profile *profile = dp_the_recording.profile;
    if (!profile || !launches) return;
    const launch *origin = &launches->latest[launches->places[activity->launch % PLACES]];
    const bool is_known = origin->number == activity->launch;
    const bool is_owned = is_known && dp_profile_of(origin->owners.serial);
    profile->losses[DP_LOST_TIMES] += !is_known;

    const int64_t duration = activity->end - activity->start;
    const dp_row_index row =
        dp_row_for(profile, activity->is_copy ? DP_ROW_COPY : DP_ROW_KERNEL, activity->name);
    profile->rows[row].calls++;
    profile->rows[row].device_total += duration;
    if (is_owned) dp_add_device_time(profile, &origin->owners, duration);
    const dp_track track = {activity->device, (int32_t)activity->stream};
    dp_add_interval(profile, (dp_interval){activity->start, activity->end, track, row,
                                           is_owned ? origin->owners.cause : DP_OTHER_ROW});
}

static void note_loss(int64_t count) {
    DP_LOCKED(DP_LOCK_PROFILE);
    if (dp_the_recording.profile) dp_the_recording.profile->losses[DP_LOST_TIMES] += count;
}

static dp_status make_room(void) {
    DP_LOCKED(DP_LOCK_PROFILE);
    if (!launches) launches = dp_alloc_record(sizeof *launches);
    return dp_status_of(launches);
}

dp_status dp_start_observing(const dp_backend *backend) {
    static const dp_observer observer = {note_launch, note_activity, note_loss};
    DP_TRY(make_room());
    return backend->start_observing(&observer);
}

void dp_forget_launches(void) {
    DP_LOCKED(DP_LOCK_PROFILE);
    free(launches);
    launches = NULL;
}
