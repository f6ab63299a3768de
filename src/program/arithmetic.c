#include "program/arithmetic.h"

#include <libdispatch/internal/arguments.h>
#include <libdispatch/kernel/dtype.h>
#include <math.h>
#include <string.h>

/* Each is a list of names, with a space before and after each name. */
static const char *const names[] = {
    [DP_PY_POS] = " _operator.pos Integer Float ",
    [DP_PY_NEG] = " _operator.neg ",
    [DP_PY_ABS] = " _operator.abs abs Abs ",
    [DP_PY_NOT] = " torch.sym_not ",
    [DP_PY_TRUNC] = " math.trunc torch.sym_int int TruncToInt ",
    [DP_PY_FLOOR] = " math.floor floor FloorToInt ",
    [DP_PY_CEIL] = " math.ceil ceiling CeilToInt ",
    [DP_PY_ROUND] = " builtins.round round RoundToInt ",
    [DP_PY_FLOAT] = " torch.sym_float float ToFloat ",
    [DP_PY_SQRT] = " torch.sym_sqrt torch._sym_sqrt math.sqrt ",
    [DP_PY_LOG2] = " math.log2 torch._sym_log2 ",
    [DP_PY_ADD] = " _operator.add Add ",
    [DP_PY_SUB] = " _operator.sub ",
    [DP_PY_MUL] = " _operator.mul Mul FloatMul ",
    [DP_PY_TRUEDIV] = " _operator.truediv IntTrueDiv FloatTrueDiv ",
    [DP_PY_FLOORDIV] = " _operator.floordiv FloorDiv CleanDiv ",
    [DP_PY_MOD] = " _operator.mod Mod PythonMod ",
    [DP_PY_POW] = " _operator.pow Pow PowByNatural FloatPow ",
    [DP_PY_MIN] = " torch.sym_min min Min ",
    [DP_PY_MAX] = " torch.sym_max max Max ",
    [DP_PY_AND] = " _operator.and_ ",
    [DP_PY_OR] = " _operator.or_ ",
    [DP_PY_XOR] = " _operator.xor ",
    [DP_PY_LSHIFT] = " _operator.lshift ",
    [DP_PY_RSHIFT] = " _operator.rshift ",
    [DP_PY_EQ] = " _operator.eq ",
    [DP_PY_NE] = " _operator.ne ",
    [DP_PY_LT] = " _operator.lt ",
    [DP_PY_LE] = " _operator.le ",
    [DP_PY_GT] = " _operator.gt ",
    [DP_PY_GE] = " _operator.ge ",
    [DP_PY_IF] = " torch.sym_ite ",
};

dp_arithmetic dp_arithmetic_named(const char *name, size_t length) {
    for (dp_arithmetic function = DP_PY_POS; function <= DP_PY_IF; function++)
        for (const char *each = names[function] + 1; *each; each = strchr(each, ' ') + 1)
            if (strcspn(each, " ") == length && memcmp(each, name, length) == 0) return function;
    return DP_NO_ARITHMETIC;
}

static dp_scalar as_int(double whole) {
    return whole >= -0x1p63 && whole < 0x1p63 ? dp_int((int64_t)whole) : DP_ABSENT;
}

