#ifndef DP_CUDA_COPY_H
#define DP_CUDA_COPY_H

#include <libdispatch/kernel/copy.h>

DP_BEGIN_C

/* The dp_copy_kernel. Equal dtypes are copied bit for bit. */
dp_status dp_cuda_copy(const dp_iter *iter);

DP_END_C

#endif
