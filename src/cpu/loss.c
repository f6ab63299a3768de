/* nll_loss and its backward. They touch one element in each row, so they are plain loops. */
#include "ops/loss/loss.h"
#include "ops_kernels.h"

static dp_status prepare(dp_nll *nll, const dp_tensor *self, const dp_tensor *target,
                         const dp_tensor *weight, int64_t reduction, int64_t ignore_index) {
    DP_TRY(dp_prepare_nll(nll, self, target, weight, reduction, ignore_index));
    return dp_check_host_targets(nll->targets, nll->batch, nll->classes, ignore_index);
}

/* Addresses an element by row and column, in a tensor with at most two dimensions. */
static char *element(const dp_tensor *tensor, int64_t row, int64_t column) {
    const dp_impl *impl = tensor->impl;
    const int64_t row_stride = impl->ndim == 2 ? impl->strides[0] : 0;
    const int64_t column_stride = impl->ndim ? impl->strides[impl->ndim - 1] : 0;
    return impl->data + (row * row_stride + column * column_stride) * dp_element_size(impl->dtype);
}

dp_status nll_loss_cpu(dp_tensor *output, dp_tensor *total_weight, const dp_tensor *self,
                       const dp_tensor *target, const dp_tensor *weight, int64_t reduction,
                       int64_t ignore_index) {
    dp_nll nll;
    DP_TRY(prepare(&nll, self, target, weight, reduction, ignore_index));
    double total = 0, weights = 0;
    for (int64_t row = 0; row < nll.batch; row++) {
        const int64_t index = nll.targets[row];
        const double scale = index == ignore_index ? 0 : dp_nll_weight(&nll, index);
        const double loss =
            index == ignore_index ? 0 : -scale * dp_load_real(element(self, row, index), nll.dtype);
        if (nll.reduction == DP_REDUCTION_NONE)
            dp_store_real(element(output, 0, row), nll.dtype, loss);
        total += loss;
        weights += scale;
    }
    if (nll.reduction == DP_REDUCTION_NONE) weights = 0;
    else
        dp_store_real(output->impl->data, nll.dtype,
                      nll.reduction == DP_REDUCTION_MEAN ? total / weights : total);
    dp_store_real(total_weight->impl->data, total_weight->impl->dtype, weights);
    return DP_OK;
}

dp_status nll_loss_backward_cpu(dp_tensor *out, const dp_tensor *grad_output, const dp_tensor *self,
                                const dp_tensor *target, const dp_tensor *weight, int64_t reduction,
                                int64_t ignore_index, const dp_tensor *total_weight) {
    dp_nll nll;
    DP_TRY(prepare(&nll, self, target, weight, reduction, ignore_index));
    memset(out->impl->data, 0, (size_t)(out->impl->numel * dp_element_size(nll.dtype)));
    const double divisor = nll.reduction == DP_REDUCTION_MEAN
                               ? dp_load_real(total_weight->impl->data, total_weight->impl->dtype)
                               : 1;
    for (int64_t row = 0; row < nll.batch; row++) {
        const int64_t index = nll.targets[row];
        if (index == ignore_index) continue;
        const double grad = dp_load_real(element(grad_output, 0, row), nll.dtype);
        dp_store_real(element(out, row, index), nll.dtype,
                      -dp_nll_weight(&nll, index) * grad / divisor);
    }
    return DP_OK;
}
