/* Operators from schema strings. tests/package/test_schemas.py gives the generator the same cases.
 */
#include "support/tensors.h"

#include <stdio.h>

static void check_good_case(const char *namespace, const char *schema, const char *canonical) {
    char text[1024];
    snprintf(text, sizeof text, "%s%s", namespace, schema);
    const dp_op *op = dp_define(text);
    assert_ok(op);
    snprintf(text, sizeof text, "%s%s", namespace, canonical ? canonical : schema);
    assert_string_equal(dp_op_schema(op), text);
    assert_ptr_equal(dp_find(dp_op_name(op)), op);
}

static void check_bad_case(const char *namespace, const char *marked, const char *words) {
    const char *mark = strchr(marked, '^');
    assert_non_null(mark);
    char text[1024], where[32];
    snprintf(text, sizeof text, "%s%.*s%s", namespace, (int)(mark - marked), marked, mark + 1);
    int column = 1 + (int)strlen(namespace);
    for (const char *at = marked; at < mark; at++) column += (*at & 0xc0) != 0x80;
    /* A fault in the whole is shown at the start of the name, which is now the namespace's. */
    snprintf(where, sizeof where,
             "dp_define: column %d: ", mark == marked && mark[1] == 'f' ? 1 : column);
    assert_fails(dp_define(text), DP_ERROR_ARGUMENT, where, words);
}

TEST(the_parser_meets_the_shared_cases) {
    FILE *file = fopen(CASES, "r");
    assert_non_null(file);
    int count = 0;
    for (char line[1024], namespace[32]; fgets(line, sizeof line, file);) {
        if (*line == '#' || *line == '\n') continue;
        checking("%s", line);
        const char *kind = strtok(line, "\t"), *schema = strtok(NULL, "\t\n"),
                   *last = strtok(NULL, "\n");
        snprintf(namespace, sizeof namespace, "case%d::", count++);
        (strcmp(kind, "ok") == 0 ? check_good_case : check_bad_case)(namespace, schema, last);
    }
    fclose(file);
    assert_true(count > 80);
}

TEST(a_name_needs_a_namespace_of_its_own_and_is_defined_once) {
    assert_fails(dp_define("f(Tensor self) -> Tensor"), DP_ERROR_ARGUMENT, "needs a namespace",
                 "my::f");
    assert_fails(dp_define("aten::brand_new(Tensor self) -> Tensor"), DP_ERROR_ARGUMENT,
                 "built-in");
    assert_fails(dp_define("aten::neg(Tensor self) -> Tensor"), DP_ERROR_ARGUMENT,
                 "aten::neg is defined already");
    assert_ok(dp_define("once::f() -> ()"));
    assert_fails(dp_define("once::f(int n) -> ()"), DP_ERROR_ARGUMENT, "as once::f() -> ()");
    assert_ok(dp_define("once::f.n(int n) -> ()"));
    assert_fails(dp_define(NULL), DP_ERROR_ARGUMENT, "NULL");
    assert_fails(dp_define("pasted::f(int\u200bn) -> ()"), DP_ERROR_ARGUMENT, "column 14",
                 "U+200B");
    assert_fails(dp_define(""), DP_ERROR_ARGUMENT, "the schema ends");
}

TEST(a_huge_schema_is_refused) {
    static char text[1 << 17] = "huge::f(int[] a=[1";
    for (size_t at = strlen(text); at < 4000; at += 2) memcpy(text + at, ",1", 3);
    assert_fails(dp_define(text), DP_ERROR_ARGUMENT, "more than 1000 tokens");
    memset(text, ' ', sizeof text - 1);
    assert_fails(dp_define(text), DP_ERROR_ARGUMENT, "over 65536 bytes");
}

static dp_status describe_arguments(const dp_op *op, dp_context context, const dp_value *arguments,
                                    DP_UNUSED dp_value *results) {
    char *end = context.kernel->user;
    for (int i = 0; i < op->argument_count; i++)
        end = stpcpy(stpcpy(end, i ? " " : ""), dp_value_text(arguments[i]).text);
    return DP_OK;
}

TEST(a_call_is_checked_against_the_schema_and_gets_its_defaults) {
    static char seen[512];
    const dp_op *op =
        dp_define("defaults::f(int n, float a=2, int[2] b=3, int[] c=[1,-2], str d='x\\ty', "
                  "ScalarType e=half, Scalar? g=None, *, bool h=True, int i=Sum) -> ()");
    assert_fails(dp_call(op, (dp_value[]){dp_int(1)}, 1, NULL, 0), DP_ERROR_UNSUPPORTED,
                 "defaults::f: no kernel for CPU");
    assert_ok(dp_register_boxed(op, DP_KEY_CPU, "describe", describe_arguments, seen));
    assert_ok(dp_call(op, (dp_value[]){dp_int(1)}, 1, NULL, 0));
    assert_string_equal(seen, "1 2.0 [3, 3] [1, -2] \"x\ty\" float16 absent true 2");
    assert_fails(dp_call(op, (dp_value[]){dp_float(1)}, 1, NULL, 0), DP_ERROR_ARGUMENT,
                 "defaults::f: n must be int");
    assert_fails(dp_call(op, NULL, 0, NULL, 0), DP_ERROR_ARGUMENT, "n is required");
}

static dp_status square(DP_UNUSED const dp_op *op, DP_UNUSED dp_context context,
                        const dp_value *arguments, dp_value *results) {
    results[0] = dp_tensor_value(dp_mul(arguments[0].tensor, arguments[0].tensor));
    return DP_OK;
}

static dp_tensor *call(const dp_op *op, const dp_tensor *self) {
    dp_value result;
    return dp_call(op, (dp_value[]){dp_tensor_value(self)}, 1, &result, 1) == DP_OK ? result.tensor
                                                                                    : NULL;
}

TEST(it_has_a_derivative_only_as_an_implicit_composite) {
    const dp_op *op = dp_define("derivative::square(Tensor self) -> Tensor");
    dp_tensor *x = leaf("[3]");
    dp_registration *on_cpu = dp_register_boxed(op, DP_KEY_CPU, "square", square, NULL);
    assert_tensor(call(op, x), "[9]");
    assert_fails(dp_backward(call(op, x)), DP_ERROR_AUTOGRAD,
                 "derivative::square has no derivative");

    dp_unregister(on_cpu);
    assert_ok(dp_register_boxed(op, DP_KEY_COMPOSITE_IMPLICIT_AUTOGRAD, "square", square, NULL));
    assert_ok(dp_backward(call(op, x)));
    assert_tensor(dp_grad(x), "[6]");
    assert_fails(dp_register_typed(op, DP_KEY_CPU, "typed", (dp_function *)dp_neg, NULL),
                 DP_ERROR_UNSUPPORTED, "must be boxed");
}

TEST(an_unknown_name_gets_a_suggestion) {
    assert_fails(dp_find("aten::rleu"), DP_ERROR_NOT_FOUND, "did you mean 'aten::relu'?");
    assert_fails(dp_find("unheard::scale"), DP_ERROR_NOT_FOUND, "unheard_register()");
    assert_fails(dp_find("mul"), DP_ERROR_NOT_FOUND, "there is aten::mul.Scalar",
                 "aten::mul.Tensor");
}
