#include "device/caching_allocator.h"

#include "base/host_memory.h"
#include "device/device.h"
#include "device/host_capture.h"
#include "device/stream_uses.h"
#include <inttypes.h>
#include <libdispatch/kernel/error.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MIB ((size_t)1 << 20)
#define GRANULE ((size_t)512)
#define SMALL_SEGMENT (2 * MIB)
#define LEAST_LARGE_SEGMENT (16 * MIB)

static dp_heap *all_heaps;

static void abandon_busy_heaps(void) {
    for (dp_heap *heap = all_heaps; heap; heap = heap->next) {
        heap->is_abandoned |= pthread_mutex_trylock(&heap->mutex) != 0;
        pthread_mutex_init(&heap->mutex, NULL);
        if (!heap->is_pinned) pthread_mutex_init(&heap->state->capture_state_mutex, NULL);
    }
}

void dp_init_heap(dp_heap *heap, dp_device_state *state, bool is_pinned) {
    pthread_mutex_init(&heap->mutex, NULL);
    heap->state = state;
    heap->is_pinned = is_pinned;
    heap->limit = INT64_MAX;
    heap->next = all_heaps; /* under DP_LOCK_LOADER, which fork takes too */
    all_heaps = heap;
    if (!heap->next) pthread_atfork(NULL, NULL, abandon_busy_heaps);
}

void dp_add_pool(dp_heap *heap, dp_pool *pool) {
    DP_LOCK_HEAP(heap);
    if (!pool->heap) pool->heap = heap; /* an orphan's blocks may be reading it */
    pool->next = heap->pools;
    heap->pools = pool;
}

void dp_add_orphan(dp_pool *pool) {
    pool->graph = NULL;
    pool->is_orphan = true;
    dp_add_pool(pool->heap, pool);
}

static size_t round_up(size_t bytes, size_t multiple) {
    return (bytes + multiple - 1) / multiple * multiple;
}

/* Adds to DP_BYTES_IN_USE or DP_BYTES_RESERVED, and follows it with its peak. */
static void count_bytes(dp_heap *heap, dp_statistic statistic, int64_t change) {
    int64_t *peak = &heap->stats[statistic - DP_BYTES_IN_USE + DP_PEAK_BYTES_IN_USE];
    heap->stats[statistic] += change;
    *peak = dp_max_i64(*peak, heap->stats[statistic]);
}

/* A host that runs ahead of its streams would fill the device with blocks that wait for them. So
 * past a limit it waits for the older blocks, and leaves the newer blocks to keep the streams
 * busy. */
static void collect_waiting(dp_heap *heap, bool wait) {
    const int64_t limit = dp_max_i64(DP_MOST_BYTES_AWAITED, heap->stats[DP_BYTES_IN_USE]);
    int64_t bytes = 0, count = 0; /* of the newer ones that are still waiting */
    for (dp_block **link = &heap->waiting; *link;) {
        dp_block *block = *link;
        if (dp_are_uses_complete(&block->uses, wait || (bytes >= limit && count >= 2))) {
            *link = block->next;
            dp_return_block(block);
        } else {
            bytes += (int64_t)block->bytes;
            count++;
            link = &block->next;
        }
    }
}

static void free_segment(dp_heap *heap, dp_block *segment) {
    const dp_backend *backend = heap->state->backend;
    if (segment->source.free) {
        if (backend->synchronize() != DP_OK) dp_fail_next_wait(heap->state->device);
        segment->source.free(segment->data, segment->bytes, heap->state->device,
                             segment->source.context);
    } else {
        (heap->is_pinned ? backend->free_pinned : backend->free)(segment->data);
    }
    count_bytes(heap, DP_BYTES_RESERVED, -(int64_t)segment->bytes);
    heap->stats[DP_SYSTEM_FREES]++;
    segment->pool->segment_count--;
    dp_block **link = &heap->segments;
    while (*link && *link != segment) link = &(*link)->next_segment;
    if (*link) *link = segment->next_segment;
    free(segment);
}

