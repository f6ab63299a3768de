/* The caching allocator for device memory, written against the device interface.
 *
 * Asking a driver for memory is slow and giving it back waits for the device. So segments are kept,
 * split into blocks and merged again. Each belongs to the stream that first asked for it: a freed
 * block can be reused there at once, since the new work queues up behind the old. */
#ifndef DP_CORE_ALLOCATOR_H
#define DP_CORE_ALLOCATOR_H

#include <libdispatch/device.h>
#include <pthread.h>

typedef struct dp_block dp_block;

enum { DP_BIN_COUNT = 64 };

/* A stream's free blocks, binned by the highest bit of their size. Small and large requests never
 * share a segment, so that a small tensor cannot pin a large one. */
typedef struct dp_pool {
    dp_block *small[DP_BIN_COUNT], *large[DP_BIN_COUNT];
} dp_pool;

/* What the pools of one device share. The mutex guards them too. */
typedef struct dp_heap {
    pthread_mutex_t mutex;
    dp_block *waiting; /* freed, but still in use on another stream */
    int64_t bytes_in_use, bytes_reserved, system_allocations;
} dp_heap;

/* Memory for use on the device's current stream. `requested`, in bytes, is not 0. */
dp_status dp_device_alloc(dp_device device, size_t requested, char **data, dp_block **block);
void dp_device_free(dp_block *block);

/* Once freed, the block is not reused before the work then on `stream` has run. */
dp_status dp_device_record_use(dp_block *block, dp_stream *stream);

dp_status dp_device_empty_cache(dp_device device);
int64_t dp_heap_statistic(dp_heap *heap, dp_statistic statistic);

#endif
