/* Formulas over sizes have Python's values. */
#include "program/expression.h"
#include "support/tensors.h"

/* Any name that starts with s or L is one variable, and any other is unknown. */
static int find(DP_UNUSED void *context, const char *name, DP_UNUSED size_t length) {
    return *name == 's' || *name == 'L' ? 0 : -1;
}

static dp_scalar value_of(const char *text) {
    DP_ARENA(arena);
    dp_expression expression;
    assert_ok(dp_parse_expression(&expression, &arena, text, (dp_variable_finder){find, NULL}));
    const dp_scalar seven = dp_int(7);
    return dp_evaluate(expression, &seven);
}

TEST(formulas_have_pythons_values) {
    const struct {
        const char *text;
        dp_scalar value;
    } cases[] = {
        {"1 + 2*3 - 4 - 5", dp_int(-2)},
        {"-2**2", dp_int(-4)},
        {"2**3**2", dp_int(512)},
        {"2**-1", dp_float(0.5)},
        {"-7 // 2", dp_int(-4)},
        {"-7 % 2", dp_int(1)},
        {"7 % -2", dp_int(-1)},
        {"-7.5 // 2", dp_float(-4)},
        {"-7.5 % 2", dp_float(0.5)},
        {"7 / 2", dp_float(3.5)},
        {"1 << 62 >> 60", dp_int(4)},
        {"-1 >> 100", dp_int(-1)},
        {"6 & 3 | 8 ^ 1", dp_int(11)},
        {"round(2.5) + round(3.5) * 10", dp_int(42)},
        {"math.trunc(-2.5) * math.floor(-2.5) * math.ceil(-2.5)", dp_int(-12)},
        {"abs(-3) + torch._sym_sqrt(4)", dp_float(5)},
        {"9007199254740993 == 9007199254740992", dp_bool(false)},
        {"1 < 2 and not 2 < 1", dp_bool(true)},
        {"False or 3 != 3", dp_bool(false)},
        {"torch.sym_ite(True, 1, 1 // 0)", dp_int(1)},
        {"(L['a'][0].size()[1] % 4) >= 3", dp_bool(true)},
        {"Add(Mul(Integer(-4), Symbol('s0', positive=True)), Integer(1), Integer(2))", dp_int(-25)},
        {"Max(Integer(1), FloorDiv(Pow(Symbol('s0'), Integer(2)), Integer(2)))", dp_int(24)},
        {"Mul(Float('0.5', precision=53), Symbol('s0'))", dp_float(3.5)},
    };
    FOR_EACH(each, cases) {
        checking("%s", each->text);
        const dp_scalar value = value_of(each->text);
        assert_int_equal(value.tag, each->value.tag);
        assert_int_equal(value.integer, each->value.integer);
    }
}

TEST(what_is_not_arithmetic_has_no_value) {
    static const char *const texts[] = {
        "",
        "1 +",
        "(1",
        "1 1",
        "x + 1",
        "open('a')",
        "1 < 2 < 3",
        "abs(1, 2)",
        "max(1)",
        "Symbol('s0",
        "1 // 0",
        "1.0 % 0",
        "0 ** -1",
        "2 ** 63",
        "1 << 63",
        "1 << -1",
        "1.5 & 1",
        "9223372036854775807 + 1",
        "9223372036854775808",
        "int(1e19)",
        "math.sqrt(-1)",
        "((((((((((((((((((((((((((((((((((1))))))))))))))))))))))))))))))))))",
    };
    FOR_EACH(text, texts) {
        checking("%s", *text);
        assert_true(dp_is_absent(value_of(*text)));
    }
}
