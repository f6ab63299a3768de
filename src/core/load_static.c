/* How the static library finds its CUDA backend: in the host, if that linked it. Opening the shared
 * backend would bring in the shared library, and with it a second registry. */
#include "core/device.h"

#include <libdispatch/kernel/error.h>

__attribute__((weak)) dp_status dp_cuda_register(void);

dp_status dp_load_cuda_backend(void) {
    if (dp_cuda_register) return dp_cuda_register();
    return DP_FAIL(DP_ERROR_DEVICE, "this program links libdispatch statically, without the static "
                                    "backend (libdispatch::cuda_static)");
}
