/* All of this folder, in a build without libyaml. */
#include <libdispatch/kernel/error.h>

dp_status dp_load_ops(DP_UNUSED const char *path) {
    return DP_FAIL(DP_ERROR_UNSUPPORTED, "%s: this libdispatch was built without libyaml",
                   __func__);
}
