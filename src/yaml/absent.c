/* All of this folder, in a build without libyaml. */
#include <libdispatch/kernel/error.h>

dp_status dp_load_ops(DP_UNUSED const char *path) {
    return dp_fail_in(__func__, DP_ERROR_UNSUPPORTED, "this libdispatch was built without libyaml");
}
