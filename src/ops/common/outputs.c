/* Where a result goes; see Note [Kernels get a safe output]. */
#include "ops/common/outputs.h"

#include "ops/common/spec.h"
#include "tensor/overlap.h"
#include "tensor/record_stream.h"
#include "tensor/tensor.h"
#include <libdispatch/kernel/iter.h>
#include <libdispatch/ops.h>

dp_status dp_check_no_self_overlap(const char *name, const dp_impl *tensor) {
    if (!dp_may_overlap_itself(tensor)) return DP_OK;
    return DP_FAIL(
        DP_ERROR_SHAPE,
        "%s has shape %s and strides %s, so its elements overlap; clone it before writing to it",
        name, dp_shape_text(dp_shape_of(tensor)).text,
        dp_value_text(dp_int_list(tensor->strides, tensor->ndim)).text);
}

dp_status dp_check_target(dp_target target, dp_ints sizes, dp_dtype dtype, dp_device device) {
    const dp_impl *impl = target.tensor->impl;
    const char *name = dp_target_name(target);
    DP_TRY(dp_check_strided(name, impl));
    if (!dp_same_device(impl->device, device))
        return dp_fail_on_devices(name, impl->device, "the result", device);
    if (!dp_can_cast(dtype, impl->dtype))
        return DP_FAIL(DP_ERROR_DTYPE,
                       "the result is %s, which cannot be stored in %s, which is %s",
                       dp_dtype_name(dtype), name, dp_dtype_name(impl->dtype));
    if (!dp_same_ints(dp_shape_of(impl), sizes) && !(target.is_out && impl->numel == 0))
        return DP_FAIL(DP_ERROR_SHAPE, "%s has shape %s, but the result has shape %s", name,
                       DP_SHAPE(target.tensor), dp_shape_text(sizes).text);
    return dp_check_no_self_overlap(name, impl);
}

static bool overlaps_any(const dp_impl *output, const dp_device_argument *inputs, int count) {
    for (const dp_device_argument *each = inputs; each < inputs + count; each++) {
        const dp_tensors tensors = dp_tensors_in(&each->value);
        for (int i = 0; i < tensors.count; i++)
            if (tensors.tensors[i] != DP_NONE && dp_may_overlap(output, tensors.tensors[i]->impl))
                return true;
    }
    return false;
}

/* The stride of a dimension of size 1 means nothing. */
static bool has_strides(const dp_impl *impl, const dp_geometry *geometry) {
    for (int dim = 0; dim < impl->ndim; dim++)
        if (impl->sizes[dim] > 1 && impl->strides[dim] != geometry->strides[dim]) return false;
    return true;
}

dp_tensor *dp_output_for(dp_target target, const dp_spec *spec, dp_device device,
                         const dp_device_argument *inputs, int input_count) {
    if (!dp_is_dtype(spec->dtype))
        return DP_FAIL_NULL(DP_ERROR_BACKEND, "its meta function left a result without a dtype");
    if (spec->ndim < 0 || spec->ndim > DP_MAX_DIMS)
        return DP_FAIL_NULL(DP_ERROR_SHAPE, "the result would have %d dimensions; the most is %d",
                            spec->ndim, DP_MAX_DIMS);
    const dp_ints sizes = dp_int_list(spec->sizes, spec->ndim);
    const bool is_ordered = dp_has_dim_order(spec);
    dp_geometry ordered;
    if (DP_UNLIKELY(is_ordered) && dp_ordered_geometry(spec, &ordered) != DP_OK) return NULL;
    if (target.tensor) {
        const dp_impl *impl = target.tensor->impl;
        if (dp_check_dtype(dp_target_name(target), impl->dtype, DP_DTYPE_BIT(spec->dtype)) !=
                DP_OK ||
            dp_check_target(target, sizes, spec->dtype, device) != DP_OK)
            return NULL;
        if (dp_same_ints(dp_shape_of(impl), sizes) &&
            (is_ordered ? has_strides(impl, &ordered) : impl->contiguous) &&
            !overlaps_any(impl, inputs, input_count))
            return dp_record_target(target, device) == DP_OK ? target.tensor : NULL;
    }
    return is_ordered ? dp_new_strided(&ordered, spec->dtype, device)
                      : dp_new_tensor(sizes, spec->dtype, device);
}

static bool overlaps_written(const dp_tensor *tensor, const dp_device_argument *arguments,
                             uint32_t written) {
    for (; written; written &= written - 1) {
        const dp_value other = arguments[__builtin_ctz(written)].value;
        if (other.tag == DP_TAG_TENSOR && tensor != DP_NONE &&
            dp_may_overlap(other.tensor->impl, tensor->impl))
            return true;
    }
    return false;
}

