#include "core/allocator.h"

#include "core/device.h"
#include "core/memory.h"
#include <inttypes.h>
#include <libdispatch/kernel/error.h>
#include <stdlib.h>
#include <string.h>

#define MIB ((size_t)1 << 20)
#define GRANULE ((size_t)512)
#define LARGEST_SMALL_REQUEST MIB
#define SMALL_SEGMENT (2 * MIB)
#define LEAST_LARGE_SEGMENT (16 * MIB)

/* Another stream's use of a block. */
typedef struct use {
    dp_stream *stream;
    void *event; /* recorded when the block is freed */
    struct use *next;
} use;

struct dp_block {
    char *data;
    size_t bytes;
    dp_stream *stream;
    bool is_small, is_free, is_uncached;
    dp_block *before, *after;  /* in its segment */
    dp_block *previous, *next; /* in its bin, or among the waiting */
    use *uses;
};

static void unlock(dp_heap *const *heap) {
    pthread_mutex_unlock(&(*heap)->mutex);
}

#define LOCK_HEAP(heap)                                                                            \
    __attribute__((cleanup(unlock))) dp_heap *const locked_heap = (heap);                          \
    pthread_mutex_lock(&locked_heap->mutex)

static size_t round_up(size_t bytes, size_t multiple) {
    return (bytes + multiple - 1) / multiple * multiple;
}

static int bin_of(size_t bytes) {
    return 63 - __builtin_clzll(bytes);
}

static dp_block **bins_of(dp_stream *stream, bool is_small) {
    return is_small ? stream->pool.small : stream->pool.large;
}

static void add_to_bin(dp_block *block) {
    dp_block **bin = &bins_of(block->stream, block->is_small)[bin_of(block->bytes)];
    block->is_free = true;
    block->previous = NULL;
    block->next = *bin;
    if (*bin) (*bin)->previous = block;
    *bin = block;
}

static void take_from_bin(dp_block *block) {
    block->is_free = false;
    if (block->next) block->next->previous = block->previous;
    if (block->previous) block->previous->next = block->next;
    else bins_of(block->stream, block->is_small)[bin_of(block->bytes)] = block->next;
}

static dp_block *take_best_fit(dp_block **bins, size_t bytes) {
    dp_block *best = NULL;
    for (int bin = bin_of(bytes); bin < DP_BIN_COUNT && !best; bin++) {
        for (dp_block *block = bins[bin]; block; block = block->next) {
            if (block->bytes >= bytes && (!best || block->bytes < best->bytes)) best = block;
            if (block->bytes == bytes) break;
        }
    }
    if (best) take_from_bin(best);
    return best;
}

/* Cuts the block down to `bytes` if the rest is worth keeping, and there is memory to note it. */
static void split(dp_block *block, size_t bytes) {
    const size_t spare = block->bytes - bytes;
    if (block->is_small ? spare == 0 : spare <= LARGEST_SMALL_REQUEST) return;
    dp_block *rest = malloc(sizeof *rest);
    if (!rest) return;
    *rest = *block;
    rest->data += bytes;
    rest->bytes = spare;
    rest->before = block;
    if (rest->after) rest->after->before = rest;
    block->bytes = bytes;
    block->after = rest;
    add_to_bin(rest);
}

static void absorb_next(dp_block *block) {
    dp_block *absorbed = block->after;
    block->bytes += absorbed->bytes;
    block->after = absorbed->after;
    if (block->after) block->after->before = block;
    free(absorbed);
}

static void return_to_pool(dp_block *block) {
    if (block->after && block->after->is_free) {
        take_from_bin(block->after);
        absorb_next(block);
    }
    if (block->before && block->before->is_free) {
        block = block->before;
        take_from_bin(block);
        absorb_next(block);
    }
    add_to_bin(block);
}

/* Whether the other streams are done with a freed block. Forgets those that are. */
static bool is_unused(const dp_backend *backend, dp_block *block, bool wait) {
    while (block->uses) {
        use *first = block->uses;
        bool done = true;
        const dp_status status = wait ? backend->synchronize_event(first->event)
                                      : backend->query_event(first->event, &done);
        if (status != DP_OK || !done) return false;
        backend->destroy_event(first->event);
        block->uses = first->next;
        free(first);
    }
    return true;
}

static void collect_waiting(dp_device_state *state, bool wait) {
    for (dp_block **link = &state->heap.waiting; *link;) {
        dp_block *block = *link;
        if (is_unused(state->backend, block, wait)) {
            *link = block->next;
            return_to_pool(block);
        } else {
            link = &block->next;
        }
    }
}

static void free_whole_segments(dp_device_state *state, dp_block **bins) {
    for (int bin = 0; bin < DP_BIN_COUNT; bin++) {
        for (dp_block *block = bins[bin], *next; block; block = next) {
            next = block->next;
            if (block->before || block->after) continue;
            take_from_bin(block);
            state->backend->free(block->data);
            state->heap.bytes_reserved -= (int64_t)block->bytes;
            free(block);
        }
    }
}

static void empty_cache(dp_device_state *state) {
    collect_waiting(state, true);
    for (dp_stream *stream = &state->default_stream; stream;
         stream = __atomic_load_n(&stream->next, __ATOMIC_ACQUIRE)) {
        free_whole_segments(state, stream->pool.small);
        free_whole_segments(state, stream->pool.large);
    }
}

/* A memory checker sees only the driver's allocations, so a cache hides overruns and stale reads
 * from it. With DISPATCH_DEVICE_CACHE=0 each block is an allocation of the very size asked for. */
