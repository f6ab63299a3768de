/* The functions of a build without zlib, which are linked in here over the library's. */
#include "support/tensors.h"

TEST(the_reason_survives_nested_calls) {
    assert_fails(dp_program_load("a", (dp_options){0}), DP_ERROR_UNSUPPORTED, "without zlib");
    dp_program *program = dp_program_load_memory("", 0, (dp_options){0});
    assert_int_equal(dp_program_run(program, DP_TENSORS(ones(1))).count, -1);
    assert_null(dp_neg(dp_program_get(program, "x")));
    assert_error(DP_ERROR_UNSUPPORTED, "without zlib");
    dp_program_destroy(program);
}
