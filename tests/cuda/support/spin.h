#ifndef DP_TESTS_CUDA_SPIN_H
#define DP_TESTS_CUDA_SPIN_H

#include <libdispatch/kernel/cuda.h>
#include <libdispatch/tensor.h>

DP_BEGIN_C

/* Launches a kernel that does nothing for so long, with one thread. */
cudaError_t launch_spin(cudaStream_t stream, int milliseconds);

/* Launches one on the current stream that lets the next kernel start at once, and fills a
 * contiguous float32 tensor only after so long. */
cudaError_t launch_late_fill(dp_tensor *tensor, float value, int milliseconds);

DP_END_C

#endif
