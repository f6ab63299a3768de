/* The job that each backend's scan engine takes, and the arithmetic of each scan. */
#ifndef DP_OPS_SCAN_SCAN_H
#define DP_OPS_SCAN_SCAN_H

#include "tensor/lines.h"
#include <math.h>

typedef enum dp_scan_kind {
    DP_SCAN_SUM,
    DP_SCAN_PRODUCT,
    DP_SCAN_MAX, /* the last NaN, or else the last of the greatest */
    DP_SCAN_MIN,
    DP_SCAN_LOGSUMEXP, /* of floats only */
    DP_SCAN_LINEAR,    /* of float64 only: output[i] = factors[i] * output[i - 1] + input[i] */
} dp_scan_kind;

/* Every array is contiguous, has the shape of `lines`, and is not empty. */
typedef struct dp_scan_job {
    dp_scan_kind kind;
    dp_device device;
    dp_dtype dtype; /* of the input and the output, which may be the same array */
    dp_lines lines;
    const char *input;
    const double *factors; /* of a linear scan */
    char *output;
    int64_t *indices; /* of each extremum in its line; NULL for the other kinds */
} dp_scan_job;

/* The state of a stretch of a line, for floats and for integers.
 *
 *     kind           value            extra
 *     sum, product   the result
 *     max, min       the extremum     its index
 *     logsumexp      the maximum      the sum of exp(x - maximum), less the maximum's own 1
 *     linear         the last output  the product of the factors
 *
 * Each type has the same four functions. `start` is the state before a line. `extra` is the extra
 * of one element, which is at `offset` in the arrays and has `index` in its line. `merge` joins two
 * stretches that follow each other, and is associative. `result` is the output. */
typedef struct dp_scan_state_f64 {
    double value, extra;
} dp_scan_state_f64;

typedef struct dp_scan_state_i64 {
    int64_t value, extra;
} dp_scan_state_i64;

DP_INLINE bool dp_scan_has_indices(dp_scan_kind kind) {
    return kind == DP_SCAN_MAX || kind == DP_SCAN_MIN;
}

DP_INLINE dp_scan_state_f64 dp_scan_start_f64(dp_scan_kind kind) {
    dp_scan_state_f64 start = {0, 0};
    if (kind == DP_SCAN_PRODUCT) start.value = 1;
    if (kind == DP_SCAN_MAX || kind == DP_SCAN_LOGSUMEXP) start.value = -INFINITY;
    if (kind == DP_SCAN_MIN) start.value = INFINITY;
    if (kind == DP_SCAN_LOGSUMEXP) start.extra = -1;
    if (kind == DP_SCAN_LINEAR) start.extra = 1;
    return start;
}

DP_INLINE double dp_scan_extra_f64(const dp_scan_job *job, dp_scan_kind kind, int64_t offset,
                                   int64_t index) {
    if (kind == DP_SCAN_LINEAR) return job->factors[offset];
    return dp_scan_has_indices(kind) ? (double)index : 0;
}

/* A factor of 0 cuts a linear scan in two, even if what came before it has overflowed. */
DP_INLINE double dp_absorbing_product(double a, double b) {
    return ((a == 0) | (b == 0)) ? 0 : a * b;
}

DP_INLINE dp_scan_state_f64 dp_scan_merge_f64(dp_scan_kind kind, dp_scan_state_f64 earlier,
                                              dp_scan_state_f64 later) {
    const double a = earlier.value, b = later.value;
    dp_scan_state_f64 both = {kind == DP_SCAN_PRODUCT ? a * b : a + b, 0};
    if (dp_scan_has_indices(kind)) {
        const bool is_later = (kind == DP_SCAN_MAX ? b >= a : b <= a) | (b != b);
        both.value = is_later ? b : a;
        both.extra = is_later ? later.extra : earlier.extra;
    } else if (kind == DP_SCAN_LOGSUMEXP) {
        const dp_scan_state_f64 high = b > a ? later : earlier, low = b > a ? earlier : later;
        both.value = high.value;
        both.extra = high.extra + (low.extra + 1) * exp(a == b ? 0 : low.value - high.value);
    } else if (kind == DP_SCAN_LINEAR) {
        both.value = dp_absorbing_product(later.extra, a) + b;
        both.extra = dp_absorbing_product(later.extra, earlier.extra);
    }
    return both;
}

DP_INLINE double dp_scan_result_f64(dp_scan_kind kind, dp_scan_state_f64 state) {
    return kind == DP_SCAN_LOGSUMEXP ? state.value + log1p(state.extra) : state.value;
}

DP_INLINE dp_scan_state_i64 dp_scan_start_i64(dp_scan_kind kind) {
    dp_scan_state_i64 start = {0, 0};
    if (kind == DP_SCAN_PRODUCT) start.value = 1;
    if (kind == DP_SCAN_MAX) start.value = INT64_MIN;
    if (kind == DP_SCAN_MIN) start.value = INT64_MAX;
    return start;
}

DP_INLINE int64_t dp_scan_extra_i64(DP_UNUSED const dp_scan_job *job, dp_scan_kind kind,
                                    DP_UNUSED int64_t offset, int64_t index) {
    return dp_scan_has_indices(kind) ? index : 0;
}

/* Sums and products wrap. */
DP_INLINE dp_scan_state_i64 dp_scan_merge_i64(dp_scan_kind kind, dp_scan_state_i64 earlier,
                                              dp_scan_state_i64 later) {
    if (kind == DP_SCAN_MAX) return later.value >= earlier.value ? later : earlier;
    if (kind == DP_SCAN_MIN) return later.value <= earlier.value ? later : earlier;
    const uint64_t a = (uint64_t)earlier.value, b = (uint64_t)later.value;
    const dp_scan_state_i64 both = {(int64_t)(kind == DP_SCAN_PRODUCT ? a * b : a + b), 0};
    return both;
}

DP_INLINE int64_t dp_scan_result_i64(DP_UNUSED dp_scan_kind kind, dp_scan_state_i64 state) {
    return state.value;
}

#endif
