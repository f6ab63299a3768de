/* Recomputes sums, means, variances and norms of float64 whose intermediate values overflowed or
 * underflowed, though float64 may hold the result. Narrower dtypes are summed in doubles, where
 * neither can happen. */
#include "cpu/reduce/rescale.h"

#include <math.h>

typedef struct moments {
    double sum, squares;
} moments;

/* Sums the scaled elements' deviations from `shifted_mean` plus `correction`, and their squares.
 * Returns NaN if an element is not finite. */
static moments deviations(const dp_reduction *job, const char *row, double scale,
                          double shifted_mean, double correction) {
    enum { BLOCK = 512 }; /* sums of blocks round less than one long sum */
    moments total = {0, 0};
    for (int64_t first = 0; first < job->reduced.count; first += BLOCK) {
        moments block = {0, 0};
        for (int64_t i = first; i < dp_min_i64(first + BLOCK, job->reduced.count); i++) {
            const double element = *(const double *)(row + dp_axes_offset(&job->reduced, i));
            if (!isfinite(element)) return (moments){NAN, NAN};
            const double deviation = element * scale - shifted_mean - correction;
            block.sum += deviation;
            block.squares += deviation * deviation;
        }
        total.sum += block.sum;
        total.squares += block.squares;
    }
    return total;
}

/* Returns NaN if an element is not finite, or if it is too large to be scaled up. */
static double reduce_scaled(const dp_reduction *job, const char *row, double scale) {
    if (job->reducer == DP_REDUCE_SUM || job->reducer == DP_REDUCE_MEAN)
        return deviations(job, row, scale, 0, 0).sum / job->divisor / scale;
    if (job->reducer == DP_REDUCE_NORM)
        return sqrt(deviations(job, row, scale, 0, 0).squares) / scale;
    const double shifted_mean = *(const double *)row * scale;
    const double correction =
        deviations(job, row, scale, shifted_mean, 0).sum / (double)job->reduced.count;
    const double variance =
        deviations(job, row, scale, shifted_mean, correction).squares / job->divisor;
    return (job->reducer == DP_REDUCE_STD ? sqrt(variance) : variance / scale) / scale;
}

/* The factor by which to scale the elements that gave this result; 1 if the result stands. */
static double scale_for(dp_reducer reducer, double result) {
    switch (reducer) {
    case DP_REDUCE_SUM:
    case DP_REDUCE_MEAN:
    /* No tensor has enough elements for a sum to overflow after this scaling. */
    case DP_REDUCE_VAR: return isfinite(result) ? 1 : 0x1p-64;
    case DP_REDUCE_STD:
    case DP_REDUCE_NORM: return dp_scale_for_squares(result * result);
    default: return 1;
    }
}

void dp_redo_out_of_range(const dp_reduction *job, int64_t first, int64_t count) {
    if (job->reduced.count == 0) return;
    double *results = (double *)job->output;
    for (int64_t i = first; i < first + count; i++) {
        const double scale = scale_for(job->reducer, results[i]);
        if (DP_LIKELY(scale == 1)) continue;
        const double again = reduce_scaled(job, job->input + dp_axes_offset(&job->kept, i), scale);
        if (!isnan(again)) results[i] = again;
    }
}
