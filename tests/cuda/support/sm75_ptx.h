#ifndef DP_TESTS_CUDA_SM75_PTX_H
#define DP_TESTS_CUDA_SM75_PTX_H

#include <libdispatch/kernel/cuda.h>
#include <libdispatch/tensor.h>

DP_BEGIN_C

/* Negates a float32 tensor of one element. The launch asks for PDL, but the kernel is PTX for
 * compute capability 7.5, in which pdl_wait does nothing. */
cudaError_t launch_sm75_ptx_negation(dp_tensor *tensor);

DP_END_C

#endif
