#ifndef DP_TESTS_CUDA_OLD_CODE_H
#define DP_TESTS_CUDA_OLD_CODE_H

#include <libdispatch/kernel/cuda.h>
#include <libdispatch/tensor.h>

DP_BEGIN_C

/* Negates a float32 tensor of one element. The kernel asks to start early, always or only in a
 * graph, but is compiled for a chip that cannot wait for the one before it. */
cudaError_t launch_old_negation(dp_tensor *tensor, bool only_in_graphs);

DP_END_C

#endif
