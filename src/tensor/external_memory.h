/* Note [Loans]
 * Kernels may still be queued on the host's memory when its last tensor is released. Waiting there
 * would stall a host that lends a tensor for each call. So the deleter is put off until the streams
 * that used the memory have got that far, and a later release or wait on that device runs it. */
#ifndef DP_TENSOR_EXTERNAL_MEMORY_H
#define DP_TENSOR_EXTERNAL_MEMORY_H

#include "device/stream.h"

/* A device's, whose tensors have gone. Its heap's mutex guards the list. */
typedef struct dp_loans {
    struct dp_loan *_Atomic oldest, *newest;
    size_t bytes;
    const dp_thread *_Atomic collector; /* the one thread that may take any out, or NULL */
} dp_loans;

/* dp_new_borrowed, for memory on any device that is there. */
dp_tensor *dp_new_lent(void *data, const dp_geometry *geometry, dp_dtype dtype, dp_device device,
                       dp_deleter *deleter, void *context);

/* Does nothing for a storage that is not a loan. */
dp_status dp_record_loan(const dp_storage *storage, dp_stream *stream);

/* Runs the deleters that are due; with `wait`, all that can be. The caller holds no heap. */
void dp_collect_loans(dp_device_state *state, bool wait);

#endif