static dp_status separate_input(dp_value *input, const dp_device_argument *arguments,
                                uint32_t written) {
    const dp_tensors tensors = dp_tensors_in(input);
    const dp_tensor **items = dp_is_list(*input) ? NULL : (const dp_tensor **)&input->tensor;
    for (int i = 0; i < tensors.count; i++) {
        if (!overlaps_written(tensors.tensors[i], arguments, written)) continue;
        if (!items) {
            DP_TRY(dp_status_of(items = dp_scratch(tensors.count, sizeof(dp_tensor *))));
            memcpy(items, tensors.tensors, tensors.count * sizeof(dp_tensor *));
            *input = dp_tensor_list(items, tensors.count);
        }
        DP_TRY(dp_status_of(items[i] = dp_clone(tensors.tensors[i])));
    }
    return DP_OK;
}

static dp_status check_written(const dp_device_argument *arguments, int index, uint32_t written) {
    const dp_device_argument *own = &arguments[index];
    if (own->value.tag != DP_TAG_TENSOR) return DP_OK;
    const dp_impl *impl = own->value.tensor->impl;
    DP_TRY(dp_check_strided(own->name, impl));
    DP_TRY(dp_check_no_self_overlap(own->name, impl));
    for (int i = 0; i < index; i++) {
        const dp_value other = arguments[i].value;
        if (written >> i & 1 && other.tag == DP_TAG_TENSOR && impl->device.type != DP_META &&
            dp_overlaps(impl, other.tensor->impl))
            return DP_FAIL(DP_ERROR_ARGUMENT, "%s and %s are both written, but share elements",
                           arguments[i].name, own->name);
    }
    return DP_OK;
}

dp_status dp_separate_written(dp_device_argument *arguments, int count, uint32_t written) {
    for (int i = 0; i < count; i++)
        DP_TRY(written >> i & 1 ? check_written(arguments, i, written)
                                : separate_input(&arguments[i].value, arguments, written));
    return DP_OK;
}

static dp_status check_delivery(dp_target target, const dp_impl *result) {
    DP_TRY(dp_check_strided("the result", result));
    DP_TRY(dp_check_target(target, dp_shape_of(result), result->dtype, result->device));
    if (!dp_same_shape(target.tensor->impl, result) && target.tensor->impl->grad_fn)
        return DP_FAIL(DP_ERROR_AUTOGRAD, "out requires gradients, so it cannot be resized");
    return DP_OK;
}

static dp_status move_into(dp_target target, const dp_tensor *output) {
    const dp_impl *result = output->impl;
    dp_impl *impl = target.tensor->impl;
    DP_TRY(check_delivery(target, result));
    if (dp_same_shape(impl, result)) return dp_status_of(dp_copy_(target.tensor, output));

    DP_SCOPE;
    if (result->dtype != impl->dtype || !dp_is_unshared(output))
        output = dp_to_copy_ex(output, (dp_options){.dtype = impl->dtype}, false, DP_ANY_FORMAT);
    DP_TRY(dp_status_of(output));
    dp_set_storage_from(impl, output->impl);
    return DP_OK;
}

dp_tensor *dp_deliver(dp_target target, dp_tensor *output) {
    if (!target.tensor || !output) return output;
    if (output == target.tensor) {
        dp_bump_version(output);
        return output;
    }
    const dp_status status = move_into(target, output);
    dp_release(output);
    return status == DP_OK ? target.tensor : NULL;
}

static dp_status check_outs_disjoint(dp_tensor *const *outs, int first, int second) {
    const dp_impl *a = outs[first]->impl, *b = outs[second]->impl;
    if (a == b)
        return DP_FAIL(DP_ERROR_ARGUMENT, "results %d and %d are given the same out", first,
                       second);
    /* A meta tensor has no values to lose, and may have too many elements to go through. */
    if (a->device.type == DP_META || !dp_overlaps(a, b)) return DP_OK;
    return DP_FAIL(DP_ERROR_ARGUMENT, "the outs of results %d and %d share elements", first,
                   second);
}

dp_status dp_deliver_all(dp_tensor *const *outs, dp_tensor *const *outputs, int count) {
    for (int i = 0; i < count; i++) {
        DP_TRY(dp_status_of(outputs[i]));
        DP_TRY(check_delivery(dp_target_of(outs[i], true), outputs[i]->impl));
        for (int other = 0; other < i; other++) DP_TRY(check_outs_disjoint(outs, other, i));
    }
    for (int i = 0; i < count; i++) DP_TRY(move_into(dp_target_of(outs[i], true), outputs[i]));
    return DP_OK;
}
