#ifndef DP_TESTS_CUDA_SPIN_H
#define DP_TESTS_CUDA_SPIN_H

#include <libdispatch/kernel/cuda.h>

DP_BEGIN_C

/* Launches a kernel that does nothing for so long, with one thread. */
cudaError_t launch_spin(cudaStream_t stream, int milliseconds);

DP_END_C

#endif
