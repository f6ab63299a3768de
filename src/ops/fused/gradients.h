/* What the kernel of a fused entry's gradients is told of the forward call. */
#ifndef DP_OPS_FUSED_GRADIENTS_H
#define DP_OPS_FUSED_GRADIENTS_H

#include "ops/fused/job.h"

/* It travels as a list of ints, which ends after the last input. An input that no wanted gradient
 * reads is not saved, and this is all that is known of it. */
typedef struct dp_gradient_layout {
    int64_t case_index, wanted, compute, ndim, sizes[DP_MAX_DIMS];
    struct dp_input_layout {
        int64_t dtype, ndim;
        int64_t broadcast; /* the dp_dim_set in which it has size 1, and the call has another */
    } inputs[DP_MAX_FUSED_RESULTS];
} dp_gradient_layout;

static inline dp_ints dp_layout_as_ints(const dp_gradient_layout *layout, int input_count) {
    const size_t bytes =
        offsetof(dp_gradient_layout, inputs) + input_count * sizeof *layout->inputs;
    return dp_int_list((const int64_t *)layout, (int)(bytes / sizeof(int64_t)));
}

/* dp_begin_fused for the arguments of a gradient's operator, which it checks. */
dp_status dp_begin_gradients(dp_fused_job *job, dp_gradient_layout *layout, const dp_fused *op,
                             dp_tensors tensors, dp_scalars scalars, dp_ints ints);

/* The row's dimension, if a gradient has one value for each row and so is not to be summed along
 * it. Only a written derivative can be so, unless the rows are empty. */
dp_dim_set dp_collapsed_dims(const dp_fused_job *job, const dp_gradient_layout *layout, int result);

/* In a call with no elements, the wanted gradients that need not be 0. A result may have a value
 * for each empty row, as `sum(x) + y` has. */
uint32_t dp_gradients_of_empty_rows(const dp_fused_job *job, const dp_gradient_layout *layout);

#endif
