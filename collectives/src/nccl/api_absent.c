/* Replaces api.c in a build without NCCL. */
#include "nccl/api.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters,readability-non-const-parameter)

dp_status dp_nccl_load(void) {
    return DP_FAIL(DP_ERROR_UNSUPPORTED,
                   "the collectives were built without NCCL; move the tensor to the CPU");
}

dp_status dp_nccl_get_unique_id(dp_nccl_unique_id *unique_id) {
    return dp_nccl_load();
}

dp_status dp_nccl_init_rank(dp_nccl_handle **handle, const dp_nccl_unique_id *unique_id, int rank,
                            int size) {
    return dp_nccl_load();
}

dp_status dp_nccl_enqueue(dp_nccl_handle *handle, const dp_nccl_collective *collective,
                          void *stream) {
    return dp_nccl_load();
}

void dp_nccl_destroy(dp_nccl_handle *handle) {}

dp_status dp_nccl_poll(dp_nccl_handle *handle, bool *is_complete) {
    return dp_nccl_load();
}

void dp_nccl_abort(dp_nccl_handle *handle) {}

// NOLINTEND(misc-unused-parameters,readability-non-const-parameter)
