#include "ops/attention/job.h"

#include <libdispatch/kernel/copy.h>

static int64_t stride_from_end(const dp_impl *impl, int place) {
    const int dim = impl->ndim - place;
    if (dim < 0 || impl->sizes[dim] == 1) return 0;
    return impl->strides[dim] * dp_element_size(impl->dtype);
}

static dp_heads heads_of(const dp_tensor *tensor) {
    if (tensor == DP_NONE) return (dp_heads){0};
    const dp_impl *impl = tensor->impl;
    return (dp_heads){impl->data,
                      impl->dtype,
                      stride_from_end(impl, 4),
                      stride_from_end(impl, 3),
                      stride_from_end(impl, 2),
                      stride_from_end(impl, 1)};
}

static bool stacks_heads(const dp_attention_call *call) {
    return call->query->impl->sizes[2] == 1 && !call->is_causal;
}

/* For a tensor that has a row for each query. */
static dp_heads queries_of(const dp_attention_job *job, const dp_attention_call *call,
                           const dp_tensor *tensor) {
    dp_heads heads = heads_of(tensor);
    if (stacks_heads(call)) heads.row = heads.head, heads.head *= job->queries;
    return heads;
}

bool dp_describe_attention(dp_attention_job *job, const dp_attention_call *call) {
    const dp_impl *query = call->query->impl, *value = call->value->impl;
    if (query->numel == 0 || value->numel == 0) return false;
    const int64_t groups = value->sizes[1];
    const bool drops = call->seeds != DP_NONE;
    *job = (dp_attention_job){.device = query->device,
                              .batch = query->sizes[0],
                              .heads = stacks_heads(call) ? groups : query->sizes[1],
                              .groups = groups,
                              .queries =
                                  stacks_heads(call) ? query->sizes[1] / groups : query->sizes[2],
                              .keys = value->sizes[2],
                              .depth = query->sizes[3],
                              .width = value->sizes[3],
                              .key = heads_of(call->key),
                              .value = heads_of(call->value),
                              .is_causal = call->is_causal,
                              .scale = call->scale,
                              .threshold = drops ? dp_dropout_threshold(call->dropout_p) : 0,
                              .kept_scale = drops ? dp_dropout_scale(call->dropout_p) : 1};
    job->query = queries_of(job, call, call->query);
    job->mask = queries_of(job, call, call->mask);
    return true;
}

static dp_status take_seeds(dp_attention_job *job, const dp_attention_call *call) {
    const dp_tensor *seeds = dp_dense(call->seeds, DP_I64);
    if (dp_is_tensor(seeds)) job->seeds = (const int64_t *)seeds->impl->data;
    return dp_status_of(seeds);
}

static dp_tensor *new_heads(dp_ints sizes, dp_dtype dtype, dp_device device, bool is_interleaved) {
    int64_t numel;
    if (dp_check_sizes(sizes, &numel) != DP_OK) return NULL;
    const dp_geometry geometry = is_interleaved ? dp_interleaved_heads(sizes) : dp_row_major(sizes);
    return dp_new_strided(&geometry, dtype, device);
}

dp_status dp_begin_attention(dp_attention_job *job, const dp_attention_call *call,
                             bool keeps_statistics, dp_attention_result *results) {
    const int64_t *sizes = call->query->impl->sizes;
    const dp_dtype dtype = job->query.dtype;
    DP_TRY(
        dp_status_of(results->output = new_heads(DP_INTS(sizes[0], sizes[1], sizes[2], job->width),
                                                 dtype, job->device, true)));
    DP_TRY(dp_status_of(
        results->statistics =
            dp_new_tensor(keeps_statistics ? DP_INTS(sizes[0], sizes[1], sizes[2], 2) : DP_INTS(0),
                          dp_compute_dtype(dtype), job->device)));
    job->output = queries_of(job, call, results->output);
    job->statistics = results->statistics->impl->data;
    return take_seeds(job, call);
}

/* Its heads are interleaved if the operand's are, so that the backward of splitting them is a view.
 */
static dp_status new_gradient(dp_tensor **gradient, const dp_tensor *operand, dp_dtype dtype) {
    const dp_impl *impl = operand->impl;
    *gradient =
        new_heads(dp_shape_of(impl), dtype, impl->device, impl->strides[1] < impl->strides[2]);
    return dp_status_of(*gradient);
}

dp_status dp_begin_attention_backward(dp_attention_job *job, const dp_attention_call *call,
                                      const dp_attention_saved *saved, dp_dtype dtype,
                                      dp_attention_backward_result *results) {
    const dp_options wide = {.dtype = dp_compute_dtype(dtype), .device = job->device};
    const bool wants_mask = saved->output_mask.ints[3];
    const dp_tensor *statistics = dp_dense(saved->statistics, wide.dtype);
    DP_TRY(dp_status_of(statistics));
    DP_TRY(new_gradient(&results->grad_query, call->query, job->query.dtype));
    DP_TRY(new_gradient(&results->grad_key, call->key, dtype));
    DP_TRY(new_gradient(&results->grad_value, call->value, dtype));
    DP_TRY(dp_status_of(results->grad_mask =
                            wants_mask ? dp_zeros_ex(dp_shape_of(call->mask->impl), wide)
                                       : dp_new_tensor(DP_INTS(0), job->query.dtype, job->device)));
    job->statistics = statistics->impl->data;
    job->output = queries_of(job, call, saved->output);
    job->grad_output = queries_of(job, call, saved->grad);
    job->grad_query = queries_of(job, call, results->grad_query);
    job->grad_key = heads_of(results->grad_key);
    job->grad_value = heads_of(results->grad_value);
    job->grad_mask = queries_of(job, call, wants_mask ? results->grad_mask : DP_NONE);
    return take_seeds(job, call);
}

static dp_status round_to(dp_tensor **gradient, dp_dtype dtype) {
    if ((*gradient)->impl->dtype == dtype) return DP_OK;
    return dp_status_of(*gradient = dp_to(*gradient, (dp_options){.dtype = dtype}));
}

dp_status dp_end_attention_backward(const dp_attention_job *job,
                                    dp_attention_backward_result *results) {
    DP_TRY(round_to(&results->grad_key, job->key.dtype));
    DP_TRY(round_to(&results->grad_value, job->value.dtype));
    return job->grad_mask.data ? round_to(&results->grad_mask, job->mask.dtype) : DP_OK;
}
