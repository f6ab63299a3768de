/* A fused entry's call, up to its kernel: the results' dtypes and shapes, and where they go. */
#include "ops/fused/forward.h"

#include "device/device.h"
#include "ops/common/outputs.h"
#include "ops/common/promotion.h"
#include "ops/common/scale_factor.h"
#include "ops/fused/random_state.h"
#include "tensor/overlap.h"
#include "tensor/record_stream.h"
#include "tensor/tensor.h"
#include <libdispatch/ops.h>

static dp_status check_dtypes(const dp_fused *op, const dp_tensor *const *tensors,
                              const dp_scalar *scalars) {
    for (int i = 0; i < op->tensor_count; i++) {
        dp_dtypes allowed = op->conditions >> i & 1 ? DP_DTYPE_BIT(DP_BOOL) : op->accepted;
        if (op->integer_tensors >> i & 1) allowed = DP_DTYPE_BIT(DP_BOOL) | DP_INTEGER_DTYPES;
        if (!(DP_DTYPE_BIT(tensors[i]->impl->dtype) & allowed))
            return dp_check_dtype(op->names[i], tensors[i]->impl->dtype, allowed);
    }
    for (int i = 0; op->integer_scalars >> i; i++)
        if (op->integer_scalars >> i & 1 && scalars[i].tag == DP_TAG_FLOAT)
            return DP_FAIL(DP_ERROR_DTYPE, "%s is a float; only integers and bools will do",
                           op->names[op->tensor_count + i]);
    return DP_OK;
}

static dp_dtype dtype_of(const dp_fused_result *result, const dp_tensor *const *tensors,
                         const dp_scalar *scalars) {
    dp_promotion all = {.shaped = result->cast, .plain = result->number};
    for (uint32_t left = result->tensors; left; left &= left - 1)
        dp_promote_tensor(&all, tensors[__builtin_ctz(left)]->impl);
    for (uint32_t left = result->scalars; left; left &= left - 1)
        dp_promote_scalar(&all, scalars[__builtin_ctz(left)]);
    return dp_promoted(all, result->needs_floats);
}

dp_status dp_fused_dtype(const dp_fused *op, const dp_tensor *const *tensors,
                         const dp_scalar *scalars, dp_dtype *common) {
    DP_TRY(check_dtypes(op, tensors, scalars));
    *common = DP_BOOL;
    for (int i = 0; i < op->result_count; i++)
        *common = dp_promote(*common, dtype_of(&op->results[i], tensors, scalars));
    return DP_OK;
}

dp_dtype dp_fused_compute_dtype(const dp_fused *op, const dp_tensor *const *tensors, int count,
                                const dp_dtype *results, int result_count) {
    dp_promotion all = {0};
    for (int i = 0; i < count; i++) dp_promote_tensor(&all, tensors[i]->impl);
    bool is_wide = op->needs_float64 || dp_promoted(all, true) == DP_F64;
    for (int i = 0; i < result_count; i++) is_wide |= results[i] == DP_F64;
    return is_wide ? DP_F64 : DP_F32;
}

static dp_status find_dtypes(dp_fused_job *job, dp_dtype *dtypes) {
    const dp_fused *op = job->op;
    const dp_scalar *scalars = job->facts.scalars;
    DP_TRY(check_dtypes(op, job->tensors, scalars));
    for (int i = 0; i < op->result_count; i++) {
        dtypes[i] = dtype_of(&op->results[i], job->tensors, scalars);
        job->call.are_floats |= (uint32_t)dp_is_floating(dtypes[i]) << i;
        for (uint32_t left = op->results[i].coefficients; left && !op->has_check; left &= left - 1)
            DP_TRY(dp_check_scale_factor(op->names[op->tensor_count + __builtin_ctz(left)],
                                         scalars[__builtin_ctz(left)], dtypes[i]));
    }
    job->call.compute =
        dp_fused_compute_dtype(op, job->tensors, op->tensor_count, dtypes, op->result_count);
    return DP_OK;
}

static dp_status check_written(const dp_fused *op, const dp_tensor *const *tensors, int index,
                               dp_ints sizes, dp_dtype dtype, dp_device device) {
    const char *name = op->results[index].name;
    const dp_tensor *tensor = tensors[op->results[index].tensor];
    const dp_impl *impl = tensor->impl;
    if (!dp_same_device(impl->device, device))
        return dp_fail_on_devices(name, impl->device, "its new value", device);
    if (!dp_can_cast(dtype, impl->dtype))
        return DP_FAIL(DP_ERROR_DTYPE, "%s is %s, which cannot hold its new value, which is %s",
                       name, dp_dtype_name(impl->dtype), dp_dtype_name(dtype));
    if (!dp_same_ints(dp_shape_of(impl), sizes))
        return DP_FAIL(DP_ERROR_SHAPE, "%s has shape %s, but its new value has shape %s", name,
                       DP_SHAPE(tensor), dp_shape_text(sizes).text);
    DP_TRY(dp_check_no_self_overlap(name, impl));
    for (int i = 0; i < index && device.type != DP_META; i++)
        if (op->results[i].tensor >= 0 && dp_overlaps(impl, tensors[op->results[i].tensor]->impl))
            return DP_FAIL(DP_ERROR_ARGUMENT, "%s and %s are both written, but share elements",
                           op->results[i].name, name);
    return DP_OK;
}

