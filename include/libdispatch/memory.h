/* The caches of memory: each device's, each thread's on the CPU, and that of pinned memory. */
#ifndef LIBDISPATCH_MEMORY_H
#define LIBDISPATCH_MEMORY_H

#include <libdispatch/error.h>
#include <libdispatch/value.h>

DP_BEGIN_C

/* Later releases may add some. The CPU has all but the last two. */
typedef enum dp_statistic {
    DP_BYTES_IN_USE,       /* by tensors and graphs, rounded up to the allocator's sizes */
    DP_BYTES_RESERVED,     /* those, and the ones cached for reuse */
    DP_SYSTEM_ALLOCATIONS, /* how often the cache has had to ask the system or the driver */
    DP_SYSTEM_FREES,       /* and how often it has given something back */
    DP_PEAK_BYTES_IN_USE,  /* since the start, or dp_reset_peaks */
    DP_PEAK_BYTES_RESERVED,
    DP_ALLOCATIONS,        /* from the cache or not */
    DP_ALLOCATION_RETRIES, /* how often memory ran out, so that the cache was emptied */
} dp_statistic;

/* One figure about the device's memory, or about pinned memory; -1 on failure. The CPU's peak in
 * use may be off by 64 KiB for each thread but the first. */
DP_API int64_t dp_memory_statistic(dp_device device, dp_statistic statistic);
DP_API int64_t dp_pinned_statistic(dp_statistic statistic);

/* Starts a device's peaks again from its present figures. */
DP_API dp_status dp_reset_peaks(dp_device device);

/* Returns cached memory to the system. On the CPU that is this thread's cache, and that of pinned
 * memory. Giving a device's back would end a capture there, so during one this does nothing. */
DP_API dp_status dp_empty_cache(dp_device device);

/* Caps DP_BYTES_RESERVED on a device other than the CPU; INT64_MAX lifts the cap. What would pass
 * it fails as it would on a full device. */
DP_API dp_status dp_set_memory_limit(dp_device device, int64_t bytes);

/* The host's own source of device memory, beneath the cache. Both functions run with the device
 * current, one at a time, and must not call the library. */
typedef struct dp_allocator {
    /* Aligned to 256 bytes, and ready for use on any stream; NULL if there is too little. */
    void *(*allocate)(size_t bytes, dp_device device, void *context);
    /* All work that used the memory has run. */
    void (*free)(void *memory, size_t bytes, dp_device device, void *context);
    void *context;
} dp_allocator;

/* Empties the device's cache, and fills it from `allocator` from now on; with NULL, from the driver
 * again. The struct is copied. Memory that is in use goes back to where it came from. */
DP_API dp_status dp_set_allocator(dp_device device, const dp_allocator *allocator);

/* Whether the tensor was made with `pin_memory`: on the CPU, in memory that a GPU reaches directly.
 * Only a copy to or from such a tensor can be `non_blocking`. Its memory is not reused while one is
 * pending, but the host must wait for the stream before it touches the elements. */
DP_API bool dp_is_pinned(const dp_tensor *tensor);

DP_END_C

#endif
