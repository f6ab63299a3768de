/* Defines moody::op and makes aten::sqrt the identity, and then fails if MOODY_FAILS is set. */
#include <libdispatch/kernel.h>
#include <libdispatch/kernel/plugin.h>
#include <stdlib.h>

static dp_status identity(DP_UNUSED const dp_op *op, DP_UNUSED dp_context context,
                          const dp_value *arguments, dp_value *results) {
    results[0] = arguments[0];
    return DP_OK;
}

static dp_status start(void) {
    DP_TRY(dp_status_of(dp_define("moody::op(Tensor self) -> Tensor")));
    DP_TRY(dp_status_of(
        dp_register_boxed(dp_find("aten::sqrt"), DP_KEY_CPU, "identity", identity, NULL)));
    return getenv("MOODY_FAILS") ? DP_FAIL(DP_ERROR_BACKEND, "not today") : DP_OK;
}

DP_PLUGIN_INIT(start);
