#ifndef DP_TESTS_CUDA_FOREIGN_CODE_H
#define DP_TESTS_CUDA_FOREIGN_CODE_H

#include <libdispatch/kernel/cuda.h>

DP_BEGIN_C

/* The kernel asks to start early. It has machine code for compute capability 7.5, and no PTX. */
cudaError_t launch_foreign_kernel(dp_device gpu);

DP_END_C

#endif
