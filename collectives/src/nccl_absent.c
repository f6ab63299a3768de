/* In place of nccl_calls.c, in a build without NCCL. */
#include "nccl_calls.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters,readability-non-const-parameter)

dp_status dp_nccl_load(void) {
    return DP_FAIL(DP_ERROR_UNSUPPORTED,
                   "the collectives were built without NCCL; move the tensor to the CPU");
}

dp_status dp_nccl_new_address(dp_nccl_address *address) {
    return dp_nccl_load();
}

dp_status dp_nccl_join(dp_nccl_communicator **communicator, const dp_nccl_address *address,
                       int rank, int size) {
    return dp_nccl_load();
}

dp_status dp_nccl_enqueue(dp_nccl_communicator *communicator, const dp_comm_transfer *transfer,
                          void *stream) {
    return dp_nccl_load();
}

void dp_nccl_destroy(dp_nccl_communicator *communicator) {}

dp_status dp_nccl_poll(dp_nccl_communicator *communicator, bool *is_over) {
    return dp_nccl_load();
}

void dp_nccl_abort(dp_nccl_communicator *communicator) {}

// NOLINTEND(misc-unused-parameters,readability-non-const-parameter)