static double float_mod(double a, double b) {
    const double rest = fmod(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

static dp_scalar on_floats(dp_arithmetic function, double a, double b) {
    const bool divides = function >= DP_PY_TRUEDIV && function <= DP_PY_MOD;
    if (divides && b == 0) return DP_ABSENT;
    switch (function) {
    case DP_PY_POS:
    case DP_PY_FLOAT: return dp_float(a);
    case DP_PY_NEG: return dp_float(-a);
    case DP_PY_ABS: return dp_float(fabs(a));
    case DP_PY_TRUNC: return as_int(trunc(a));
    case DP_PY_FLOOR: return as_int(floor(a));
    case DP_PY_CEIL: return as_int(ceil(a));
    case DP_PY_ROUND: return as_int(a - remainder(a, 1)); /* halves go to the even neighbour */
    case DP_PY_SQRT: return a < 0 ? DP_ABSENT : dp_float(sqrt(a));
    case DP_PY_LOG2: return a <= 0 ? DP_ABSENT : dp_float(log2(a));
    case DP_PY_ADD: return dp_float(a + b);
    case DP_PY_SUB: return dp_float(a - b);
    case DP_PY_MUL: return dp_float(a * b);
    case DP_PY_TRUEDIV: return dp_float(a / b);
    case DP_PY_FLOORDIV: return dp_float(round((a - float_mod(a, b)) / b));
    case DP_PY_MOD: return dp_float(float_mod(a, b));
    case DP_PY_POW: return a == 0 && b < 0 ? DP_ABSENT : dp_float(pow(a, b));
    case DP_PY_MIN: return dp_float(b < a ? b : a);
    case DP_PY_MAX: return dp_float(b > a ? b : a);
    case DP_PY_EQ: return dp_bool(a == b);
    case DP_PY_NE: return dp_bool(a != b);
    case DP_PY_LT: return dp_bool(a < b);
    case DP_PY_LE: return dp_bool(a <= b);
    case DP_PY_GT: return dp_bool(a > b);
    case DP_PY_GE: return dp_bool(a >= b);
    default: return DP_ABSENT;
    }
}

/* factor * base ** exponent, for an exponent that is not negative. */
static dp_scalar scaled_power(int64_t factor, int64_t base, int64_t exponent) {
    for (; exponent && factor; exponent /= 2) {
        if (exponent % 2 && __builtin_mul_overflow(factor, base, &factor)) return DP_ABSENT;
        if (exponent > 1 && __builtin_mul_overflow(base, base, &base)) return DP_ABSENT;
    }
    return dp_int(factor);
}

static dp_scalar divided(dp_arithmetic function, int64_t a, int64_t b) {
    if (b == 0 || (a == INT64_MIN && b == -1)) return DP_ABSENT;
    const bool rounds_down = a % b != 0 && (a < 0) != (b < 0);
    return dp_int(function == DP_PY_MOD ? a % b + rounds_down * b : a / b - rounds_down);
}

static dp_scalar on_ints(dp_arithmetic function, int64_t a, int64_t b) {
    int64_t exact;
    switch (function) {
    case DP_PY_POS:
    case DP_PY_TRUNC:
    case DP_PY_FLOOR:
    case DP_PY_CEIL:
    case DP_PY_ROUND: return dp_int(a);
    case DP_PY_NEG: return on_ints(DP_PY_SUB, 0, a);
    case DP_PY_ABS: return on_ints(a < 0 ? DP_PY_SUB : DP_PY_ADD, 0, a);
    case DP_PY_ADD: return __builtin_add_overflow(a, b, &exact) ? DP_ABSENT : dp_int(exact);
    case DP_PY_SUB: return __builtin_sub_overflow(a, b, &exact) ? DP_ABSENT : dp_int(exact);
    case DP_PY_MUL: return scaled_power(a, b, 1);
    case DP_PY_FLOORDIV:
    case DP_PY_MOD: return divided(function, a, b);
    case DP_PY_POW:
        return b < 0 ? on_floats(function, (double)a, (double)b) : scaled_power(1, a, b);
    case DP_PY_MIN: return dp_int(dp_min_i64(a, b));
    case DP_PY_MAX: return dp_int(dp_max_i64(a, b));
    case DP_PY_AND: return dp_int(a & b);
    case DP_PY_OR: return dp_int(a | b);
    case DP_PY_XOR: return dp_int(a ^ b);
    case DP_PY_LSHIFT: return b < 0 ? DP_ABSENT : scaled_power(a, 2, b);
    case DP_PY_RSHIFT: return b < 0 ? DP_ABSENT : dp_int(a >> dp_min_i64(b, 63));
    default: break;
    }
    if (function >= DP_PY_EQ) return on_floats(function, (a > b) - (a < b), 0);
    return on_floats(function, (double)a, (double)b);
}

dp_scalar dp_compute(dp_arithmetic function, const dp_scalar *operands) {
    const dp_scalar a = operands[0], b = operands[dp_arity(function) > 1];
    if (!dp_is_scalar(a)) return DP_ABSENT;
    if (function == DP_PY_IF) return operands[dp_is_true(a) ? 1 : 2];
    if (function == DP_PY_NOT) return dp_bool(!dp_is_true(a));
    if (!dp_is_scalar(b)) return DP_ABSENT;
    if (a.tag == DP_TAG_FLOAT || b.tag == DP_TAG_FLOAT)
        return on_floats(function, dp_as_double(a), dp_as_double(b));
    const dp_scalar result = on_ints(function, a.integer, b.integer);
    const bool is_logical = function >= DP_PY_AND && function <= DP_PY_XOR;
    return is_logical && a.tag == DP_TAG_BOOL && b.tag == DP_TAG_BOOL ? dp_bool(result.integer)
                                                                      : result;
}
