/* Devices, and the CPU's threads. */
#ifndef LIBDISPATCH_DEVICE_H
#define LIBDISPATCH_DEVICE_H

#include <libdispatch/memory.h>
#include <libdispatch/stream.h>

DP_BEGIN_C

/* How many devices of a type can be used. Loads their backend. If the count is 0, dp_error_message
 * says whether the backend, the driver or the hardware is missing. */
DP_API int dp_device_count(dp_device_type type);

/* The device's name, such as "NVIDIA H100 80GB HBM3". The string lasts as long as the process. */
DP_API const char *dp_device_name(dp_device device);

/* Later releases may add properties. */
typedef enum dp_property {
    DP_TOTAL_MEMORY, /* in bytes */
    DP_FREE_MEMORY,  /* as the system or the driver sees it, so without what is cached */
    DP_PROCESSOR_COUNT,
    DP_CAPABILITY_MAJOR, /* 9 and 0 for sm_90 */
    DP_CAPABILITY_MINOR,
    DP_COPY_ENGINE_COUNT, /* copies that can run beside kernels */
    DP_CUDNN_VERSION,     /* 91400 for 9.14.0, or 0 if convolutions run without it; loads cuDNN */
} dp_property;

/* Returns -1 on failure, and if the device has no such property. */
DP_API int64_t dp_device_property(dp_device device, dp_property property);

/* This thread's current device of a type, for code that is to run wherever its caller chooses. For
 * CUDA this is the runtime's current device, which the host's own cudaSetDevice also sets.
 * Operators neither read the current device nor leave it changed: they run where their tensors
 * are. */
DP_API dp_device dp_current_device(dp_device_type type);
DP_API dp_status dp_set_current_device(dp_device device);

/* Sets the current device, and returns the previous current device. Returns an invalid device on
 * failure. */
DP_API dp_device dp_exchange_device(dp_device device);

static inline void dp_set_current_device_at(const dp_device *device) {
    if (device->type != DP_INVALID_DEVICE) dp_set_current_device(*device);
}

/* `DP_ON_DEVICE(device);` makes `device` current to the end of the block. */
#define DP_ON_DEVICE(...)                                                                          \
    DP_GUARD(dp_device, dp_exchange_device(__VA_ARGS__), dp_set_current_device_at)

/* Waits for all work on the device, and reports a fault that its kernels found, such as an index
 * out of range or an integer divided by 0. While another thread is capturing a CUDA graph on the
 * device, this call waits only for the library's streams. */
DP_API DP_MUST_USE dp_status dp_synchronize(dp_device device);

/* Whether all work on the library's streams of the device has run, without waiting. */
DP_API DP_MUST_USE dp_status dp_device_query(dp_device device, bool *done);

/* The number of threads that one CPU operator may use, including the caller's. It starts as
 * DISPATCH_NUM_THREADS, or else as OMP_NUM_THREADS, or else as the number of the process's
 * processors, within its cgroup's CPU quota. Pinning a thread changes neither that number nor where
 * the library's threads run. The library's threads compute in the floating-point mode of the thread
 * that made the call. */
DP_API dp_status dp_set_num_threads(int count);
DP_API int dp_num_threads(void);

DP_END_C

#endif
