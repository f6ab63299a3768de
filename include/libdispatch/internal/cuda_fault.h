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

/* The start of a failed assertion's message. */
typedef struct dp_cuda_message {
    char text[512];
} dp_cuda_message;

enum { DP_FAULT_NONE, DP_FAULT_CLAIMED, DP_FAULT_WRITTEN, DP_FAULT_ASSERTED };

typedef struct dp_cuda_fault_record {
    int state;
    dp_cuda_fault fault;
    dp_cuda_message message; /* only in the state DP_FAULT_ASSERTED */
} dp_cuda_fault_record;

#ifdef __CUDACC__

/* Fails if the record still holds an earlier fault. */
__device__ inline bool dp_cuda_claim_record(dp_cuda_fault_record *record) {
    const volatile int &state = record->state;
    return state == DP_FAULT_NONE &&
           atomicCAS(&record->state, DP_FAULT_NONE, DP_FAULT_CLAIMED) == DP_FAULT_NONE;
}

/* Shows the host what has been written to a claimed record. */
__device__ inline void dp_cuda_publish_record(dp_cuda_fault_record *record, int written) {
    volatile int &state = record->state;
    __threadfence_system();
    state = written;
}

/* Does nothing if the record still holds an earlier fault. */
__device__ inline void dp_cuda_record_fault(dp_cuda_fault_record *record, dp_cuda_fault fault) {
    if (!dp_cuda_claim_record(record)) return;
    record->fault = fault;
    dp_cuda_publish_record(record, DP_FAULT_WRITTEN);
}

#endif

#endif
