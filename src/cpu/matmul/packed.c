/* gemm for float32 or float64 with a short side, where a BLAS spends much of its time packing. The
 * names MR, NR, MC and KC are those of BLIS.
 *
 * The microkernel sums a microtile of c, MR rows by NR columns, in registers. Each vector of b that
 * it loads serves MR multiplications, and each element of a serves a row of the microtile. The
 * elements of a are loaded singly, so a is read in place, in any layout. Only b is packed, one KC x
 * NR panel at a time. The packed panel stays in the L1 cache while the macrokernel computes a block
 * of up to MC rows of c from it. A bias is added as the sums are stored.
 *
 * The compiler may fuse multiplications and additions in this file, as a BLAS does. */
#include "cpu/matmul/gemm.h"

#include "cpu/common/prefetch.h"
#include "cpu/common/transpose.h"
#include <libdispatch/device.h>

enum {
    MR = 6,
    SHORT_MR = 4,             /* one or two short microtiles make any even number of rows fit */
    PANEL_BYTES = 32768,      /* the size of the largest packed panel */
    MC = 40 * MR,             /* enough rows to repay the packing of a panel */
    FEW_ROWS = 4 * MR,        /* too few to partition among threads */
    ROWS_AHEAD = 12,          /* see Note [Prefetching] */
    SMALL_PANEL_BYTES = 8192, /* a panel this small fits on the stack */
    GRAIN = 32 * DP_GRAIN,    /* in multiply-adds */
};

/* c = alpha * a @ b + beta * addend, where b is no larger than a panel. */
typedef struct gemm_block {
    dp_submatrix a, b;
    dp_span_2d c, addend; /* addend.data is NULL if there is no addend */
    int64_t rows, columns, depth;
    double alpha, beta;
} gemm_block;

typedef struct gemm_kernel {
    void (*macrokernel)(const gemm_block *block, void *panel);
    int64_t columns, depth; /* NR and KC */
} gemm_kernel;

#define TARGET
#define VECTOR_BYTES 16
#define NR_VECTORS 2 /* 12 sums, of 16 registers */
#define KC 256
#define REAL float
#define NAME(stem) stem##_f32_baseline
#include "cpu/matmul/microkernel.inc"
#define REAL double
#define NAME(stem) stem##_f64_baseline
#include "cpu/matmul/microkernel.inc"

#ifdef __x86_64__
#undef TARGET
#undef VECTOR_BYTES
#define TARGET DP_TARGET_AVX2
#define VECTOR_BYTES 32
#define REAL float
#define NAME(stem) stem##_f32_avx2
#include "cpu/matmul/microkernel.inc"
#define REAL double
#define NAME(stem) stem##_f64_avx2
#include "cpu/matmul/microkernel.inc"

#undef TARGET
#undef VECTOR_BYTES
#undef NR_VECTORS
#undef KC
#define TARGET DP_TARGET_AVX512
#define VECTOR_BYTES 64
#define NR_VECTORS 4 /* 24 sums, of 32 registers */
#define KC 128
#define REAL float
#define NAME(stem) stem##_f32_avx512
#include "cpu/matmul/microkernel.inc"
#define REAL double
#define NAME(stem) stem##_f64_avx512
#include "cpu/matmul/microkernel.inc"
#endif

static const gemm_kernel *kernel_for(const dp_gemm *gemm) {
    static const gemm_kernel *const kernels[][2] = {
        {&kernel_f32_baseline, &kernel_f64_baseline},
#ifdef __x86_64__
        {&kernel_f32_avx2, &kernel_f64_avx2},
        {&kernel_f32_avx512, &kernel_f64_avx512},
#endif
    };
    /* A row that fills no wide vector may fill a narrow one. */
    const bool is_narrow = gemm->n * dp_element_size(gemm->dtype) <= 32;
    const dp_isa isa = dp_cpu_isa();
    return kernels[is_narrow && isa == DP_ISA_AVX512 ? DP_ISA_AVX2 : isa][gemm->dtype == DP_F64];
}

typedef struct packed_job {
    const dp_gemm *gemm;
    const char *bias;
    const gemm_kernel *kernel;
    int64_t block_rows, column_blocks, row_blocks; /* the counts are for each matrix of the batch */
} packed_job;

