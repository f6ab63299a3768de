/* grid_sampler and its transpose. The taps of a block of points are found once, and then serve one
 * channel after another. */
#include "cpu/common/thread_pool.h"
#include "ops/resample/grid.h"
#include "ops_kernels.h"
#include <libdispatch/kernel/cpu.h>

enum { BLOCK_POINTS = 64 };

typedef struct block {
    int64_t item, first_point, points, first_channel, end_channel;
} block;

/* `dtype` and `scatters` are constants. */
DP_INLINE void apply(const dp_grid_job *job, const block *at, const dp_grid_taps *taps,
                     dp_dtype dtype, bool scatters) {
    const int64_t size = dp_element_size(dtype);
    const int64_t stride = (job->channels_last ? job->channels : 1) * size;
    for (int64_t channel = at->first_channel; channel < at->end_channel; channel++) {
        char *image = job->images + size * dp_grid_offset(job, job->pixels, at->item, channel, 0);
        char *sample = job->samples +
                       size * dp_grid_offset(job, job->points, at->item, channel, at->first_point);
        for (const dp_grid_taps *own = taps; own < taps + at->points; own++, sample += stride) {
            double value = scatters ? dp_load_real(sample, dtype) : 0;
            for (int i = 0; i < own->count; i++) {
                char *pixel = image + own->pixels[i] * stride;
                const double before = dp_load_real(pixel, dtype);
                if (scatters) dp_store_real(pixel, dtype, before + own->weights[i] * value);
                else value += own->weights[i] * before;
            }
            if (!scatters) dp_store_real(sample, dtype, value);
        }
    }
}

DP_INLINE void find_taps(dp_grid_taps *taps, dp_grid_job job, int64_t first, int64_t count) {
    for (int64_t i = 0; i < count; i++) dp_find_grid_taps(&taps[i], &job, first + i);
}

/* The first call is compiled for the usual settings, with its loops unrolled. */
DP_INLINE void find_block_taps(dp_grid_taps *taps, const dp_grid_job *job, int64_t first,
                               int64_t count) {
    dp_grid_job usual = *job;
    usual.mode = DP_GRID_LINEAR;
    usual.axes = 2;
    if (job->mode == usual.mode && job->axes == usual.axes) find_taps(taps, usual, first, count);
    else find_taps(taps, *job, first, count);
}
DP_CPU_VARIANTS(find_block_taps,
                (dp_grid_taps * taps, const dp_grid_job *job, int64_t first, int64_t count),
                (taps, job, first, count));

static void run_block(const dp_grid_job *job, block at, dp_grid_taps *taps) {
    at.points = dp_min_i64(BLOCK_POINTS, job->points - at.first_point);
    find_block_taps_variants[dp_cpu_isa()](taps, job, at.item * job->points + at.first_point,
                                           at.points);
    if (job->dtype == DP_F64 && job->scatters) apply(job, &at, taps, DP_F64, true);
    else if (job->dtype == DP_F64) apply(job, &at, taps, DP_F64, false);
    else if (job->scatters) apply(job, &at, taps, DP_F32, true);
    else apply(job, &at, taps, DP_F32, false);
}

static void sample_blocks(int64_t begin, int64_t end, void *context, void *taps) {
    const dp_grid_job *job = context;
    const int64_t blocks = dp_divide_up(job->points, BLOCK_POINTS);
    for (int64_t i = begin; i < end; i++)
        run_block(job, (block){i / blocks, i % blocks * BLOCK_POINTS, 0, 0, job->channels}, taps);
}

/* One thread adds all the points of a channel, in order, so the sums are deterministic. */
static void scatter_channels(int64_t begin, int64_t end, void *context, void *taps) {
    const dp_grid_job *job = context;
    while (begin < end) {
        const int64_t first = begin % job->channels;
        block at = {begin / job->channels, 0, 0, first,
                    dp_min_i64(first + end - begin, job->channels)};
        for (; at.first_point < job->points; at.first_point += BLOCK_POINTS)
            run_block(job, at, taps);
        begin += at.end_channel - first;
    }
}

dp_status grid_sample_cpu(const dp_grid_job *job) {
    enum { WORKSPACE = BLOCK_POINTS * sizeof(dp_grid_taps), CHANNELS_PER_LINE = 16 };
    if (!job->scatters)
        return dp_parallel_for_with_workspace(
            job->batch * dp_divide_up(job->points, BLOCK_POINTS),
            dp_divide_up(DP_GRAIN / BLOCK_POINTS, job->channels + 16), WORKSPACE, sample_blocks,
            (void *)job);
    const int64_t planes = job->batch * job->channels;
    memset(job->images, 0, planes * job->pixels * dp_element_size(job->dtype));
    return dp_parallel_for_with_workspace(planes,
                                          dp_max_i64(DP_GRAIN / job->points, CHANNELS_PER_LINE),
                                          WORKSPACE, scatter_channels, (void *)job);
}
