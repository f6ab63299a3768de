/* Loading code at run time. This is the only difference between the shared library and the static
 * library. */
#ifndef DP_BASE_LOAD_H
#define DP_BASE_LOAD_H

#include <libdispatch/error.h>

/* Begins the message of a failure to find the CUDA backend. */
#ifdef DP_WITHOUT_CUDA
#define DP_NO_CUDA_PREFIX "this libdispatch was built without CUDA, and "
#else
#define DP_NO_CUDA_PREFIX ""
#endif

/* Finds and registers the CUDA backend. */
dp_status dp_load_cuda_backend(void);

/* As dlopen, dlsym and dlclose. dp_open_module sets the error. */
void *dp_open_module(const char *path);
void *dp_module_symbol(void *module, const char *name);
void dp_close_module(void *module);

#endif
