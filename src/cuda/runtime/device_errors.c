/* The host's side of Note [Deferred faults]. */
#include "cuda/runtime/device_errors.h"

#include "cuda/runtime/capture_mode.h"
#include <inttypes.h>
#include <pthread.h>

static dp_cuda_fault_record *records[DP_MAX_DEVICES]; /* each made on first use */

static dp_status allocate_mapped(void **memory, size_t bytes) {
    DP_CUDA_RELAXED_CAPTURE_MODE;
    return DP_CUDA_CHECK(cudaHostAlloc(memory, bytes, cudaHostAllocMapped));
}

/* With unified addressing, mapped memory has the same address on the host and on the device. The
 * mutex keeps two threads from each allocating a record: freeing the spare record would wait for
 * the device, which invalidates any capture on it. */
static DP_COLD dp_status create_record(dp_cuda_fault_record **slot) {
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&mutex);
    void *memory = NULL;
    const dp_status status = *slot ? DP_OK : allocate_mapped(&memory, sizeof **slot);
    if (status == DP_OK && memory) {
        dp_cuda_fault_record *created = memory;
        created->state = DP_FAULT_NONE;
        __atomic_store_n(slot, created, __ATOMIC_RELEASE);
    }
    pthread_mutex_unlock(&mutex);
    return status;
}

dp_status dp_cuda_find_fault_record(int index, void **record) {
    dp_cuda_fault_record **slot = &records[index];
    if (!__atomic_load_n(slot, __ATOMIC_ACQUIRE)) DP_TRY(create_record(slot));
    *record = __atomic_load_n(slot, __ATOMIC_ACQUIRE);
    return DP_OK;
}

dp_status dp_cuda_make_bounds(dp_cuda_bounds *bounds, dp_device device, const char *op_name,
                              const char *argument, int64_t size) {
    void *record = NULL;
    DP_TRY(dp_cuda_find_fault_record(device.index, &record));
    *bounds = (dp_cuda_bounds){record, op_name, argument, size};
    return DP_OK;
}

dp_status dp_cuda_report_fault(void) {
    int device = 0;
    DP_TRY(DP_CUDA_CHECK(cudaGetDevice(&device)));
    dp_cuda_fault_record *record = __atomic_load_n(&records[device], __ATOMIC_ACQUIRE);
    int written = record ? __atomic_load_n(&record->state, __ATOMIC_ACQUIRE) : DP_FAULT_NONE;
    if (written == DP_FAULT_NONE || written == DP_FAULT_CLAIMED) return DP_OK;

    /* If several threads find the fault, the thread that clears the record reports it. */
    const dp_cuda_fault fault = record->fault;
    const dp_cuda_message message = record->message;
    if (!__atomic_compare_exchange_n(&record->state, &written, DP_FAULT_NONE, false,
                                     __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
        return DP_OK;
    if (written == DP_FAULT_ASSERTED)
        dp_set_error(DP_ERROR_ARGUMENT, "an assertion has failed: %s (in earlier work on cuda:%d)",
                     message.text, device);
    else if (!fault.argument)
        dp_set_error(DP_ERROR_ARGUMENT, "an integer is divided by 0 (in earlier work on cuda:%d)",
                     device);
    else
        dp_set_error(DP_ERROR_INDEX,
                     "%s holds %" PRId64 ", which is out of range for size %" PRId64
                     " (in earlier work on cuda:%d)",
                     fault.argument, fault.index, fault.size, device);
    return dp_annotate_error(fault.op_name);
}
