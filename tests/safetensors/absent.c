/* The functions of a build without Jansson, which are linked in here over the library's. */
#include "support/tensors.h"

#include <libdispatch/safetensors.h>

TEST(loading_and_saving_say_what_is_missing) {
    assert_fails(dp_safetensors_load("a", 0), DP_ERROR_UNSUPPORTED, "_load", "without Jansson");
    assert_fails(dp_safetensors_save("a", WORDS("x"), DP_TENSORS(ones(1)), NULL, 0),
                 DP_ERROR_UNSUPPORTED, "_save", "without Jansson");
}

TEST(the_reason_survives_nested_calls) {
    dp_safetensors *file = dp_safetensors_load("a", 0);
    assert_false(dp_safetensors_has(file, "x"));
    assert_null(dp_safetensors_names(file));
    assert_null(dp_safetensors_metadata(file));
    assert_int_equal(dp_safetensors_tensors(file).count, -1);
    assert_null(dp_neg(dp_safetensors_get(file, "x")));
    assert_error(DP_ERROR_UNSUPPORTED, "without Jansson");
    dp_safetensors_destroy(file);
}
