/* CUDA's ways to run a convolution's job. Both need a weight that is dense in the job's format, and
 * leave the bias out. */
#ifndef DP_CUDA_CONVOLUTION_PASSES_H
#define DP_CUDA_CONVOLUTION_PASSES_H

#include "ops/convolution/convolution.h"

DP_BEGIN_C

/* cuDNN leaves `is_done` false, and the result unwritten, if it is
 * not in use or has no engine for the job. */
dp_status dp_cudnn_convolution(const dp_convolution_job *job, bool *is_done);
dp_status dp_cuda_unfolded_convolution(const dp_convolution_job *job);

/* As 91400 for 9.14.0, or 0 if convolutions run without cuDNN. */
int64_t dp_cudnn_version(void);

DP_END_C

#endif
