/* The CPU's elementary functions, beside the C library's in long double; see Note [Vector math]. */
#include "support/tensors.h"

#include <fenv.h>
#include <float.h>
#include <libdispatch/kernel/cpu.h>
#include <math.h>
#ifdef __x86_64__
#include <xmmintrin.h>
#endif

typedef struct function {
    const char *name;
    dp_tensor *(*unary)(const dp_tensor *);
    long double (*exact_unary)(long double);
    dp_tensor *(*binary)(const dp_tensor *, const dp_tensor *);
    long double (*exact_binary)(long double, long double);
    double ulps[2];   /* in float32 and in float64, as docs/performance.md has them */
    double low, high; /* where the function is sampled densely */
} function;

/* musl's powl loses the sign of an odd power that overflows or underflows. Its pow does not. */
static long double signed_powl(long double x, long double y) {
    return copysignl(powl(x, y), pow((double)x, (double)y));
}

/* musl's acoshl gives numbers for large negative arguments, where C asks for NaN. */
static long double acoshl_or_nan(long double x) {
    return x < 1 ? NAN : acoshl(x);
}

static const function functions[] = {
    {"exp", dp_exp, expl, .ulps = {1.3, 1.3}, -110, 110},
    {"expm1", dp_expm1, expm1l, .ulps = {2, 2.5}, -20, 20},
    {"log", dp_log, logl, .ulps = {1, 1}, 0, 4},
    {"log1p", dp_log1p, log1pl, .ulps = {2, 1.5}, -1, 3},
    {"log2", dp_log2, log2l, .ulps = {2, 2}, 0, 4},
    {"tanh", dp_tanh, tanhl, .ulps = {3, 3}, -20, 20},
    {"erf", dp_erf, erfl, .ulps = {4, 4.5}, -7, 7},
    {"erfc", dp_erfc, erfcl, .ulps = {5, 5}, -7, 28},
    {"sin", dp_sin, sinl, .ulps = {2, 2.5}, -3e5, 3e5},
    {"cos", dp_cos, cosl, .ulps = {2, 2.5}, -3e5, 3e5},
    {"tan", dp_tan, tanl, .ulps = {4, 4.5}, -3e5, 3e5},
    {"pow", .binary = dp_pow, signed_powl, {0.6, 1.2}, 0, 4},
    {"atan2", .binary = dp_atan2, atan2l, {2, 2}, -4, 4},
    {"exp2", dp_exp2, exp2l, .ulps = {1.5, 1.5}, -160, 160},
    {"log10", dp_log10, log10l, .ulps = {2.5, 2.5}, 0, 4},
    {"asin", dp_asin, asinl, .ulps = {3, 3}, -1, 1},
    {"acos", dp_acos, acosl, .ulps = {2.5, 2.5}, -1, 1},
    {"atan", dp_atan, atanl, .ulps = {2, 2}, -4, 4},
    {"sinh", dp_sinh, sinhl, .ulps = {3, 3}, -92, 92},
    {"cosh", dp_cosh, coshl, .ulps = {2, 2}, -92, 92},
    {"asinh", dp_asinh, asinhl, .ulps = {2.5, 2.5}, -20, 20},
    {"acosh", dp_acosh, acoshl_or_nan, .ulps = {2.5, 2.5}, 1, 4},
    {"atanh", dp_atanh, atanhl, .ulps = {2.5, 2.5}, -1, 1},
    {"hypot", .binary = dp_hypot, hypotl, {1.5, 1.5}, -4, 4},
};

static const dp_dtype dtypes[] = {DP_F32, DP_F64};

enum { COUNT = 8192 }; /* few enough for the calling thread to compute them all */

typedef struct operands {
    const dp_tensor *x, *y;
} operands;

static void need_cpu(void) {
    if (device.type != DP_CPU) skip_because("a device has functions of its own");
}

static dp_tensor *apply(const function *f, operands in) {
    if (f->unary) return f->unary(in.x);
    return f->binary ? f->binary(in.x, in.y) : NULL;
}

static operands operands_of(const double *x, const double *y, dp_dtype dtype, int64_t count) {
    return (operands){from_values(x, dtype, DP_INTS(count)), from_values(y, dtype, DP_INTS(count))};
}

