/* The functions that have vector versions of our own, over the whole range of float32. */
#include "support/tensors.h"

#include <float.h>
#include <libdispatch/kernel/cpu.h>
#include <math.h>

/* Floats of both signs and every exponent, NaNs among them, and then evenly spaced small floats. */
static void check_everywhere(dp_tensor *(*function)(const dp_tensor *), double (*exact)(double),
                             double ulp) {
    enum { HALF = 1 << 16, COUNT = 2 * HALF };
    double *values = new_values(COUNT);
    for (uint32_t i = 0; i < HALF; i++) {
        values[i] = dp_float_of(i * (HALF + 1));
        values[HALF + i] = (float)(i * 220.0 / HALF - 110);
    }
    const dp_tensor *result = function(from_values(values, DP_F32, DP_INTS(COUNT)));
    for (int i = 0; i < COUNT; i++) {
        values[i] = exact(values[i]);
        if (values[i] > FLT_MAX) values[i] = INFINITY;
    }
    assert_values(result, values, ((tolerance){ulp * FLT_EPSILON, ulp * FLT_TRUE_MIN}));
}

/* Enough copies to fill whole vectors. */
static dp_tensor *many(const char *text) {
    return dp_repeat(T(text), DP_INTS(16));
}

TEST(exp_is_within_four_ulp) {
    check_everywhere(dp_exp, exp, 4);
}

TEST(erf_is_within_four_ulp) {
    check_everywhere(dp_erf, erf, 4);
}

TEST(the_avx512_versions_are_more_accurate) {
    if (device.type != DP_CPU || dp_cpu_isa() != DP_ISA_AVX512) skip_because("it needs AVX-512");
    check_everywhere(dp_exp, exp, 1);
    check_everywhere(dp_erf, erf, 2.3);
}

TEST(the_limits_of_exp_and_erf_are_exact) {
    assert_same(dp_exp(many("[-inf, -1e30, -105, 0, 89, 1e30, inf, nan]")),
                many("[0, 0, 0, 1, inf, inf, inf, nan]"));
    assert_same(dp_erf(many("[-inf, -1e30, -4, 0, 4, 1e30, inf, nan]")),
                many("[-1, -1, -1, 0, 1, 1, 1, nan]"));
    assert_same(dp_reciprocal(dp_erf(many("[-0.0, 0]"))), many("[-inf, inf]"));
}
