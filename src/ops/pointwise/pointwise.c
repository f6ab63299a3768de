/* A pointwise call, up to its loop: dtypes, devices, shapes and the output. */
#include "device/device.h"
#include "ops/common/outputs.h"
#include "ops/common/promotion.h"
#include "ops/common/scale_factor.h"
#include "tensor/record_stream.h"
#include "tensor/tensor.h"

#include <libdispatch/internal/pointwise.h>
#include <libdispatch/ops.h>

/* If the tensors all have one floating dtype, there is nothing to promote. */
static bool have_one_floating_dtype(const dp_pointwise *op, const dp_tensor *const *tensors) {
    const dp_dtype dtype = tensors[0]->impl->dtype;
    for (int i = 1; i < op->tensor_count; i++)
        if (tensors[i]->impl->dtype != dtype) return false;
    return !op->conditions && !op->needs_integers &&
           DP_DTYPE_BIT(dtype) & op->accepted & DP_FLOATING_DTYPES;
}

static dp_status promote(const dp_pointwise *op, const dp_tensor *const *tensors,
                         const dp_scalar *scalars, dp_dtype *common) {
    dp_promotion all = {0};
    for (int i = 0; i < op->tensor_count; i++) {
        const dp_impl *tensor = tensors[i]->impl;
        const bool is_condition = op->conditions >> i & 1;
        DP_TRY(dp_check_dtype(op->names[i], tensor->dtype,
                              is_condition ? DP_DTYPE_BIT(DP_BOOL) : op->accepted));
        if (!is_condition) dp_promote_tensor(&all, tensor);
    }
    for (int i = 0; i < op->scalar_count; i++)
        if (!(op->coefficients >> i & 1)) dp_promote_scalar(&all, scalars[i]);

    *common = dp_promoted(all, op->needs_floats);
    if (op->needs_integers && dp_is_floating(*common))
        return DP_FAIL(DP_ERROR_DTYPE, "a number is a float; only integers and bools will do");
    return DP_OK;
}

dp_status dp_pointwise_dtype(const dp_pointwise *op, const dp_tensor *const *tensors,
                             const dp_scalar *scalars, dp_dtype *common) {
    if (have_one_floating_dtype(op, tensors)) *common = tensors[0]->impl->dtype;
    else DP_TRY(promote(op, tensors, scalars, common));
    for (int i = 0; i < op->scalar_count && !op->has_check; i++)
        if (op->coefficients >> i & 1)
            DP_TRY(dp_check_scale_factor(op->names[op->tensor_count + i], scalars[i], *common));
    return DP_OK;
}

static dp_status find_device(const dp_pointwise *op, const dp_tensor *const *tensors,
                             dp_target target, dp_device *device) {
    *device = target.tensor ? target.tensor->impl->device : dp_cpu();
    return dp_find_operands_device(tensors, op->names, op->tensor_count,
                                   target.tensor ? dp_target_name(target) : NULL, device);
}

/* Whether a number keeps the precision of the compute type. In arithmetic with halves it does, and
 * the result is rounded once; a comparison is with the number as the tensor would hold it. */
static bool keeps_precision(const dp_pointwise *op, dp_dtype common) {
    return dp_is_floating(common) && !op->gives_bool;
}

static dp_number to_number(const dp_pointwise *op, dp_scalar scalar, dp_dtype common) {
    dp_number number;
    const bool stays =
        !op->promotes_first && (scalar.tag != DP_TAG_FLOAT || !dp_is_floating(common));
    if (!stays && !keeps_precision(op, common)) {
        dp_store_scalar(&number, common, scalar);
        scalar = dp_load_scalar(&number, common);
    }
    dp_store_scalar(&number, dp_compute_dtype(common), scalar);
    return number;
}

/* Whether a tensor takes the common dtype first, and that would round or wrap it. */
static bool needs_narrowing(const dp_pointwise *op, int index, const dp_impl *tensor,
                            dp_dtype common) {
    const dp_dtype dtype = tensor->dtype;
    if (dtype == common || dtype == DP_BOOL || common == dp_compute_dtype(common)) return false;
    if (!dp_is_floating(dtype) && !op->promotes_first) return false;
    if (!dp_is_floating(common)) return dp_promote(dtype, common) != common;
    if (!dp_is_floating(dtype) && op->exact_tensors >> index & 1) return false;
    return tensor->ndim > 0 || !keeps_precision(op, common);
}

/* Kernels load each operand straight into the compute type. If an operand needs narrowing, or is on
 * another device, the kernel gets a copy of it. */
static const dp_tensor *to_operand(const dp_pointwise *op, int index, const dp_tensor *tensor,
                                   dp_dtype common, dp_device device) {
    const dp_impl *impl = tensor->impl;
    if (needs_narrowing(op, index, impl, common)) {
        tensor = dp_to(tensor, (dp_options){.dtype = common});
        if (!tensor) return NULL;
        impl = tensor->impl;
    }
    if (dp_same_device(impl->device, device)) return tensor;
    return dp_fill_(dp_new_tensor(DP_INTS(), impl->dtype, device),
                    dp_load_scalar(impl->data, impl->dtype));
}

