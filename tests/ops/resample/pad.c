/* Reflected, replicated and circular padding. */
#include "support/tensors.h"

TEST(circular_padding_crops_first_and_reflection_last) {
    const dp_tensor *x = T("[[1, 2, 3, 4]]");
    assert_tensor(dp_pad(x, DP_INTS(-1, 2), "circular"), "[[2, 3, 4, 2, 3]]");
    assert_tensor(dp_pad(x, DP_INTS(-2, 3), "reflect"), "[[3, 4, 3, 2, 1]]");
    assert_tensor(dp_pad(x, DP_INTS(-5, 3), "replicate"), "[[4, 4]]");
}

TEST(an_element_gets_the_gradient_of_each_of_its_copies) {
    static const struct {
        const char *mode, *gradient;
    } cases[] = {{"reflect", "[[68, 42, 17]]"},
                 {"replicate", "[[7, 8, 112]]"},
                 {"circular", "[[36, 73, 18]]"}};
    FOR_EACH(each, cases) {
        checking("%s", each->mode);
        dp_tensor *x = leaf("[[0, 0, 0]]");
        assert_ok(dp_backward_ex(dp_pad(x, DP_INTS(2, 2), each->mode),
                                 T("[[1, 2, 4, 8, 16, 32, 64]]"), 0));
        assert_tensor(dp_grad(x), each->gradient);
    }
}

TEST(padding_keeps_channels_last) {
    static const char *const modes[] = {"reflect", "replicate", "circular"};
    const dp_tensor *x = iota(2, 4, 3, 3);
    FOR_EACH(mode, modes) {
        const dp_tensor *out = dp_pad(dp_clone_ex(x, DP_CHANNELS_LAST), DP_INTS(1, 1, 0, 1), *mode);
        assert_strides(out, 80, 1, 20, 4);
        assert_same(out, dp_pad(x, DP_INTS(1, 1, 0, 1), *mode));
    }
}

TEST(errors_name_their_cause) {
    const dp_tensor *x = ones(2, 3);
    assert_fails(dp_pad(x, DP_INTS(3, 0), "reflect"), DP_ERROR_SHAPE, "[3, 0]",
                 "less than the size");
    assert_fails(dp_pad(x, DP_INTS(-2, 2), "circular"), DP_ERROR_SHAPE, "more than once");
    assert_fails(dp_pad(x, DP_INTS(-2, -1), "replicate"), DP_ERROR_SHAPE, "leaves nothing");
    assert_fails(dp_pad(x, DP_INTS(INT64_MAX, 1), "replicate"), DP_ERROR_SHAPE, "too large");
    assert_fails(dp_pad(x, DP_INTS(1, 1, 1, 1), "reflect"), DP_ERROR_SHAPE, "2x3", "3 or 4");
    assert_fails(dp_pad(x, DP_INTS(1, 1), "edge"), DP_ERROR_ARGUMENT, "'edge'", "'replicate'");
}
