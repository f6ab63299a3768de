/* A host's locale does not change how numbers are read or written. */
#include "support/tools.h"

#include <fcntl.h>
#include <locale.h>
#include <stdio.h>
#include <unistd.h>

static void restore_locale(void) {
    setlocale(LC_ALL, "C");
}

static void use_german(void) {
    use_tools();
    if (!setlocale(LC_ALL, "de_DE")) skip_because("there is no German locale; install `locales`");
    if (*localeconv()->decimal_point == '.') skip_because("this C library ignores LC_NUMERIC");
    check_at_end(restore_locale);
}

static void assert_still_german(void) {
    assert_string_equal(localeconv()->decimal_point, ",");
}

TEST(a_tensor_is_printed_with_points) {
    const dp_tensor *x = dp_from_data((float[]){1.5F, 2.25F}, DP_F32, DP_INTS(2));
    use_german();
    fflush(stdout);
    const int out = dup(STDOUT_FILENO), file = creat(scratch_file(), 0600);
    dup2(file, STDOUT_FILENO);
    const dp_status status = dp_print(x);
    fflush(stdout);
    dup2(out, STDOUT_FILENO);
    close(out);
    close(file);
    assert_ok(status);
    assert_string_equal(scratch_text(), "tensor([1.5, 2.25], dtype=float32)\n");
    assert_still_german();
}

TEST(so_are_the_numbers_in_messages_and_in_the_trace) {
    const dp_tensor *x = ones(2);
    use_german();
    assert_fails(dp_dropout(x, 1.5, true), DP_ERROR_ARGUMENT, "p is 1.5;");
    assert_ok(dp_set_trace_file(scratch_file()));
    assert_ok(dp_set_trace(2));
    assert_ok(dp_add_ex(x, x, dp_float(2.5)));
    assert_has(scratch_text(), "alpha=2.5)");
    assert_still_german();
}

TEST(a_schema_is_read_with_points) {
    use_german();
    const dp_op *op = dp_define("german::half(float by=0.5) -> ()");
    assert_ok(op);
    assert_true(op->arguments[0].default_value.real == 0.5);
}