dp_status dp_check_fused_writes(const dp_fused *op, const dp_tensor *const *tensors,
                                dp_tensor *const *results) {
    for (int i = 0; i < op->result_count; i++) {
        const dp_impl *result = results[i]->impl;
        if (op->results[i].tensor >= 0)
            DP_TRY(
                check_written(op, tensors, i, dp_shape_of(result), result->dtype, result->device));
    }
    return DP_OK;
}

static dp_geometry geometry_of(const dp_fused_job *job, const dp_fused_result *result) {
    const bool is_whole = !job->op->is_rowwise || dp_varies_along_row(job, result);
    return dp_fused_geometry(job, is_whole ? 0 : dp_row_dims(job));
}

static bool is_rolled(const dp_fused_plan *plan, int tensor) {
    for (const dp_slot *slot = plan->slots; slot < plan->slots + plan->load_count; slot++)
        if (slot->shift && slot->source == DP_FROM_TENSOR && slot->which == tensor) return true;
    return false;
}

/* Whether the kernel can write straight to the target. An input that overlaps the target must be
 * the target itself, with each element read only for the value that replaces it. A call that may
 * fail midway must leave its target alone. */
static bool can_write(const dp_fused_job *job, const dp_impl *target) {
    const dp_fused_call *call = &job->call;
    if (!dp_has_dense_rows(job, target) || (call->plan->may_fault && call->device.type == DP_CPU))
        return false;
    for (int i = 0; i < job->op->tensor_count; i++) {
        const dp_impl *input = job->tensors[i]->impl;
        if (dp_may_overlap(target, input) &&
            (target->numel != job->numel || dp_may_clobber(target, input) ||
             is_rolled(call->plan, i)))
            return false;
    }
    return true;
}

static dp_status find_result(dp_fused_job *job, int index, dp_dtype dtype, dp_target target) {
    const dp_fused_result *result = &job->op->results[index];
    const dp_device device = job->call.device;
    const dp_geometry geometry = geometry_of(job, result);
    const dp_ints sizes = dp_int_list(geometry.sizes, geometry.ndim);
    bool fits = target.tensor != NULL;
    if (target.tensor && result->tensor >= 0) {
        DP_TRY(check_written(job->op, job->tensors, index, sizes, dtype, device));
    } else if (target.tensor) {
        DP_TRY(dp_check_target(target, sizes, dtype, device));
        DP_TRY(dp_record_target(target, device));
        fits = target.tensor->impl->dtype == dtype &&
               dp_same_ints(dp_shape_of(target.tensor->impl), sizes);
    }
    job->results[index] = fits && can_write(job, target.tensor->impl)
                              ? target.tensor
                              : dp_new_dense(&geometry, dtype, device);
    DP_TRY(dp_status_of(job->results[index]));
    job->call.wanted |= (uint32_t)(job->results[index]->impl->numel > 0) << index;
    return DP_OK;
}

static dp_status find_results(dp_fused_job *job, const dp_target *targets) {
    dp_dtype dtypes[DP_MAX_FUSED_RESULTS] = {0};
    DP_TRY(find_dtypes(job, dtypes));
    DP_TRY(dp_plan_fused(job));
    for (int i = 0; i < job->op->result_count; i++)
        DP_TRY(find_result(job, i, dtypes[i], targets ? targets[i] : DP_NEW_RESULT));
    return DP_OK;
}

dp_status dp_run_fused(const dp_fused *op, dp_fused_kernel *kernel, dp_target target,
                       const dp_tensor *const *tensors, const dp_scalar *scalars,
                       dp_generator *generator, dp_tensor **results) {
    dp_target targets[DP_MAX_FUSED_RESULTS];
    for (int i = 0; i < op->result_count; i++) {
        const int written = op->results[i].tensor;
        targets[i] = written < 0 ? target : dp_target_of((dp_tensor *)tensors[written], false);
    }
    dp_fused_job job;
    DP_TRY(dp_begin_fused(&job, op, tensors, scalars, NULL));
    if (target.tensor && job.shape.ndim == 0 && job.call.device.type == DP_CPU)
        job.call.device = target.tensor->impl->device;
    DP_DEVICE_GUARD(guard);
    if (job.call.device.type != DP_CPU) DP_TRY(dp_enter_device(&guard, job.call.device));
    DP_SCOPE;
    DP_TRY(find_results(&job, targets));
    if (kernel) DP_TRY(dp_reserve_draws(&job, generator));
    DP_TRY(dp_launch_fused(&job, kernel));
    for (int i = 0; i < op->result_count; i++)
        if (targets[i].tensor)
            DP_TRY(dp_status_of(results[i] = dp_deliver(targets[i], job.results[i])));
    for (int i = 0; i < op->result_count; i++)
        if (!targets[i].tensor) results[i] = dp_escape_result(job.results[i]);
    return DP_OK;
}

dp_tensors dp_run_functional(const dp_fused *op, dp_fused_kernel *kernel, dp_tensors tensors,
                             dp_scalars scalars) {
    dp_fused_job job;
    DP_DEVICE_GUARD(guard);
    DP_SCOPE;
    if (dp_check_fused_lists(op, tensors, scalars, false) != DP_OK ||
        dp_begin_fused(&job, op, tensors.tensors, scalars.scalars, NULL) != DP_OK ||
        dp_enter_device(&guard, job.call.device) != DP_OK || find_results(&job, NULL) != DP_OK ||
        dp_take_random_state(&job, tensors) != DP_OK || dp_launch_fused(&job, kernel) != DP_OK)
        return dp_failed_list();
    return dp_escape_list(
        dp_new_list(dp_tensor_list((const dp_tensor *const *)job.results, op->result_count)));
}
