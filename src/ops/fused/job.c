/* What an entry's calls and its gradient's calls have in common. */
#include "ops/fused/job.h"

#include "device/device.h"
#include "ops/common/outputs.h"
#include "tensor/record_stream.h"
#include <inttypes.h>

static dp_status broadcast(dp_fused_job *job, const dp_tensor *shape) {
    const dp_tensor *present[DP_MAX_FUSED_TENSORS + 1];
    const char *names[DP_MAX_FUSED_TENSORS + 1];
    int count = 0;
    for (int i = 0; i <= job->op->tensor_count; i++) {
        const bool is_shape = i == job->op->tensor_count;
        present[count] = is_shape ? shape : job->tensors[i];
        names[count] = is_shape ? "the forward call" : job->op->names[i];
        count += dp_is_tensor(present[count]);
    }
    DP_TRY(dp_broadcast(&job->shape, present, names, count));
    job->numel = 1;
    for (int dim = 0; dim < job->shape.ndim; dim++) job->numel *= job->shape.sizes[dim];
    return DP_OK;
}

/* The operands' order in memory, but a rowwise entry's rows are its last dimension, and random
 * numbers come in row-major order. */
static void order_dims(dp_fused_job *job) {
    const dp_geometry *shape = &job->shape;
    const int fixed = job->op->draw_count ? shape->ndim : job->op->is_rowwise;
    for (int place = 0; place < shape->ndim; place++) {
        const int dim = shape->ndim - 1 - place;
        int at = place;
        for (; at > fixed && shape->strides[job->order[at - 1]] > shape->strides[dim]; at--)
            job->order[at] = job->order[at - 1];
        job->order[at] = dim;
    }
}

static dp_status check_dims(const dp_fused_job *job) {
    for (int i = 0; i < job->op->dim_count; i++) {
        int dim;
        DP_TRY(dp_wrap_dim("the dimension of index() or size()", job->op->dims[i], job->shape.ndim,
                           &dim));
        if (dp_size_in(&job->facts, dim) > INT32_MAX)
            return DP_FAIL(DP_ERROR_SHAPE,
                           "dimension %d has size %" PRId64 "; index() and size() take at most %d",
                           dim, job->shape.sizes[dim], INT32_MAX);
    }
    return DP_OK;
}

dp_status dp_begin_fused(dp_fused_job *job, const dp_fused *op, const dp_tensor *const *tensors,
                         const dp_scalar *scalars, const dp_tensor *shape) {
    job->op = job->call.op = op;
    job->summed = 0;
    job->call.wanted = job->call.are_floats = job->call.accumulating = 0;
    job->call.random = (dp_random_state){0, 0};
    job->call.random_origin = NULL;
    job->facts.scalars = scalars;
    job->facts.are_integers = job->facts.are_bools = 0;
    for (int i = 0; i < op->tensor_count; i++) {
        job->tensors[i] = tensors[i];
        job->facts.extents[i] = 0;
        if (tensors[i] == DP_NONE) continue;
        const dp_impl *tensor = tensors[i]->impl;
        job->facts.extents[i] = tensor->ndim ? tensor->sizes[tensor->ndim - 1] : 1;
        job->facts.are_integers |= (uint32_t)!dp_is_floating(tensor->dtype) << i;
        job->facts.are_bools |= (uint32_t)(tensor->dtype == DP_BOOL) << i;
    }
    job->call.device = dp_cpu();
    DP_TRY(dp_find_operands_device(tensors, op->names, op->tensor_count, NULL, &job->call.device));
    DP_TRY(broadcast(job, shape));
    order_dims(job);
    job->facts.sizes = dp_int_list(job->shape.sizes, job->shape.ndim);
    job->facts.length = dp_size_in(&job->facts, -1);
    job->call.blocks_per_draw = dp_divide_up(job->numel, 4);
    return check_dims(job);
}

dp_dim_set dp_row_dims(const dp_fused_job *job) {
    for (int place = 0; place < job->shape.ndim; place++)
        if (job->op->is_rowwise || job->shape.sizes[job->order[place]] > 1)
            return 1U << job->order[place];
    return 0;
}