static void set_numbers(dp_pointwise_call *call, const dp_pointwise *op, dp_dtype common,
                        const dp_tensor *const *tensors, const dp_scalar *scalars) {
    uint32_t integer_tensors = 0;
    for (int i = 0; op->exact_tensors >> i; i++)
        integer_tensors |= (uint32_t)!dp_is_floating(tensors[i]->impl->dtype) << i;
    call->compute = dp_compute_dtype(common);
    call->is_mixed = dp_is_floating(common) && integer_tensors & op->exact_tensors;
    for (int i = 0; i < op->scalar_count; i++)
        call->uniforms.scalars[i] = to_number(op, scalars[i], common);
    dp_set_exact_scalars(&call->uniforms, op, scalars);
    call->uniforms.are_integers |= integer_tensors;
}

static bool may_divide_by_zero(const dp_pointwise_call *call) {
    const bool has_integers = call->compute == DP_I64 || call->is_mixed;
    return has_integers ? call->op->divides : call->op->divides_among_floats;
}

/* On the CPU a division by 0 fails this call. On a device it fails the next synchronisation. */
static dp_status run_kernel(dp_pointwise_kernel *kernel, dp_pointwise_call *call) {
    call->uniforms.fault = NULL;
    if (!may_divide_by_zero(call)) return kernel(call);
    const dp_device device = call->iter.device;
    if (device.type != DP_CPU) {
        const dp_backend *backend = dp_state_of(device)->backend;
        if (backend->find_fault_record)
            DP_TRY(backend->find_fault_record(device.index, &call->uniforms.fault));
        return kernel(call);
    }
    bool has_divided_by_zero = false;
    call->uniforms.fault = &has_divided_by_zero;
    const dp_status status = kernel(call);
    call->uniforms.fault = NULL;
    if (status != DP_OK || !has_divided_by_zero) return status;
    return DP_FAIL(DP_ERROR_ARGUMENT, "an integer is divided by 0");
}

/* The target if the loop can write straight to it, or else a new tensor. A call that may fail
 * midway must leave its target alone. */
static dp_tensor *output_for(dp_target target, const dp_geometry *geometry, dp_dtype dtype,
                             dp_device device, const dp_tensor *const *inputs, int input_count,
                             bool may_fail) {
    if (target.tensor) {
        const dp_impl *impl = target.tensor->impl;
        const dp_ints sizes = dp_int_list(geometry->sizes, geometry->ndim);
        if (dp_check_target(target, sizes, dtype, device) != DP_OK) return NULL;
        bool is_safe = !may_fail && impl->dtype == dtype && dp_same_ints(dp_shape_of(impl), sizes);
        for (int i = 0; i < input_count && is_safe; i++)
            is_safe = !dp_may_clobber(impl, inputs[i]->impl);
        if (is_safe) return target.tensor;
    }
    return dp_new_dense(geometry, dtype, device);
}

dp_tensor *dp_run_pointwise(const dp_pointwise *op, dp_pointwise_kernel *kernel, const void *loops,
                            dp_target target, const dp_tensor *const *tensors,
                            const dp_scalar *scalars) {
    DP_DEVICE_GUARD(guard);
    dp_device device = dp_cpu();
    dp_dtype common;
    dp_geometry geometry;
    if (!loops && (find_device(op, tensors, target, &device) != DP_OK ||
                   dp_enter_device(&guard, device) != DP_OK ||
                   dp_record_operands(device, tensors, op->tensor_count) != DP_OK ||
                   dp_record_target(target, device) != DP_OK))
        return NULL;
    if (dp_pointwise_dtype(op, tensors, scalars, &common) != DP_OK ||
        dp_broadcast(&geometry, tensors, op->names, op->tensor_count) != DP_OK)
        return NULL;

    DP_SCOPE;
    const dp_tensor *inputs[DP_MAX_OPERANDS];
    for (int i = 0; i < op->tensor_count; i++) {
        inputs[i] = to_operand(op, i, tensors[i], common, device);
        if (!inputs[i]) return NULL;
    }
    dp_pointwise_call call;
    call.op = op;
    call.loops = loops;
    call.case_index = op->case_index;
    set_numbers(&call, op, common, tensors, scalars);
    dp_tensor *output =
        output_for(target, &geometry, op->gives_bool ? DP_BOOL : common, device, inputs,
                   op->tensor_count, device.type == DP_CPU && may_divide_by_zero(&call));
    if (!output) return NULL;

    dp_iter_init(&call.iter, output, inputs, op->tensor_count);
    if (kernel && call.iter.numel > 0 && run_kernel(kernel, &call) != DP_OK) return NULL;
    return dp_finish(target, output);
}
