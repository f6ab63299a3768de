/* The job that each backend's distance kernels take, and the arithmetic that they share. */
#ifndef DP_OPS_DISTANCE_DISTANCE_H
#define DP_OPS_DISTANCE_DISTANCE_H

#include "ops/reduce/reduce.h"
#include <math.h>

/* The orders 1, 2 and infinity have loops of their own. */
typedef enum dp_metric { DP_MANHATTAN, DP_EUCLIDEAN, DP_CHEBYSHEV, DP_MINKOWSKI } dp_metric;

/* distances[b, i, j] is the p-norm of x1[b, i] - x2[b, j] + eps. Every array is contiguous, and no
 * size is 0. */
typedef struct dp_distance_job {
    dp_device device;
    dp_dtype dtype; /* float32 or float64 */
    dp_metric metric;
    double p, eps;
    int64_t batch, rows, columns, features;
    const void *x1;  /* [batch, rows, features] */
    const void *x2;  /* [batch, columns, features] */
    void *distances; /* [batch, rows, columns]; the gradients' kernel reads them */

    /* For the gradients' kernel alone. A pair whose weight is 0 adds nothing, not even a NaN. */
    const void *weights; /* the gradient of the distances */
    void *grad_x1;
} dp_distance_job;

/* The difference of the elements with these offsets, as the job's dtype rounds it. */
DP_INLINE double dp_difference(const dp_distance_job *job, int64_t in_x1, int64_t in_x2) {
    if (job->dtype == DP_F32)
        return ((const float *)job->x1)[in_x1] - ((const float *)job->x2)[in_x2] + (float)job->eps;
    return ((const double *)job->x1)[in_x1] - ((const double *)job->x2)[in_x2] + job->eps;
}

/* Joins the totals of two sets of features. NaN propagates. */
DP_INLINE double dp_merge_distance(dp_metric metric, double total, double part) {
    if (metric != DP_CHEBYSHEV) return total + part;
    return part > total || part != part ? part : total;
}

/* Whether squares that were computed in `dtype`, and sum to this, have stayed within its range. */
DP_INLINE bool dp_are_squares_in_range(double sum, dp_dtype dtype) {
    return (sum >= (dtype == DP_F32 ? 0x1p-64 : 0x1p-900)) & (sum <= DBL_MAX);
}

/* The p-th power of a magnitude, in which 0 ** 0 is 0. */
DP_INLINE double dp_distance_term(const dp_distance_job *job, double magnitude) {
    if (job->metric == DP_MANHATTAN) return magnitude;
    if (job->metric == DP_EUCLIDEAN) return magnitude * magnitude;
    if (job->p == 0) return magnitude != 0;
    return job->dtype == DP_F32 ? powf((float)magnitude, (float)job->p) : pow(magnitude, job->p);
}

/* One distance of any order, between rows that are counted through the whole batch. The
 * differences are scaled, so that no power overflows or underflows. */
DP_INLINE double dp_scaled_distance(const dp_distance_job *job, int64_t row, int64_t column) {
    const int64_t in_x1 = row * job->features, in_x2 = column * job->features;
    const double p = job->p;
    double largest = 0, total = 0;
    for (int64_t k = 0; k < job->features; k++)
        largest = dp_merge_distance(DP_CHEBYSHEV, largest,
                                    fabs(dp_difference(job, in_x1 + k, in_x2 + k)));
    if (job->metric == DP_CHEBYSHEV || !(largest > 0)) return largest;

    const double unit = p > 1 && largest <= DBL_MAX ? largest : 1;
    for (int64_t k = 0; k < job->features; k++) {
        const double ratio = fabs(dp_difference(job, in_x1 + k, in_x2 + k)) / unit;
        total += dp_distance_term(job, ratio);
    }
    if (p == 0 || p == 1) return total;
    return unit * (p == 2 ? sqrt(total) : pow(total, 1 / p));
}

/* The derivative of a distance by one of its differences; 0 where that difference is 0. Each
 * difference that ties for the largest has the whole slope of a Chebyshev distance. */
DP_INLINE double dp_distance_slope(dp_metric metric, double p, double difference, double distance) {
    const double sign = fabs(difference) > 0 ? copysign(1.0, difference) : 0;
    if (metric == DP_MANHATTAN) return sign;
    if (metric == DP_CHEBYSHEV) return fabs(difference) == distance ? sign : 0;
    if (difference == 0 || p == 0) return 0;
    if (metric == DP_EUCLIDEAN) return difference / distance;
    return sign * pow(fabs(difference) / distance, p - 1);
}

#endif
