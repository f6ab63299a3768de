/* The static library opens no module, because a module would bring in the shared library, and with
 * it a second registry. It finds its CUDA backend in the host, if that linked it. */
#include "base/load.h"

#include <libdispatch/kernel/error.h>

__attribute__((weak)) dp_status dp_cuda_register(void);

dp_status dp_load_cuda_backend(void) {
    if (dp_cuda_register) return dp_cuda_register();
    return DP_FAIL(DP_ERROR_DEVICE, DP_NO_CUDA_PREFIX
                   "this program links libdispatch statically, without the static "
                   "backend (libdispatch::cuda_static)");
}

void *dp_open_module(const char *path) {
    return DP_FAIL_NULL(DP_ERROR_UNSUPPORTED,
                        "cannot load %s: this program links libdispatch statically; "
                        "link the plugin's sources into it, or use the shared library",
                        path);
}

void *dp_module_symbol(DP_UNUSED void *module, DP_UNUSED const char *name) {
    return NULL;
}

void dp_close_module(DP_UNUSED void *module) {}
