/* The operands that each backend's nll_loss kernels take. */
#ifndef DP_OPS_LOSS_LOSS_H
#define DP_OPS_LOSS_LOSS_H

#include <libdispatch/kernel/tensor.h>

DP_BEGIN_C

/* All contiguous, and all but the targets in `dtype`. */
typedef struct dp_nll {
    dp_device device;
    dp_dtype dtype;
    int64_t batch, classes;
    const int64_t *targets; /* not yet checked against `classes` */
    const char *weights;    /* NULL for all ones */
    int64_t reduction, ignore_index;
} dp_nll;

dp_status dp_check_reduction(int64_t reduction);

/* The checks that all losses over classes share. */
dp_status dp_check_loss_options(const dp_tensor *self, int64_t classes, const dp_tensor *weight,
                                int64_t reduction);

/* For targets in the host's memory. */
dp_status dp_check_host_targets(const int64_t *targets, int64_t count, int64_t classes,
                                int64_t ignore_index);

/* Fills `nll`. Any copies that it makes belong to the caller's scope. */
DP_API dp_status dp_prepare_nll(dp_nll *nll, const dp_tensor *self, const dp_tensor *target,
                                const dp_tensor *weight, int64_t reduction, int64_t ignore_index);

DP_INLINE double dp_nll_weight(const dp_nll *nll, int64_t target) {
    if (!nll->weights) return 1;
    return dp_load_real(nll->weights + target * dp_element_size(nll->dtype), nll->dtype);
}

DP_END_C

#endif
