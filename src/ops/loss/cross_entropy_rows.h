/* The cross entropy of each row of logits against a class, in one pass each way. No
 * log-probabilities are stored, and 16-bit logits are read as they are. */
#ifndef DP_OPS_LOSS_CROSS_ENTROPY_ROWS_H
#define DP_OPS_LOSS_CROSS_ENTROPY_ROWS_H

#include <libdispatch/kernel/tensor.h>
#include <math.h>

/* The rows of the statistics. A sample's weight is its class's, or 0 if it is ignored. */
enum { DP_MAXIMA, DP_RECIPROCALS, DP_SAMPLE_WEIGHTS, DP_STATISTIC_COUNT };

/* No size is 0, and all is contiguous. The logits and their gradient are of `dtype`, and the other
 * floats of its compute type. */
typedef struct dp_cross_entropy_job {
    dp_device device;
    dp_dtype dtype;
    int64_t rows, classes;
    const char *logits;
    const int64_t *targets; /* forward checks them against `classes` */
    const char *weights;    /* NULL for all ones, and in backward */
    int64_t ignore_index;
    double smoothing;
    char *statistics;
    char *losses;      /* in backward, their gradients */
    char *grad_logits; /* NULL in forward */
} dp_cross_entropy_job;

DP_INLINE double dp_load_wide(const dp_cross_entropy_job *job, const char *floats, int64_t index) {
    return job->dtype == DP_F64 ? ((const double *)floats)[index] : ((const float *)floats)[index];
}

DP_INLINE void dp_store_wide(const dp_cross_entropy_job *job, char *floats, int64_t index,
                             double value) {
    if (job->dtype == DP_F64) ((double *)floats)[index] = value;
    else ((float *)floats)[index] = (float)value;
}

DP_INLINE double dp_row_statistic(const dp_cross_entropy_job *job, int which, int64_t row) {
    return dp_load_wide(job, job->statistics, which * job->rows + row);
}

/* What forward's pass finds in a row. */
typedef struct dp_row_summary {
    double maximum, total; /* the latter is the sum of exp(logit - maximum) */
    double mean;           /* only with smoothing */
} dp_row_summary;

/* Stores a row's loss and statistics. A target that is out of range gives NaN. */
DP_INLINE void dp_finish_cross_entropy(const dp_cross_entropy_job *job, int64_t row,
                                       dp_row_summary found) {
    const int64_t target = job->targets[row];
    double loss = target == job->ignore_index ? 0 : NAN, weight = 0;
    if (target != job->ignore_index && target >= 0 && target < job->classes) {
        const char *logit =
            job->logits + (row * job->classes + target) * dp_element_size(job->dtype);
        const double shift = log(found.total);
        loss = found.maximum - dp_load_real(logit, job->dtype) + shift;
        if (job->smoothing > 0)
            loss =
                (1 - job->smoothing) * loss + job->smoothing * (found.maximum - found.mean + shift);
        weight = job->weights ? dp_load_wide(job, job->weights, target) : 1;
        loss *= weight;
    }
    dp_store_wide(job, job->losses, row, loss);
    dp_store_wide(job, job->statistics, DP_MAXIMA * job->rows + row, found.maximum);
    dp_store_wide(job, job->statistics, DP_RECIPROCALS * job->rows + row, 1 / found.total);
    dp_store_wide(job, job->statistics, DP_SAMPLE_WEIGHTS * job->rows + row, weight);
}

/* A logit's gradient is `scale * (exp(logit - maximum) * reciprocal - label)`. */
typedef struct dp_row_gradient {
    double maximum, reciprocal, scale;
    double label, target_label;
} dp_row_gradient;

DP_INLINE dp_row_gradient dp_cross_entropy_gradient(const dp_cross_entropy_job *job, int64_t row) {
    const double scale =
        dp_load_wide(job, job->losses, row) * dp_row_statistic(job, DP_SAMPLE_WEIGHTS, row);
    const double label = job->smoothing / (double)job->classes;
    const dp_row_gradient gradient = {
        dp_row_statistic(job, DP_MAXIMA, row), dp_row_statistic(job, DP_RECIPROCALS, row),
        job->targets[row] == job->ignore_index ? 0 : scale, label, 1 - job->smoothing + label};
    return gradient;
}

#endif
