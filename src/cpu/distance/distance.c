/* The distances between all pairs of rows, and their gradients.
 *
 * The distances are tiled as a gemm is. A few rows of x2 are packed into a panel, with a lane for
 * each, so a vector holds one feature of several pairs and short rows waste no lanes. Terms are
 * added in their own type for the depth of a panel, and those sums in double. */
#include "ops/distance/distance.h"

#include "cpu/common/thread_pool.h"
#include "ops_kernels.h"

enum { TILE_ROWS = 128, LANES = 16, DEPTH = 128, ROWS_AT_ONCE = 4, COLUMNS_PER_SUM = 16 };

/* Its first row and first column are counted through the whole batch. */
typedef struct tile {
    int64_t row, column, height, width;
} tile;

typedef struct tile_workspace {
    double totals[TILE_ROWS][LANES];
    union {
        float f32[DEPTH][LANES];
        double f64[DEPTH][LANES];
    } panel;
} tile_workspace;

/* Where the distance between a row and a column is. */
static int64_t pair_offset(const dp_distance_job *job, int64_t row, int64_t column) {
    return row * job->columns + column % job->columns;
}

static void store_scaled(const dp_distance_job *job, int64_t row, int64_t column) {
    char *at = (char *)job->distances + pair_offset(job, row, column) * dp_element_size(job->dtype);
    dp_store_real(at, job->dtype, dp_scaled_distance(job, row, column));
}

#define REAL float
#define NAME(stem) stem##_f32
#define PANEL panel.f32
#define ABS fabsf
#include "cpu/distance/loops.inc"

#define REAL double
#define NAME(stem) stem##_f64
#define PANEL panel.f64
#define ABS fabs
#include "cpu/distance/loops.inc"

DP_CPU_VARIANTS(distance_tile_f32, (const dp_distance_job *job, tile at, tile_workspace *own),
                (job, at, own));
DP_CPU_VARIANTS(distance_tile_f64, (const dp_distance_job *job, tile at, tile_workspace *own),
                (job, at, own));
DP_CPU_VARIANTS(gradient_row_f32, (const dp_distance_job *job, int64_t row, double *totals),
                (job, row, totals));
DP_CPU_VARIANTS(gradient_row_f64, (const dp_distance_job *job, int64_t row, double *totals),
                (job, row, totals));

static tile tile_at(const dp_distance_job *job, int64_t index) {
    const int64_t across = dp_divide_up(job->columns, LANES),
                  down = dp_divide_up(job->rows, TILE_ROWS);
    const int64_t matrix = index / across / down, row = index / across % down * TILE_ROWS,
                  column = index % across * LANES;
    return (tile){matrix * job->rows + row, matrix * job->columns + column,
                  dp_min_i64(TILE_ROWS, job->rows - row), dp_min_i64(LANES, job->columns - column)};
}

static void distance_tiles(int64_t begin, int64_t end, void *context, void *workspace) {
    const dp_distance_job *job = context;
    for (int64_t index = begin; index < end; index++) {
        const tile at = tile_at(job, index);
        if (job->metric == DP_MINKOWSKI) {
            for (int64_t i = 0; i < at.height; i++)
                for (int64_t j = 0; j < at.width; j++) store_scaled(job, at.row + i, at.column + j);
        } else if (job->dtype == DP_F32) {
            distance_tile_f32_variants[dp_cpu_isa()](job, at, workspace);
        } else {
            distance_tile_f64_variants[dp_cpu_isa()](job, at, workspace);
        }
    }
}

dp_status distances_cpu(const dp_distance_job *job) {
    const int64_t tiles =
        job->batch * dp_divide_up(job->rows, TILE_ROWS) * dp_divide_up(job->columns, LANES);
    const int64_t grain = DP_GRAIN / dp_min_i64(job->rows, TILE_ROWS) / job->features;
    return dp_parallel_for_with_workspace(tiles, grain, sizeof(tile_workspace), distance_tiles,
                                          (void *)job);
}

static void gradient_rows(int64_t begin, int64_t end, void *context, void *workspace) {
    const dp_distance_job *job = context;
    for (int64_t row = begin; row < end; row++) {
        if (job->dtype == DP_F32) gradient_row_f32_variants[dp_cpu_isa()](job, row, workspace);
        else gradient_row_f64_variants[dp_cpu_isa()](job, row, workspace);
    }
}

dp_status distance_gradients_cpu(const dp_distance_job *job) {
    return dp_parallel_for_with_workspace(
        job->batch * job->rows, DP_GRAIN / job->columns / job->features,
        job->features * sizeof(double), gradient_rows, (void *)job);
}
