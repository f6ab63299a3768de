/* What a host may ask of the caches of memory. */
#include "base/error.h"
#include "base/hooks.h"
#include "base/host_memory.h"
#include "device/device.h"
#include <inttypes.h>

static dp_heap *heap_of(dp_device device) {
    if (device.type == DP_CPU)
        return DP_FAIL_NULL(DP_ERROR_UNSUPPORTED, "the CPU's memory has no such setting");
    dp_device_state *state = dp_state_of(device);
    return state ? &state->heap : NULL;
}

static bool expect_statistic(dp_statistic statistic, int count) {
    if ((unsigned)statistic < (unsigned)count) return true;
    dp_set_error(DP_ERROR_ARGUMENT, "%d is not a statistic%s", (int)statistic,
                 count < DP_STATISTIC_COUNT ? " of the CPU's" : "");
    return false;
}

static int64_t read_stat(dp_heap *heap, dp_statistic statistic) {
    DP_LOCK_HEAP(heap);
    return heap->stats[statistic];
}

int64_t dp_memory_statistic(dp_device device, dp_statistic statistic) {
    const bool is_cpu = device.type == DP_CPU;
    if (expect_statistic(statistic, is_cpu ? DP_PEAK_BYTES_RESERVED + 1 : DP_STATISTIC_COUNT) &&
        dp_check_device(device) == DP_OK)
        return is_cpu ? dp_host_statistic(statistic) : read_stat(heap_of(device), statistic);
    dp_annotate_error(__func__);
    return -1;
}

int64_t dp_pinned_statistic(dp_statistic statistic) {
    if (!expect_statistic(statistic, DP_STATISTIC_COUNT)) {
        dp_annotate_error(__func__);
        return -1;
    }
    int64_t total = 0;
    for (dp_device_type type = DP_CUDA; type <= DP_PRIVATE_USE_1; type++)
        if (dp_loaded_pinned_pool(type))
            total += read_stat(dp_loaded_pinned_pool(type)->heap, statistic);
    return total;
}

dp_status dp_reset_peaks(dp_device device) {
    DP_TRY(dp_status_from(__func__, dp_check_device(device)));
    if (device.type == DP_CPU) {
        dp_reset_host_peaks();
        return DP_OK;
    }
    dp_heap *heap = heap_of(device);
    DP_LOCK_HEAP(heap);
    heap->stats[DP_PEAK_BYTES_IN_USE] = heap->stats[DP_BYTES_IN_USE];
    heap->stats[DP_PEAK_BYTES_RESERVED] = heap->stats[DP_BYTES_RESERVED];
    return DP_OK;
}

static dp_status empty_cache(dp_device device) {
    DP_TRY(dp_check_device(device));
    if (device.type != DP_CPU) return dp_empty_heap(heap_of(device), false);
    dp_drop_cache();
    dp_hooks.free_surplus_handles();
    for (dp_device_type type = DP_CUDA; type <= DP_PRIVATE_USE_1; type++) {
        const dp_pool *pool = dp_loaded_pinned_pool(type);
        if (pool && read_stat(pool->heap, DP_BYTES_RESERVED))
            DP_TRY(dp_empty_heap(pool->heap, false));
    }
    return DP_OK;
}

dp_status dp_empty_cache(dp_device device) {
    return dp_status_from(__func__, empty_cache(device));
}

dp_status dp_set_memory_limit(dp_device device, int64_t bytes) {
    if (bytes < 0) return dp_fail_in(__func__, DP_ERROR_ARGUMENT, "bytes is %" PRId64, bytes);
    dp_heap *heap = heap_of(device);
    if (!heap) return dp_annotate_error(__func__);
    {
        DP_LOCK_HEAP(heap);
        heap->limit = bytes;
        if (heap->stats[DP_BYTES_RESERVED] <= bytes) return DP_OK;
    }
    return dp_status_from(__func__, dp_empty_heap(heap, false));
}

dp_status dp_set_allocator(dp_device device, const dp_allocator *allocator) {
    if (allocator && (!allocator->allocate || !allocator->free))
        return dp_fail_in(__func__, DP_ERROR_ARGUMENT, "the allocator needs both of its functions");
    dp_heap *heap = heap_of(device);
    if (!heap || dp_empty_heap(heap, false) != DP_OK) return dp_annotate_error(__func__);
    DP_LOCK_HEAP(heap);
    heap->source = allocator ? *allocator : (dp_allocator){0};
    return DP_OK;
}
