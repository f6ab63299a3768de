/* The two passes that write images, each as a product of the weights and an im2col matrix.
 *
 * The pass that gives the input is a convolution of the output too. Its taps are mirrored, and its
 * channels exchanged. With a stride, neighbouring inputs are reached through different taps. So the
 * inputs are divided into phases, by their position modulo the stride, and each phase is a
 * convolution of stride 1 with its own taps. No product with a zero between pixels is computed. */
#include "cpu/convolution/passes.h"

#include "ops_kernels.h"

/* With fewer pixels, an image wastes much of its last vector and of each pass over the weights. */
enum { FEW_PIXELS = 512 };

/* The dimensions of `filters`, of which the window's axes are the last. */
enum { GROUP, TARGET_CHANNEL, SOURCE_CHANNEL, TAPS, FILTER_DIMS = TAPS + DP_AXES };

typedef struct product {
    const dp_convolution_job *job;
    dp_window window;
    dp_im2col_matrix source;
    dp_geometry filters; /* a view of the weight, from `first_weight` on */
    int64_t first_weight;
    dp_matrix target;       /* images of pixels x channels */
    int64_t steps[DP_AXES]; /* in bytes, from one of the target's pixels to the next */
    bool has_gaps;          /* between those pixels */
} product;

static product product_of(const dp_convolution_job *job) {
    const bool is_backward = job->pass == DP_INPUT_PASS;
    const dp_impl *weight = job->weight->impl, *target = dp_written_by(job)->impl;
    product p = {.job = job, .window = job->window, .filters.ndim = FILTER_DIMS};
    p.source.images = (is_backward ? job->output : job->input)->impl;
    p.source.group_channels = is_backward ? job->output_channels : job->input_channels;
    p.source.channels = job->groups * p.source.group_channels;

    p.target = dp_by_pixel(dp_written_by(job), job);

    p.filters.sizes[GROUP] = job->groups;
    p.filters.strides[GROUP] = job->output_channels * weight->strides[0];
    p.filters.sizes[TARGET_CHANNEL] = target->sizes[1] / job->groups;
    p.filters.strides[TARGET_CHANNEL] = weight->strides[is_backward];
    p.filters.sizes[SOURCE_CHANNEL] = p.source.group_channels;
    p.filters.strides[SOURCE_CHANNEL] = weight->strides[!is_backward];
    int64_t step = p.target.row_stride;
    for (int axis = DP_AXES - 1; axis >= 0; axis--) {
        const int dim = weight->ndim - DP_AXES + axis;
        p.filters.sizes[TAPS + axis] = job->window.axes[axis].kernel;
        p.filters.strides[TAPS + axis] = dim >= 2 ? weight->strides[dim] : 0;
        p.steps[axis] = step;
        step *= dim >= 2 ? target->sizes[dim] : 1;
    }
    return p;
}

/* The filters as groups x target channels x features, in the im2col matrix's order of features.
 * Backward, the target channels are adjacent in the weight, or nearly, so a copy has them
 * innermost.
 */
static dp_status find_filters(dp_matrix *matrix, const product *p) {
    enum { D = TAPS, H, W };
    static const int orders[2][2][FILTER_DIMS] = {
        {{GROUP, TARGET_CHANNEL, SOURCE_CHANNEL, D, H, W},
         {GROUP, TARGET_CHANNEL, D, H, W, SOURCE_CHANNEL}},
        {{GROUP, SOURCE_CHANNEL, D, H, W, TARGET_CHANNEL},
         {GROUP, D, H, W, SOURCE_CHANNEL, TARGET_CHANNEL}}};
    const bool is_transposed = p->job->pass == DP_INPUT_PASS;
    const int *order = orders[is_transposed][p->job->channels_last];
    dp_geometry view = {.ndim = FILTER_DIMS};
    for (int dim = 0; dim < FILTER_DIMS; dim++) {
        view.sizes[dim] = p->filters.sizes[order[dim]];
        view.strides[dim] = p->filters.strides[order[dim]];
    }
    const int64_t groups = p->job->groups, channels = p->filters.sizes[TARGET_CHANNEL];
    const dp_tensor *filters =
        dp_reshape(dp_new_view(p->job->weight, &view, p->first_weight),
                   is_transposed ? DP_INTS(groups, -1, channels) : DP_INTS(groups, channels, -1));
    DP_TRY(dp_status_of(filters));
    *matrix =
        is_transposed ? dp_transposed(dp_matrix_of(filters->impl)) : dp_matrix_of(filters->impl);
    return DP_OK;
}

