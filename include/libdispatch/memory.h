/* The caching allocators: one for each device, one for each thread on the CPU, and one for pinned
 * memory. */
#ifndef LIBDISPATCH_MEMORY_H
#define LIBDISPATCH_MEMORY_H

#include <libdispatch/error.h>
#include <libdispatch/value.h>

DP_BEGIN_C

/* Later releases may add statistics. The CPU has all but the last two. */
typedef enum dp_statistic {
    DP_BYTES_IN_USE,       /* by tensors and CUDA graphs, rounded up to the allocator's sizes */
    DP_BYTES_RESERVED,     /* the bytes in use, plus the bytes cached for reuse */
    DP_SYSTEM_ALLOCATIONS, /* how often the cache has had to ask the system or the driver */
    DP_SYSTEM_FREES,       /* how often the cache has given memory back */
    DP_PEAK_BYTES_IN_USE,  /* since the start, or dp_reset_peaks */
    DP_PEAK_BYTES_RESERVED,
    DP_ALLOCATIONS,        /* all allocations, whether or not the cache served them */
    DP_ALLOCATION_RETRIES, /* how often memory ran out, so that the cache was emptied */
} dp_statistic;

/* One statistic about the device's memory, or about pinned memory; -1 on failure. The CPU's peak in
 * use may be off by 64 KiB for each thread but the first. */
DP_API int64_t dp_memory_statistic(dp_device device, dp_statistic statistic);
DP_API int64_t dp_pinned_statistic(dp_statistic statistic);

/* Resets a device's peaks to the present values. */
DP_API dp_status dp_reset_peaks(dp_device device);

/* Returns cached memory to the system. For the CPU it empties this thread's cache and the cache of
 * pinned memory. Freeing a device's memory would invalidate a capture on that device, so during a
 * capture this call does nothing. */
DP_API dp_status dp_empty_cache(dp_device device);

/* Caps DP_BYTES_RESERVED on a device other than the CPU; INT64_MAX lifts the cap. An allocation
 * that would pass the cap fails as it would on a full device. */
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
 * Only a copy to or from a pinned tensor can be `non_blocking`. The tensor's memory is not reused
 * while such a copy is pending, but the host must wait for the stream before it touches the
 * elements. */
DP_API bool dp_is_pinned(const dp_tensor *tensor);

DP_END_C

#endif
