/* NVTX is headers alone: it needs neither CUDA nor a library, and finds the profiler itself. */
#include "profile/nvtx.h"

#include "base/hooks.h"
#include "base/watch.h"
#include "dispatch/table.h"
#include <libdispatch/profile.h>

#ifdef DP_HAS_NVTX

#include <nvtx3/nvToolsExt.h>

dp_status dp_set_nvtx(bool enabled) {
    dp_hooks.read_debug_settings();
    dp_watch(DP_WATCH_NVTX, enabled ? DP_WATCH_NVTX : 0);
    return DP_OK;
}

void dp_nvtx_push(const char *name) {
    nvtxRangePushA(name);
}

void dp_nvtx_pop(void) {
    nvtxRangePop();
}

#else

dp_status dp_set_nvtx(bool enabled) {
    if (!enabled) return DP_OK;
    return dp_fail_in(__func__, DP_ERROR_UNSUPPORTED,
                      "this library was built without NVTX's headers, which come with CUDA");
}

void dp_nvtx_push(DP_UNUSED const char *name) {}

void dp_nvtx_pop(void) {}

#endif
