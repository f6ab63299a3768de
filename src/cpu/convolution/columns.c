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

static void fold_planes(int64_t begin, int64_t end, void *context) {
    const dp_columns_job *job = context;
    const int64_t size = dp_element_size(job->images->dtype), taps = dp_tap_count(&job->window);
    const int64_t image_bytes = dp_input_pixels(&job->window) * size;
    const int64_t outputs = dp_output_pixels(&job->window);
    for (int64_t plane = begin; plane < end; plane++) {
        char *image = job->images->data + plane * image_bytes;
        memset(image, 0, (size_t)image_bytes);
        for (int tap = 0; tap < taps; tap++)
            dp_col2im_row(&job->window, dp_dense_matrix(image, job->images->dtype, 1), tap, 0,
                          outputs, job->columns->data + (plane * taps + tap) * outputs * size);
    }
}

dp_status im2col_cpu(const dp_columns_job *job) {
    dp_parallel_for(job->planes, dp_divide_up(DP_GRAIN, job->columns->numel / job->planes),
                    job->is_col2im ? fold_planes : unfold_planes, (void *)job);
    return DP_OK;
}