/* Computes the block of c that starts at `row` and `column`. */
DP_INLINE void compute_block(const packed_job *job, void *panel, int64_t index, int64_t row,
                             int64_t column) {
    const dp_gemm *gemm = job->gemm;
    const int64_t kc = job->kernel->depth;
    const dp_submatrix c = dp_block_at(dp_submatrix_of(gemm->c, gemm->dtype), index, row, column);
    gemm_block block = {.a = dp_block_at(dp_submatrix_of(gemm->a, gemm->dtype), index, row, 0),
                        .b = dp_block_at(dp_submatrix_of(gemm->b, gemm->dtype), index, 0, column),
                        .c = {c.data, c.row_stride},
                        .addend = {NULL, 0},
                        .rows = dp_min_i64(gemm->m - row, job->block_rows),
                        .columns = dp_min_i64(gemm->n - column, job->kernel->columns),
                        .depth = dp_min_i64(gemm->k, kc),
                        .alpha = dp_as_double(gemm->alpha),
                        .beta = dp_as_double(gemm->beta)};
    if (job->bias) block.addend.data = (char *)job->bias + column * c.column_stride;
    else if (block.beta != 0) block.addend = block.c;
    job->kernel->macrokernel(&block, panel);
    for (int64_t done = kc; done < gemm->k; done += kc) {
        block.a = dp_block_at(block.a, 0, 0, kc);
        block.b = dp_block_at(block.b, 0, kc, 0);
        block.depth = dp_min_i64(gemm->k - done, kc);
        block.addend = block.c;
        block.beta = 1;
        job->kernel->macrokernel(&block, panel);
    }
}

static void compute_blocks(int64_t begin, int64_t end, void *context, void *workspace) {
    const packed_job *job = context;
    for (int64_t number = begin; number < end; number++) {
        const int64_t block_row = number / job->column_blocks;
        compute_block(job, workspace, block_row / job->row_blocks,
                      block_row % job->row_blocks * job->block_rows,
                      number % job->column_blocks * job->kernel->columns);
    }
}

/* Blocks have equal heights, and are shorter than MC only if that gives each of `threads` a block.
 * No sum depends on the height, so no sum depends on the number of threads. Returns the number of
 * blocks. */
static int64_t plan_blocks(packed_job *job, int threads) {
    const dp_gemm *gemm = job->gemm;
    job->column_blocks = dp_divide_up(gemm->n, job->kernel->columns);
    const int64_t partitions =
        threads > 1 ? dp_divide_up(threads, gemm->batch * job->column_blocks) : 1;
    const int64_t min_row_blocks = dp_max_i64(dp_divide_up(gemm->m, MC), partitions);
    job->block_rows = dp_divide_up(gemm->m, min_row_blocks * MR) * MR;
    job->row_blocks = dp_divide_up(gemm->m, job->block_rows);
    return gemm->batch * job->row_blocks * job->column_blocks;
}

/* For a gemm this small, planning the blocks would take as long as the arithmetic. */
DP_INLINE bool is_one_block(const packed_job *job) {
    const dp_gemm *gemm = job->gemm;
    return gemm->batch == 1 && gemm->n <= job->kernel->columns && gemm->m <= FEW_ROWS;
}

void dp_gemm_packed_serial(void *workspace, const dp_gemm *gemm) {
    packed_job job = {gemm, NULL, kernel_for(gemm), MC, 1, 1};
    if (is_one_block(&job)) compute_block(&job, workspace, 0, 0, 0);
    else compute_blocks(0, plan_blocks(&job, 1), &job, workspace);
}

dp_status dp_gemm_packed(const dp_gemm *gemm, const void *bias) {
    packed_job job = {gemm, bias, kernel_for(gemm), MC, 1, 1};
    if (is_one_block(&job) &&
        gemm->k * job.kernel->columns * dp_element_size(gemm->dtype) <= SMALL_PANEL_BYTES) {
        _Alignas(DP_CACHE_LINE) char panel[SMALL_PANEL_BYTES];
        compute_block(&job, panel, 0, 0, 0);
        return DP_OK;
    }
    const int64_t elements = gemm->batch * gemm->m * gemm->n;
    const bool is_large = !is_one_block(&job) && elements > GRAIN / gemm->k;
    const int64_t blocks = plan_blocks(&job, is_large ? dp_num_threads() : 1);
    const int64_t grain = is_large ? GRAIN / gemm->k / (elements / blocks) : blocks;
    return dp_parallel_for_with_workspace(blocks, grain, compute_blocks, &job);
}
