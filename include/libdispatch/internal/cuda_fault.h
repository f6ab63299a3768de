/* How a kernel reports an error, where PyTorch would use a device-side assertion.
 *
 * Note [Deferred faults]
 * A kernel that finds an index out of range, or divides an integer by 0, cannot return an error,
 * and a trap would end CUDA for the whole process. So the kernel skips the access or gives 0, and
 * describes the fault in a record in mapped host memory. The next synchronisation with the device,
 * on any of its streams, reports the fault and clears the record. A kernel that finds no fault
 * never touches the record. */
#ifndef LIBDISPATCH_INTERNAL_CUDA_FAULT_H
#define LIBDISPATCH_INTERNAL_CUDA_FAULT_H

#include <libdispatch/kernel/base.h>

/* The strings are in host memory, and last as long as the process. The device only copies the
 * pointers. */
typedef struct dp_cuda_fault {
    const char *op_name;
    const char *argument; /* the argument that holds the index; NULL for a division */
    int64_t index, size;
} dp_cuda_fault;

enum { DP_FAULT_NONE, DP_FAULT_CLAIMED, DP_FAULT_WRITTEN };

typedef struct dp_cuda_fault_record {
    int state;
    dp_cuda_fault fault;
} dp_cuda_fault_record;

#ifdef __CUDACC__

/* Does nothing if the record still holds an earlier fault. */
__device__ inline void dp_cuda_record_fault(dp_cuda_fault_record *record, dp_cuda_fault fault) {
    volatile int &state = record->state;
    if (state == DP_FAULT_NONE &&
        atomicCAS(&record->state, DP_FAULT_NONE, DP_FAULT_CLAIMED) == DP_FAULT_NONE) {
        record->fault = fault;
        __threadfence_system();
        state = DP_FAULT_WRITTEN;
    }
}

#endif

#endif
