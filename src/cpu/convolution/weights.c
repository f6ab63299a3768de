/* The pass that gives the weight: a product of the output and the im2col matrix, over all pixels.
 *
 * That product is deep, and may be too small to share among threads. Its pixels are then cut into
 * parts, whose products are summed. The parts depend on the shapes alone, and so does the result.
 */
#include "cpu/convolution/passes.h"

#include "ops_kernels.h"

enum { MOST_PARTS = 64, LEAST_DEPTH = 1024, MOST_PARTIAL_SUMS = 1 << 19 };

typedef struct product {
    const dp_convolution_job *job;
    dp_im2col_matrix input;
    int64_t parts, depth; /* its batch is the parts, or else the groups */
} product;

/* The parts are equal, so that an operand that needs no gathering is a plain batch of matrices. */
static int64_t count_parts(const dp_convolution_job *job, int64_t pixels) {
    if (job->groups > 1) return 1;
    int64_t parts = dp_min_i64(MOST_PARTIAL_SUMS / job->weight->impl->numel,
                               dp_min_i64(pixels / LEAST_DEPTH, MOST_PARTS));
    while (parts > 1 && pixels % parts) parts--;
    return dp_max_i64(parts, 1);
}

/* Gives a tile's group as its index, and moves its first pixel to its part. */
static void locate(const product *p, int64_t *index, int64_t *pixel) {
    if (p->parts == 1) return;
    *pixel += *index * p->depth;
    *index = 0;
}

static void gather_pixels(const void *context, dp_matrix_tile tile, dp_matrix to) {
    const product *p = context;
    locate(p, &tile.index, &tile.row);
    dp_im2col_pixels(&p->input, tile, to);
}

static void gather_planes(const void *context, dp_matrix_tile tile, dp_matrix to) {
    const product *p = context;
    locate(p, &tile.index, &tile.column);
    dp_im2col_planes(&p->input, tile, to);
}

/* The row-major output as the batch's pixels x channels. */
static void gather_output(const void *context, dp_matrix_tile tile, dp_matrix to) {
    const product *p = context;
    locate(p, &tile.index, &tile.row);
    const dp_impl *output = p->job->output->impl;
    const int64_t pixels = dp_output_pixels(&p->job->window);
    dp_matrix images = dp_transposed(dp_dense_matrix(output->data, output->dtype, pixels));
    images.batch_stride = output->sizes[1] * images.column_stride;
    const int64_t channel = tile.index * p->job->output_channels + tile.column;
    for (int64_t done = 0, count; done < tile.rows; done += count) {
        const int64_t image = (tile.row + done) / pixels, pixel = (tile.row + done) % pixels;
        count = dp_min_i64(pixels - pixel, tile.rows - done);
        dp_copy_matrix(dp_matrix_at(to, 0, done, 0), dp_matrix_at(images, image, pixel, channel),
                       count, tile.columns);
    }
}

/* Channels-last images as pixels x the channels of a group, for each part or each group. */
static dp_matrix by_pixel(const dp_impl *images, const product *p) {
    const int64_t channels = images->sizes[1];
    dp_matrix matrix = dp_dense_matrix(images->data, images->dtype, channels);
    matrix.batch_stride = p->parts > 1 ? p->depth * matrix.row_stride
                                       : channels / p->job->groups * matrix.column_stride;
    return matrix;
}

static dp_status multiply(const product *p, const dp_impl *sums) {
    const dp_convolution_job *job = p->job;
    const int64_t features = job->input_channels * dp_tap_count(&job->window);
    dp_cpu_gemm gemm = {.batch = p->parts * job->groups,
                        .m = job->output_channels,
                        .n = features,
                        .k = p->depth,
                        .c = dp_dense_matrix(sums->data, sums->dtype, features),
                        .alpha = dp_int(1),
                        .beta = dp_int(0),
                        .context = p};
    gemm.c.batch_stride = gemm.m * gemm.c.row_stride;
    if (job->channels_last) {
        gemm.a = dp_transposed(by_pixel(job->output->impl, p));
        if (dp_is_one_by_one(&job->window)) gemm.b = by_pixel(job->input->impl, p);
        else gemm.gather_b = gather_pixels;
    } else { /* the transposed product, whose im2col matrix has the pixels along its rows */
        gemm.m = features;
        gemm.n = job->output_channels;
        gemm.c = dp_transposed(gemm.c);
        gemm.gather_a = gather_planes;
        gemm.gather_b = gather_output;
    }
    return dp_cpu_run_gemm(&gemm);
}

dp_status dp_run_weight_pass(const dp_convolution_job *job) {
    const dp_impl *weight = job->weight->impl;
    const int64_t pixels = job->batch * dp_output_pixels(&job->window);
    const int64_t parts = count_parts(job, pixels);
    const product p = {
        job,
        {&job->window, job->input->impl, job->groups * job->input_channels, job->input_channels},
        parts,
        pixels / parts};
    if (parts == 1) return multiply(&p, weight);

    const dp_tensor *sums = dp_new_tensor(DP_INTS(parts, weight->numel), weight->dtype, dp_cpu());
    DP_TRY(dp_status_of(sums));
    DP_TRY(multiply(&p, sums->impl));
    const dp_geometry flat = dp_row_major(DP_INTS(weight->numel));
    return dp_status_of(dp_sum_dim_out(dp_new_view(job->weight, &flat, 0), sums, DP_INTS(0)));
}
