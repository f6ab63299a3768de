/* Runs the kernel of a fused entry's gradients, and sums each to the shape of its input. */
#include "ops/fused/gradients.h"

#include "device/device.h"
#include "ops/fused/random_state.h"
#include "tensor/tensor.h"
#include <libdispatch/ops.h>

/* An internal operator can be called by name, with anything. */
static bool is_sound(const dp_gradient_layout *layout, const dp_fused *op, dp_ints ints) {
    const int input_count = op->results[op->result_count - 1].tensor + 1;
    if (ints.count < dp_layout_as_ints(layout, input_count).count) return false;
    for (int i = 0; i < input_count; i++)
        if (!dp_is_dtype(layout->inputs[i].dtype) || layout->inputs[i].ndim < 0 ||
            layout->inputs[i].ndim > layout->ndim)
            return false;
    return layout->ndim <= DP_MAX_DIMS && (layout->compute == DP_F32 || layout->compute == DP_F64);
}

dp_status dp_begin_gradients(dp_fused_job *job, dp_gradient_layout *layout, const dp_fused *op,
                             dp_tensors tensors, dp_scalars scalars, dp_ints ints) {
    *layout = (dp_gradient_layout){0};
    memcpy(layout, ints.ints, dp_min_i64(sizeof *layout, ints.count * (int64_t)sizeof(int64_t)));
    DP_TRY(dp_check_fused_lists(op, tensors, scalars, true));
    if (!is_sound(layout, op, ints))
        return DP_FAIL(DP_ERROR_ARGUMENT, "layout does not describe a forward call");
    dp_geometry shape = {.ndim = (int)layout->ndim};
    memcpy(shape.sizes, layout->sizes, sizeof shape.sizes);
    const dp_tensor *expanded = dp_new_strided(&shape, DP_BOOL, dp_cpu());
    DP_TRY(dp_status_of(expanded));
    DP_TRY(dp_begin_fused(job, op, tensors.tensors, scalars.scalars, expanded));
    if (!dp_same_ints(job->facts.sizes, dp_shape_of(expanded->impl)))
        return DP_FAIL(DP_ERROR_SHAPE, "the tensors do not have the shape of the forward call");
    job->call.compute = (dp_dtype)layout->compute;
    return dp_take_random_state(job, tensors);
}

static const struct dp_input_layout *input_of(const dp_fused_job *job,
                                              const dp_gradient_layout *layout, int result) {
    return &layout->inputs[job->op->results[result].tensor];
}

dp_dim_set dp_collapsed_dims(const dp_fused_job *job, const dp_gradient_layout *layout,
                             int result) {
    const bool varies =
        job->facts.length > 0 && dp_varies_along_row(job, &job->op->results[result]);
    if (!job->op->is_rowwise || varies) return 0;
    return dp_row_dims(job) & (dp_dim_set)input_of(job, layout, result)->broadcast;
}

static int64_t size_of(const dp_fused_job *job, dp_dim_set dims) {
    int64_t size = 1;
    for (int dim = 0; dim < job->shape.ndim; dim++)
        if (dims >> dim & 1) size *= job->shape.sizes[dim];
    return size;
}

uint32_t dp_gradients_of_empty_rows(const dp_fused_job *job, const dp_gradient_layout *layout) {
    if (!job->op->takes_empty_rows || size_of(job, ~dp_row_dims(job)) == 0) return 0;
    uint32_t found = 0;
    for (int i = 0; i < job->op->result_count; i++) {
        const dp_fused_result *result = &job->op->results[i];
        const bool is_empty_formula = !result->varies && dp_varies_along_row(job, result);
        found |= (uint32_t)(dp_collapsed_dims(job, layout, i) && !is_empty_formula) << i;
    }
    return found & (uint32_t)layout->wanted;
}

/* The kernel sums over one set of dimensions: what the broadcast inputs have in common, or else the
 * largest set. A gradient that is not summed over those is stored whole, and summed afterwards. */
static void choose_accumulators(dp_fused_job *job, const dp_gradient_layout *layout) {
    enum { FEWEST_ROWS = 4 };
    dp_dim_set sets[DP_MAX_FUSED_RESULTS] = {0}, common = ~0U, largest = 0;
    for (int i = 0; i < job->op->result_count; i++) {
        if (!(job->call.wanted >> i & 1) || dp_collapsed_dims(job, layout, i)) continue;
        sets[i] = (dp_dim_set)input_of(job, layout, i)->broadcast & ~dp_row_dims(job);
        if (sets[i]) common &= sets[i];
        if (size_of(job, sets[i]) > size_of(job, largest)) largest = sets[i];
    }
    if (size_of(job, largest) < FEWEST_ROWS) return;
    job->summed = size_of(job, common) < FEWEST_ROWS ? largest : common;
    for (int i = 0; i < job->op->result_count; i++)
        job->call.accumulating |= (uint32_t) !(job->summed & ~sets[i]) << i;
}

