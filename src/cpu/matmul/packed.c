/* Products of float32 or float64 with a short side, where a BLAS spends much of its time copying.
 *
 * A patch of c, six rows by a few vectors, is summed in registers: each vector of b that is loaded
 * serves six multiplications, and each element of a serves a row of the patch. Those elements are
 * loaded singly, so a is read where it lies, in any layout. Only b is copied, a panel at a time,
 * which stays in the first-level cache while the patches of a strip pass over it. A bias is added
 * as the sums are stored.
 *
 * The compiler may here fuse multiplications and additions, as a BLAS does. */
#include "cpu/matmul/gemm.h"

#include "cpu/common/prefetch.h"
#include "cpu/common/transpose.h"
#include <libdispatch/device.h>

enum {
    PATCH_ROWS = 6,
    LOW_PATCH_ROWS = 4,  /* with one or two of these, any even number of rows fits without waste */
    PANEL_BYTES = 32768, /* of the widest */
    STRIP_ROWS = 40 * PATCH_ROWS, /* enough to repay the packing of a panel */
    FEW_ROWS = 4 * PATCH_ROWS,    /* too few to share among threads */
    ROWS_AHEAD = 12,              /* see Note [Prefetching] */
    SMALL_PANEL_BYTES = 8192,     /* which the stack has room for */
    GRAIN = 32 * DP_GRAIN,        /* in terms of a product */
};

/* c = alpha * a @ b + beta * addend, where b is no larger than a panel. */
typedef struct strip {
    dp_submatrix a, b;
    dp_grid c, addend; /* which may have no data */
    int64_t rows, columns, depth;
    double alpha, beta;
} strip;

typedef struct strip_kernel {
    void (*multiply)(const strip *part, void *panel);
    int64_t columns, depth; /* the most that it takes */
} strip_kernel;

#define TARGET
#define VECTOR_BYTES 16
#define PATCH_VECTORS 2 /* 12 sums, of 16 registers */
#define PANEL_DEPTH 256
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
#undef PATCH_VECTORS
#undef PANEL_DEPTH
#define TARGET DP_TARGET_AVX512
#define VECTOR_BYTES 64
#define PATCH_VECTORS 4 /* 24 sums, of 32 registers */
#define PANEL_DEPTH 128
#define REAL float
#define NAME(stem) stem##_f32_avx512
#include "cpu/matmul/microkernel.inc"
#define REAL double
#define NAME(stem) stem##_f64_avx512
#include "cpu/matmul/microkernel.inc"
#endif

static const strip_kernel *kernel_for(const dp_gemm *gemm) {
    static const strip_kernel *const kernels[][2] = {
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

typedef struct panel_job {
    const dp_gemm *gemm;
    const char *bias;
    const strip_kernel *kernel;
    int64_t strip_rows, across, down; /* the last two count the strips of one product */
} panel_job;

/* Computes the strip of c that starts at `row` and `column`. */
DP_INLINE void multiply_strip(const panel_job *job, void *panel, int64_t index, int64_t row,
                              int64_t column) {
    const dp_gemm *gemm = job->gemm;
    const int64_t deepest = job->kernel->depth;
    const dp_submatrix c = dp_block_at(dp_submatrix_of(gemm->c, gemm->dtype), index, row, column);
    strip part = {.a = dp_block_at(dp_submatrix_of(gemm->a, gemm->dtype), index, row, 0),
                  .b = dp_block_at(dp_submatrix_of(gemm->b, gemm->dtype), index, 0, column),
                  .c = {c.data, c.row_stride},
                  .addend = {NULL, 0},
                  .rows = dp_min_i64(gemm->m - row, job->strip_rows),
                  .columns = dp_min_i64(gemm->n - column, job->kernel->columns),
                  .depth = dp_min_i64(gemm->k, deepest),
                  .alpha = dp_as_double(gemm->alpha),
                  .beta = dp_as_double(gemm->beta)};
    if (job->bias) part.addend.data = (char *)job->bias + column * c.column_stride;
    else if (part.beta != 0) part.addend = part.c;
    job->kernel->multiply(&part, panel);
    for (int64_t done = deepest; done < gemm->k; done += deepest) {
        part.a = dp_block_at(part.a, 0, 0, deepest);
        part.b = dp_block_at(part.b, 0, deepest, 0);
        part.depth = dp_min_i64(gemm->k - done, deepest);
        part.addend = part.c;
        part.beta = 1;
        job->kernel->multiply(&part, panel);
    }
}

static void multiply_strips(int64_t begin, int64_t end, void *context, void *workspace) {
    const panel_job *job = context;
    for (int64_t number = begin; number < end; number++) {
        const int64_t band = number / job->across;
        multiply_strip(job, workspace, band / job->down, band % job->down * job->strip_rows,
                       number % job->across * job->kernel->columns);
    }
}

/* Strips are of even height, and lower than they might be only to give each of `threads` one. No
 * sum depends on the height, nor then on the number of threads. Returns how many there are. */
static int64_t plan_strips(panel_job *job, int threads) {
    const dp_gemm *gemm = job->gemm;
    job->across = dp_divide_up(gemm->n, job->kernel->columns);
    const int64_t shares = threads > 1 ? dp_divide_up(threads, gemm->batch * job->across) : 1;
    const int64_t bands = dp_max_i64(dp_divide_up(gemm->m, STRIP_ROWS), shares);
    job->strip_rows = dp_divide_up(gemm->m, bands * PATCH_ROWS) * PATCH_ROWS;
    job->down = dp_divide_up(gemm->m, job->strip_rows);
    return gemm->batch * job->down * job->across;
}

/* Planning would take as long as such a product does. */
DP_INLINE bool is_one_strip(const panel_job *job) {
    const dp_gemm *gemm = job->gemm;
    return gemm->batch == 1 && gemm->n <= job->kernel->columns && gemm->m <= FEW_ROWS;
}

void dp_gemm_by_panels_in(void *workspace, const dp_gemm *gemm) {
    panel_job job = {gemm, NULL, kernel_for(gemm), STRIP_ROWS, 1, 1};
    if (is_one_strip(&job)) multiply_strip(&job, workspace, 0, 0, 0);
    else multiply_strips(0, plan_strips(&job, 1), &job, workspace);
}

dp_status dp_gemm_by_panels(const dp_gemm *gemm, const void *bias) {
    panel_job job = {gemm, bias, kernel_for(gemm), STRIP_ROWS, 1, 1};
    if (is_one_strip(&job) &&
        gemm->k * job.kernel->columns * dp_element_size(gemm->dtype) <= SMALL_PANEL_BYTES) {
        _Alignas(DP_CACHE_LINE) char panel[SMALL_PANEL_BYTES];
        multiply_strip(&job, panel, 0, 0, 0);
        return DP_OK;
    }
    const int64_t elements = gemm->batch * gemm->m * gemm->n;
    const bool is_large = !is_one_strip(&job) && elements > GRAIN / gemm->k;
    const int64_t strips = plan_strips(&job, is_large ? dp_num_threads() : 1);
    const int64_t grain = is_large ? GRAIN / gemm->k / (elements / strips) : strips;
    return dp_parallel_for_with_workspace(strips, grain, multiply_strips, &job);
}
