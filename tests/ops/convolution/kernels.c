/* Each pass of convolution beside a plain loop, at the sizes where its kernels change course. The
 * operands are small whole numbers, so every order of summation gives the same result. */
#include "support/tensors.h"

typedef struct layer {
    const char *path;
    int64_t batch, groups, inputs, outputs; /* the channels of one group */
    int64_t height, width, kernel, stride, padding, dilation;
} layer;

static const layer layers[] = {
    {"1x1, one image after another", 2, 1, 5, 7, 24, 23, 1, 1, 0, 1},
    {"1x1 with a stride", 3, 1, 20, 9, 7, 7, 1, 2, 0, 1},
    {"several images in one line", 9, 1, 3, 5, 2, 3, 3, 1, 1, 1},
    {"deeper than one block", 2, 1, 70, 18, 7, 7, 3, 1, 1, 1},
    {"a weight's gradient in parts", 4, 1, 2, 3, 24, 24, 3, 1, 1, 1},
    {"a stem", 1, 1, 3, 8, 37, 41, 7, 2, 3, 1},
    {"a stride and a dilation with a common factor", 1, 1, 4, 4, 13, 40, 3, 4, 3, 2},
    {"a kernel as wide as the image, by col2im", 2, 1, 2, 30, 12, 9, 9, 1, 0, 1},
    {"groups by col2im, in blocks of channels", 2, 2, 7, 90, 20, 37, 3, 2, 1, 1},
    {"narrow groups", 2, 4, 3, 2, 6, 9, 3, 1, 1, 1},
    {"depthwise, with few channels and a long dilation", 2, 3, 1, 1, 30, 41, 3, 4, 9, 6},
    {"groups", 2, 3, 17, 2, 6, 9, 2, 1, 1, 3},
    {"depthwise, in bands", 1, 35, 1, 1, 70, 33, 3, 2, 1, 1},
    {"depthwise, in blocks of channels", 2, 112, 1, 1, 5, 6, 5, 1, 2, 2},
};

static dp_tensor *small_numbers(dp_ints sizes, dp_dtype dtype) {
    return dp_to(dp_round(sample(DP_F32, sizes, -3, 3)), as(dtype));
}

typedef struct plain {
    double *x, *w, *dy;  /* given */
    double *y, *dx, *dw; /* summed */
} plain;

/* Adds the terms of one output's window, for the output channel `k` of image `n`. */
static void add_window(const plain *p, const layer *l, int64_t n, int64_t k, int64_t output,
                       int64_t top, int64_t left) {
    const int64_t first = (n * l->groups + k / l->outputs) * l->inputs;
    for (int64_t feature = 0; feature < l->inputs * l->kernel * l->kernel; feature++) {
        const int64_t row = top + feature / l->kernel % l->kernel * l->dilation;
        const int64_t column = left + feature % l->kernel * l->dilation;
        if (row < 0 || row >= l->height || column < 0 || column >= l->width) continue;
        const int64_t plane = first + feature / (l->kernel * l->kernel);
        const int64_t input = (plane * l->height + row) * l->width + column;
        const int64_t weight = k * l->inputs * l->kernel * l->kernel + feature;
        p->y[output] += p->x[input] * p->w[weight];
        p->dx[input] += p->dy[output] * p->w[weight];
        p->dw[weight] += p->dy[output] * p->x[input];
    }
}

static void check_layer(const layer *l, dp_dtype dtype, dp_memory_format format) {
    DP_SCOPE;
    const int64_t channels = l->groups * l->outputs;
    const dp_tensor *x = dp_contiguous_ex(
        small_numbers(DP_INTS(l->batch, l->groups * l->inputs, l->height, l->width), dtype),
        format);
    const dp_tensor *w = small_numbers(DP_INTS(channels, l->inputs, l->kernel, l->kernel), dtype);
    const dp_tensor *bias = small_numbers(DP_INTS(channels), dtype);
    const dp_ints stride = DP_INTS(l->stride), padding = DP_INTS(l->padding);
    const dp_ints dilation = DP_INTS(l->dilation);
    const dp_tensor *y = dp_conv2d_ex(x, w, bias, stride, padding, dilation, l->groups);
    assert_ok(y);
    const dp_tensor *dy = small_numbers(dp_sizes(y), dtype);
    const dp_convolution_backward_result found =
        dp_convolution_backward(dy, x, w, DP_ABSENT, stride, padding, dilation, false, DP_INTS(0),
                                l->groups, DP_INTS(true, true, false));

    const plain p = {values_of(x),
                     values_of(w),
                     values_of(dy),
                     new_values(dp_numel(y)),
                     new_values(dp_numel(x)),
                     new_values(dp_numel(w))};
    const double *biases = values_of(bias);
    const int64_t across = dp_size(y, 3), pixels = dp_size(y, 2) * across;
    for (int64_t i = 0; i < dp_numel(y); i++) {
        const int64_t k = i / pixels % channels;
        p.y[i] = biases[k];
        add_window(&p, l, i / pixels / channels, k, i, i % pixels / across * l->stride - l->padding,
                   i % across * l->stride - l->padding);
    }
    /* cuDNN may transform the operands, as Winograd's method does, and then its terms are not
     * whole. */
    const tolerance allowed = {0, device.type == DP_CUDA ? 0.01 : 0};
    assert_values(y, p.y, allowed);
    assert_values(found.result0, p.dx, allowed);
    assert_values(found.result1, p.dw, allowed);
}

TEST(every_pass_agrees_with_a_plain_loop) {
    static const dp_dtype dtypes[] = {DP_F32, DP_F64};
    static const dp_memory_format formats[] = {DP_CONTIGUOUS_FORMAT, DP_CHANNELS_LAST};
    FOR_EACH(each, layers) FOR_EACH(dtype, dtypes) FOR_EACH(format, formats) {
        checking("%s; %s, format %d", each->path, dp_dtype_name(*dtype), *format);
        check_layer(each, *dtype, *format);
    }
}

TEST(no_gradient_depends_on_the_number_of_threads) {
    if (device.type != DP_CPU) skip_because("it is about the CPU's threads");
    const int threads = dp_num_threads();
    for (int64_t groups = 1; groups <= 16; groups *= 16) {
        const dp_tensor *x = sample(DP_F32, DP_INTS(4, 16, 40, 40), -1, 1);
        const dp_tensor *w = sample(DP_F32, DP_INTS(16, 16 / groups, 3, 3), -1, 1);
        dp_convolution_backward_result found[2];
        for (int i = 0; i < 2; i++) {
            assert_ok(dp_set_num_threads(i ? 3 : 1));
            found[i] =
                dp_convolution_backward(x, x, w, DP_ABSENT, DP_INTS(1), DP_INTS(1), DP_INTS(1),
                                        false, DP_INTS(0), groups, DP_INTS(true, true, false));
        }
        assert_ok(dp_set_num_threads(threads));
        assert_same(found[0].result0, found[1].result0);
        assert_same(found[0].result1, found[1].result1);
    }
}
