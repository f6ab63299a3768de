/* The backend's side of Note [Deferred faults]. */
#ifndef DP_CUDA_RUNTIME_DEVICE_ERRORS_H
#define DP_CUDA_RUNTIME_DEVICE_ERRORS_H

#include <libdispatch/internal/cuda_fault.h>
#include <libdispatch/kernel/cuda.h>

DP_BEGIN_C

/* The bounds against which a kernel checks the indices in one argument. */
typedef struct dp_cuda_bounds {
    dp_cuda_fault_record *record;
    const char *op_name, *argument;
    int64_t size;
} dp_cuda_bounds;

/* Bounds for indices from 0 to below `size`, on `device`, which is current. */
dp_status dp_cuda_make_bounds(dp_cuda_bounds *bounds, dp_device device, const char *op_name,
                              const char *argument, int64_t size);

/* A dp_cuda_fault_record for the device with this index, which is current. */
dp_status dp_cuda_find_fault_record(int index, void **record);

/* Fails, once, if a kernel on the current device has recorded a fault. */
dp_status dp_cuda_report_fault(void);

DP_END_C

#ifdef __CUDACC__

/* Returns whether `index` is in bounds, and records a fault if it is not. */
__device__ inline bool dp_cuda_check_index(const dp_cuda_bounds &bounds, int64_t index) {
    if (index >= 0 && index < bounds.size) return true;
    dp_cuda_record_fault(bounds.record, {bounds.op_name, bounds.argument, index, bounds.size});
    return false;
}

#endif

#endif
