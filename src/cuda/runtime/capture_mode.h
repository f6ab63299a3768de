/* Calling the runtime while the host application may be capturing a CUDA graph. */
#ifndef DP_CUDA_RUNTIME_CAPTURE_MODE_H
#define DP_CUDA_RUNTIME_CAPTURE_MODE_H

#include <libdispatch/kernel/cuda.h>

/* Sets this thread's capture mode, and returns the previous mode. */
static inline enum cudaStreamCaptureMode
dp_cuda_exchange_capture_mode(enum cudaStreamCaptureMode mode) {
    if (cudaThreadExchangeStreamCaptureMode(&mode) != cudaSuccess) (void)cudaGetLastError();
    return mode;
}

static inline void dp_cuda_restore_capture_mode(const enum cudaStreamCaptureMode *mode) {
    dp_cuda_exchange_capture_mode(*mode);
}

/* In CUDA's default mode, a capture is invalidated if any thread allocates, synchronises or queries
 * any work. This guard puts the thread in the relaxed mode until the end of the block, so that only
 * a call that really conflicts with the capture invalidates it. */
#define DP_CUDA_RELAXED_CAPTURE_MODE                                                               \
    DP_GUARD(enum cudaStreamCaptureMode,                                                           \
             dp_cuda_exchange_capture_mode(cudaStreamCaptureModeRelaxed),                          \
             dp_cuda_restore_capture_mode)

#endif
