#ifndef DP_TESTS_CUDA_SM75_CUBIN_H
#define DP_TESTS_CUDA_SM75_CUBIN_H

#include <libdispatch/kernel/cuda.h>

DP_BEGIN_C

/* The launch asks for PDL. The kernel has machine code for compute capability 7.5, and no PTX. */
cudaError_t launch_sm75_cubin(dp_device gpu);

DP_END_C

#endif
