/* Sharing tensors with other libraries through DLPack 1.x, without copying.
 *
 * The structs are only named here, so the host's own <dlpack/dlpack.h> may come before or after.
 * The CPU, CUDA and DP_PRIVATE_USE_1 are kDLCPU, kDLCUDA and kDLExtDev. Imports may also be
 * kDLCUDAHost, which is on the CPU, and kDLCUDAManaged, which is on CUDA. */
#ifndef LIBDISPATCH_DLPACK_H
#define LIBDISPATCH_DLPACK_H

#include <libdispatch/error.h>
#include <libdispatch/value.h>

DP_BEGIN_C

struct DLManagedTensorVersioned;
struct DLManagedTensor;

/* A tensor over the producer's memory, read-only if the struct says so. Takes ownership of
 * `managed` even on failure: its deleter runs once, at the time when a deleter given to dp_wrap
 * would run. The producer must have made the stream from dp_dlpack_stream wait for its own work. */
DP_API DP_MUST_USE dp_tensor *dp_from_dlpack(struct DLManagedTensorVersioned *managed);

/* The stream to name to a producer: the native handle of this thread's current stream, such as a
 * cudaStream_t. NULL for a default stream, for the CPU, and for a device that is not there. */
DP_API void *dp_dlpack_stream(dp_device device);

/* Pass this as the consumer's stream if the consumer does its own synchronization, and calls the
 * deleter only after its work has run. */
#define DP_NO_STREAM ((void *)-1) /* NOLINT(performance-no-int-to-ptr) */

/* Exports the tensor's memory, which stays valid until the struct's deleter is called, on any
 * thread. No scope owns the struct. A tensor that needs gradients is refused: export dp_detach of
 * it.
 *
 * `stream` is the consumer's native stream, NULL being the default one, and is ignored on the CPU.
 * The consumer's stream is made to wait for the work now on this thread's current stream, and the
 * host does not block. The memory is not reused until the work that is on the consumer's stream
 * when the deleter is called has run. */
DP_API DP_MUST_USE struct DLManagedTensorVersioned *dp_to_dlpack(const dp_tensor *tensor,
                                                                 void *stream);

/* As dp_from_dlpack and dp_to_dlpack, with the struct from before DLPack 1.0. That struct has no
 * flags, so a read-only tensor cannot be exported in it. */
DP_API DP_MUST_USE dp_tensor *dp_from_dlpack_legacy(struct DLManagedTensor *managed);
DP_API DP_MUST_USE struct DLManagedTensor *dp_to_dlpack_legacy(const dp_tensor *tensor,
                                                               void *stream);

DP_END_C

#endif
