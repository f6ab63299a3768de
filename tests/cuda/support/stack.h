#ifndef DP_TESTS_CUDA_STACK_H
#define DP_TESTS_CUDA_STACK_H

#include <libdispatch/kernel/cuda.h>
#include <libdispatch/tensor.h>

DP_BEGIN_C

/* Sets a float32 tensor to the sum of the numbers below `count`, which is at most 2048. The kernel
 * keeps the numbers on its stack, so its first launch makes the driver enlarge the stack of every
 * thread. */
cudaError_t launch_sum_on_the_stack(dp_tensor *total, int count);

DP_END_C

#endif
