/* Padding and nearest upsampling, which only move pixels. */
#include "cpu/resample/gather.h"

#include <libdispatch/kernel/cpu.h>

typedef struct gather {
    const dp_resample_job *job;
    int64_t pixel_bytes;
    const int64_t *sources; /* of each pixel of a row */
    dp_run middle;          /* pixels whose sources are adjacent: what padding keeps of a row */
} gather;

/* A constant `bytes` makes each copy one load and one store. */
DP_INLINE void copy_each(char *out, const char *row, const int64_t *sources, dp_run run,
                         int64_t bytes) {
#pragma GCC unroll 4
    for (int64_t x = run.begin; x < run.end; x++)
        memcpy(out + x * bytes, row + sources[x] * bytes, bytes);
}

static void copy_pixels(char *out, const char *row, const gather *plan, dp_run run) {
    switch (plan->pixel_bytes) {
    case 1: copy_each(out, row, plan->sources, run, 1); break;
    case 2: copy_each(out, row, plan->sources, run, 2); break;
    case 3: copy_each(out, row, plan->sources, run, 3); break;
    case 4: copy_each(out, row, plan->sources, run, 4); break;
    case 8: copy_each(out, row, plan->sources, run, 8); break;
    default: copy_each(out, row, plan->sources, run, plan->pixel_bytes); break;
    }
}

static void gather_rows(int64_t begin, int64_t end, void *context) {
    const gather *plan = context;
    const dp_resample_job *job = plan->job;
    const dp_axis *depth = &job->axes[DP_DEPTH], *height = &job->axes[DP_HEIGHT],
                  *width = &job->axes[DP_WIDTH];
    const int64_t bytes = plan->pixel_bytes, out_bytes = width->out * bytes;
    const dp_run middle = plan->middle;
    const char *previous = NULL;
    for (int64_t index = begin; index < end;) {
        const int64_t slice = index / height->out;
        const int64_t first_row =
            (slice / depth->out * depth->in + dp_source_of(depth, slice % depth->out)) * height->in;
        for (int64_t y = index % height->out; y < height->out && index < end; y++, index++) {
            const char *row =
                job->source + (first_row + dp_source_of(height, y)) * width->in * bytes;
            char *out = job->result + index * out_bytes;
            if (row == previous) {
                memcpy(out, out - out_bytes, out_bytes);
                continue;
            }
            previous = row;
            if (middle.begin < middle.end) {
                copy_pixels(out, row, plan, (dp_run){0, middle.begin});
                memcpy(out + middle.begin * bytes, row + plan->sources[middle.begin] * bytes,
                       (middle.end - middle.begin) * bytes);
            }
            copy_pixels(out, row, plan, (dp_run){middle.end, width->out});
        }
    }
}

dp_status dp_cpu_gather_pixels(const dp_resample_job *job) {
    const dp_axis *width = &job->axes[DP_WIDTH];
    int64_t *sources = dp_scratch(width->out, sizeof(int64_t));
    DP_TRY(dp_status_of(sources));
    for (int64_t x = 0; x < width->out; x++) sources[x] = dp_source_of(width, x);
    gather plan = {job, job->inner * dp_element_size(job->dtype), sources, {0, 0}};
    const dp_run kept = dp_cropped(width);
    if (width->mode <= DP_REPLICATE && kept.begin < kept.end)
        plan.middle = (dp_run){kept.begin + width->before, kept.end + width->before};
    dp_parallel_for(job->planes * job->axes[DP_DEPTH].out * job->axes[DP_HEIGHT].out,
                    dp_divide_up(DP_GRAIN, width->out * job->inner), gather_rows, &plan);
    return DP_OK;
}
