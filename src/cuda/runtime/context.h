/* Which device a thread is on; see dp_backend.
 *
 * Note [Contexts]
 * cudaSetDevice creates the device's context, which takes hundreds of megabytes, and the runtime
 * has no call that undoes it. So a thread is moved by the driver's calls. Each copy of the runtime,
 * the host's too, follows the driver's current context, and has its default where there is none. */
#ifndef DP_CUDA_RUNTIME_CONTEXT_H
#define DP_CUDA_RUNTIME_CONTEXT_H

#include <libdispatch/kernel/base.h>

/* The others may be called once this has succeeded. One thread calls it at a time. */
dp_status dp_cuda_load_driver(void);

dp_status dp_cuda_set_device(int index);
bool dp_cuda_has_context(int index);
void dp_cuda_unset_device(void);

#endif
