/* The host's ranges, which go to the profile and to NVTX. */
#include "base/hooks.h"
#include "base/watch.h"
#include "profile/nvtx.h"
#include "profile/spans.h"

/* The host may have NVTX ranges of its own, so no more are popped than were pushed. */
static __thread int nvtx_depth;

void dp_range_push(const char *name) {
    if (!dp_is_watching(DP_WATCH_UNREAD | DP_WATCH_PROFILE | DP_WATCH_NVTX)) return;
    dp_hooks.read_debug_settings();
    if (!name) name = "(unnamed)";
    if (dp_is_watching(DP_WATCH_NVTX)) {
        dp_nvtx_push(name);
        nvtx_depth++;
    }
    if (dp_is_watching(DP_WATCH_PROFILE)) dp_begin_range_span(name);
}

void dp_range_pop(void) {
    if (dp_is_watching(DP_WATCH_PROFILE)) dp_end_range_span();
    if (nvtx_depth == 0) return;
    dp_nvtx_pop();
    nvtx_depth--;
}
