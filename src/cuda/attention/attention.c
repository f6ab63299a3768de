/* CUDA's kernels of `_attention` and its backward, which take the calls that suit the tensor cores.
 */
#include "cuda/attention/kernels.h"

#include <libdispatch/device.h>
#include <libdispatch/kernel/copy.h>
#include <libdispatch/kernel/cuda.h>

/* The kernels count rows and blocks in 32 bits. */
enum { MOST_ROWS = 1 << 30 };

static bool is_tiled(dp_attention_job *job, const dp_attention_call *call) {
    return dp_element_size(call->query->impl->dtype) == 2 && dp_describe_attention(job, call) &&
           dp_max_i64(job->depth, job->width) <= DP_WIDEST_HEAD &&
           job->batch * job->heads * job->queries <= MOST_ROWS && job->keys <= MOST_ROWS &&
           dp_device_property(job->device, DP_CAPABILITY_MAJOR) >= 8;
}

static bool has_room_for_backward(const dp_attention_job *job) {
    int bytes;
    return cudaDeviceGetAttribute(&bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin,
                                  job->device.index) == cudaSuccess &&
           bytes >= dp_attention_backward_bytes(job);
}

static dp_status run(dp_status (*launch)(const dp_attention_job *), dp_attention_job *job) {
    if (job->mask.data) DP_TRY(dp_find_key_ranges_cuda(job));
    return launch(job);
}

dp_status tiled_attention_cuda(const dp_attention_request *request) {
    dp_attention_job job;
    if (!is_tiled(&job, request->call)) return DP_OK;
    DP_TRY(dp_begin_attention(&job, request->call, true, request->results));
    return run(dp_launch_attention, &job);
}

dp_status tiled_attention_backward_cuda(const dp_attention_backward_request *request) {
    dp_attention_saved saved = *request->saved;
    dp_attention_job job;
    if (!is_tiled(&job, request->call) || !has_room_for_backward(&job)) return DP_OK;
    /* The gradient of a sum has no stride, and each tile of keys would gather it again. */
    if (saved.grad->impl->strides[3] != 1)
        saved.grad = dp_dense(saved.grad, saved.grad->impl->dtype);
    DP_TRY(dp_status_of(saved.grad));
    DP_TRY(dp_begin_attention_backward(&job, request->call, &saved, job.query.dtype,
                                       request->results));
    DP_TRY(run(dp_launch_attention_backward, &job));
    return dp_end_attention_backward(&job, request->results);
}
