/* Adding operators and kernels at run time. All of it is safe while other threads call. */
#ifndef LIBDISPATCH_KERNEL_REGISTRY_H
#define LIBDISPATCH_KERNEL_REGISTRY_H

#include <libdispatch/kernel/op.h>

DP_BEGIN_C

/* A new operator, from a schema such as "my::scale(Tensor self, float by=2) -> Tensor". It is
 * called with dp_call, and its kernels are boxed. Backward through it is an error until it has an
 * Autograd kernel or a CompositeImplicitAutograd kernel. */
DP_API DP_MUST_USE const dp_op *dp_define(const char *schema);

typedef struct dp_registration dp_registration;

/* Registers a kernel on one key of one operator. It overrides any kernel that is there. The kernel
 * finds `user` in `context.kernel->user`. `name`, for the trace, is copied.
 *
 * The kernel runs in a scope of its own, from which its results escape. A result that shares memory
 * with an argument or another result is copied, unless the schema declares an alias. On a device's
 * key, its tensors are on one device, which is current, unless the operator's entry says
 * NoCheck. */
DP_API DP_MUST_USE dp_registration *dp_register_boxed(const dp_op *op, dp_key key, const char *name,
                                                      dp_boxed_kernel *kernel, void *user);

/* As dp_register_boxed, for a kernel that takes a dp_context and then the parameters of the
 * operator's C function. <libdispatch/ops_override.h> has a type-checked wrapper for each
 * operator. */
DP_API DP_MUST_USE dp_registration *dp_register_typed(const dp_op *op, dp_key key, const char *name,
                                                      dp_function *kernel, void *user);

/* Registers a fallback, which serves `key` for every operator that has no kernel of its own there.
 * With a NULL kernel the key falls through to the next key, at no cost. A backend key cannot fall
 * through. */
DP_API DP_MUST_USE dp_registration *dp_register_fallback(dp_key key, const char *name,
                                                         dp_boxed_kernel *kernel, void *user);

/* Removes a kernel, which restores the kernel that it overrode. Calls that are already in the
 * kernel run to their end. NULL is ignored. */
DP_API void dp_unregister(dp_registration *registration);

/* Finds a mode key that is free, and gives it `name`. Operators with no kernel there fall through.
 * The same name gives the same key again. DP_INCLUDE_KEYS switches the mode on. */
DP_API DP_MUST_USE dp_status dp_claim_mode(const char *name, dp_key *key);

DP_END_C

#endif
