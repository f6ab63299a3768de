/* dp_load_plugin. */
#include "support/tensors.h"

#include <stdlib.h>

/* First, since the variable is read once. */
TEST(a_plugin_that_fails_does_not_undo_the_file_of_the_environment) {
    if (dp_load_ops("absent.yaml") == DP_ERROR_UNSUPPORTED) skip_because(dp_error_message());
    setenv("DISPATCH_OPS", OPS_FILE, 1);
    setenv("MOODY_FAILS", "1", 1);
    assert_fails(dp_load_plugin(PLUGINS "/moody.so"), DP_ERROR_BACKEND, "not today");
    assert_ok(dp_find("environment::op"));
}

TEST(what_is_not_a_plugin_for_this_library_is_refused) {
    assert_fails(dp_load_plugin(PLUGINS "/absent.so"), DP_ERROR_FILE, "dp_load_plugin", "absent.so",
                 "No such file");
    assert_fails(dp_load_plugin(PLUGINS "/not_a_plugin.so"), DP_ERROR_FILE,
                 "not_a_plugin.so is not a plugin");
    assert_fails(dp_load_plugin(PLUGINS "/uses_other_abi.so"), DP_ERROR_FILE, "ABI version 9998",
                 "rebuild it");
    assert_fails(dp_load_plugin(PLUGINS "/states_other_abi.so"), DP_ERROR_FILE, "ABI version 9999",
                 "rebuild it");
    assert_fails(dp_load_plugin(PLUGINS), DP_ERROR_FILE, PLUGINS);
    assert_fails(dp_load_plugin(""), DP_ERROR_ARGUMENT, "empty");
    assert_fails(dp_load_plugin(NULL), DP_ERROR_ARGUMENT, "NULL");
}

TEST(a_plugin_that_fails_leaves_nothing_and_can_be_loaded_again) {
    dp_tensor *x = T("[9]");
    setenv("MOODY_FAILS", "1", 1);
    assert_fails(dp_load_plugin(PLUGINS "/moody.so"), DP_ERROR_BACKEND, "moody.so: not today");
    assert_fails(dp_find("moody::op"), DP_ERROR_NOT_FOUND, "moody::op");
    assert_tensor(dp_sqrt(x), "[3]");

    unsetenv("MOODY_FAILS");
    assert_ok(dp_load_plugin(PLUGINS "/moody.so"));
    assert_ok(dp_find("moody::op"));
    assert_tensor(dp_sqrt(x), "[9]");
    assert_ok(dp_load_plugin(PLUGINS "/./moody.so")); /* a second start would fail to define */
}
