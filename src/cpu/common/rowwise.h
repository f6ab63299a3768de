/* Kernels that work on whole rows, in their compute type.
 *
 * Each pass over a row waits for the total of the previous pass, and for a short row that latency
 * is most of the time. So a kernel is given a batch of rows, and finishes each pass over the whole
 * batch before it starts the next pass. */
#ifndef DP_CPU_COMMON_ROWWISE_H
#define DP_CPU_COMMON_ROWWISE_H

#include "cpu/common/prefetch.h"
#include <libdispatch/internal/fused/lanes.h>
#include <libdispatch/kernel/cpu.h>

enum {
    DP_MAX_ROW_INPUTS = 2,
    DP_MAX_BATCH_ROWS = 32,
    DP_BATCH_BYTES = 2048,
    DP_ROW_LANES = DP_LANES
};

/* The sum of DP_ROW_LANES lanes, which it overwrites. */
DP_INLINE double dp_horizontal_sum(double *lanes) {
#pragma GCC unroll 4
    for (int half = DP_ROW_LANES / 2; half > 0; half /= 2) {
#pragma omp simd
        for (int lane = 0; lane < half; lane++) lanes[lane] += lanes[lane + half];
    }
    return lanes[0];
}

/* A batch of adjacent rows. It has no more rows than it takes to reach DP_BATCH_BYTES, and at most
 * DP_MAX_BATCH_ROWS. */
typedef struct dp_row_batch {
    void *out; /* NULL if the output has no elements */
    const void *inputs[DP_MAX_ROW_INPUTS];
    int64_t length, first, count;
    int64_t group; /* one thread takes all the rows of a group, in order */
} dp_row_batch;

/* The terms that row_sums.inc can sum. DP_QUARTERS is x / 4, so a sum of four terms cannot
 * overflow. */
typedef enum dp_row_term { DP_ELEMENTS, DP_QUARTERS, DP_DEVIATIONS, DP_PRODUCTS } dp_row_term;

typedef struct dp_row_totals {
    double terms, squares; /* the sum of the terms, and the sum of their squares */
} dp_row_totals;

/* A kernel passes over its rows several times, and only the first pass waits for memory. So the
 * kernel prefetches the next rows while it computes. They are this many bytes ahead; see
 * Note [Prefetching]. */
DP_INLINE int64_t dp_row_prefetch_distance(int64_t row_bytes) {
    return dp_min_i64(dp_max_i64(row_bytes, DP_BATCH_BYTES), 65536);
}

typedef void dp_row_function(const dp_row_batch *rows, const void *context);

/* Compiles a DP_INLINE dp_row_function for each instruction set. */
#define DP_ROW_VARIANTS(name)                                                                      \
    DP_CPU_VARIANTS(name, (const dp_row_batch *rows, const void *context), (rows, context))

/* The same, for a function that takes a dp_math_mode too. */
#define DP_MATH_ROW_VARIANTS(name)                                                                 \
    DP_CPU_VARIANTS(name, (const dp_row_batch *rows, const void *context),                         \
                    (rows, context, DP_MATH_MODE))

typedef struct dp_row_kernel {
    dp_row_function *const *f32, *const *f64; /* a function for each instruction set */
    int input_count;
} dp_row_kernel;

/* How many groups the rows are partitioned into. The count does not depend on the number of
 * threads, so sums by group do not depend on it either. */
int64_t dp_row_group_count(int64_t row_count, int64_t length);

/* Runs `kernel` on every row, in parallel. The inputs are floating, of one shape, and not empty;
 * `out` is contiguous. A row is `length` elements in row-major order. Rows of 16-bit elements pass
 * through buffers. */
dp_status dp_cpu_for_each_row(const dp_row_kernel *kernel, dp_tensor *out,
                              const dp_tensor *const *inputs, int64_t length, const void *context);

#endif
