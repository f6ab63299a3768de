/* The node of an entry whose gradients all come from one kernel; see Note [Passes]. */
#ifndef LIBDISPATCH_INTERNAL_FUSED_AUTOGRAD_H
#define LIBDISPATCH_INTERNAL_FUSED_AUTOGRAD_H

#include <libdispatch/internal/fused.h>
#include <libdispatch/kernel/node.h>

DP_BEGIN_C

/* Of one case. */
typedef struct dp_fused_derivative {
    const char *node_name;
    dp_backward_function *backward; /* which calls dp_fused_backward */
    int tensor_count, result_count;
    uint32_t constant_results;
    const dp_fused *gradients;
    dp_fused_helper *run_gradients;
    const dp_fused *forward; /* this and the next only if the entry writes or draws */
    dp_fused_helper *run_functional;
} dp_fused_derivative;

/* Gives a history to the results of a call that has run beneath autograd. A failure releases them
 * all. NULL results are a failure. */
DP_API dp_status dp_record_fused(const dp_fused_derivative *derivative,
                                 const dp_tensor *const *tensors, const dp_scalar *scalars,
                                 dp_tensor **results);

/* Runs and records an entry that writes or draws. It computes new tensors from a random state that
 * the node keeps, and then copies those to the written arguments. */
DP_API dp_status dp_record_functional(const dp_fused_derivative *derivative,
                                      const dp_tensor *const *tensors, const dp_scalar *scalars,
                                      dp_generator *generator, dp_tensor **results);

DP_API void dp_fused_backward(const dp_fused_derivative *derivative, const dp_node *node,
                              const dp_tensor *const *grads, const dp_tensor **input_grads);

/* What the gradients are computed from when they are calls of operators. */
typedef struct dp_unfused_call {
    dp_fused_facts facts;
    const dp_tensor *tensors[DP_MAX_FUSED_TENSORS]; /* with a zero for each that is absent */
    const dp_tensor *like;                          /* has the shape, device and compute type */
    const dp_tensor *wide;                          /* has the dtype float64 */
    dp_generator *generator;
    dp_random_state random;
} dp_unfused_call;

typedef void dp_unfused_gradients(const dp_unfused_call *call, const dp_tensor **gradients);

/* As dp_run_gradients, in calls that autograd can follow to a second derivative. */
DP_API dp_tensors dp_run_unfused(const dp_fused *op, dp_unfused_gradients *compute,
                                 dp_tensors tensors, dp_scalars scalars, dp_ints layout);

/* The tensor on the call's device, expanded to the call's shape. */
DP_API dp_tensor *dp_spread(const dp_unfused_call *call, const dp_tensor *tensor);

/* A view of a vector that lies along dimension `dim` of the call's shape. */
DP_API dp_tensor *dp_along(const dp_unfused_call *call, const dp_tensor *vector, int dim);

/* A generator that is about to repeat one of the forward call's draws. */
DP_API dp_generator *dp_replaying(const dp_unfused_call *call, int draw);

DP_END_C

#endif
