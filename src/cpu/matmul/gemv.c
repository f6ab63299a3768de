/* gemv, and gemm with a few rows or columns, computed straight from the operands with no packing.
 *
 * A tile is all the rows of c, and as many columns as the buffer of sums holds. A tile reads its
 * part of b once, and widens 16-bit elements in registers. So a vector times a large matrix takes
 * as long as reading the matrix does. */
#include "cpu/matmul/gemv.h"

#include "cpu/common/prefetch.h"
#include "cpu/common/thread_pool.h"
#include "cpu/matmul/epilogue.h"
#include <libdispatch/device.h>

enum {
    /* The most for a tile's sums, and again for its part of a. One row is bound by memory, and is
     * fastest if the lines of b are read whole. Several rows need the L1 cache. */
    ONE_ROW_BYTES = 128 << 10,
    BUFFER_BYTES = 16 << 10,
    SHORT_ROW = 8,  /* a row of b that fills no vector, unless it is packed */
    TINY_SIDE = 16, /* a product this small is a few microtiles of the gemm */
};

typedef struct gemv_job {
    const dp_cpu_gemm *gemm;
    const dp_matmul_kernels *kernels;
    void (*kernel)(const dp_gemv_block *block);
    dp_dtype compute;
    int64_t room;              /* for each row in a buffer, in elements */
    int64_t width, tile_count; /* tile_count is for each matrix of the batch */
    int64_t sums_bytes;
} gemv_job;

static bool can_stream(const dp_matrix *matrix, int64_t rows, int64_t columns) {
    const dp_matrix transposed = dp_transposed(*matrix);
    return dp_kernels_can_load(matrix->dtype) &&
           (dp_has_dense_rows(matrix, columns) || dp_has_dense_rows(&transposed, rows));
}

bool dp_suits_gemv(const dp_cpu_gemm *gemm) {
    const int64_t m = gemm->m, n = gemm->n, k = gemm->k;
    if (dp_has_callbacks(gemm)) return false;
    const bool widens = gemm->b.dtype != dp_compute_dtype(gemm->b.dtype);
    /* The microkernel reads panels in place, and is the faster once most of its 4 rows are used. */
    if (gemm->panel_stride)
        return dp_is_floating(gemm->b.dtype) && m <= (widens ? DP_GEMV_MAX_ROWS : 2);
    const bool is_tiny = dp_max_i64(dp_max_i64(m, n), k) <= TINY_SIDE;
    const bool has_short_rows =
        m > 1 && m <= DP_GEMV_MAX_ROWS && n > 1 && n < SHORT_ROW && dp_has_dense_rows(&gemm->b, n);
    if (!widens && (is_tiny || has_short_rows)) return false;
    return m <= DP_GEMV_MAX_ROWS ? can_stream(&gemm->b, k, n) : can_stream(&gemm->a, m, k);
}

static void compute_tile(const gemv_job *job, dp_matrix_tile tile, char *workspace) {
    const dp_cpu_gemm *gemm = job->gemm;
    const dp_matrix sums = dp_dense_matrix(workspace, job->compute, tile.columns);
    char *spare = workspace + job->sums_bytes;
    memset(sums.data, 0, (size_t)(tile.rows * sums.row_stride));
    for (int64_t done = 0; done < gemm->k; done += job->room) {
        const int64_t depth = dp_min_i64(gemm->k - done, job->room);
        dp_copy_matrix(dp_dense_matrix(spare, job->compute, depth),
                       dp_matrix_at(gemm->a, tile.index, 0, done), tile.rows, depth);
        const dp_gemv_block block = {.sums = sums.data,
                                     .x = spare,
                                     .b = dp_gemm_b_at(gemm, tile.index, done, tile.column),
                                     .panel_stride = gemm->panel_stride,
                                     .rows = tile.rows,
                                     .columns = tile.columns,
                                     .depth = depth,
                                     .is_one_column = gemm->n == 1};
        job->kernel(&block);
    }
    if (gemm->addend.data)
        dp_copy_matrix(dp_dense_matrix(spare, job->compute, tile.columns),
                       dp_tile_of(gemm->addend, tile), tile.rows, tile.columns);
    job->kernels->scale_and_add(sums.data, gemm->addend.data ? spare : NULL,
                                tile.rows * tile.columns, dp_coefficient(gemm->alpha, job->compute),
                                dp_coefficient(gemm->beta, job->compute));
    dp_finish_tile(gemm, tile, sums);
}

static void compute_tiles(int64_t begin, int64_t end, void *context, void *workspace) {
    const gemv_job *job = context;
    for (int64_t number = begin; number < end; number++) {
        const int64_t column = number % job->tile_count * job->width;
        const dp_matrix_tile tile = {number / job->tile_count, 0, column, job->gemm->m,
                                     dp_min_i64(job->gemm->n - column, job->width)};
        compute_tile(job, tile, workspace);
    }
}

dp_status dp_cpu_run_gemv(const dp_cpu_gemm *gemm) {
    gemv_job job = {.gemm = gemm, .compute = dp_compute_dtype(gemm->c.dtype)};
    const int64_t m = gemm->m, n = gemm->n, k = gemm->k;
    const dp_matrix *b = &gemm->b;
    job.kernels = dp_matmul_kernels_for(dp_cpu_isa(), job.compute);
    const bool reads_columns =
        !dp_has_dense_rows(b, n) || b->row_stride == dp_element_size(b->dtype);
    job.kernel = gemm->panel_stride ? job.kernels->gemv_panels
                 : reads_columns    ? job.kernels->gemv_dot
                                    : job.kernels->gemv_axpy;
    job.room = (m == 1 ? ONE_ROW_BYTES : BUFFER_BYTES) / dp_element_size(job.compute) / m /
               DP_GEMV_MAX_STEP * DP_GEMV_MAX_STEP;

    /* Long stretches of b are the fastest to read, so tiles are narrowed only to fit the buffer,
     * and to give the threads equal shares. */
    const int64_t grain = dp_divide_up(DP_GRAIN, m * k); /* in columns */
    const int64_t shares =
        dp_min_i64(dp_divide_up(dp_num_threads(), gemm->batch), dp_divide_up(n, grain));
    const int64_t tiles = dp_divide_up(n, job.room * shares) * shares;
    const int64_t unit = job.kernel == job.kernels->gemv_dot ? DP_GEMV_STREAMS : DP_GEMV_MAX_STEP;
    job.width = dp_min_i64(dp_divide_up(n, tiles * unit) * unit, n);
    job.tile_count = dp_divide_up(n, job.width);
    const int64_t column_bytes = m * dp_element_size(job.compute);
    job.sums_bytes = dp_divide_up(job.width * column_bytes, DP_CACHE_LINE) * DP_CACHE_LINE;
    const int64_t spare_bytes = dp_max_i64(job.width, dp_min_i64(k, job.room)) * column_bytes;
    return dp_parallel_for_with_workspace(gemm->batch * job.tile_count, grain / job.width,
                                          (size_t)(job.sums_bytes + spare_bytes), compute_tiles,
                                          &job);
}
