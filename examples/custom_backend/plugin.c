/* What happens when the plugin is loaded. */
#include "toy.h"

#include <libdispatch/kernel/plugin.h>

static dp_status start(void) {
    DP_TRY(toy_register_kernels());
    DP_TRY(dp_status_of(
        dp_register_fallback(DP_KEY_PRIVATE_USE_1, "toy_run_on_cpu", toy_run_on_cpu, NULL)));
    return dp_register_backend(&toy_backend); /* last, since it cannot be taken back */
}

DP_PLUGIN_INIT(start);
