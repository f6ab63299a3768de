/* Recomputes sums, means and variances of float64 whose intermediate values overflowed, though
 * float64 may hold the result. Narrower dtypes are summed in doubles, and so never overflow. */
#include "cpu/reduce/rescale.h"

#include <math.h>

/* No tensor has enough elements for a sum to overflow after this scaling. */
static const double scale = 0x1p-64;

typedef struct moments {
    double sum, squares;
} moments;

/* Sums the scaled elements' deviations from `shifted_mean` plus `correction`, and their squares.
 * Returns NaN if an element is not finite. */
static moments deviations(const dp_reduction *job, const char *row, double shifted_mean,
                          double correction) {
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

/* Returns NaN if an element is not finite. */
static double reduce_scaled(const dp_reduction *job, const char *row) {
    if (job->reducer != DP_REDUCE_VAR) return deviations(job, row, 0, 0).sum / job->divisor / scale;
    const double shifted_mean = *(const double *)row * scale;
    const double correction =
        deviations(job, row, shifted_mean, 0).sum / (double)job->reduced.count;
    return deviations(job, row, shifted_mean, correction).squares / job->divisor / scale / scale;
}

void dp_redo_overflowed(const dp_reduction *job, int64_t first, int64_t count) {
    const bool sums = job->reducer == DP_REDUCE_SUM || job->reducer == DP_REDUCE_MEAN ||
                      job->reducer == DP_REDUCE_VAR;
    if (!sums || job->reduced.count == 0) return;
    double *results = (double *)job->output;
    for (int64_t i = first; i < first + count; i++) {
        if (DP_LIKELY(isfinite(results[i]))) continue;
        const double again = reduce_scaled(job, job->input + dp_axes_offset(&job->kept, i));
        if (!isnan(again)) results[i] = again;
    }
}
