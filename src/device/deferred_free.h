/* Note [Deferred frees]
 * Kernels may still be queued on external device memory, such as that of dp_wrap or DLPack, when
 * its last tensor is released. Waiting there would stall a host that wraps a buffer for each call.
 * So the host's deleter is put off until the streams that used the memory have got that far, and a
 * later release or wait on that device runs it. */
#ifndef DP_DEVICE_DEFERRED_FREE_H
#define DP_DEVICE_DEFERRED_FREE_H

#include "device/stream.h"

typedef struct dp_deferred_free dp_deferred_free;

/* The deferred frees that are pending on one device. The mutex of the device's heap guards the
 * list. */
typedef struct dp_deferred_frees {
    dp_deferred_free *_Atomic oldest, *newest;
    size_t bytes;
    const dp_thread *_Atomic collector; /* the one thread that may take any out, or NULL */
} dp_deferred_frees;

/* Wraps the host's deleter of some memory on a device that is there. The result is the context of
 * dp_defer_free. */
dp_deferred_free *dp_wrap_deleter(dp_device device, size_t bytes, dp_deleter *deleter,
                                  void *context);

/* The deleter that a storage has in place of the host's. It runs the host's deleter once the
 * memory's work has run. */
void dp_defer_free(void *wrapped);

/* Notes that a stream uses the storage. Does nothing unless its deleter is dp_defer_free. */
dp_status dp_record_external_use(const dp_storage *storage, dp_stream *stream);

/* Runs the deleters whose work has run. With `wait`, it first waits for that work where it can. The
 * caller holds no heap's mutex. */
void dp_run_deferred_frees(dp_device_state *state, bool wait);

#endif