/* The heap's device is current. */
static void empty_cache(dp_heap *heap, bool only_orphans) {
    collect_waiting(heap, true);
    if (!dp_try_begin_device_sync(heap)) return;
    for (dp_pool **link = &heap->pools, *pool; (pool = *link);) {
        const bool keeps = only_orphans && !pool->is_orphan;
        for (dp_block *each = keeps ? NULL : dp_take_free_segments(pool), *next; each;
             each = next) {
            next = each->next;
            free_segment(heap, each);
        }
        if (pool->is_orphan && pool->segment_count == 0) {
            *link = pool->next;
            free(pool);
        } else {
            link = &pool->next;
        }
    }
    dp_end_device_sync(heap);
}

dp_status dp_empty_heap(dp_heap *heap, bool only_orphans) {
    if (!heap->is_pinned && !only_orphans) dp_run_deferred_frees(heap->state, true);
    DP_DEVICE_GUARD(guard);
    DP_TRY(dp_switch_device(&guard, dp_device_of_heap(heap)));
    DP_LOCK_HEAP(heap);
    if (!heap->is_abandoned) empty_cache(heap, only_orphans);
    return DP_OK;
}

/* A memory checker sees only the driver's allocations, so a cache hides overruns and stale reads
 * from it. With DISPATCH_DEVICE_CACHE=0 each block is an allocation of the very size asked for. */
static bool is_cache_off(void) {
    const char *setting = getenv("DISPATCH_DEVICE_CACHE");
    return setting && strcmp(setting, "0") == 0;
}

/* DP_ERROR_MEMORY comes without a message, because the caller may retry. */
static dp_status ask_source(const dp_heap *heap, size_t bytes, void **data) {
    const dp_backend *backend = heap->state->backend;
    if (bytes > (size_t)dp_max_i64(heap->limit - heap->stats[DP_BYTES_RESERVED], 0))
        return DP_ERROR_MEMORY;
    if (!heap->source.allocate)
        return (heap->is_pinned ? backend->allocate_pinned : backend->allocate)(bytes, data);
    *data = heap->source.allocate(bytes, heap->state->device, heap->source.context);
    if ((uintptr_t)*data % 256 == 0) return *data ? DP_OK : DP_ERROR_MEMORY;
    heap->source.free(*data, bytes, heap->state->device, heap->source.context);
    return DP_FAIL(DP_ERROR_BACKEND,
                   "the host's allocator gave %p, which is not aligned to 256 bytes", *data);
}

static void report_out_of_memory(const dp_heap *heap, size_t bytes) {
    const dp_text place =
        heap->is_pinned ? (dp_text){"the host, for pinning"} : dp_device_text(heap->state->device);
    char limit[64] = "";
    if (heap->limit < INT64_MAX)
        snprintf(limit, sizeof limit, ", under a limit of %" PRId64, heap->limit);
    if (heap->state->device.type == DP_META && !*limit)
        dp_set_error(DP_ERROR_MEMORY, "out of memory on %s: its tensors would take over 2^63 bytes",
                     place.text);
    else
        dp_set_error(DP_ERROR_MEMORY,
                     "out of memory on %s: cannot allocate %zu bytes, with %" PRId64
                     " in use and %" PRId64 " reserved%s",
                     place.text, bytes, heap->stats[DP_BYTES_IN_USE],
                     heap->stats[DP_BYTES_RESERVED], limit);
}

