/* Note [Deferred faults]
 * A kernel that meets an index out of range cannot return an error, and a trap would end CUDA for
 * the whole process. So it skips the access, and writes what it met to a record in host memory that
 * the device has mapped. The next synchronisation with that device, on any of its streams, reports
 * the record and clears it. A kernel that meets no fault never touches it. */
#ifndef DP_CUDA_FAULT_H
#define DP_CUDA_FAULT_H

#include <libdispatch/kernel/base.h>

DP_BEGIN_C

/* The strings are the host's, and last as long as the process. The device only passes them on. */
typedef struct dp_cuda_fault {
    const char *op_name, *argument;
    int64_t index, size;
} dp_cuda_fault;

enum { DP_FAULT_NONE, DP_FAULT_CLAIMED, DP_FAULT_WRITTEN };

typedef struct dp_cuda_fault_record {
    int state;
    dp_cuda_fault fault;
} dp_cuda_fault_record;

/* What a kernel checks the indices in one argument against. */
typedef struct dp_cuda_bounds {
    dp_cuda_fault_record *record;
    const char *op_name, *argument;
    int64_t size;
} dp_cuda_bounds;

/* Bounds for indices from 0 to below `size`, on `device`, which is current. */
dp_status dp_cuda_make_bounds(dp_cuda_bounds *bounds, dp_device device, const char *op_name,
                              const char *argument, int64_t size);

/* Fails, once, if a kernel on the current device has recorded a fault. */
dp_status dp_cuda_report_fault(void);

DP_END_C

#ifdef __CUDACC__

/* Whether `index` may be used. If not, records that, unless an earlier fault is still there. */
__device__ inline bool dp_cuda_check_index(const dp_cuda_bounds &bounds, int64_t index) {
    if (index >= 0 && index < bounds.size) return true;
    volatile int &state = bounds.record->state;
    if (state == DP_FAULT_NONE &&
        atomicCAS(&bounds.record->state, DP_FAULT_NONE, DP_FAULT_CLAIMED) == DP_FAULT_NONE) {
        bounds.record->fault = {bounds.op_name, bounds.argument, index, bounds.size};
        __threadfence_system();
        state = DP_FAULT_WRITTEN;
    }
    return false;
}

#endif

#endif
