/* Attention's kernels for 16-bit floats, which need the tensor cores of sm_80 or later. */
#ifndef DP_CUDA_ATTENTION_KERNELS_H
#define DP_CUDA_ATTENTION_KERNELS_H

#include "ops/attention/job.h"

DP_BEGIN_C

enum { DP_WIDEST_HEAD = 256 };

/* Rows are padded with zeros to this many panels of 64 columns. */
static inline int dp_attention_panels(const dp_attention_job *job) {
    const int64_t columns = dp_max_i64(job->depth, job->width);
    return columns <= 64 ? 1 : columns <= 128 ? 2 : 4;
}

/* The shared memory that a block of backward needs. Forward fits on any GPU. */
int dp_attention_backward_bytes(const dp_attention_job *job);

/* Finds the job's ranges, in memory of the caller's scope. */
dp_status dp_find_key_ranges_cuda(dp_attention_job *job);

dp_status dp_launch_attention(const dp_attention_job *job);
dp_status dp_launch_attention_backward(const dp_attention_job *job);

DP_END_C

#endif
