/* Adding operators and kernels at run time. All of it is safe while other threads call. */
#ifndef LIBDISPATCH_KERNEL_REGISTRY_H
#define LIBDISPATCH_KERNEL_REGISTRY_H

#include <libdispatch/kernel/op.h>

DP_BEGIN_C

/* A written kernel that lives apart from its operator, as the CUDA backend's do. */
typedef struct dp_body {
    const char *op_name, *name;
    dp_key key;
    dp_function *function;
    bool is_plain; /* has the operator's own signature */
} dp_body;

/* These two are for generated code. Each does nothing the second time, and nothing if it fails.
 * Their arguments last as long as the process. Bodies count as built in. */
DP_API dp_status dp_register_library(dp_library *library);
DP_API dp_status dp_register_bodies(int abi_version, const dp_body *bodies, int count);

typedef struct dp_registration dp_registration;

/* Puts a kernel on one key of one operator, over any that is there. The kernel finds `user` in
 * `context.kernel->user`. `name`, for the trace, is copied. */
DP_API DP_MUST_USE dp_registration *dp_register_boxed(const dp_op *op, dp_key key, const char *name,
                                                      dp_boxed_kernel *kernel, void *user);

/* Serves `key` for every operator that has no kernel of its own there. With a NULL kernel the key
 * falls through to the next, at no cost; backend keys cannot. */
DP_API DP_MUST_USE dp_registration *dp_register_fallback(dp_key key, const char *name,
                                                         dp_boxed_kernel *kernel, void *user);

/* Removes a kernel, which uncovers the one before it. Calls already in it run to their end. */
DP_API void dp_unregister(dp_registration *registration);

DP_END_C

#endif