static void gather_pixels(const void *context, dp_matrix_tile tile, dp_matrix to) {
    dp_im2col_pixels(&((const product *)context)->source, tile, to);
}

static void gather_planes(const void *context, dp_matrix_tile tile, dp_matrix to) {
    dp_im2col_planes(&((const product *)context)->source, tile, to);
}

/* For a product whose batch is the images, and not the groups. */
static void gather_planes_of_image(const void *context, dp_matrix_tile tile, dp_matrix to) {
    const product *p = context;
    tile.column += tile.index * dp_output_pixels(&p->window);
    tile.index = 0;
    dp_im2col_planes(&p->source, tile, to);
}

/* The tile's rows are pixels of the whole batch. */
static void scatter_pixels(const void *context, dp_matrix_tile tile, dp_matrix from) {
    const product *p = context;
    const int64_t channel = tile.index * p->filters.sizes[TARGET_CHANNEL] + tile.column;
    const int64_t pixels = dp_output_pixels(&p->window);
    for (int64_t done = 0, count; done < tile.rows; done += count) {
        const int64_t pixel = tile.row + done, left = tile.rows - done;
        const dp_cursor cursor = dp_cursor_at(&p->window, pixel);
        count = p->has_gaps ? dp_left_in_row(&cursor, &p->window, left)
                            : dp_min_i64(pixels - pixel % pixels, left);
        dp_matrix to = dp_matrix_at(p->target, cursor.image, 0, channel);
        for (int axis = 0; axis < DP_AXES; axis++) to.data += cursor.at[axis] * p->steps[axis];
        to.row_stride = p->steps[DP_AXES - 1];
        dp_copy_matrix(to, dp_matrix_at(from, 0, done, 0), count, tile.columns);
    }
}

static void scatter_planes(const void *context, dp_matrix_tile tile, dp_matrix from) {
    scatter_pixels(context,
                   (dp_matrix_tile){tile.index, tile.column, tile.row, tile.columns, tile.rows},
                   dp_transposed(from));
}

/* pixels x channels = im2col @ filters */
static void lay_out_channels_last(dp_cpu_gemm *gemm, const product *p, dp_matrix filters,
                                  dp_matrix bias) {
    const dp_impl *source = p->source.images;
    gemm->m = p->job->batch * dp_output_pixels(&p->window);
    gemm->n = p->filters.sizes[TARGET_CHANNEL];
    gemm->b = dp_transposed(filters);
    gemm->c = p->target;
    gemm->c.batch_stride = gemm->n * gemm->c.column_stride;
    gemm->addend = dp_transposed(bias);
    gemm->scatter_c = p->has_gaps ? scatter_pixels : NULL;
    if (dp_is_one_by_one(&p->window)) {
        gemm->a = dp_dense_matrix(source->data, source->dtype, p->source.channels);
        gemm->a.batch_stride = gemm->k * gemm->a.column_stride;
    } else {
        gemm->gather_a = gather_pixels;
    }
}

/* channels x pixels = filters @ im2col. The pixels are those of one image, or of the whole batch.
 */
static void lay_out_row_major(dp_cpu_gemm *gemm, const product *p, dp_matrix filters,
                              dp_matrix bias) {
    const dp_convolution_job *job = p->job;
    const int64_t pixels = dp_output_pixels(&p->window);
    gemm->m = p->filters.sizes[TARGET_CHANNEL];
    gemm->n = pixels;
    gemm->a = filters;
    gemm->c = dp_transposed(p->target);
    gemm->addend = bias;
    gemm->gather_b = gather_planes;
    if (p->has_gaps || (job->batch > 1 && (job->groups > 1 || pixels < FEW_PIXELS))) {
        gemm->n *= job->batch;
        gemm->scatter_c = scatter_planes;
        return;
    }
    gemm->c.batch_stride = gemm->m * gemm->c.row_stride;
    if (job->batch > 1) {
        gemm->batch = job->batch;
        gemm->a.batch_stride = gemm->addend.batch_stride = 0;
        gemm->gather_b = gather_planes_of_image;
    }
    if (dp_is_one_by_one(&p->window)) {
        gemm->gather_b = NULL;
        gemm->b = dp_dense_matrix(p->source.images->data, p->source.images->dtype, pixels);
        gemm->b.batch_stride = gemm->k * gemm->b.row_stride;
    }
}

