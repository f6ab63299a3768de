/* gemv, and gemm with a few rows or columns, computed straight from the operands with no packing.
 *
 * A tile is all the rows of c, and as many columns as the buffer of sums holds. A tile reads its
 * part of b once, along whichever dimension is adjacent, and widens 16-bit elements in registers.
 * So a vector times a large matrix takes as long as reading the matrix does. */
#include "cpu/matmul/gemm.h"

#include <libdispatch/device.h>

enum {
    BUFFER_BYTES = 16384, /* for a tile's sums, and again for its part of a */
    LANES = 16,           /* separate sums in a dot product, whatever the instruction set */
    STREAMS = 4,          /* rows or columns of b that are read side by side */
};

_Static_assert(2 * BUFFER_BYTES <= DP_WORKSPACE_BYTES, "both are in a workspace");

typedef struct gemv_job {
    dp_submatrix a, b, c;
    int64_t m, n, k;
    double alpha, beta;
    int64_t width, tile_count; /* tile_count is for each matrix of the batch */
    bool reads_columns;        /* b's elements are adjacent along k */
} gemv_job;

typedef struct tile {
    dp_submatrix a, b, c;
    int64_t rows, columns;
    void *workspace;
} tile;

#define REAL float
#define NAME(stem) stem##_f32
#include "cpu/matmul/gemv_tile.inc"

#define REAL double
#define NAME(stem) stem##_f64
#include "cpu/matmul/gemv_tile.inc"

DP_INLINE void gemv_tile(const gemv_job *job, const tile *part) {
    switch (job->b.dtype) {
    case DP_F16: gemv_tile_f32(job, part, DP_F16); break;
    case DP_BF16: gemv_tile_f32(job, part, DP_BF16); break;
    case DP_F32: gemv_tile_f32(job, part, DP_F32); break;
    default: gemv_tile_f64(job, part, DP_F64); break;
    }
}
DP_CPU_VARIANTS(gemv_tile, (const gemv_job *job, const tile *part), (job, part));

static void gemv_tiles(int64_t begin, int64_t end, void *context, void *workspace) {
    const gemv_job *job = context;
    for (int64_t number = begin; number < end; number++) {
        const int64_t index = number / job->tile_count,
                      column = number % job->tile_count * job->width;
        const tile part = {
            dp_block_at(job->a, index, 0, 0),        dp_block_at(job->b, index, 0, column),
            dp_block_at(job->c, index, 0, column),   job->m,
            dp_min_i64(job->n - column, job->width), workspace};
        gemv_tile_variants[dp_cpu_isa()](job, &part);
    }
}

/* Restates the gemm as c^T = b^T @ a^T. */
static void transpose(gemv_job *job) {
    const gemv_job old = *job;
    job->a = dp_transposed_block(old.b);
    job->b = dp_transposed_block(old.a);
    job->c = dp_transposed_block(old.c);
    job->m = old.n;
    job->n = old.m;
}

dp_status dp_cpu_gemv(const dp_gemm *gemm) {
    gemv_job job = {.a = dp_submatrix_of(gemm->a, gemm->dtype),
                    .b = dp_submatrix_of(gemm->b, gemm->dtype),
                    .c = dp_submatrix_of(gemm->c, gemm->c_dtype),
                    .m = gemm->m,
                    .n = gemm->n,
                    .k = gemm->k,
                    .alpha = dp_as_double(gemm->alpha),
                    .beta = dp_as_double(gemm->beta)};
    if (job.m > DP_GEMV_MAX_ROWS) transpose(&job);
    const int64_t size = dp_element_size(gemm->dtype);
    job.reads_columns = job.b.column_stride != size || (job.b.row_stride == size && job.k > 1);

    /* Long stretches of b are the fastest to read, so tiles are narrowed only to give each thread a
     * tile. No sum depends on the width, so no sum depends on the number of threads. */
    const int64_t max_width = BUFFER_BYTES / dp_element_size(dp_compute_dtype(gemm->dtype)) / job.m;
    const int64_t grain = dp_divide_up(DP_GRAIN, job.m * job.k); /* in columns */
    const int64_t partitions = dp_divide_up(dp_num_threads(), gemm->batch);
    const int64_t partition_width = dp_max_i64(dp_divide_up(job.n, partitions), grain);
    job.width =
        dp_min_i64(dp_min_i64(dp_divide_up(partition_width, LANES) * LANES, max_width), job.n);
    job.tile_count = dp_divide_up(job.n, job.width);
    return dp_parallel_for_with_workspace(gemm->batch * job.tile_count, grain / job.width,
                                          gemv_tiles, &job);
}
