/* Optimisers that last to the end of the block, and gradients for them. */
#ifndef DP_TESTS_OPTIM_HELD_H
#define DP_TESTS_OPTIM_HELD_H

#include "support/tensors.h"

static inline void destroy_optimizer_at(dp_optimizer *const *optimizer) {
    dp_optimizer_destroy(*optimizer);
}

#define HELD_OPTIMIZER __attribute__((cleanup(destroy_optimizer_at))) dp_optimizer

static inline void set_gradient(dp_tensor *parameter, const dp_tensor *gradient) {
    assert_ok(dp_zero_grad(parameter));
    assert_ok(dp_backward_ex(parameter, gradient, 0));
}

#endif
