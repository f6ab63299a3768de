/* The operators im2col and col2im, whose columns are stored whole. */
#include "cpu/window/im2col.h"
#include "ops/convolution/convolution.h"
#include "ops_kernels.h"

/* The whole batch counts as the channels of one image. */
static void unfold_planes(int64_t begin, int64_t end, void *context) {
    const dp_columns_job *job = context;
    const int64_t taps = dp_tap_count(&job->window), pixels = dp_output_pixels(&job->window);
    const dp_matrix columns = dp_dense_matrix(job->columns->data, job->columns->dtype, pixels);
    const dp_im2col_matrix matrix = {&job->window, job->images, job->planes, job->planes};
    /* A few channels share the work of finding their taps, and still stay in the cache. */
    const int64_t step = dp_divide_up(64, taps);
    for (int64_t plane = begin; plane < end; plane += step) {
        const dp_matrix_tile tile = {0, plane * taps, 0, dp_min_i64(end - plane, step) * taps,
                                     pixels};
        dp_im2col_planes(&matrix, tile, dp_tile_of(columns, tile));
    }
}

static void add_row(char *to, int64_t stride, const char *from, int64_t count, dp_dtype dtype) {
    if (dtype == DP_F32)
        for (int64_t i = 0; i < count; i++) ((float *)to)[i * stride] += ((const float *)from)[i];
    else
        for (int64_t i = 0; i < count; i++) ((double *)to)[i * stride] += ((const double *)from)[i];
}

/* Adds the row of the columns that has one tap. */
static void add_tap(char *image, const char *row, const dp_columns_job *job, int tap) {
    const dp_axis *axes = job->window.axes;
    const int64_t size = dp_element_size(job->images->dtype);
    dp_taps outputs[DP_AXES];
    int64_t first[DP_AXES]; /* the input that the first of those reads */
    for (int i = DP_AXES - 1; i >= 0; tap /= axes[i--].kernel) {
        outputs[i] = dp_outputs_through(&axes[i], tap % axes[i].kernel);
        if (outputs[i].count == 0) return;
        first[i] = dp_input_through(&axes[i], outputs[i].first, outputs[i].tap);
    }
    for (int64_t i = 0; i < outputs[0].count; i++) {
        for (int64_t j = 0; j < outputs[1].count; j++) {
            const int64_t to =
                (first[0] + i * axes[0].stride) * axes[1].input + first[1] + j * axes[1].stride;
            const int64_t from = (outputs[0].first + i) * axes[1].output + outputs[1].first + j;
            add_row(image + (to * axes[2].input + first[2]) * size, axes[2].stride,
                    row + (from * axes[2].output + outputs[2].first) * size, outputs[2].count,
                    job->images->dtype);
        }
    }
}

static void fold_planes(int64_t begin, int64_t end, void *context) {
    const dp_columns_job *job = context;
    const int64_t size = dp_element_size(job->images->dtype), taps = dp_tap_count(&job->window);
    const int64_t image_bytes = dp_input_pixels(&job->window) * size;
    const int64_t row_bytes = dp_output_pixels(&job->window) * size;
    for (int64_t plane = begin; plane < end; plane++) {
        char *image = job->images->data + plane * image_bytes;
        memset(image, 0, (size_t)image_bytes);
        for (int tap = 0; tap < taps; tap++)
            add_tap(image, job->columns->data + (plane * taps + tap) * row_bytes, job, tap);
    }
}

dp_status im2col_cpu(const dp_columns_job *job) {
    dp_parallel_for(job->planes, dp_divide_up(DP_GRAIN, job->columns->numel / job->planes),
                    job->is_col2im ? fold_planes : unfold_planes, (void *)job);
    return DP_OK;
}
