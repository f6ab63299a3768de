/* The shared library opens modules, and finds its CUDA backend beside itself. */
#include "base/load.h"

#include <dlfcn.h>
#include <libdispatch/kernel/error.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

dp_status dp_load_cuda_backend(void) {
    static const char here = 0;
    Dl_info self;
    const char *path = dladdr(&here, &self) && self.dli_fname ? self.dli_fname : "";
    const char *slash = strrchr(path, '/');
    char backend[PATH_MAX];
    snprintf(backend, sizeof backend, "%.*slibdispatch_cuda.so",
             slash ? (int)(slash + 1 - path) : 0, path);

    void *module = dlopen(backend, RTLD_NOW | RTLD_LOCAL);
    void *symbol = module ? dlsym(module, "dp_cuda_register") : NULL;
    if (!symbol)
        return DP_FAIL(DP_ERROR_DEVICE, DP_NO_CUDA_PREFIX "its backend cannot be loaded: %s",
                       dlerror());
    dp_status (*register_backend)(void);
    memcpy(&register_backend, &symbol, sizeof symbol);
    return register_backend();
}

void *dp_open_module(const char *path) {
    void *module = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    return module ? module : DP_FAIL_NULL(DP_ERROR_FILE, "%s", dlerror());
}

void *dp_module_symbol(void *module, const char *name) {
    return dlsym(module, name);
}

void dp_close_module(void *module) {
    dlclose(module);
}