static dp_status multiply(product *p) {
    DP_SCOPE;
    const dp_convolution_job *job = p->job;
    p->source.window = &p->window;
    dp_matrix filters, bias = {0};
    DP_TRY(find_filters(&filters, p));
    if (job->bias != DP_NONE) { /* a column for each group */
        const int64_t size = dp_element_size(filters.dtype);
        bias = (dp_matrix){job->bias->impl->data, filters.dtype,
                           p->filters.sizes[TARGET_CHANNEL] * size, size, 0};
    }
    dp_cpu_gemm gemm = {.batch = job->groups,
                        .k = p->source.group_channels * dp_tap_count(&p->window),
                        .alpha = dp_int(1),
                        .beta = dp_int(bias.data != NULL),
                        .context = p};
    if (job->channels_last) lay_out_channels_last(&gemm, p, filters, bias);
    else lay_out_row_major(&gemm, p, filters, bias);
    return dp_cpu_run_gemm(&gemm);
}

dp_status dp_run_output_pass(const dp_convolution_job *job) {
    product p = product_of(job);
    return multiply(&p);
}

/* Narrows one axis of a product to the inputs from `phase` on, a stride apart. Returns false if no
 * tap reaches them. */
static bool choose_phase(product *p, int axis, int phase) {
    const dp_axis *forward = &p->job->window.axes[axis];
    const int stride = forward->stride, dilation = forward->dilation;
    const int tap_step = dp_tap_period(forward);
    const int limit = dp_min_int(tap_step, forward->kernel), padded = phase + forward->padding;
    int tap = 0;
    while (tap < limit && (padded - tap * dilation) % stride) tap++;
    if (tap == limit) return false;

    p->window.axes[axis] = (dp_axis){.input = forward->output,
                                     .output = dp_steps_to(forward->input - phase, stride),
                                     .kernel = dp_steps_to(forward->kernel - tap, tap_step),
                                     .stride = 1,
                                     .padding = (tap * dilation - padded) / stride,
                                     .dilation = -forward->period};
    p->first_weight += tap * p->filters.strides[TAPS + axis];
    p->filters.sizes[TAPS + axis] = p->window.axes[axis].kernel;
    p->filters.strides[TAPS + axis] *= tap_step;
    p->target.data += phase * p->steps[axis];
    p->steps[axis] *= stride;
    p->has_gaps |= stride > 1;
    return true;
}

/* Runs each phase of this axis and of the axes after it. */
// NOLINTNEXTLINE(misc-no-recursion): once for each axis
static dp_status run_phases(product *p, int axis) {
    if (axis == DP_AXES) return multiply(p);
    const dp_axis *forward = &p->job->window.axes[axis];
    for (int phase = 0; phase < dp_min_int(forward->stride, forward->input); phase++) {
        product narrowed = *p;
        if (choose_phase(&narrowed, axis, phase)) DP_TRY(run_phases(&narrowed, axis + 1));
    }
    return DP_OK;
}

static bool has_phases_without_taps(const dp_window *window) {
    for (const dp_axis *axis = window->axes; axis < window->axes + DP_AXES; axis++)
        if (axis->kernel < axis->stride || axis->period != axis->dilation) return true;
    return false;
}

/* A phase multiplies each of its pixels by all its taps, and most of those may be in the padding,
 * as when a kernel is nearly as large as the image. It also gathers for each of them, however few
 * channels share that. The costs are in multiply-adds. */
static bool is_cheaper_by_col2im(const dp_convolution_job *job) {
    const double gather_cost = 16, add_cost = 100;
    double phase_pixels = 1;
    for (const dp_axis *axis = job->window.axes; axis < job->window.axes + DP_AXES; axis++)
        phase_pixels *= (double)axis->input / dp_min_int(axis->stride, axis->input);
    const double inputs = (double)job->input_channels, outputs = (double)job->output_channels;
    return !dp_is_one_by_one(&job->window) &&
           (double)dp_output_pixels(&job->window) * inputs * (outputs + add_cost) <
               phase_pixels * outputs * (inputs + gather_cost);
}

dp_status dp_run_input_pass(const dp_convolution_job *job) {
    const bool adds = is_cheaper_by_col2im(job);
    if (adds || has_phases_without_taps(&job->window))
        DP_TRY(dp_status_of(job->bias == DP_NONE
                                ? dp_zero_(job->input)
                                : dp_copy_(dp_transpose(job->input, 1, -1), job->bias)));
    if (adds) return dp_add_by_col2im(job);
    product p = product_of(job);
    return run_phases(&p, 0);
}