/* Leaves `segment` alone, and succeeds, if the source has run out. */
static dp_status new_segment(dp_pool *pool, size_t bytes, size_t reserved, dp_block **segment) {
    dp_heap *heap = pool->heap;
    dp_block *block = dp_alloc_record(sizeof *block);
    DP_TRY(dp_status_of(block));
    void *data = NULL;
    const dp_status status = ask_source(heap, reserved, &data);
    if (status != DP_OK) {
        free(block);
        return status == DP_ERROR_MEMORY ? DP_OK : status;
    }
    *block = (dp_block){.data = data, .bytes = reserved, .pool = pool, .source = heap->source};
    block->is_small = bytes <= DP_LARGEST_SMALL_REQUEST;
    count_bytes(heap, DP_BYTES_RESERVED, (int64_t)reserved);
    heap->stats[DP_SYSTEM_ALLOCATIONS]++;
    pool->segment_count++;
    if (heap->is_pinned) {
        block->next_segment = heap->segments;
        heap->segments = block;
    }
    *segment = block;
    return DP_OK;
}

static size_t segment_size_for(size_t bytes) {
    if (bytes <= DP_LARGEST_SMALL_REQUEST) return SMALL_SEGMENT;
    return bytes < LEAST_LARGE_SEGMENT ? LEAST_LARGE_SEGMENT : round_up(bytes, SMALL_SEGMENT);
}

/* Where the pool has no block at hand. Each step costs more than the one before. */
static DP_COLD dp_block *find_room(dp_pool *pool, size_t requested) {
    dp_heap *heap = pool->heap;
    DP_DEVICE_GUARD(guard);
    if (dp_switch_device(&guard, dp_device_of_heap(heap)) != DP_OK) return NULL;
    const bool is_uncached = !pool->graph && is_cache_off();
    const size_t rounded = round_up(requested, GRANULE), bytes = is_uncached ? requested : rounded;
    collect_waiting(heap, false);
    dp_block *block = dp_take_best_fit(pool, rounded);
    if (block) return block;
    if (new_segment(pool, bytes, is_uncached ? bytes : segment_size_for(bytes), &block) != DP_OK)
        return NULL;
    if (!block) {
        heap->stats[DP_ALLOCATION_RETRIES]++;
        empty_cache(heap, false);
        block =
            dp_take_best_fit(pool, rounded); /* one that was waiting, in a segment that is in use */
        if (block) return block;
        if (new_segment(pool, bytes, bytes, &block) != DP_OK) return NULL;
    }
    if (block) block->is_uncached = is_uncached;
    else report_out_of_memory(heap, bytes);
    return block;
}

dp_block *dp_allocate_block(dp_pool *pool, size_t requested) {
    const size_t bytes = round_up(requested, GRANULE);
    DP_LOCK_HEAP(pool->heap);
    if (DP_UNLIKELY(pool->heap->is_abandoned))
        return DP_FAIL_NULL(DP_ERROR_DEVICE,
                            "this process was forked while another thread was using %s",
                            dp_device_text(pool->heap->state->device).text);
    dp_block *block = dp_take_best_fit(pool, bytes);
    if (!block) block = find_room(pool, requested);
    if (!block) return NULL;
    if (!block->is_uncached) dp_split_block(block, bytes);
    count_bytes(pool->heap, DP_BYTES_IN_USE, (int64_t)block->bytes);
    pool->heap->stats[DP_ALLOCATIONS]++;
    return block;
}

void dp_release_block(dp_block *block) {
    dp_heap *heap = block->pool->heap;
    DP_LOCK_HEAP(heap);
    if (DP_UNLIKELY(heap->is_abandoned)) return;
    const bool is_uncached = block->is_uncached;
    count_bytes(heap, DP_BYTES_IN_USE, -(int64_t)block->bytes);
    if (block->uses) {
        dp_record_use_events(block->uses);
        block->next = heap->waiting;
        heap->waiting = block;
    } else {
        dp_return_block(block);
    }
    if (DP_LIKELY(!is_uncached)) return;
    DP_DEVICE_GUARD(guard);
    if (dp_switch_device(&guard, dp_device_of_heap(heap)) == DP_OK) empty_cache(heap, false);
}

dp_status dp_record_use(dp_block *block, dp_stream *stream) {
    if (dp_pool_of(stream) == block->pool) return DP_OK;
    DP_LOCK_HEAP(block->pool->heap);
    return dp_add_use(&block->uses, stream);
}
