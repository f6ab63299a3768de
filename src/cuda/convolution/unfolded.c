/* Convolution without cuDNN: im2col and a matrix product, for a few images at a time. It computes
 * in row-major order and in the compute type, so that each result is rounded once. */
#include "cuda/convolution/passes.h"

#include "ops_kernels.h"

enum { CHUNK_ELEMENTS = 16 << 20 }; /* of the columns, unless one image has more */

typedef struct chunk {
    const dp_convolution_job *job;
    dp_options options;
    int64_t features; /* of one group */
    int64_t first, count;
} chunk;

static dp_tensor *part_of(const dp_tensor *images, const chunk *part) {
    return dp_narrow(images, 0, part->first, part->count);
}

static dp_status move_columns(const dp_tensor *images, const dp_tensor *columns, const chunk *part,
                              bool is_col2im) {
    if (!images || !columns) return dp_status_of(NULL);
    const dp_convolution_job *job = part->job;
    return im2col_cuda(&(dp_columns_job){job->window,
                                         part->count * job->groups * job->input_channels,
                                         images->impl, columns->impl, is_col2im});
}

/* `filters` is groups x channels x features: the weight, or the sum so far of its gradient. */
static dp_status run_chunk(const chunk *part, dp_tensor *filters) {
    DP_SCOPE;
    const dp_convolution_job *job = part->job;
    const dp_dtype compute = part->options.dtype;
    const int64_t pixels = dp_output_pixels(&job->window);
    dp_tensor *input = part_of(job->input, part), *output = part_of(job->output, part);
    const dp_tensor *rows =
        job->pass == DP_OUTPUT_PASS
            ? DP_NONE
            : dp_view(dp_dense(output, compute), DP_INTS(part->count, job->groups, -1, pixels));
    if (job->pass == DP_INPUT_PASS) {
        const dp_tensor *images = dp_empty_like_ex(input, part->options, DP_CONTIGUOUS_FORMAT);
        const dp_tensor *columns = dp_dense(dp_matmul(dp_transpose(filters, 1, 2), rows), compute);
        DP_TRY(move_columns(images, columns, part, true));
        return dp_status_of(dp_copy_(input, images));
    }
    const dp_tensor *columns = dp_new_tensor(
        DP_INTS(part->count, job->groups, part->features, pixels), compute, part->options.device);
    DP_TRY(move_columns(dp_dense(input, compute), columns, part, false));
    if (job->pass == DP_OUTPUT_PASS)
        return dp_status_of(
            dp_copy_(output, dp_reshape(dp_matmul(filters, columns), dp_peek_sizes(output))));
    return dp_status_of(
        dp_add_(filters, dp_sum_dim(dp_matmul(rows, dp_transpose(columns, 2, 3)), DP_INTS(0))));
}

dp_status dp_cuda_unfolded_convolution(const dp_convolution_job *job) {
    const dp_impl *weight = job->weight->impl;
    chunk part = {.job = job,
                  .options = {.dtype = dp_compute_dtype(weight->dtype), .device = weight->device},
                  .features = job->input_channels * dp_tap_count(&job->window)};
    const dp_ints shape = DP_INTS(job->groups, job->output_channels, part.features);
    dp_tensor *filters = job->pass == DP_WEIGHT_PASS
                             ? dp_zeros_ex(shape, part.options)
                             : dp_view(dp_dense(job->weight, part.options.dtype), shape);
    DP_TRY(dp_status_of(filters));
    /* A product may also hold a copy of the filters for each image. */
    const int64_t each =
        job->groups * part.features * dp_output_pixels(&job->window) + weight->numel;
    for (; part.first < job->batch; part.first += part.count) {
        part.count = dp_min_i64(dp_max_i64(CHUNK_ELEMENTS / each, 1), job->batch - part.first);
        DP_TRY(run_chunk(&part, filters));
    }
    if (job->pass != DP_WEIGHT_PASS) return DP_OK;
    return dp_status_of(dp_copy_(job->weight, dp_view(filters, dp_shape_of(weight))));
}
