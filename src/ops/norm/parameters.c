#include "ops/norm/parameters.h"

dp_status dp_check_channel_input(const dp_tensor *input) {
    if (input->impl->ndim < 2)
        return DP_FAIL(DP_ERROR_SHAPE,
                       "input has shape %s; it must have a batch dimension, and then channels",
                       DP_SHAPE(input));
    return dp_check_dtype("input", input->impl->dtype, DP_FLOATING_DTYPES);
}

dp_status dp_check_groups(const dp_tensor *input, int64_t groups) {
    const int64_t channels = input->impl->sizes[1];
    if (groups > 0 && channels % groups == 0) return DP_OK;
    return DP_FAIL(DP_ERROR_SHAPE,
                   "input has shape %s, whose %lld channels cannot be divided into %lld groups",
                   DP_SHAPE(input), (long long)channels, (long long)groups);
}

dp_status dp_check_channel_parameters(const dp_tensor *input, const dp_tensor *weight,
                                      const dp_tensor *bias, const dp_tensor *running_mean,
                                      const dp_tensor *running_var) {
    static const char *const names[] = {"weight", "bias", "running_mean", "running_var"};
    const dp_tensor *const parameters[] = {weight, bias, running_mean, running_var};
    const dp_dtype dtype = input->impl->dtype;
    if ((running_mean == DP_NONE) != (running_var == DP_NONE))
        return DP_FAIL(DP_ERROR_ARGUMENT,
                       "only one of running_mean and running_var is given; give both or neither");
    for (int i = 0, first = -1; i < DP_COUNT(parameters); i++) {
        const dp_tensor *each = parameters[i];
        if (each == DP_NONE) continue;
        if (each->impl->ndim != 1 || each->impl->sizes[0] != input->impl->sizes[1])
            return DP_FAIL(DP_ERROR_SHAPE,
                           "%s has shape %s; it must have an element for each channel of input, "
                           "which has shape %s",
                           names[i], DP_SHAPE(each), DP_SHAPE(input));
        DP_TRY(dp_check_dtype(names[i], each->impl->dtype,
                              DP_DTYPE_BIT(dtype) | DP_DTYPE_BIT(dp_compute_dtype(dtype))));
        if (first < 0) first = i;
        DP_TRY(dp_check_same_dtype(names[first], parameters[first], names[i], each));
    }
    return DP_OK;
}

dp_status dp_check_unbiased_count(const dp_tensor *input, int64_t count) {
    if (count != 1 || input->impl->numel == 0) return DP_OK;
    return DP_FAIL(DP_ERROR_SHAPE,
                   "input has shape %s, with one value for each channel; updating running_var "
                   "takes more than one",
                   DP_SHAPE(input));
}

dp_status dp_check_norm_gradient(const dp_tensor *grad, const dp_tensor *input,
                                 dp_ints output_mask) {
    DP_TRY(dp_check_same_dtype("grad", grad, "input", input));
    if (!dp_same_shape(grad->impl, input->impl))
        return DP_FAIL(DP_ERROR_SHAPE, "grad has shape %s, but input has shape %s", DP_SHAPE(grad),
                       DP_SHAPE(input));
    if (output_mask.count != 3)
        return DP_FAIL(DP_ERROR_ARGUMENT, "output_mask has %d items; it must have 3",
                       output_mask.count);
    return DP_OK;
}

dp_dtype dp_parameter_dtype(const dp_tensor *input, dp_tensors parameters) {
    for (int i = 0; i < parameters.count; i++)
        if (parameters.tensors[i] != DP_NONE) return parameters.tensors[i]->impl->dtype;
    return input->impl->dtype;
}