static bool is_cache_off(void) {
    const char *setting = getenv("DISPATCH_DEVICE_CACHE");
    return setting && strcmp(setting, "0") == 0;
}

static dp_block *new_segment(dp_stream *stream, size_t requested) {
    dp_device_state *state = stream->state;
    const bool is_uncached = is_cache_off();
    const size_t bytes = is_uncached ? requested : round_up(requested, GRANULE);
    const bool is_small = bytes <= LARGEST_SMALL_REQUEST;
    size_t reserved = is_small ? SMALL_SEGMENT : round_up(bytes, SMALL_SEGMENT);
    if (!is_small && reserved < LEAST_LARGE_SEGMENT) reserved = LEAST_LARGE_SEGMENT;
    if (is_uncached) reserved = bytes;

    void *data = NULL;
    if (reserved > (size_t)(INT64_MAX - state->heap.bytes_reserved)) /* as only Meta's can be */
        return DP_FAIL_NULL(DP_ERROR_MEMORY,
                            "out of memory on %s: its tensors would take over 2^63 bytes",
                            dp_device_text(state->device).text);
    dp_status status = state->backend->allocate(reserved, &data);
    if (status == DP_ERROR_MEMORY) {
        empty_cache(state);
        reserved = bytes;
        status = state->backend->allocate(reserved, &data);
    }
    if (status == DP_ERROR_MEMORY)
        dp_set_error(status,
                     "out of memory on %s: cannot allocate %zu bytes, with %" PRId64
                     " in use and %" PRId64 " reserved",
                     dp_device_text(state->device).text, bytes, state->heap.bytes_in_use,
                     state->heap.bytes_reserved);
    if (status != DP_OK) return NULL;

    dp_block *block = dp_alloc_record(sizeof *block);
    if (!block) {
        state->backend->free(data);
        return NULL;
    }
    *block = (dp_block){.data = data, .bytes = reserved, .stream = stream, .is_small = is_small};
    block->is_uncached = is_uncached;
    state->heap.bytes_reserved += (int64_t)reserved;
    state->heap.system_allocations++;
    return block;
}

dp_status dp_device_alloc(dp_device device, size_t requested, char **data, dp_block **block) {
    dp_device_state *state = dp_state_of(device);
    DP_TRY(dp_status_of(state));
    dp_stream *stream = dp_current_stream_on(state);
    dp_block **bins = bins_of(stream, requested <= LARGEST_SMALL_REQUEST);
    const size_t bytes = round_up(requested, GRANULE);

    LOCK_HEAP(&state->heap);
    dp_block *found = take_best_fit(bins, bytes);
    if (!found) {
        DP_DEVICE_GUARD(guard);
        DP_TRY(dp_enter_device(&guard, device));
        collect_waiting(state, false);
        found = take_best_fit(bins, bytes);
        if (!found) found = new_segment(stream, requested);
        DP_TRY(dp_status_of(found));
    }
    if (!found->is_uncached) split(found, bytes);
    state->heap.bytes_in_use += (int64_t)found->bytes;
    *data = found->data;
    *block = found;
    return DP_OK;
}

static dp_status record_uses(const dp_device_state *state, const dp_block *block) {
    DP_DEVICE_GUARD(guard);
    DP_TRY(dp_enter_device(&guard, state->device));
    for (const use *each = block->uses; each; each = each->next)
        DP_TRY(state->backend->record_event(each->event, each->stream->native));
    return DP_OK;
}

void dp_device_free(dp_block *block) {
    dp_device_state *state = block->stream->state;
    LOCK_HEAP(&state->heap);
    const bool is_uncached = block->is_uncached;
    state->heap.bytes_in_use -= (int64_t)block->bytes;
    if (!block->uses) {
        return_to_pool(block);
    } else if (record_uses(state, block) == DP_OK) { /* or else it is never safe to reuse */
        block->next = state->heap.waiting;
        state->heap.waiting = block;
    }
    if (DP_LIKELY(!is_uncached)) return;
    DP_DEVICE_GUARD(guard);
    if (dp_enter_device(&guard, state->device) == DP_OK) empty_cache(state);
}

dp_status dp_device_record_use(dp_block *block, dp_stream *stream) {
    if (stream == block->stream) return DP_OK;
    DP_DEVICE_GUARD(guard);
    DP_TRY(dp_enter_device(&guard, stream->state->device));
    LOCK_HEAP(&stream->state->heap);
    for (const use *each = block->uses; each; each = each->next)
        if (each->stream == stream) return DP_OK;

    /* The event is made now, because freeing has no way to fail. */
    use *added = dp_alloc_record(sizeof *added);
    if (!added || stream->state->backend->create_event(&added->event) != DP_OK) {
        free(added);
        return dp_error_code();
    }
    added->stream = stream;
    added->next = block->uses;
    block->uses = added;
    return DP_OK;
}

dp_status dp_device_empty_cache(dp_device device) {
    DP_DEVICE_GUARD(guard);
    DP_TRY(dp_enter_device(&guard, device));
    dp_device_state *state = dp_state_of(device);
    LOCK_HEAP(&state->heap);
    empty_cache(state);
    return DP_OK;
}

int64_t dp_heap_statistic(dp_heap *heap, dp_statistic statistic) {
    LOCK_HEAP(heap);
    if (statistic == DP_BYTES_IN_USE) return heap->bytes_in_use;
    return statistic == DP_BYTES_RESERVED ? heap->bytes_reserved : heap->system_allocations;
}
