/* nll_loss: its shapes, and the operands that its kernels take. */
#include "ops/loss/loss.h"

#include "ops_kernels.h"
#include <inttypes.h>
#include <libdispatch/kernel/copy.h>

dp_status dp_check_reduction(int64_t reduction) {
    if (reduction >= DP_REDUCTION_NONE && reduction <= DP_REDUCTION_SUM) return DP_OK;
    return DP_FAIL(DP_ERROR_ARGUMENT,
                   "reduction is %" PRId64 "; it must be DP_REDUCTION_NONE, _MEAN or _SUM",
                   reduction);
}

dp_status dp_check_loss_options(const dp_tensor *self, int64_t classes, const dp_tensor *weight,
                                int64_t reduction) {
    DP_TRY(dp_check_reduction(reduction));
    if (weight != DP_NONE && !dp_same_ints(dp_shape_of(weight->impl), DP_INTS(classes)))
        return DP_FAIL(DP_ERROR_SHAPE,
                       "weight has shape %s, but self has shape %s, with %" PRId64 " classes",
                       DP_SHAPE(weight), DP_SHAPE(self), classes);
    return DP_OK;
}

dp_status dp_check_host_targets(const int64_t *targets, int64_t count, int64_t classes,
                                int64_t ignore_index) {
    for (int64_t i = 0; i < count; i++)
        if (targets[i] != ignore_index && (targets[i] < 0 || targets[i] >= classes))
            return DP_FAIL(DP_ERROR_INDEX,
                           "target %" PRId64 " is out of range for %" PRId64 " classes", targets[i],
                           classes);
    return DP_OK;
}

static dp_status loss_spec(dp_spec *loss, const dp_tensor *self, const dp_tensor *target,
                           const dp_tensor *weight, int64_t reduction) {
    const dp_impl *input = self->impl, *targets = target->impl;
    DP_TRY(dp_check_dtype("self", input->dtype, DP_FLOATING_DTYPES));
    DP_TRY(dp_check_dtype("target", targets->dtype, DP_DTYPE_BIT(DP_U8) | DP_DTYPE_BIT(DP_I64)));
    const bool fits = input->ndim == 2
                          ? dp_same_ints(dp_shape_of(targets), DP_INTS(input->sizes[0]))
                          : input->ndim == 1 && targets->ndim <= 1 && targets->numel == 1;
    if (!fits)
        return DP_FAIL(
            DP_ERROR_SHAPE,
            "self has shape %s and target has shape %s; they must be NxC and N, or C and ()",
            DP_SHAPE(self), DP_SHAPE(target));
    DP_TRY(dp_check_loss_options(self, input->sizes[input->ndim - 1], weight, reduction));
    if (weight != DP_NONE) DP_TRY(dp_check_same_dtype("weight", weight, "self", self));
    *loss =
        dp_spec_of(dp_int_list(input->sizes, input->ndim == 2 && reduction == DP_REDUCTION_NONE),
                   input->dtype);
    return DP_OK;
}

dp_status nll_loss_meta(dp_spec *output, dp_spec *total_weight, const dp_tensor *self,
                        const dp_tensor *target, const dp_tensor *weight, int64_t reduction,
                        DP_UNUSED int64_t ignore_index) {
    /* Backward divides by the total weight, and 16 bits cannot count a large batch. */
    *total_weight = dp_spec_of(DP_INTS(), dp_compute_dtype(self->impl->dtype));
    return loss_spec(output, self, target, weight, reduction);
}

dp_status nll_loss_backward_meta(dp_spec *out, const dp_tensor *grad_output, const dp_tensor *self,
                                 const dp_tensor *target, const dp_tensor *weight,
                                 int64_t reduction, DP_UNUSED int64_t ignore_index,
                                 const dp_tensor *total_weight) {
    dp_spec loss;
    DP_TRY(loss_spec(&loss, self, target, weight, reduction));
    DP_TRY(dp_check_same_dtype("grad_output", grad_output, "self", self));
    DP_TRY(dp_check_dtype("total_weight", total_weight->impl->dtype,
                          DP_DTYPE_BIT(dp_compute_dtype(loss.dtype))));
    const dp_ints sizes = dp_int_list(loss.sizes, loss.ndim);
    if (!dp_same_ints(dp_shape_of(grad_output->impl), sizes) || total_weight->impl->numel != 1)
        return DP_FAIL(
            DP_ERROR_SHAPE,
            "grad_output has shape %s and total_weight has shape %s; they must be %s and ()",
            DP_SHAPE(grad_output), DP_SHAPE(total_weight), dp_shape_text(sizes).text);
    *out = dp_spec_of(dp_shape_of(self->impl), self->impl->dtype);
    return DP_OK;
}

dp_status dp_prepare_nll(dp_nll *nll, const dp_tensor *self, const dp_tensor *target,
                         const dp_tensor *weight, int64_t reduction, int64_t ignore_index) {
    const dp_impl *input = self->impl;
    target = dp_dense(target, DP_I64);
    DP_TRY(dp_status_of(target));
    weight = dp_dense(weight, input->dtype);
    DP_TRY(dp_status_of(weight));
    *nll =
        (dp_nll){.device = input->device,
                 .dtype = input->dtype,
                 .batch = target->impl->numel,
                 .classes = input->sizes[input->ndim - 1],
                 .targets = (const int64_t *)target->impl->data,
                 .weights = weight == DP_NONE ? NULL : weight->impl->data,
                 /* The loss of a single sample is its own sum, and so has a total weight. */
                 .reduction = input->ndim == 1 && reduction == DP_REDUCTION_NONE ? DP_REDUCTION_SUM
                                                                                 : reduction,
                 .ignore_index = ignore_index};
    return DP_OK;
}
