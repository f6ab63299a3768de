/* Runs a product: chooses between gemv and the packed gemm, and divides the latter among threads.
 */
#include "cpu/matmul/gemm.h"

#include "cpu/common/thread_pool.h"
#include "cpu/matmul/gemv.h"
#include "cpu/matmul/packed.h"
#include <libdispatch/device.h>

enum {
    GRAIN = 32 * DP_GRAIN, /* the multiply-adds that are worth a thread */
    /* Fetching a row of a costs as much as this many more columns of a tile, and likewise for b. */
    COPY_COST = 16,
    READ_COST = 8,
};

/* The tiles of each matrix of the batch. */
typedef struct tiling {
    const dp_gemm_plan *plan;
    int64_t rows, columns; /* of a tile */
    int64_t down, across;
} tiling;

static tiling tiling_of(const dp_gemm_plan *plan, int64_t down, int64_t across) {
    const dp_cpu_gemm *gemm = plan->gemm;
    const int64_t unit = dp_gemm_column_unit(plan);
    const int64_t rows = dp_divide_up(gemm->m, down * DP_GEMM_MR) * DP_GEMM_MR;
    const int64_t columns = dp_divide_up(gemm->n, across * unit) * unit;
    return (tiling){plan, rows, columns, dp_divide_up(gemm->m, rows),
                    dp_divide_up(gemm->n, columns)};
}

/* Threads take tiles in rounds. Some thread is always slower than the others, and that costs a part
 * of a round. */
static int64_t estimated_time(tiling tiles, int64_t threads) {
    const int64_t rounds =
        dp_divide_up(tiles.plan->gemm->batch * tiles.down * tiles.across, threads);
    return (4 * rounds + 1) * (tiles.rows + COPY_COST) *
           (tiles.columns + (tiles.plan->a_bytes ? COPY_COST : READ_COST));
}

/* A tile is at most a band wide. For each number of tiles down, this tries the fewest across that
 * fill the last round. */
static tiling best_tiling(const dp_gemm_plan *plan, int64_t threads) {
    const dp_cpu_gemm *gemm = plan->gemm;
    const int64_t least_across = dp_divide_up(gemm->n, dp_band_columns(plan));
    tiling best = tiling_of(plan, 1, least_across);
    const int64_t most_down = dp_min_i64(2 * threads, dp_divide_up(gemm->m, DP_GEMM_MR));
    for (int64_t down = 1; down <= most_down; down++) {
        const int64_t bands = gemm->batch * down;
        const int64_t rounds = dp_divide_up(bands * least_across, threads);
        const tiling tiles = tiling_of(plan, down, rounds * threads / bands);
        if (estimated_time(tiles, threads) < estimated_time(best, threads)) best = tiles;
    }
    return best;
}

static void compute_tiles(int64_t begin, int64_t end, void *context, void *workspace) {
    const tiling *tiles = context;
    const dp_cpu_gemm *gemm = tiles->plan->gemm;
    for (int64_t number = begin; number < end; number++) {
        const int64_t band = number / tiles->across;
        dp_matrix_tile tile = {band / tiles->down, band % tiles->down * tiles->rows,
                               number % tiles->across * tiles->columns, 0, 0};
        tile.rows = dp_min_i64(gemm->m - tile.row, tiles->rows);
        tile.columns = dp_min_i64(gemm->n - tile.column, tiles->columns);
        dp_compute_planned_tile(tiles->plan, tile, workspace);
    }
}

static dp_status run_packed(const dp_cpu_gemm *gemm) {
    dp_gemm_plan plan;
    dp_plan_gemm(&plan, gemm);
    const double shares = (double)(gemm->batch * gemm->m * gemm->n) * (double)gemm->k / GRAIN;
    const int most = shares <= 1 ? 1 : dp_num_threads();
    const int threads = shares + 1 < most ? (int)shares + 1 : most;
    tiling tiles =
        threads == 1 ? (tiling){&plan, gemm->m, gemm->n, 1, 1} : best_tiling(&plan, threads);
    const int64_t count = gemm->batch * tiles.down * tiles.across;
    return dp_parallel_for_with_workspace(count, dp_max_i64(count / threads, 1),
                                          dp_planned_bytes(&plan), compute_tiles, &tiles);
}

static void compute_small_products(int64_t begin, int64_t end, void *gemm) {
    dp_try_small_gemm(gemm, begin, end);
}

static bool try_small_products(const dp_cpu_gemm *gemm) {
    if (gemm->m * gemm->n > GRAIN || gemm->k > GRAIN) return false;
    const int64_t work = gemm->m * gemm->n * gemm->k;
    if (work > GRAIN) return false;
    if (gemm->batch == 1) return dp_try_small_gemm(gemm, 0, 1);
    if (!dp_try_small_gemm(gemm, 0, 0)) return false; /* which asks, and computes nothing */
    dp_parallel_for(gemm->batch, GRAIN / work, compute_small_products, (void *)gemm);
    return true;
}

/* A few rows by a column-major b, as in `linear`, are faster as the transposed product. It reads b
 * in place, and transposes only a and c, which are far smaller. */
static bool is_better_transposed(const dp_cpu_gemm *gemm) {
    if (gemm->panel_stride || dp_has_callbacks(gemm)) return false;
    const bool is_column_major = gemm->b.row_stride == dp_element_size(gemm->b.dtype);
    return is_column_major &&
           3 * (double)gemm->m * (double)(gemm->n + gemm->k) < (double)gemm->n * (double)gemm->k;
}

/* Restates the product as c^T = b^T @ a^T. */
static dp_status run_transposed(dp_status (*run)(const dp_cpu_gemm *), const dp_cpu_gemm *gemm) {
    dp_cpu_gemm transposed = *gemm;
    transposed.a = dp_transposed(gemm->b);
    transposed.b = dp_transposed(gemm->a);
    transposed.c = dp_transposed(gemm->c);
    transposed.addend = dp_transposed(gemm->addend);
    transposed.m = gemm->n;
    transposed.n = gemm->m;
    return run(&transposed);
}

dp_status dp_cpu_run_gemm(const dp_cpu_gemm *gemm) {
    if (dp_min_i64(gemm->m, gemm->n) <= DP_GEMV_MAX_ROWS && dp_suits_gemv(gemm))
        return gemm->m <= DP_GEMV_MAX_ROWS ? dp_cpu_run_gemv(gemm)
                                           : run_transposed(dp_cpu_run_gemv, gemm);
    if (try_small_products(gemm)) return DP_OK;
    return is_better_transposed(gemm) ? run_transposed(run_packed, gemm) : run_packed(gemm);
}