/* The error in units of the last place of `exact`. NaN, infinity, 0 and the sign must be right. */
static double ulps_between(double actual, long double exact, dp_dtype dtype) {
    const bool is_float = dtype == DP_F32;
    const double rounded = is_float ? (float)exact : (double)exact;
    if (isnan(actual) || isnan(rounded)) return isnan(actual) && isnan(rounded) ? 0 : INFINITY;
    if (!signbit(actual) != !signbit(rounded)) return INFINITY;
    if (isinf(actual) || isinf(rounded) || exact == 0) return actual == rounded ? 0 : INFINITY;
    const int exponent = (int)dp_max_i64(ilogbl(exact), (is_float ? FLT_MIN_EXP : DBL_MIN_EXP) - 1);
    return (double)(ldexpl(fabsl(actual - exact), -exponent) / epsilon_of(dtype));
}

static void check_errors(const function *f, operands in, const dp_tensor *result, double allowed) {
    const dp_dtype dtype = result->impl->dtype;
    const double *x = values_of(in.x), *y = values_of(in.y), *actual = values_of(result);
    for (int64_t i = 0; i < dp_numel(result); i++) {
        const long double exact = f->unary ? f->exact_unary(x[i]) : f->exact_binary(x[i], y[i]);
        const double error = ulps_between(actual[i], exact, dtype);
        if (error > allowed)
            fail_at(HERE, "%s of %a (and %a) in %s is %a, not %La: %.2f ulps off", f->name, x[i],
                    y[i], dp_dtype_name(dtype), actual[i], exact, error);
    }
}

static void check_all(operands (*make)(const function *, dp_dtype)) {
    need_cpu();
    FOR_EACH(f, functions) FOR_EACH(dtype, dtypes) {
        DP_SCOPE;
        const operands in = make(f, *dtype);
        check_errors(f, in, apply(f, in), f->ulps[*dtype == DP_F64]);
    }
}

static double *uniform(double low, double high) {
    return values_of(sample(DP_F64, DP_INTS(COUNT), low, high));
}

/* Half are spread over the function's range, and half crowd towards 0. */
static operands dense(const function *f, dp_dtype dtype) {
    double *x = uniform(f->low, f->high);
    for (int i = 0; i < COUNT / 2; i++) x[i] = ldexp(x[i], -(i % 24));
    return operands_of(x, uniform(-4, 4), dtype, COUNT);
}

static double *of_every_exponent(dp_dtype dtype) {
    const double *exponents = dtype == DP_F32 ? uniform(-150, 129) : uniform(-1075, 1025);
    double *values = uniform(-1, 1);
    for (int i = 0; i < COUNT; i++) values[i] = ldexp(values[i], (int)exponents[i]);
    return values;
}

static operands everywhere(DP_UNUSED const function *f, dp_dtype dtype) {
    return operands_of(of_every_exponent(dtype), of_every_exponent(dtype), dtype, COUNT);
}

/* Each pair of these, with either sign. */
static operands edges(const function *f, dp_dtype dtype) {
    // clang-format off
    static const double sizes[] = {
        0, DBL_TRUE_MIN, DBL_MIN, FLT_TRUE_MIN, FLT_MIN, 1e-20, 0.5, 1 - DBL_EPSILON / 2,
        1 - FLT_EPSILON / 2, 1, 1 + DBL_EPSILON, 1 + FLT_EPSILON, 2, 2.5, 3,
        /* where exp overflows, becomes subnormal and vanishes */
        88.72283, 88.72284, 87.33654, 87.33655, 103.97207, 103.97209,
        709.782712893384, 709.7827128933841, 708.3964185322641, 708.3964185322642,
        745.1332191019411, 745.1332191019412,
        /* where exp2 does, and where sinh and cosh overflow */
        128 - 0x1p-17, 128, 126, 149, 149.5, 150, 1024 - 0x1p-43, 1024, 1022, 1074, 1074.5, 1075,
        89.41598, 89.41599, 710.4758600739439, 710.475860073944,
        /* the last small angles, and the last fractions and odd numbers */
        0x1p18, 0x1p18 + 1, 0x1p23 - 0.5, 0x1p23, 0x1p23 + 1, 0x1p24 - 1, 0x1p24 + 2,
        0x1p52 - 0.5, 0x1p52 + 1, 0x1p53 - 1, 0x1p53 + 2, 1e22, FLT_MAX, DBL_MAX, INFINITY, NAN};
    // clang-format on
    enum { SIDE = 2 * DP_COUNT(sizes), PAIRS = SIDE * SIDE };
    double *x = new_values(PAIRS), *y = new_values(PAIRS);
    for (int i = 0; i < PAIRS; i++) {
        const int column = i % SIDE, row = i / SIDE;
        x[i] = copysign(sizes[column / 2], column % 2 ? -1 : 1);
        y[i] = copysign(sizes[row / 2], row % 2 ? -1 : 1);
    }
    return operands_of(x, y, dtype, f->unary ? SIDE : PAIRS);
}