/* The wanted gradient that an equal one stands for, or -1. */
static int twin_of(const dp_fused_job *job, const dp_gradient_layout *layout, int result) {
    for (int i = 0; i < result; i++)
        if (layout->wanted >> i & 1 && job->op->results[i].twin == job->op->results[result].twin &&
            !memcmp(input_of(job, layout, i), input_of(job, layout, result),
                    sizeof *layout->inputs))
            return i;
    return -1;
}

static dp_status allocate(dp_fused_job *job, const dp_gradient_layout *layout, int result) {
    const struct dp_input_layout *input = input_of(job, layout, result);
    const dp_dim_set collapsed = dp_collapsed_dims(job, layout, result);
    const dp_geometry geometry = dp_fused_geometry(job, collapsed);
    const dp_dtype dtype =
        input->broadcast == collapsed ? (dp_dtype)input->dtype : job->call.compute;
    return dp_status_of(job->results[result] = dp_new_dense(&geometry, dtype, job->call.device));
}

/* From what the kernel gave to a tensor like the input. */
static const dp_tensor *finish(const dp_fused_job *job, const dp_gradient_layout *layout,
                               int result) {
    const struct dp_input_layout *input = input_of(job, layout, result);
    const dp_dim_set broadcast = (dp_dim_set)input->broadcast;
    const dp_tensor *gradient = job->results[result];
    if (!((job->call.wanted >> result) & 1)) {
        const dp_geometry geometry = dp_fused_geometry(job, broadcast);
        gradient = dp_zero_(dp_new_dense(&geometry, (dp_dtype)input->dtype, job->call.device));
    } else if (job->call.accumulating >> result & 1) {
        const dp_geometry geometry = dp_fused_geometry(job, job->summed);
        gradient = job->call.partials[result];
        if (gradient->impl->sizes[0] > 1) gradient = dp_sum_dim(gradient, DP_INTS(0));
        if (gradient) gradient = dp_new_view(gradient, &geometry, 0);
    }
    if (!gradient) return NULL;
    int64_t dims[DP_MAX_DIMS];
    int count = 0;
    for (int dim = 0; dim < job->shape.ndim; dim++)
        if (broadcast >> dim & 1 && gradient->impl->sizes[dim] != 1) dims[count++] = dim;
    if (count) gradient = dp_sum_dim_ex(gradient, dp_int_list(dims, count), true, DP_ANY_DTYPE);
    const int added = job->shape.ndim - (int)input->ndim;
    if (gradient && added)
        gradient = dp_view(gradient, dp_int_list(gradient->impl->sizes + added, (int)input->ndim));
    return dp_to(gradient, (dp_options){.dtype = (dp_dtype)input->dtype});
}

static dp_status run(dp_fused_job *job, dp_fused_kernel *kernel, const dp_gradient_layout *layout) {
    dp_fused_call *call = &job->call;
    for (int i = 0; i < job->op->result_count; i++) {
        job->results[i] = NULL;
        if (layout->wanted >> i & 1 && twin_of(job, layout, i) < 0) call->wanted |= 1U << i;
    }
    if (job->numel == 0) call->wanted &= dp_gradients_of_empty_rows(job, layout);
    if (!call->wanted) return DP_OK;
    call->are_floats = call->wanted;
    DP_TRY(dp_plan_fused(job));
    if (kernel && job->numel > 0) choose_accumulators(job, layout);
    for (int i = 0; i < job->op->result_count; i++)
        if ((call->wanted & ~call->accumulating) >> i & 1) DP_TRY(allocate(job, layout, i));
    return dp_launch_fused(job, kernel);
}

dp_tensors dp_run_gradients(const dp_fused *op, dp_fused_kernel *kernel, dp_tensors tensors,
                            dp_scalars scalars, dp_ints layout) {
    dp_fused_job job;
    dp_gradient_layout forward;
    DP_DEVICE_GUARD(guard);
    DP_SCOPE;
    if (dp_begin_gradients(&job, &forward, op, tensors, scalars, layout) != DP_OK ||
        dp_enter_device(&guard, job.call.device) != DP_OK || run(&job, kernel, &forward) != DP_OK)
        return dp_failed_list();
    const dp_tensor *gradients[DP_MAX_FUSED_RESULTS], *wanted[DP_MAX_FUSED_RESULTS];
    int count = 0;
    for (int i = 0; i < op->result_count; i++) {
        if (!(forward.wanted >> i & 1)) continue;
        const int twin = twin_of(&job, &forward, i);
        wanted[count++] = gradients[i] = twin < 0 ? finish(&job, &forward, i) : gradients[twin];
        if (!gradients[i]) return dp_failed_list();
    }
    return dp_escape_list(dp_new_list(dp_tensor_list(wanted, count)));
}
