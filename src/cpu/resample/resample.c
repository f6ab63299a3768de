/* The resampler; see Note [Taps]. A row is the width times `inner`. For each row of the result,
 * the source's rows are first blended into one, with vectors, and that is then resampled along the
 * width, with vectors across its channels. Where channels are few, several rows are interleaved, to
 * stand in for them. */
#include "cpu/common/thread_pool.h"
#include "cpu/common/transpose.h"
#include "cpu/resample/gather.h"
#include "ops/resample/taps.h"
#include "ops_kernels.h"

enum { LANES = 16 };

/* Sets `out` to `factor` times a weighted sum of rows, or adds that to it. A tap's row starts at
 * its source times `length`. */
typedef struct blend {
    void *out;
    const void *rows;
    const dp_tap *taps;
    int64_t count, length;
    dp_number factor;
    bool adds;
} blend;

#define BLEND_VARIANTS(name) DP_CPU_VARIANTS(name, (const blend *job), (job))
#define WIDTH_VARIANTS(name)                                                                       \
    DP_CPU_VARIANTS(name,                                                                          \
                    (void *out, const void *row, int64_t channels, const dp_resample_job *job),    \
                    (out, row, channels, job))

#define REAL float
#define NAME(stem) stem##_f32
#define WEIGHT f32
#include "cpu/resample/rows.inc"

#define REAL double
#define NAME(stem) stem##_f64
#define WEIGHT f64
#include "cpu/resample/rows.inc"

static void run_blend(const blend *job, dp_dtype dtype) {
    (dtype == DP_F64 ? blend_rows_f64_variants : blend_rows_f32_variants)[dp_cpu_isa()](job);
}

DP_INLINE void round_to_bytes(uint8_t *out, const float *values, int64_t count) {
#pragma omp simd
    for (int64_t i = 0; i < count; i++) out[i] = dp_round_to_byte(values[i]);
}
DP_CPU_VARIANTS(round_to_bytes, (uint8_t * out, const float *values, int64_t count),
                (out, values, count));

static bool is_narrow(const dp_resample_job *job) {
    return dp_element_size(job->dtype) < 4;
}

static int64_t compute_size(const dp_resample_job *job) {
    return job->dtype == DP_F64 ? sizeof(double) : sizeof(float);
}

/* A row of the result. */
typedef struct cursor {
    int64_t plane, slice, row;
} cursor;

static cursor cursor_at(const dp_resample_job *job, int64_t row) {
    const int64_t depth = dp_result_size(job, DP_DEPTH), height = dp_result_size(job, DP_HEIGHT);
    return (cursor){row / height / depth, row / height % depth, row % height};
}

/* Blends the source's rows for one row of the result. A narrow row passes through `widened`. */
static void blend_source(void *out, const dp_resample_job *job, cursor at, float *widened) {
    const dp_axis *depth = &job->axes[DP_DEPTH], *height = &job->axes[DP_HEIGHT];
    const dp_run slices = depth->lists[at.slice], rows = height->lists[at.row];
    const int64_t length = dp_source_size(job, DP_WIDTH) * job->inner;
    const int64_t row_bytes = length * dp_element_size(job->dtype);
    blend step = {.out = out, .length = length};
    for (int64_t z = slices.begin; z < slices.end && rows.begin < rows.end; z++) {
        const char *first =
            job->source + (at.plane * dp_source_size(job, DP_DEPTH) + depth->taps[z].source) *
                              dp_source_size(job, DP_HEIGHT) * row_bytes;
        step.factor = depth->taps[z].weight;
        for (int64_t y = rows.begin; y < rows.end; y += step.count, step.adds = true) {
            const dp_tap only = {0, height->taps[y].weight};
            if (is_narrow(job)) {
                const dp_span to = dp_dense_span(widened, DP_F32);
                const dp_span from =
                    dp_dense_span((char *)first + height->taps[y].source * row_bytes, job->dtype);
                dp_cpu_convert(&to, &from, length);
            }
            step.rows = is_narrow(job) ? (const void *)widened : first;
            step.taps = is_narrow(job) ? &only : &height->taps[y];
            step.count = is_narrow(job) ? 1 : rows.end - y;
            run_blend(&step, job->dtype);
        }
    }
    if (!step.adds) memset(out, 0, length * compute_size(job));
}