/* What is hardest to reduce: angles next to multiples of pi / 2, and exponents and powers whose
 * results run from subnormal to infinite. */
static operands hardest(const function *f, dp_dtype dtype) {
    const double reach = dtype == DP_F32 ? 105 : 746;
    double *x = uniform(-reach, reach), *y = uniform(-reach, reach);
    const bool is_periodic = f->unary == dp_sin || f->unary == dp_cos || f->unary == dp_tan;
    for (int i = 0; i < COUNT; i++) {
        const long double turns = round(x[i] / reach * (dtype == DP_F32 ? 166000 : 5340000));
        if (is_periodic) x[i] = (double)(turns * acosl(0));
        if (f->binary != dp_pow) continue;
        x[i] = 1 + ldexp(x[i] / reach, -(i % 4));
        y[i] /= log(x[i]);
    }
    return operands_of(x, y, dtype, COUNT);
}

TEST(errors_are_as_documented_on_dense_samples) {
    check_all(dense);
}

TEST(errors_are_as_documented_at_every_exponent) {
    check_all(everywhere);
}

TEST(errors_are_as_documented_where_reduction_is_hardest) {
    check_all(hardest);
}

TEST(special_values_are_those_of_c) {
    check_all(edges);
}

/* A piece of three elements is too short for a vector, and has other neighbours. */
TEST(a_result_does_not_depend_on_its_position) {
    need_cpu();
    FOR_EACH(f, functions) FOR_EACH(dtype, dtypes) {
        DP_SCOPE;
        checking("%s in %s", f->name, dp_dtype_name(*dtype));
        double *x = values_of(dense(f, *dtype).x);
        const double *y = uniform(-4, 4);
        x[300] = 1e30; /* a large angle among small ones */
        const double *whole = values_of(apply(f, operands_of(x, y, *dtype, COUNT)));
        for (int first = 0; first < 600; first += 3)
            assert_values(apply(f, operands_of(x + first, y + first, *dtype, 3)), whole + first,
                          EXACTLY);
    }
}

/* The arguments rise through the range, so blocks that take a shortcut border on blocks that
 * cannot. With a NaN in every block, none can. */
TEST(shortcuts_change_no_result_even_in_place) {
    need_cpu();
    static const struct {
        dp_tensor *(*in_place)(dp_tensor *);
        double reach[2];
    } cases[] = {{dp_exp_, {110, 750}}, {dp_sin_, {0x1p19, 0x1p24}}};
    FOR_EACH(each, cases) FOR_EACH(dtype, dtypes) {
        double *x = new_values(COUNT);
        for (int i = 0; i < COUNT; i++)
            x[i] = each->reach[*dtype == DP_F64] * (i * 2.0 / COUNT - 1);
        double *expected = values_of(each->in_place(from_values(x, *dtype, DP_INTS(COUNT))));
        for (int i = 0; i < COUNT; i += 50) x[i] = expected[i] = NAN;
        assert_values(each->in_place(from_values(x, *dtype, DP_INTS(COUNT))), expected, EXACTLY);
    }
}

TEST(whole_powers_and_their_logarithms_are_exact) {
    need_cpu();
    FOR_EACH(dtype, dtypes) {
        double *x = new_values(COUNT), *y = new_values(COUNT), *powers = new_values(COUNT);
        int count = 0;
        for (int base = -300; base <= 300; base++) {
            double power = 1;
            for (int n = 0; n < 53 && fabs(power) <= 1 / epsilon_of(*dtype); n++) {
                x[count] = base;
                y[count] = n;
                powers[count++] = power;
                power *= base;
            }
        }
        const operands in = operands_of(x, y, *dtype, count);
        assert_values(dp_pow(in.x, in.y), powers, EXACTLY);

        for (int i = 0; i < 277; i++) {
            y[i] = i - 149;
            x[i] = ldexp(1, i - 149);
        }
        assert_values(dp_log2(from_values(x, *dtype, DP_INTS(277))), y, EXACTLY);
        assert_values(dp_exp2(from_values(y, *dtype, DP_INTS(277))), x, EXACTLY);

        const int tens = *dtype == DP_F32 ? 11 : 23; /* the powers of 10 that are exact */
        for (int i = 0; i < tens; i++) {
            y[i] = i;
            x[i] = i ? 10 * x[i - 1] : 1;
        }
        assert_values(dp_log10(from_values(x, *dtype, DP_INTS(tens))), y, EXACTLY);
    }
}

