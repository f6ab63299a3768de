/* Scans, accumulated in double or int64_t. A thread takes whole lines, and merges each line's
 * elements in order. Lines that lie side by side advance together. */
#include "ops/scan/scan.h"

#include "ops_kernels.h"

/* `count` rows of `width` neighbouring lines. The first row is at `offset` in the job's arrays, and
 * has `index` in its lines. */
typedef struct block {
    int64_t offset, index, count, width;
    void *rows;            /* the elements, which the results replace */
    void *values, *extras; /* the state of each line */
} block;

#define NUMBER double
#define NAME(stem) stem##_f64
#include "cpu/scan/block.inc"

#define NUMBER int64_t
#define NAME(stem) stem##_i64
#include "cpu/scan/block.inc"

DP_INLINE void scan_any_numbers(const dp_scan_job *job, dp_scan_kind kind, const block *part) {
    if (dp_is_floating(job->dtype)) scan_block_f64(job, kind, *part);
    else scan_block_i64(job, kind, *part);
}

DP_INLINE void scan_block(const dp_scan_job *job, const block *part) {
    switch (job->kind) {
    case DP_SCAN_SUM: scan_any_numbers(job, DP_SCAN_SUM, part); break;
    case DP_SCAN_PRODUCT: scan_any_numbers(job, DP_SCAN_PRODUCT, part); break;
    case DP_SCAN_MAX: scan_any_numbers(job, DP_SCAN_MAX, part); break;
    case DP_SCAN_MIN: scan_any_numbers(job, DP_SCAN_MIN, part); break;
    case DP_SCAN_LOGSUMEXP: scan_block_f64(job, DP_SCAN_LOGSUMEXP, *part); break;
    case DP_SCAN_LINEAR: scan_block_f64(job, DP_SCAN_LINEAR, *part); break;
    }
}
DP_CPU_VARIANTS(scan_block, (const dp_scan_job *job, const block *part), (job, part));

/* Scans `width` neighbouring lines from the element `first` on, for `row_count` rows, which may go
 * on into the lines that follow. */
static void scan_rows(const dp_scan_job *job, int64_t first, int64_t width, int64_t row_count) {
    const dp_lines lines = job->lines;
    const int64_t size = dp_element_size(job->dtype);
    const int64_t rows_at_once = width == lines.inner ? DP_RUN_LENGTH / width : 1;
    _Alignas(64) dp_number values[DP_RUN_LENGTH], extras[DP_RUN_LENGTH], rows[DP_RUN_LENGTH];
    const dp_span wide = dp_dense_span(rows, dp_is_floating(job->dtype) ? DP_F64 : DP_I64);

    block part = {.width = width, .values = values, .extras = extras};
    for (int64_t row = 0; row < row_count; row += rows_at_once) {
        const int64_t loaded = dp_min_i64(rows_at_once, row_count - row);
        const int64_t offset = first + row * lines.inner;
        const dp_span from = dp_dense_span((char *)job->input + offset * size, job->dtype),
                      to = dp_dense_span(job->output + offset * size, job->dtype);
        dp_cpu_convert(&wide, &from, loaded * width);
        for (int64_t done = 0; done < loaded; done += part.count, part.index += part.count) {
            if (part.index == lines.length) part.index = 0;
            part.count = dp_min_i64(loaded - done, lines.length - part.index);
            part.offset = offset + done * width;
            part.rows = rows + done * width;
            scan_block_variants[dp_cpu_isa()](job, &part);
        }
        dp_cpu_convert(&to, &wide, loaded * width);
    }
}

/* A tile is as many lines side by side as a run holds. */
static void scan_tiles(int64_t begin, int64_t end, void *context) {
    const dp_scan_job *job = context;
    const dp_lines lines = job->lines;
    const int64_t per_row = dp_divide_up(lines.inner, DP_RUN_LENGTH);
    if (per_row == 1) {
        scan_rows(job, begin * lines.length * lines.inner, lines.inner,
                  (end - begin) * lines.length);
        return;
    }
    for (int64_t tile = begin; tile < end; tile++) {
        const int64_t column = tile % per_row * DP_RUN_LENGTH;
        scan_rows(job, tile / per_row * lines.length * lines.inner + column,
                  dp_min_i64(lines.inner - column, DP_RUN_LENGTH), lines.length);
    }
}

dp_status scan_cpu(const dp_scan_job *job) {
    const dp_lines lines = job->lines;
    dp_parallel_for(lines.outer * dp_divide_up(lines.inner, DP_RUN_LENGTH),
                    DP_GRAIN / (lines.length * dp_min_i64(lines.inner, DP_RUN_LENGTH)), scan_tiles,
                    (void *)job);
    return DP_OK;
}
