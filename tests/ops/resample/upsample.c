/* Upsampling, in each mode. */
#include "support/tensors.h"

TEST(nearest_and_nearest_exact_round_differently) {
    const dp_tensor *x = T("[[[1, 2, 3, 4, 5]]]");
    assert_tensor(dp_upsample_nearest1d(x, DP_INTS(3)), "[[[1, 2, 4]]]");
    assert_tensor(dp_upsample_nearest_exact1d(x, DP_INTS(3)), "[[[1, 3, 5]]]");
}

TEST(positions_come_from_a_given_scale_factor) {
    const dp_tensor *x = T("[[[0, 8, 16]]]");
    const dp_scalars factor = DP_SCALARS(dp_float(1.6));
    assert_close(dp_upsample_linear1d_vec(x, DP_ABSENT, false, factor), "[[[0, 3.5, 8.5, 13.5]]]");
    assert_close(dp_upsample_linear1d_vec(x, DP_INTS(4), false, DP_ABSENT), "[[[0, 5, 11, 16]]]");
    assert_tensor(dp_upsample_nearest1d_vec(x, DP_ABSENT, factor), "[[[0, 0, 8, 8]]]");
    assert_tensor(dp_upsample_nearest1d_vec(x, DP_INTS(4), DP_ABSENT), "[[[0, 0, 8, 16]]]");
}

TEST(nearest_ignores_a_scale_factor_that_keeps_or_doubles_the_size) {
    const dp_tensor *x = T("[[[1, 2, 3]]]");
    assert_same(dp_upsample_nearest1d_vec(x, DP_ABSENT, DP_SCALARS(dp_float(1.3))), x);
    assert_tensor(dp_upsample_nearest1d_vec(x, DP_ABSENT, DP_SCALARS(dp_float(2.3))),
                  "[[[1, 1, 2, 2, 3, 3]]]");
}

TEST(nearest_tells_positions_apart_beyond_float32) {
    const int64_t size = 6000000;
    const dp_tensor *x = dp_to(dp_remainder(iota(1, 1, size), T("251")), as(DP_U8));
    const dp_tensor *tripled = dp_upsample_nearest_exact1d(x, DP_INTS(3 * size));
    const dp_tensor *last = dp_view(dp_narrow(tripled, 2, 3 * (size - 100), 300), DP_INTS(100, 3));
    assert_same(last, dp_expand(dp_view(dp_narrow(x, 2, size - 100, 100), DP_INTS(100, 1)),
                                DP_INTS(100, 3)));
}

TEST(an_output_of_size_one_is_the_middle_or_the_corner) {
    const dp_tensor *x = T("[[[[1, 4, 9, 16, 25]]]]");
    assert_tensor(dp_upsample_bilinear2d(x, DP_INTS(1, 1), false), "[[[[9]]]]");
    assert_tensor(dp_upsample_bilinear2d(x, DP_INTS(1, 1), true), "[[[[1]]]]");
}

TEST(antialiasing_widens_the_filter_and_changes_the_constant) {
    const dp_tensor *spike = T("[[[[0, 0, 0, 0, 0, 128, 0, 0, 0, 0, 0, 0]]]]");
    assert_close(dp_upsample_bilinear2d(spike, DP_INTS(1, 6), false), "[[[[0, 0, 64, 0, 0, 0]]]]");
    assert_close(dp_upsample_bilinear2d_aa(spike, DP_INTS(1, 6), false),
                 "[[[[0, 0, 48, 16, 0, 0]]]]");
    /* The filters' values at 0.75, 0.25, 0.25 and 0.75 from the spike. */
    assert_close(dp_narrow(dp_upsample_bicubic2d(spike, DP_INTS(1, 24), false), 3, 9, 4),
                 "[[[[33.5, 112.5, 112.5, 33.5]]]]");
    assert_close(dp_narrow(dp_upsample_bicubic2d_aa(spike, DP_INTS(1, 24), false), 3, 9, 4),
                 "[[[[29, 111, 111, 29]]]]");
}

