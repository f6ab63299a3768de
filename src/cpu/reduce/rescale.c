/* Sums, means and variances of float64 that have overflowed on the way to a result that it holds.
 * Narrower dtypes are summed in doubles, and so never do. */
#include "cpu/reduce/rescale.h"

#include <math.h>

/* No tensor has as many elements as would undo this. */
static const double shrink = 0x1p-64;

typedef struct moments {
    double sum, squares;
} moments;

/* Of the shrunk elements' deviations from `origin` plus `drift`. Stops at one that is not finite,
 * with NaN. */
static moments deviations(const dp_reduction *job, const char *row, double origin, double drift) {
    enum { BLOCK = 512 }; /* which rounds less than one long sum */
    moments total = {0, 0};
    for (int64_t first = 0; first < job->reduced.count; first += BLOCK) {
        moments block = {0, 0};
        for (int64_t i = first; i < dp_min_i64(first + BLOCK, job->reduced.count); i++) {
            const double element = *(const double *)(row + dp_axes_offset(&job->reduced, i));
            if (!isfinite(element)) return (moments){NAN, NAN};
            const double deviation = element * shrink - origin - drift;
            block.sum += deviation;
            block.squares += deviation * deviation;
        }
        total.sum += block.sum;
        total.squares += block.squares;
    }
    return total;
}

/* NaN if an element is not finite. */
static double reduce_shrunk(const dp_reduction *job, const char *row) {
    if (job->reducer != DP_REDUCE_VAR)
        return deviations(job, row, 0, 0).sum / job->divisor / shrink;
    const double origin = *(const double *)row * shrink;
    const double drift = deviations(job, row, origin, 0).sum / (double)job->reduced.count;
    return deviations(job, row, origin, drift).squares / job->divisor / shrink / shrink;
}

void dp_redo_overflowed(const dp_reduction *job, int64_t first, int64_t count) {
    const bool sums = job->reducer == DP_REDUCE_SUM || job->reducer == DP_REDUCE_MEAN ||
                      job->reducer == DP_REDUCE_VAR;
    if (!sums || job->reduced.count == 0) return;
    double *results = (double *)job->output;
    for (int64_t i = first; i < first + count; i++) {
        if (DP_LIKELY(isfinite(results[i]))) continue;
        const double again = reduce_shrunk(job, job->input + dp_axes_offset(&job->kept, i));
        if (!isnan(again)) results[i] = again;
    }
}
