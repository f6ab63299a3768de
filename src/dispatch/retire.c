/* See Note [Retired kernels]. */
#include "dispatch/retire.h"

#include "base/host_memory.h"
#include "dispatch/table.h"
#include <stdlib.h>

enum {
    SHARD_COUNT = 16, /* so that threads seldom share a cache line */
    BATCH_SIZE = 128, /* so that a second dp_unregister seldom meets a reused address */
};

static struct { _Alignas(DP_ALIGNMENT) int64_t readers[2]; } shards[SHARD_COUNT];

static int phase; /* the count that new readers join */

/* Under DP_LOCK_REGISTRY. By how many counts have been seen at 0 since they were retired. */
static dp_registration *batches[2];
static int newly_retired;

dp_reader dp_begin_reading(void) {
    int64_t *readers = shards[dp_this_thread.scopes % SHARD_COUNT].readers;
    readers += __atomic_load_n(&phase, __ATOMIC_RELAXED);
    __atomic_fetch_add(readers, 1, __ATOMIC_ACQUIRE);
    return (dp_reader){readers};
}

void dp_end_reading(const dp_reader *reader) {
    __atomic_fetch_sub(reader->count, 1, __ATOMIC_RELEASE);
}

/* Each look is a write, so a reader that comes after it sees what has been unlinked. */
static bool has_readers(int count) {
    for (int shard = 0; shard < SHARD_COUNT; shard++)
        if (__atomic_fetch_add(&shards[shard].readers[count], 0, __ATOMIC_ACQ_REL)) return true;
    return false;
}

void dp_retire_registration(dp_registration *registration) {
    registration->previous = batches[0];
    batches[0] = registration;
    if (newly_retired < BATCH_SIZE) newly_retired++;
    if (newly_retired < BATCH_SIZE || has_readers(!phase)) return;
    while (batches[1]) {
        dp_registration *expired = batches[1];
        batches[1] = expired->previous;
        free(expired);
    }
    batches[1] = batches[0];
    batches[0] = NULL;
    newly_retired = 0;
    __atomic_store_n(&phase, !phase, __ATOMIC_RELAXED);
}