static void flush_subnormals(void) {
#ifdef __x86_64__
    _mm_setcsr(_mm_getcsr() | 0x8040);
#elif defined(__aarch64__)
    uint64_t control;
    __asm__ volatile("mrs %0, fpcr" : "=r"(control));
    __asm__ volatile("msr fpcr, %0" : : "r"(control | 1U << 24));
#endif
}

/* Directed rounding doubles each operation's error, and the errors no longer cancel. */
TEST(the_hosts_rounding_mode_and_flush_to_zero_cost_only_a_few_ulps) {
    need_cpu();
    static const int modes[] = {FE_TONEAREST, FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO};
    FOR_EACH(each, functions) FOR_EACH(dtype, dtypes) FOR_EACH(mode, modes) {
        DP_SCOPE;
        checking("rounding mode %#x", *mode);
        function f = *each; /* on a range in which no result is subnormal */
        f.low = fmax(f.low, -8);
        f.high = fmin(f.high, 8);
        operands in = dense(&f, *dtype);
        if (f.binary) in.y = sample(*dtype, DP_INTS(COUNT), -2, 2);
        fenv_t saved;
        assert_int_equal(fegetenv(&saved), 0);
        assert_int_equal(fesetround(*mode), 0);
        flush_subnormals();
        const dp_tensor *result = apply(&f, in);
        assert_int_equal(fesetenv(&saved), 0);
        check_errors(&f, in, result, 3 * f.ulps[*dtype == DP_F64]);
    }
}

/* Floats of both signs and every exponent, NaNs among them, and then evenly spaced small floats. */
static void check_on_any_device(dp_tensor *(*unary)(const dp_tensor *), double (*exact)(double),
                                double epsilons) {
    enum { HALF = 1 << 16, BOTH = 2 * HALF };
    double *values = new_values(BOTH);
    for (uint32_t i = 0; i < HALF; i++) {
        values[i] = dp_float_of(i * (HALF + 1));
        values[HALF + i] = (float)(i * 220.0 / HALF - 110);
    }
    const dp_tensor *result = unary(from_values(values, DP_F32, DP_INTS(BOTH)));
    for (int i = 0; i < BOTH; i++) {
        values[i] = exact(values[i]);
        if (values[i] > FLT_MAX) values[i] = INFINITY;
    }
    assert_values(result, values, ((tolerance){epsilons * FLT_EPSILON, epsilons * FLT_TRUE_MIN}));
}

TEST(exp_and_erf_are_within_four_epsilons_on_every_device) {
    const bool has_fma = device.type == DP_CPU && dp_cpu_isa() != DP_ISA_BASELINE;
    check_on_any_device(dp_exp, exp, has_fma ? 1 : 4);
    check_on_any_device(dp_erf, erf, has_fma ? 2.3 : 4);
}

/* Enough copies to fill whole vectors. */
static dp_tensor *many(const char *text) {
    return dp_repeat(T(text), DP_INTS(16));
}

TEST(the_limits_of_exp_erf_and_tanh_are_exact) {
    assert_same(dp_exp(many("[-inf, -1e30, -105, 0, 89, 1e30, inf, nan]")),
                many("[0, 0, 0, 1, inf, inf, inf, nan]"));
    assert_same(dp_erf(many("[-inf, -1e30, -4, 0, 4, 1e30, inf, nan]")),
                many("[-1, -1, -1, 0, 1, 1, 1, nan]"));
    assert_same(dp_reciprocal(dp_erf(many("[-0.0, 0]"))), many("[-inf, inf]"));
    assert_same(dp_erf(many("f64 [-inf, -6, 6, inf]")), many("f64 [-1, -1, 1, 1]"));
    assert_same(dp_erfc(many("[-inf, 0, inf]")), many("[2, 1, 0]"));
    assert_same(dp_erfc(many("f64 [-inf, 0, inf]")), many("f64 [2, 1, 0]"));
    assert_same(dp_tanh(many("[-inf, -10, 10, inf]")), many("[-1, -1, 1, 1]"));
    assert_same(dp_tanh(many("f64 [-inf, -20, 20, inf]")), many("f64 [-1, -1, 1, 1]"));
}
