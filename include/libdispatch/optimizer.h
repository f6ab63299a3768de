/* Optimisers, which give the values of PyTorch's SGD, Adam and AdamW, and gradient clipping.
 *
 *     dp_optimizer *optimizer = dp_optimizer_create(parameters, names, dp_adamw_options(3e-4));
 *     status = dp_backward(loss);
 *     status = dp_optimizer_step(optimizer);
 *     status = dp_optimizer_zero_grad(optimizer);
 *
 * A step and the clipping never wait for the device, so a CUDA graph can capture them. */
#ifndef LIBDISPATCH_OPTIMIZER_H
#define LIBDISPATCH_OPTIMIZER_H

#include <libdispatch/safetensors.h>

DP_BEGIN_C

/* No scope owns an optimiser, and one thread at a time may use it. */
typedef struct dp_optimizer dp_optimizer;

typedef enum dp_algorithm { DP_SGD = 1, DP_ADAM, DP_ADAMW } dp_algorithm;

/* The fields mean what PyTorch's arguments of those names do. */
typedef struct dp_optimizer_options {
    dp_algorithm algorithm;
    bool nesterov; /* of SGD, as the next two are */
    double momentum, dampening;
    double lr, weight_decay;
    double beta1, beta2, eps; /* of Adam and AdamW */
} dp_optimizer_options;

/* These have PyTorch's defaults in the other fields. */
DP_API dp_optimizer_options dp_sgd_options(double lr);
DP_API dp_optimizer_options dp_adam_options(double lr);
DP_API dp_optimizer_options dp_adamw_options(double lr);

/* An optimiser whose group 0 is as dp_optimizer_add_group describes. */
DP_API DP_MUST_USE dp_optimizer *
dp_optimizer_create(dp_tensors parameters, const char *const *names, dp_optimizer_options options);

/* Adds a group of parameters that have options of their own. They are on one device, and are
 * leaves, or tensors that need no gradients and are only to be saved. None may share memory with
 * another of the optimiser's. `names` has the name that each is saved under; if it is NULL, the
 * name is the parameter's position in the optimiser. The optimiser keeps its own handles and names.
 */
DP_API DP_MUST_USE dp_status dp_optimizer_add_group(dp_optimizer *optimizer, dp_tensors parameters,
                                                    const char *const *names,
                                                    dp_optimizer_options options);

/* NULL is ignored. */
DP_API void dp_optimizer_destroy(dp_optimizer *optimizer);

/* Updates each parameter that has a gradient. */
DP_API DP_MUST_USE dp_status dp_optimizer_step(dp_optimizer *optimizer);

/* dp_zero_grad for each parameter. */
DP_API dp_status dp_optimizer_zero_grad(dp_optimizer *optimizer);

enum { DP_ALL_GROUPS = -1 };

/* Sets a group's learning rate for the steps that follow, and for the replays of a captured step.
 */
DP_API DP_MUST_USE dp_status dp_optimizer_set_lr(dp_optimizer *optimizer, int group, double lr);

/* Saves the parameters, their state and the learning rates in one file, as dp_safetensors_save does
 * with this metadata. */
DP_API DP_MUST_USE dp_status dp_optimizer_save(const dp_optimizer *optimizer, const char *path,
                                               const char *const *metadata);

/* Overwrites what dp_optimizer_save saves, in place. Nothing changes unless the file has all of it,
 * with the same shapes and dtypes. */
DP_API DP_MUST_USE dp_status dp_optimizer_load(dp_optimizer *optimizer, const dp_safetensors *file);

/* Scales the gradients of these parameters, which are on one device, so that their joint 2-norm is
 * at most `max_norm`. Returns the norm that they had: float64 if one of them is, and otherwise
 * float32. Parameters without a gradient are passed over. */
DP_API dp_tensor *dp_clip_grad_norm(dp_tensors parameters, double max_norm);

DP_END_C

#endif
