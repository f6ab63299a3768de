/* Convolution: the faults that other libraries have shipped, its formats and its errors. */
#include "support/tensors.h"

static dp_tensor *channels_last(const dp_tensor *images) {
    return dp_contiguous_ex(images, DP_CHANNELS_LAST);
}

static dp_tensor *conv1d_same(const dp_tensor *input, const dp_tensor *weight, int64_t stride) {
    return dp_conv1d_padding_ex(input, weight, DP_NONE, DP_INTS(stride), "same", DP_INTS(1), 1);
}

TEST(same_padding_of_an_even_kernel_goes_at_the_end_and_refuses_a_stride) {
    const dp_tensor *signal = T("[[1, 2, 3, 4]]"), *weight = T("[[[1, 10]]]");
    assert_tensor(conv1d_same(signal, weight, 1), "[[21, 32, 43, 4]]");
    assert_fails(conv1d_same(signal, weight, 2), DP_ERROR_ARGUMENT, "stride is [2]", "'same'");
}

TEST(same_padding_takes_each_axis_by_its_own_dilation) {
    assert_tensor(dp_conv2d_padding_ex(ones(1, 3, 5), ones(1, 1, 3, 3), DP_NONE, DP_INTS(1), "same",
                                       DP_INTS(1, 2), 1),
                  "[[[4, 4, 6, 4, 4], [6, 6, 9, 6, 6], [4, 4, 6, 4, 4]]]");
}

TEST(each_output_of_a_group_reads_that_groups_inputs) {
    const dp_tensor *weight = dp_add_scalar(iota(6, 2, 1), dp_int(1));
    assert_tensor(dp_conv1d_ex(T("[[1], [10], [100], [1000]]"), weight, DP_NONE, DP_INTS(1),
                               DP_INTS(0), DP_INTS(1), 2),
                  "[[21], [43], [65], [8700], [10900], [13100]]");
}

static dp_convolution_backward_result gradients(const dp_tensor *grad, const dp_tensor *input,
                                                const dp_tensor *weight, int64_t stride,
                                                int64_t padding, int64_t groups) {
    return dp_convolution_backward(grad, input, weight, DP_ABSENT, DP_INTS(stride),
                                   DP_INTS(padding), DP_INTS(1), false, DP_INTS(0), groups,
                                   DP_INTS(true, true, true));
}

TEST(a_strided_depthwise_weights_gradient_reaches_the_edge) {
    const dp_tensor *input = T("[[[1, 2, 3, 4, 5], [10, 20, 30, 40, 50]]]");
    assert_tensor(gradients(ones(1, 2, 3), input, ones(2, 1, 3), 2, 1, 2).result1,
                  "[[[6, 9, 6]], [[60, 90, 60]]]");
}

TEST(an_empty_batch_gives_gradients_of_zero) {
    const dp_convolution_backward_result found =
        gradients(ones(0, 1, 3), ones(0, 1, 4), ones(1, 1, 2), 1, 0, 1);
    assert_shape(found.result0, 0, 1, 4);
    assert_tensor(found.result1, "[[[0, 0]]]");
    assert_tensor(found.result2, "[0]");
}

TEST(no_input_channels_leave_the_bias) {
    assert_tensor(dp_conv1d(ones(1, 0, 3), ones(2, 0, 2), T("[5, 7]"), DP_INTS(1), DP_INTS(0)),
                  "[[[5, 5], [7, 7]]]");
}

TEST(output_padding_holds_computed_values) {
    assert_tensor(dp_conv_transpose1d_ex(T("[[1, 2]]"), T("[[[1, 10, 100]]]"), T("[0.5]"),
                                         DP_INTS(2), DP_INTS(1), DP_INTS(1), 1, DP_INTS(1)),
                  "[[10.5, 102.5, 20.5, 200.5]]");
}

TEST(a_transposed_convolution_spreads_by_both_stride_and_dilation) {
    assert_tensor(dp_conv_transpose1d_ex(T("[[1, 2]]"), T("[[[1, 10]]]"), DP_NONE, DP_INTS(2),
                                         DP_INTS(0), DP_INTS(0), 1, DP_INTS(3)),
                  "[[1, 0, 2, 10, 0, 20]]");
}

TEST(the_result_and_the_gradients_are_channels_last_if_either_operand_is) {
    const dp_tensor *x = ones(2, 3, 4, 4), *w = ones(5, 3, 2, 2);
    const dp_ints one = DP_INTS(1), none = DP_INTS(0);
    assert_strides(dp_conv2d(x, w, DP_NONE, one, none), 45, 9, 3, 1);
    assert_strides(dp_conv2d(channels_last(x), w, DP_NONE, one, none), 45, 1, 15, 5);
    assert_strides(dp_conv2d(x, channels_last(w), DP_NONE, one, none), 45, 1, 15, 5);
    const dp_convolution_backward_result found =
        gradients(ones(2, 5, 3, 3), channels_last(x), w, 1, 0, 1);
    assert_strides(found.result0, 48, 1, 12, 3);
    assert_strides(found.result1, 12, 1, 6, 3);
    assert_strides(dp_conv2d_padding(channels_last(x), w, DP_NONE, "same"), 80, 1, 20, 5);
}

TEST(errors_name_the_argument) {
    const dp_tensor *x = ones(1, 4, 5, 5), *w = ones(6, 4, 3, 3);
    const dp_ints one = DP_INTS(1), none = DP_INTS(0);
    assert_fails(dp_conv2d(ones(5, 5), w, DP_NONE, one, none), DP_ERROR_SHAPE, "5x5",
                 "3 dimensions");
    assert_fails(dp_conv2d(ones(1, 3, 5, 5), w, DP_NONE, one, none), DP_ERROR_SHAPE, "1x3x5x5",
                 "must have 4 channels");
    assert_fails(dp_conv2d(x, w, ones(5), one, none), DP_ERROR_SHAPE, "bias", "6 channels");
    assert_fails(dp_conv2d(ones(1, 4, 2, 5), w, DP_NONE, one, none), DP_ERROR_SHAPE,
                 "the kernel spans 3x3", "2x5");
    assert_fails(dp_conv2d(x, w, DP_NONE, DP_INTS(1, 1, 1), none), DP_ERROR_ARGUMENT, "stride");
    assert_fails(dp_conv2d(x, w, DP_NONE, one, DP_INTS(1 << 20)), DP_ERROR_UNSUPPORTED, "pixels");
    assert_fails(dp_conv2d(x, dp_to(w, as(DP_F64)), DP_NONE, one, none), DP_ERROR_DTYPE, "weight");
}
