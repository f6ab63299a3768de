/* grid_sampler at points that are far away, not numbers, or all in one place. */
#include "support/tensors.h"

enum { LINEAR, NEAREST, CUBIC };
enum { ZEROS, BORDER, REFLECTION };

TEST(distant_points_get_the_padding_and_nan_stays_nan) {
    const dp_tensor *x = T("[[[[1, 2, 4]]]]");
    const dp_tensor *grid = T("[[[[-inf, 0], [1e30, 0], [inf, 0], [nan, 0]]]]");
    for (int mode = LINEAR; mode <= CUBIC; mode++) {
        checking("mode %d", mode);
        assert_tensor(dp_grid_sampler(x, grid, mode, ZEROS, true), "[[[[0, 0, 0, nan]]]]");
        assert_tensor(dp_grid_sampler(x, grid, mode, BORDER, true), "[[[[1, 4, 4, nan]]]]");
        assert_tensor(dp_grid_sampler(x, T("[[[[4001, 0], [inf, 0]]]]"), mode, REFLECTION, true),
                      "[[[[4, nan]]]]");
    }
}

TEST(padding_of_zeros_reads_no_pixel) {
    assert_tensor(
        dp_grid_sampler(T("[[[[nan, inf]]]]"), T("[[[[-3, 0], [3, 0]]]]"), LINEAR, ZEROS, false),
        "[[[[0, 0]]]]");
}

TEST(points_in_one_place_all_add_to_its_gradient) {
    static const dp_memory_format formats[] = {DP_CONTIGUOUS_FORMAT, DP_CHANNELS_LAST};
    FOR_EACH(format, formats) {
        dp_tensor *x = dp_require_grad(dp_clone_ex(ones(2, 20, 2, 2), *format));
        const dp_tensor *out =
            dp_grid_sampler(x, filled(DP_F32, DP_INTS(2, 50, 60, 2), 0), LINEAR, ZEROS, false);
        const dp_tensor *grad = dp_clone_ex(ones(2, 20, 50, 60), *format);
        check_strides(HERE, out, dp_strides(grad));
        assert_ok(dp_backward_ex(out, grad, 0));
        assert_same(dp_grad(x), filled(DP_F32, DP_INTS(2, 20, 2, 2), 750));
    }
}

TEST(errors_name_their_cause) {
    const dp_tensor *x = ones(1, 1, 2, 2);
    assert_fails(dp_grid_sampler(x, ones(1, 2, 2, 3), LINEAR, ZEROS, false), DP_ERROR_SHAPE,
                 "1x2x2x3", "last size must be 2");
    assert_fails(dp_grid_sampler(x, ones(1, 2, 2, 2), 3, ZEROS, false), DP_ERROR_ARGUMENT,
                 "interpolation_mode is 3");
    assert_fails(dp_grid_sampler(x, ones(1, 2, 2, 2), LINEAR, -1, false), DP_ERROR_ARGUMENT,
                 "padding_mode is -1");
}
