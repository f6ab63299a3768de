/* The checks that the norms share. */
#ifndef DP_OPS_NORM_PARAMETERS_H
#define DP_OPS_NORM_PARAMETERS_H

#include <libdispatch/kernel/tensor.h>

/* The product of the sizes after the batch and the channels. */
static inline int64_t dp_pixel_count(const dp_tensor *input) {
    int64_t pixels = 1;
    for (int dim = 2; dim < input->impl->ndim; dim++) pixels *= input->impl->sizes[dim];
    return pixels;
}

/* Fails unless `input` is floating, and has a batch and channels. The next three checks are for an
 * input that has passed this one. */
dp_status dp_check_channel_input(const dp_tensor *input);

dp_status dp_check_groups(const dp_tensor *input, int64_t groups);

/* Each parameter may be DP_NONE. */
dp_status dp_check_channel_parameters(const dp_tensor *input, const dp_tensor *weight,
                                      const dp_tensor *bias, const dp_tensor *running_mean,
                                      const dp_tensor *running_var);

/* Fails if a running variance would be updated from a single value, which would make it NaN. */
dp_status dp_check_unbiased_count(const dp_tensor *input, int64_t count);

dp_status dp_check_norm_gradient(const dp_tensor *grad, const dp_tensor *input,
                                 dp_ints output_mask);

/* The dtype of the first parameter that is present, or else the dtype of `input`. */
dp_dtype dp_parameter_dtype(const dp_tensor *input, dp_tensors parameters);

#endif
