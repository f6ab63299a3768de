/* Chooses how to run a convolution's job. */
#include "cuda/convolution/passes.h"

#include "ops/common/memory_format.h"
#include "ops_kernels.h"

static dp_status run_without_bias(const dp_convolution_job *job) {
    bool is_done = false;
    DP_TRY(dp_cudnn_convolution(job, &is_done));
    dp_note_path(is_done ? "cuDNN" : "im2col");
    return is_done ? DP_OK : dp_cuda_unfolded_convolution(job);
}

dp_status convolution_cuda(const dp_convolution_job *given) {
    dp_convolution_job job = *given;
    job.weight =
        (dp_tensor *)dp_dense_in_format(job.weight, job.weight->impl->dtype, job.channels_last);
    DP_TRY(dp_status_of(job.weight));
    DP_TRY(run_without_bias(&job));
    if (job.bias == DP_NONE) return DP_OK;
    const int64_t column[] = {job.bias->impl->numel, 1, 1, 1};
    return dp_status_of(
        dp_add_(dp_written_by(&job), dp_view(job.bias, dp_int_list(column, 1 + job.window.dims))));
}
