/* The functions of <math.h> that have no operator, or that kernels do not take from the C library.
 */
#include "extension/differences.h"
#include "my_ops_kernels.h"

#include <math.h>

static dp_tensor *call(const char *name, const char *x, const char *y) {
    return my_function_ex(T(x), T(y), name);
}

TEST(values_are_those_of_c) {
    assert_close(call("cbrt", "[-27, 0, 1e30, inf]", "1"), "[-3, 0, 1e10, inf]");
    assert_close(call("tgamma", "f64 [5, -0.5, 0, -1]", "1"),
                 "f64 [24, -3.544907701811032, inf, nan]");
    assert_tensor(call("fmax", "[1, nan, 3, nan]", "[2, 2, nan, nan]"), "[2, 2, 3, nan]");
    assert_tensor(call("fmin", "f64 [1, nan, 3, nan]", "[2, 2, nan, nan]"), "f64 [1, 2, 3, nan]");
}

TEST(fma_rounds_once) {
    const dp_tensor *x = T("[1.000244140625]"), *y = T("[0.99993896484375]");
    const double exact[] = {0x1p-12 - 0x1p-14 - 0x1p-26};
    assert_values(my_function_ex(x, y, "fma"), exact, EXACTLY);
}

TEST(ldexp_takes_any_exponent) {
    assert_tensor(call("ldexp", "[3, 3, 3, 0, 3, 3]", "[2, -1.9, 1e30, inf, -inf, nan]"),
                  "[12, 1.5, inf, 0, 0, nan]");
    assert_tensor(call("ldexp", "[1e-45]", "i64 [150]"), "[2]");
}

TEST(shifts_bind_more_tightly_than_masks) {
    assert_tensor(my_swap_nibbles(T("u8 [1, 240, 18]")), "u8 [16, 15, 33]");
}

static dp_tensor *slope_of(const dp_tensor *y, const dp_tensor *x, unsigned flags) {
    return dp_gradient_of(dp_sum(y), x, flags);
}

/* A recorded gradient is made of other functions than the fused one is. */
TEST(recorded_gradients_agree_with_fused_ones_and_with_differences) {
    assert_ok(my_register());
    static const char *const names[] = {"cbrt", "tgamma", "ldexp", "fma", "fmax", "fmin"};
    FOR_EACH(name, names) {
        checking("%s", *name);
        const dp_tensor *x = leaf("f64 [-2.5, -1.25, -0.4, 0.3, 4]");
        const dp_tensor *y = leaf("f64 [1.5, -2.5, 7.25, -0.5, 3.5]");
        assert_values(slope_of(my_function_ex(x, y, *name), x, DP_CREATE_GRAPH),
                      values_of(slope_of(my_function_ex(x, y, *name), x, 0)),
                      ((tolerance){1e-14, 0}));
        assert_gradients("my::function", dp_tensor_value(dp_detach(x)),
                         dp_tensor_value(dp_detach(y)), dp_string_value(*name));
    }
}

/* At 1 they are -0.577..., and then (-1)^k (k - 1)! zeta(k). The reflection formula gives those at
 * -1/2. */
TEST(lgamma_has_derivatives_of_any_order) {
    static const double expected[][2] = {{-0.5772156649015329, 0.03648997397857652},
                                         {1.6449340668482264, 8.934802200544679},
                                         {-2.4041138063191885, -0.8287966442343200},
                                         {6.493939402266829, 193.40909103400244}};
    const dp_tensor *x = leaf("f64 [1, -0.5]"), *y = dp_lgamma(x);
    FOR_EACH(each, expected) {
        y = slope_of(y, x, DP_CREATE_GRAPH);
        assert_values(y, *each, ((tolerance){1e-13, 0}));
    }
}

TEST(lgamma_leaves_the_hosts_signgam_alone) {
    signgam = 7;
    assert_close(dp_lgamma(T("[-0.5, 3]")), "[1.2655121, 0.6931472]");
    assert_close(dp_lgamma(T("f64 [-0.5, 3]")), "f64 [1.265512123484645, 0.693147180559945]");
    assert_int_equal(signgam, 7);
}
