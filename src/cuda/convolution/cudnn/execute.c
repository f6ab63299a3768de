/* Runs a convolution through cuDNN. A handle holds a stream as state, so there is one handle for
 * each device, and threads take turns with it. Making a plan takes a millisecond or more, so the
 * plans that were used last are kept. */
#include "cuda/convolution/cudnn/plan.h"
#include "cuda/convolution/passes.h"
#include "cuda/runtime/capture_mode.h"
#include "device/stream.h"
#include <libdispatch/precision.h>

enum { KEPT_PLANS = 1024, MOST_ALIGNMENT = 16 };

typedef struct kept_plan {
    dp_cudnn_problem problem;
    dp_cudnn_plan plan;
    bool is_captured; /* so a CUDA graph may run its kernels at any later time */
    struct kept_plan *older;
} kept_plan;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER; /* guards all of these */
static cudnnHandle_t handles[DP_MAX_DEVICES];
static kept_plan plans[KEPT_PLANS], *newest;
static int plan_count;

/* cuDNN allocates outside the caching allocator, so the cache may have to be emptied first. */
static DP_COLD dp_status create_handle(dp_device device) {
    DP_CUDA_RELAXED_CAPTURE_MODE;
    cudnnHandle_t created = NULL;
    if (dp_cudnn.Create(&created) != CUDNN_STATUS_SUCCESS) {
        (void)cudaGetLastError();
        DP_TRY(dp_empty_cache(device));
        DP_TRY(DP_CUDNN_CHECK(dp_cudnn.Create(&created)));
    }
    handles[device.index] = created;
    return DP_OK;
}

static dp_cudnn_problem problem_of(const dp_convolution_job *job, void *const *data) {
    const dp_impl *input = job->input->impl;
    uintptr_t addresses = MOST_ALIGNMENT;
    for (int i = 0; i < DP_CUDNN_TENSORS; i++) addresses |= (uintptr_t)data[i];
    return (dp_cudnn_problem){.batch = job->batch,
                              .groups = job->groups,
                              .input_channels = job->input_channels,
                              .output_channels = job->output_channels,
                              .window = job->window,
                              .device = input->device.index,
                              .pass = job->pass,
                              .dtype = input->dtype,
                              .alignment = (int)(addresses & -addresses),
                              .channels_last = job->channels_last,
                              .allows_tf32 = dp_tf32_allowed()};
}

/* Makes the problem's plan the newest. If there is no room for it, it replaces the oldest. */
static dp_status find_plan(const dp_cudnn_problem *problem) {
    kept_plan **link = &newest, **oldest = NULL;
    while (*link && memcmp(&(*link)->problem, problem, sizeof *problem) != 0) {
        oldest = link;
        link = &(*link)->older;
    }
    kept_plan *found = *link;
    if (found) {
        *link = found->older;
    } else {
        DP_CUDA_RELAXED_CAPTURE_MODE;
        dp_cudnn_plan plan;
        DP_TRY(dp_cudnn_make_plan(&plan, handles[problem->device], problem));
        if (oldest && plan_count == KEPT_PLANS) {
            found = *oldest;
            *oldest = NULL;
            if (!found->is_captured) dp_cudnn_destroy(&found->plan.descriptor);
        } else {
            found = &plans[plan_count++];
        }
        *found = (kept_plan){.problem = *problem, .plan = plan};
    }
    found->older = newest;
    newest = found;
    return DP_OK;
}

static dp_status execute(const dp_cudnn_plan *plan, dp_device device, void *const *data) {
    static const int64_t numbers[] = {DP_CUDNN_INPUT, DP_CUDNN_WEIGHT, DP_CUDNN_OUTPUT};
    const dp_tensor *workspace = dp_new_workspace(plan->workspace_bytes, device);
    DP_TRY(dp_status_of(workspace));
    __attribute__((cleanup(dp_cudnn_destroy))) dp_descriptor pointers = NULL;
    DP_TRY(DP_CUDNN_CHECK(DP_CUDNN_DESCRIBE(
        &pointers, CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR,
        DP_ATTRIBUTE(VARIANT_PACK_UNIQUE_IDS, INT64, DP_CUDNN_TENSORS, numbers),
        DP_ATTRIBUTE(VARIANT_PACK_DATA_POINTERS, VOID_PTR, DP_CUDNN_TENSORS, data),
        DP_ATTRIBUTE(VARIANT_PACK_WORKSPACE, VOID_PTR, 1, &workspace->impl->data))));
    return DP_CUDNN_CHECK(
        dp_cudnn.BackendExecute(handles[device.index], plan->descriptor, pointers));
}

dp_status dp_cudnn_convolution(const dp_convolution_job *job, bool *is_done) {
    *is_done = false;
    if (!dp_cudnn_version()) return DP_OK;
    const dp_device device = job->input->impl->device;
    void *const data[] = {job->input->impl->data, job->weight->impl->data, job->output->impl->data};
    const dp_cudnn_problem problem = problem_of(job, data);

    __attribute__((cleanup(dp_unlock_mutex))) pthread_mutex_t *const held = &mutex;
    pthread_mutex_lock(held);
    if (!handles[device.index]) DP_TRY(create_handle(device));
    DP_TRY(DP_CUDNN_CHECK(dp_cudnn.SetStream(handles[device.index], dp_cuda_stream(device))));
    DP_TRY(find_plan(&problem));
    if (!newest->plan.descriptor) return DP_OK;
    newest->is_captured |= dp_is_capturing();
    *is_done = true;
    return execute(&newest->plan, device, data);
}
