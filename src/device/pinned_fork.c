#include "device/pinned_fork.h"

#include "device/device.h"
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

typedef struct snapshot {
    char *start, *copy; /* the second is MAP_FAILED if there was no memory for it */
    size_t bytes;
    struct snapshot *next;
} snapshot;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER; /* held across a fork, over the rest */
static snapshot *snapshots;
static bool is_child; /* whose copies are private, and which pins no more */

static void take_snapshot(const dp_block *segment) {
    size_t bytes = 0; /* to the end of the last block in use */
    for (const dp_block *each = segment; each; each = each->after)
        if (!each->is_free) bytes = (size_t)(each->data - segment->data) + each->bytes;
    snapshot *taken = bytes ? malloc(sizeof *taken) : NULL;
    if (!taken) return;
    const size_t page = (size_t)getpagesize(), before = (uintptr_t)segment->data % page;
    bytes = (before + bytes + page - 1) / page * page;
    char *copy = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *taken = (snapshot){segment->data - before, copy, bytes, snapshots};
    snapshots = taken;
    if (copy != MAP_FAILED) memcpy(copy, taken->start, bytes);
}

/* The capture lock keeps the segments from being freed, and their addresses reused, before the
 * fork. */
static void before_fork(void) {
    pthread_mutex_lock(&mutex);
    if (is_child) return;
    dp_lock_for_capture(&dp_process_capture_lock);
    for (dp_device_type type = DP_CUDA; type <= DP_PRIVATE_USE_1; type++) {
        const dp_pool *pool = dp_loaded_pinned_pool(type);
        if (!pool || !pool->heap->state->backend->is_pinned_shared) continue;
        DP_LOCK_HEAP(pool->heap);
        for (const dp_block *each = pool->heap->segments; each; each = each->next_segment)
            take_snapshot(each);
    }
}

static void in_parent(void) {
    for (snapshot *each; (each = snapshots); free(each)) {
        snapshots = each->next;
        if (each->copy != MAP_FAILED) munmap(each->copy, each->bytes);
    }
    if (!is_child) dp_unlock_for_capture(&dp_process_capture_lock);
    pthread_mutex_unlock(&mutex);
}

/* A fork cannot be failed from here. Without its copy, the child at least cannot write. */
static void in_child(void) {
    for (snapshot *each; (each = snapshots); free(each)) {
        snapshots = each->next;
        if (each->copy == MAP_FAILED ||
            mremap(each->copy, each->bytes, each->bytes, MREMAP_MAYMOVE | MREMAP_FIXED,
                   each->start) == MAP_FAILED)
            mprotect(each->start, each->bytes, PROT_READ);
    }
    if (!is_child) dp_unlock_for_capture(&dp_process_capture_lock);
    is_child = true;
    pthread_mutex_unlock(&mutex);
}

static void add_handlers(void) {
    pthread_atfork(before_fork, in_parent, in_child);
}

void dp_copy_pinned_at_forks(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, add_handlers);
}
