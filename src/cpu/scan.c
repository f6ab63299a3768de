/* cumsum, accumulated in double or int64_t. A thread takes whole lines, and adds each line's
 * elements in order. Lines that lie side by side advance together. */
#include "ops_kernels.h"
#include "tensor/lines.h"

typedef struct scan_job {
    const char *input;
    char *output;
    dp_dtype dtype;
    dp_lines lines;
} scan_job;

/* Defines a function that replaces each of `count` rows of `width` numbers with the totals so far.
 * The total of a line on its own stays in a register. */
#define DEFINE_ADD_ROWS(name, type)                                                                \
    DP_INLINE void name(type totals[], type rows[], int64_t count, int64_t width) {                \
        if (width == 1) {                                                                          \
            type total = totals[0];                                                                \
            for (int64_t i = 0; i < count; i++) rows[i] = total += rows[i];                        \
            totals[0] = total;                                                                     \
            return;                                                                                \
        }                                                                                          \
        for (; count > 0; count--, rows += width)                                                  \
            for (int64_t i = 0; i < width; i++) rows[i] = totals[i] += rows[i];                    \
    }

DEFINE_ADD_ROWS(add_reals, double)
DEFINE_ADD_ROWS(add_integers, int64_t)

DP_INLINE void accumulate(bool is_floating, dp_number *totals, dp_number *rows, int64_t count,
                          int64_t width) {
    if (is_floating) add_reals(&totals->f64, &rows->f64, count, width);
    else add_integers(&totals->i64, &rows->i64, count, width);
}
DP_CPU_VARIANTS(accumulate,
                (bool is_floating, dp_number *totals, dp_number *rows, int64_t count,
                 int64_t width),
                (is_floating, totals, rows, count, width));

/* Scans `width` neighbouring lines from the element `first` on, for `row_count` rows, which may go
 * on into the lines that follow. */
static void scan_rows(const scan_job *job, int64_t first, int64_t width, int64_t row_count) {
    const dp_lines lines = job->lines;
    const bool is_floating = dp_is_floating(job->dtype);
    const int64_t size = dp_element_size(job->dtype);
    const int64_t rows_at_once = width == lines.inner ? DP_RUN_LENGTH / width : 1;
    _Alignas(64) dp_number totals[DP_RUN_LENGTH], rows[DP_RUN_LENGTH];
    const dp_span wide = dp_dense_span(rows, is_floating ? DP_F64 : DP_I64);

    int64_t left_in_line = 0;
    for (int64_t row = 0; row < row_count; row += rows_at_once) {
        const int64_t loaded = dp_min_i64(rows_at_once, row_count - row);
        const int64_t offset = (first + row * lines.inner) * size;
        const dp_span from = dp_dense_span((char *)job->input + offset, job->dtype),
                      to = dp_dense_span(job->output + offset, job->dtype);
        dp_cpu_convert(&wide, &from, loaded * width);
        for (int64_t done = 0, count; done < loaded; done += count, left_in_line -= count) {
            if (left_in_line == 0) {
                memset(totals, 0, width * sizeof *totals);
                left_in_line = lines.length;
            }
            count = dp_min_i64(loaded - done, left_in_line);
            accumulate_variants[dp_cpu_isa()](is_floating, totals, rows + done * width, count,
                                              width);
        }
        dp_cpu_convert(&to, &wide, loaded * width);
    }
}

/* A tile is as many lines side by side as a run holds. */
static void scan_tiles(int64_t begin, int64_t end, void *context) {
    const scan_job *job = context;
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

dp_status scan_cpu(dp_tensor *out, const dp_tensor *self, int64_t dim) {
    const dp_lines lines = dp_lines_along(out->impl, dim);
    scan_job job = {self->impl->data, out->impl->data, out->impl->dtype, lines};
    dp_parallel_for(lines.outer * dp_divide_up(lines.inner, DP_RUN_LENGTH),
                    DP_GRAIN / (lines.length * dp_min_i64(lines.inner, DP_RUN_LENGTH)), scan_tiles,
                    &job);
    return DP_OK;
}