dp_geometry dp_fused_geometry(const dp_fused_job *job, dp_dim_set collapsed) {
    dp_geometry geometry;
    geometry.ndim = job->shape.ndim;
    int64_t stride = 1;
    for (int place = 0; place < geometry.ndim; place++) {
        const int dim = job->order[place];
        geometry.sizes[dim] = collapsed >> dim & 1 ? 1 : job->shape.sizes[dim];
        geometry.strides[dim] = stride;
        stride *= dp_max_i64(geometry.sizes[dim], 1);
    }
    return geometry;
}

bool dp_varies_along_row(const dp_fused_job *job, const dp_fused_result *result) {
    if (result->varies || result->varies_with_dims & dp_row_dims(job)) return true;
    for (int i = 0; i < job->op->tensor_count; i++)
        if (result->varies_with_tensors >> i & 1 && job->tensors[i] != DP_NONE &&
            job->facts.extents[i] != 1)
            return true;
    return false;
}

dp_status dp_plan_fused(dp_fused_job *job) {
    const dp_fused *op = job->op;
    dp_fused_call *call = &job->call;
    call->plan = op->plain;
    for (int i = 0; i < op->meeting_count; i++)
        if (!(op->meetings[i] & ~job->facts.are_integers)) call->plan = op->mixed;
    const dp_fused_plan *plan = call->plan;
    if (plan->prepare) plan->prepare(&job->facts, call->uniforms);
    for (int i = 0; call->compute == DP_F32 && i < plan->real_count; i++) {
        const float real = (float)call->uniforms[i].f64;
        call->uniforms[i].f32 = real;
    }
    if (plan->fault && call->uniforms[plan->fault - 1].i64 && job->numel > 0)
        return DP_FAIL(DP_ERROR_ARGUMENT, "an integer is divided by 0");
    if (plan->has_extrema && job->facts.length == 0)
        return DP_FAIL(DP_ERROR_SHAPE, "the rows are empty, so they have no amax or amin");
    return DP_OK;
}

/* On the CPU a division by 0 fails this call. On a device it fails the next synchronisation. */
dp_status dp_launch_fused(dp_fused_job *job, dp_fused_kernel *kernel) {
    dp_fused_call *call = &job->call;
    if (!kernel || !call->wanted) return DP_OK;
    DP_TRY(dp_lay_out_fused(job));
    call->fault = NULL;
    if (call->device.type != DP_CPU) {
        DP_TRY(dp_record_operands(call->device, job->tensors, job->op->tensor_count));
        const dp_backend *backend = dp_state_of(call->device)->backend;
        if (call->plan->may_fault && backend->find_fault_record)
            DP_TRY(backend->find_fault_record(call->device.index, &call->fault));
        return kernel(call);
    }
    bool has_divided_by_zero = false;
    call->fault = &has_divided_by_zero;
    const dp_status status = kernel(call);
    call->fault = NULL;
    if (status != DP_OK || !has_divided_by_zero) return status;
    return DP_FAIL(DP_ERROR_ARGUMENT, "an integer is divided by 0");
}

dp_status dp_check_fused_lists(const dp_fused *op, dp_tensors tensors, dp_scalars scalars,
                               bool may_be_absent) {
    bool fit = tensors.count == op->tensor_count + (op->draw_count > 0) &&
               scalars.count == op->scalar_count;
    for (int i = may_be_absent ? op->tensor_count : 0; fit && i < tensors.count; i++)
        fit = tensors.tensors[i] != DP_NONE;
    if (fit && op->draw_count) {
        const dp_impl *state = tensors.tensors[op->tensor_count]->impl;
        fit = state->dtype == DP_I64 && state->numel == 2 && state->contiguous;
    }
    return fit ? DP_OK : DP_FAIL(DP_ERROR_ARGUMENT, "the lists are not those that autograd makes");
}

const dp_fused *dp_fused_case(const dp_fused *const *cases, int count, dp_ints layout) {
    const int64_t index = layout.count > 0 ? layout.ints[0] : -1;
    if (index >= 0 && index < count && cases[index]->result_count > 0) return cases[index];
    return DP_FAIL_NULL(DP_ERROR_ARGUMENT, "layout names no case of the operator");
}