TEST(bytes_are_rounded_and_clamped) {
    assert_tensor(dp_upsample_bicubic2d(T("u8 [[[[0, 255]]]]"), DP_INTS(1, 4), false),
                  "u8 [[[[0, 58, 197, 255]]]]");
}

/* All at once, this would take 2^32 steps. */
TEST(one_axis_may_shrink_while_another_grows) {
    enum { LONG = 1 << 16 };
    const dp_tensor *x = filled(DP_BF16, DP_INTS(1, 1, 1, LONG), 3);
    const dp_tensor *out = dp_upsample_bilinear2d_aa(x, DP_INTS(LONG, 1), false);
    assert_same(out, filled(DP_BF16, DP_INTS(1, 1, LONG, 1), 3));
    assert_tensor(
        dp_upsample_bicubic2d(T("u8 [[[[0, 0, 0, 0, 255, 0, 0, 0, 0]]]]"), DP_INTS(9, 1), false),
        "u8 [[[[255], [255], [255], [255], [255], [255], [255], [255], [255]]]]");
}

typedef dp_tensor *upsampling(const dp_tensor *, dp_ints, bool, dp_scalar, dp_scalar);

/* <A x, y> = <x, A' y>, also where the scale factors are at odds with the sizes. */
TEST(the_gradient_is_the_transposed_map_in_both_formats) {
    static upsampling *const operators[] = {dp_upsample_bilinear2d_ex, dp_upsample_bicubic2d_ex,
                                            dp_upsample_bilinear2d_aa_ex,
                                            dp_upsample_bicubic2d_aa_ex};
    static const dp_memory_format formats[] = {DP_CONTIGUOUS_FORMAT, DP_CHANNELS_LAST};
    static const double factors[] = {0, 1e-300, 0.01, 0.4, 3, 1e300};
    FOR_EACH(upsample, operators)
    FOR_EACH(format, formats)
    FOR_EACH(factor, factors) {
        DP_SCOPE;
        checking("operator %d, format %d, factor %g", (int)(upsample - operators), *format,
                 *factor);
        dp_tensor *x =
            dp_require_grad(dp_clone_ex(sample(DP_F64, DP_INTS(3, 10, 9, 50), 1, 2), *format));
        const dp_tensor *y = dp_clone_ex(sample(DP_F64, DP_INTS(3, 10, 31, 7), 1, 2), *format);
        const dp_tensor *out =
            (*upsample)(x, DP_INTS(31, 7), false, dp_float(*factor), dp_float(*factor));
        check_strides(HERE, out, dp_strides(y));
        dp_tensor *gradient;
        assert_ok(dp_gradients(DP_TENSORS(out), DP_TENSORS(y), DP_TENSORS(x), 0, &gradient));
        check_strides(HERE, gradient, dp_strides(x));
        assert_values(dp_sum(dp_mul(x, gradient)), values_of(dp_sum(dp_mul(out, y))),
                      ((tolerance){1e-13, 0}));
    }
}

TEST(errors_name_their_cause) {
    const dp_tensor *x = ones(1, 1, 4);
    assert_fails(dp_upsample_nearest2d(x, DP_INTS(2, 2)), DP_ERROR_SHAPE, "1x1x4", "4 dimensions");
    assert_fails(dp_upsample_nearest1d(x, DP_INTS(0)), DP_ERROR_SHAPE, "output_size is [0]");
    assert_fails(dp_upsample_nearest1d_vec(x, DP_ABSENT, DP_ABSENT), DP_ERROR_ARGUMENT,
                 "exactly one");
    assert_fails(dp_upsample_nearest1d_vec(x, DP_ABSENT, DP_SCALARS(dp_float(0.125))),
                 DP_ERROR_SHAPE, "scale_factors has 0.125", "1x1x4");
}
