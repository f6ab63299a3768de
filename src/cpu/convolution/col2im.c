/* The pass that gives the input, as a product of the weights and the output whose tiles are added
 * to the input by col2im. It does just the forward pass's arithmetic, whatever the window, but adds
 * one element at a time. A task has some channels of one image to itself. */
#include "cpu/convolution/passes.h"

#include "cpu/common/thread_pool.h"
#include "ops_kernels.h"

enum { LEAST_FEATURES = 48 }; /* of a task */

typedef struct product {
    const dp_convolution_job *job;
    dp_matrix filters; /* groups x features x output channels */
    int64_t block_channels, blocks;
} product;

/* The channels of one group of one image, as pixels x channels. */
typedef struct target {
    const dp_window *window;
    dp_matrix image;
} target;

static void add_tile(const void *context, dp_matrix_tile tile, dp_matrix from) {
    const target *to = context;
    const int64_t taps = dp_tap_count(to->window);
    for (int64_t row = 0; row < tile.rows; row++) {
        const int64_t feature = tile.row + row;
        dp_col2im_row(to->window, dp_matrix_at(to->image, 0, 0, feature / taps),
                      (int)(feature % taps), tile.column, tile.columns,
                      from.data + row * from.row_stride);
    }
}

static void run_tasks(int64_t begin, int64_t end, void *context, void *workspace) {
    const product *p = context;
    const dp_convolution_job *job = p->job;
    const int64_t taps = dp_tap_count(&job->window);
    const dp_matrix inputs = dp_by_pixel(job->input, job);
    const dp_matrix outputs = dp_by_pixel(job->output, job);
    for (int64_t task = begin; task < end; task++) {
        const int64_t first = task % p->blocks * p->block_channels;
        const int64_t group = task / p->blocks % job->groups,
                      image = task / p->blocks / job->groups;
        const target to = {&job->window,
                           dp_matrix_at(inputs, image, 0, group * job->input_channels)};
        const dp_cpu_gemm gemm = {
            .batch = 1,
            .m = job->input_channels * taps,
            .n = dp_output_pixels(&job->window),
            .k = job->output_channels,
            .a = dp_matrix_at(p->filters, group, 0, 0),
            .b = dp_transposed(dp_matrix_at(outputs, image, 0, group * job->output_channels)),
            .c.dtype = inputs.dtype,
            .alpha = dp_int(1),
            .beta = dp_int(0),
            .scatter_c = add_tile,
            .context = &to};
        const int64_t channels = dp_min_i64(job->input_channels - first, p->block_channels);
        dp_gemm_tile(&gemm, (dp_matrix_tile){0, first * taps, 0, channels * taps, gemm.n},
                     workspace);
    }
}

dp_status dp_add_by_col2im(const dp_convolution_job *job) {
    const dp_tensor *filters =
        dp_reshape(job->weight, DP_INTS(job->groups, job->output_channels, -1));
    DP_TRY(dp_status_of(filters));
    const int64_t taps = dp_tap_count(&job->window);
    product p = {job, dp_transposed(dp_matrix_of(filters->impl)),
                 dp_divide_up(LEAST_FEATURES, taps), 0};
    p.blocks = dp_divide_up(job->input_channels, p.block_channels);
    const int64_t elements = p.block_channels * taps * dp_output_pixels(&job->window);
    return dp_parallel_for_with_workspace(
        job->batch * job->groups * p.blocks, dp_divide_up(DP_GRAIN, elements),
        dp_gemm_workspace_bytes(filters->impl->dtype), run_tasks, &p);
}
