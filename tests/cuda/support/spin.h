#ifndef DP_TESTS_CUDA_SPIN_H
#define DP_TESTS_CUDA_SPIN_H

#include <libdispatch/kernel/cuda.h>
#include <libdispatch/tensor.h>

DP_BEGIN_C

/* Launches a kernel of one thread that spins for `milliseconds`. */
cudaError_t launch_spin(cudaStream_t stream, int milliseconds);

/* Launches a kernel on the current stream that lets a PDL kernel after it start at once, and fills
 * a contiguous float32 tensor only after `milliseconds`. */
cudaError_t launch_late_fill(dp_tensor *tensor, float value, int milliseconds);

DP_END_C

#endif