static int64_t row_count(const dp_resample_job *job) {
    return job->planes * dp_result_size(job, DP_DEPTH) * dp_result_size(job, DP_HEIGHT);
}

static int64_t batch_rows(const dp_resample_job *job) {
    return job->inner < LANES ? dp_min_i64(LANES, row_count(job)) : 1;
}

static int64_t longest_row(const dp_resample_job *job) {
    return dp_max_i64(job->axes[DP_WIDTH].in, job->axes[DP_WIDTH].out) * job->inner;
}

static size_t buffer_bytes(const dp_resample_job *job) {
    return dp_divide_up(batch_rows(job) * longest_row(job), LANES) * LANES * compute_size(job);
}

static void transpose(char *to, char *from, int64_t rows, int64_t columns, int64_t size) {
    dp_cpu_transpose((dp_span_2d){to, columns * size}, (dp_span_2d){from, rows * size}, rows,
                     columns, size);
}

static void store_narrow(char *result, float *values, int64_t count, dp_dtype dtype) {
    const dp_span to = dp_dense_span(result, dtype), from = dp_dense_span(values, DP_F32);
    if (dtype == DP_U8) round_to_bytes_variants[dp_cpu_isa()]((uint8_t *)result, values, count);
    else dp_cpu_convert(&to, &from, count);
}

/* The steps pass a batch of rows back and forth between the workspace's two buffers. */
static void resample_rows(int64_t begin, int64_t end, void *context, void *workspace) {
    const dp_resample_job *job = context;
    const int64_t size = compute_size(job), batch = batch_rows(job);
    const int64_t source_length = dp_source_size(job, DP_WIDTH) * job->inner;
    const int64_t length = dp_result_size(job, DP_WIDTH) * job->inner;
    char *first = workspace, *second = first + buffer_bytes(job);
    cursor at = cursor_at(job, begin);
    for (int64_t row = begin; row < end; row += batch) {
        const int64_t count = dp_min_i64(batch, end - row);
        for (int64_t i = 0; i < count; i++) {
            blend_source(first + i * source_length * size, job, at, (float *)second);
            if (++at.row == dp_result_size(job, DP_HEIGHT)) at = cursor_at(job, row + i + 1);
        }
        char *result = job->result + row * length * dp_element_size(job->dtype);
        char *wide = is_narrow(job) ? second : result;
        if (count > 1) transpose(second, first, source_length, count, size);
        (job->dtype == DP_F64 ? resample_width_f64_variants
                              : resample_width_f32_variants)[dp_cpu_isa()](
            count > 1 ? first : wide, count > 1 ? second : first, count * job->inner, job);
        if (count > 1) transpose(wide, first, count, length, size);
        if (is_narrow(job)) store_narrow(result, (float *)wide, count * length, job->dtype);
    }
}

dp_status resample_cpu(const dp_resample_job *job) {
    if (job->copies) return dp_cpu_gather_pixels(job);
    for (const dp_axis *axis = job->axes; axis < job->axes + DP_AXIS_COUNT; axis++)
        for (int64_t position = 0; position < dp_max_i64(axis->in, axis->out); position++)
            dp_fill_table(axis, position, job->is_transposed, job->dtype);
    const int64_t grain = dp_max_i64(DP_GRAIN / 2 / longest_row(job), batch_rows(job));
    return dp_parallel_for_with_workspace(row_count(job), grain, 2 * buffer_bytes(job),
                                          resample_rows, (void *)job);
}
