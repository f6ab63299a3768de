/* Norms and standard deviations, above all where their powers leave the dtype's range. */
#include "support/tensors.h"

#include <math.h>

/* An exponent of 2 at which squares overflow the dtype, and at whose negative they underflow. */
static int far_exponent(dp_dtype dtype) {
    return dtype == DP_F64 ? 900 : dtype == DP_F16 ? 9 : 100;
}

/* `count` pairs of 3 and -4 along `dim`, times `scale`, in each of 16 lines. */
static dp_tensor *threes_and_fours(dp_dtype dtype, int64_t count, int dim, double scale) {
    const double pair[] = {3 * scale, -4 * scale};
    const dp_tensor *one = from_values(pair, dtype, dim ? DP_INTS(1, 2) : DP_INTS(2, 1));
    return dp_repeat(one, dim ? DP_INTS(16, count) : DP_INTS(count, 16));
}

static void assert_all(const dp_tensor *found, double expected, dp_dtype dtype) {
    const dp_tensor *each = filled(DP_F64, DP_INTS(dp_numel(found)), expected);
    assert_values(found, values_of(each), ((tolerance){rounding_of(dtype).relative, 0}));
}

static void check_scaled(dp_dtype dtype, int64_t count, int dim, double scale) {
    DP_SCOPE;
    checking("%s, %d pairs along %d, times %g", dp_dtype_name(dtype), (int)count, dim, scale);
    const dp_tensor *x = threes_and_fours(dtype, count, dim, scale);
    assert_all(dp_std_ex(x, DP_INTS(dim), dp_int(0), false), 3.5 * scale, dtype);
    const double orders[] = {2, 3, 40, -2};
    FOR_EACH(p, orders) {
        const double norm = pow((double)count * (pow(3, *p) + pow(4, *p)), 1 / *p) * scale;
        assert_all(dp_linalg_vector_norm_ex(x, dp_float(*p), DP_INTS(dim), false, DP_ANY_DTYPE),
                   norm, dtype);
    }
}

TEST(powers_neither_overflow_nor_underflow) {
    const int64_t counts[] = {1, 9, 400};
    FOR_EACH(dtype, floating_dtypes) FOR_EACH(count, counts) for (int dim = 0; dim < 2; dim++) {
        for (int sign = -1; sign <= 1; sign++)
            check_scaled(*dtype, *count, dim, ldexp(1, sign * far_exponent(*dtype)));
    }
}

TEST(gradients_do_not_see_the_scale) {
    FOR_EACH(dtype, floating_dtypes) for (int sign = -1; sign <= 1; sign++) {
        const double scale = ldexp(1, sign * far_exponent(*dtype)),
                     pair[] = {3 * scale, -4 * scale};
        checking("%s times %g", dp_dtype_name(*dtype), scale);
        dp_tensor *x = dp_require_grad(from_values(pair, *dtype, DP_INTS(2)));
        const double of_norm[] = {0.6, -0.8}, of_std[] = {0.5, -0.5};
        assert_values(dp_gradient_of(dp_linalg_vector_norm(x), x, 0), of_norm, rounding_of(*dtype));
        assert_values(dp_gradient_of(dp_std_all_ex(x, false), x, 0), of_std, rounding_of(*dtype));
    }
}

TEST(a_small_order_counts_elements_of_every_size) {
    const dp_tensor *x = T("[1e-30, 1e30]");
    const double norm[] = {pow(pow(1e-30F, 0.125) + pow(1e30F, 0.125), 8)};
    assert_values(dp_norm_dim(x, dp_float(0.125), DP_INTS(0)), norm, rounding_of(DP_F32));
}

TEST(zeros_infinities_and_nan_pass_through) {
    const dp_tensor *x = T("f64 [[0, 0], [inf, 1], [nan, inf], [1e300, 1e300]]");
    assert_tensor(dp_std_dim(x, DP_INTS(1)), "f64 [0, nan, nan, 0]");
    for (int p = 1; p <= 3; p++)
        assert_tensor(dp_norm_dim(dp_narrow(x, 0, 0, 3), dp_int(p), DP_INTS(1)),
                      "f64 [0, inf, nan]");
}

TEST(what_has_no_norm_is_refused_by_name) {
    const dp_tensor *x = ones(2, 2);
    assert_fails(dp_linalg_norm_ex(x, dp_int(2), DP_ABSENT, false, DP_ANY_DTYPE), DP_ERROR_ARGUMENT,
                 "ord is 2", "singular values");
    assert_fails(dp_linalg_norm_str(x, "nuc"), DP_ERROR_ARGUMENT, "'nuc'", "singular values");
    assert_fails(dp_linalg_matrix_norm(x, dp_int(3)), DP_ERROR_ARGUMENT, "ord is 3");
    assert_fails(dp_linalg_vector_norm_ex(x, dp_int(2), DP_ABSENT, false, DP_F16), DP_ERROR_DTYPE,
                 "dtype is float16", "float32");
    assert_fails(dp_norm_dim(ones(2, 0), dp_float(INFINITY), DP_INTS(1)), DP_ERROR_SHAPE,
                 "dimension 1 has no element");
}
