/* Setting a thread's current device; see dp_backend.
 *
 * Note [Contexts]
 * cudaSetDevice creates the device's context, which takes hundreds of megabytes, and the runtime
 * has no call that undoes it. So the backend sets a thread's device through the driver API. Each
 * copy of the runtime, including the host application's, follows the driver's current context, and
 * uses its default device if no context is current. */
#ifndef DP_CUDA_RUNTIME_CONTEXT_H
#define DP_CUDA_RUNTIME_CONTEXT_H

#include <libdispatch/kernel/base.h>

/* The other functions may be called once this function has succeeded. Only one thread may call it
 * at a time. */
dp_status dp_cuda_load_driver(void);

dp_status dp_cuda_set_device(int index);
bool dp_cuda_has_context(int index);
void dp_cuda_unset_device(void);

#endif
