/* layer_norm and rms_norm over rows, included once for each compute type; see Note [Moments]. The
 * including file defines REAL and NAME(stem). */
#include "cpu/common/row_sums.inc"

typedef struct NAME(moments) {
    REAL shifted_mean, correction, rstd; /* of the row after it is multiplied by `scale` */
    REAL scale;
} NAME(moments);

DP_INLINE REAL NAME(rough_mean)(const REAL *x, int64_t length) {
    return (REAL)(NAME(row_sum)(DP_QUARTERS, x, NULL, length) * (4 / (double)length));
}

/* Computes the statistics from the sums of the deviations from the shifted mean. Returns whether
 * the variance is at least half of the mean squared deviation, and so has lost at most one bit.
 * Sets `scale` to 0 if the row needs scaling. */
DP_INLINE bool NAME(finish_moments)(NAME(moments) * stats, dp_row_totals totals,
                                    const dp_norm *norm) {
    const double inverse_length = 1 / (double)norm->length;
    const double correction = norm->centers ? totals.terms * inverse_length : 0;
    const double variance = totals.squares * inverse_length - correction * correction;
    const double variance_plus_eps = (variance < 0 ? 0 : variance) + norm->eps;
    stats->correction = (REAL)correction;
    stats->rstd = (REAL)(1 / sqrt(variance_plus_eps));
    stats->scale = dp_is_safe_variance(variance_plus_eps, sizeof(REAL)) ? 1 : 0;
    return correction * correction <= variance && variance < INFINITY;
}

static DP_COLD NAME(moments) NAME(scaled_moments)(const REAL *x, dp_norm norm) {
    double minimum = INFINITY, maximum = -INFINITY;
    for (int64_t i = 0; i < norm.length; i++) {
        minimum = x[i] < minimum ? x[i] : minimum;
        maximum = x[i] > maximum ? x[i] : maximum;
    }
    const double scale = dp_norm_scale_for(&norm, minimum, maximum, sizeof(REAL));
    double total = 0;
    for (int64_t i = 0; norm.centers && i < norm.length; i++) total += x[i] * scale;
    NAME(moments) stats;
    stats.shifted_mean =
        (REAL)(dp_is_constant_row(&norm, minimum, maximum) ? maximum : total / (double)norm.length);
    dp_row_totals totals = {0, 0};
    for (int64_t i = 0; i < norm.length; i++) {
        const double deviation = x[i] * scale - stats.shifted_mean;
        totals.terms += deviation;
        totals.squares += deviation * deviation;
    }
    norm.eps = norm.eps * scale * scale;
    NAME(finish_moments)(&stats, totals, &norm);
    stats.scale = (REAL)scale;
    return stats;
}

/* The mean of a row's first few elements is nearly always a good enough shifted mean, and saves a
 * pass. */
DP_INLINE void NAME(compute_moments)(NAME(moments) * stats, const REAL *x, int64_t count,
                                     dp_norm norm) {
    const int64_t length = norm.length,
                  distance = dp_row_prefetch_distance(length * (int64_t)sizeof(REAL));
    const int64_t prefix = norm.centers ? dp_min_i64(DP_ROW_LANES, length) : length;
    dp_row_totals totals[DP_MAX_BATCH_ROWS];
    for (int64_t row = 0; row < count; row++)
        stats[row].shifted_mean = norm.centers ? NAME(rough_mean)(x + row * length, prefix) : 0;
    for (int64_t row = 0; row < count; row++)
        totals[row] = NAME(row_totals)(DP_DEVIATIONS, x + row * length, NULL,
                                       stats[row].shifted_mean, length, distance);
    for (int64_t row = 0; row < count; row++, x += length) {
        if (DP_UNLIKELY(!NAME(finish_moments)(&stats[row], totals[row], &norm) &&
                        prefix < length)) {
            const REAL mean = stats[row].shifted_mean = NAME(rough_mean)(x, length);
            totals[row] = NAME(row_totals)(DP_DEVIATIONS, x, NULL, mean, length, 0);
            NAME(finish_moments)(&stats[row], totals[row], &norm);
        }
        if (DP_UNLIKELY(stats[row].scale == 0)) stats[row] = NAME(scaled_moments)(x, norm);
    }
}

/* For a row whose scale is 1. The constant 1 saves the loops a multiplication. */
DP_INLINE NAME(moments) NAME(unscaled)(NAME(moments) stats) {
    return (NAME(moments)){stats.shifted_mean, stats.correction, stats.rstd, 1};
}

DP_INLINE REAL NAME(x_hat)(REAL x, NAME(moments) stats) {
    return (x * stats.scale - stats.shifted_mean - stats.correction) * stats.rstd;
}

DP_INLINE REAL NAME(affine)(REAL x_hat, const REAL *weight, const REAL *bias, int terms,
                            int64_t i) {
    if (terms == 0) return x_hat;
    return terms == 1 ? x_hat * weight[i] : x_hat * weight[i] + bias[i];
}

DP_INLINE void NAME(write_span)(REAL *restrict out, const REAL *x, const REAL *weight,
                                const REAL *bias, int terms, NAME(moments) stats, int64_t first,
                                int count) {
#pragma omp simd
    for (int i = 0; i < count; i++)
        out[first + i] =
            NAME(affine)(NAME(x_hat)(x[first + i], stats), weight, bias, terms, first + i);
}

/* `terms` is a constant: 0 applies neither weight nor bias, 1 applies the weight, and 2 applies
 * both. The last vector overlaps the vector before it. */
DP_INLINE void NAME(write)(REAL *out, const REAL *x, const norm_rows *job, int terms,
                           NAME(moments) stats) {
    enum { LANES = DP_ROW_LANES };
    const REAL *weight = job->weight, *bias = job->bias;
    const int64_t length = job->norm.length,
                  distance = dp_row_prefetch_distance(length * (int64_t)sizeof(REAL));
    if (length < LANES) {
        NAME(write_span)(out, x, weight, bias, terms, stats, 0, (int)length);
        return;
    }
    for (int64_t first = 0; first < length - LANES; first += LANES) {
        dp_prefetch(out + first, distance, LANES * sizeof(REAL));
        NAME(write_span)(out, x, weight, bias, terms, stats, first, LANES);
    }
    NAME(write_span)(out, x, weight, bias, terms, stats, length - LANES, LANES);
}

static DP_COLD void NAME(write_scaled)(REAL *out, const REAL *x, const REAL *weight,
                                       const REAL *bias, int64_t length, NAME(moments) stats) {
    const int terms = weight ? 1 + (bias != NULL) : 0;
    for (int64_t i = 0; i < length; i++)
        out[i] = NAME(affine)(NAME(x_hat)(x[i], stats), weight, bias, terms, i);
}

DP_INLINE void NAME(forward)(const dp_row_batch *rows, const void *context) {
    const norm_rows job = *(const norm_rows *)context;
    REAL *out = rows->out;
    const REAL *x = rows->inputs[0], *weight = job.weight, *bias = job.bias;
    const int64_t count = rows->count, length = job.norm.length;
    NAME(moments) stats[DP_MAX_BATCH_ROWS];
    NAME(compute_moments)(stats, x, count, job.norm);
    for (int64_t row = 0; row < count; row++, out += length, x += length) {
        const NAME(moments) plain = NAME(unscaled)(stats[row]);
        if (DP_UNLIKELY(stats[row].scale != 1))
            NAME(write_scaled)(out, x, weight, bias, length, stats[row]);
        else if (weight && bias) NAME(write)(out, x, &job, 2, plain);
        else if (weight) NAME(write)(out, x, &job, 1, plain);
        else NAME(write)(out, x, &job, 0, plain);
        if (weight || !bias) continue;
#pragma omp simd
        for (int64_t i = 0; i < length; i++) out[i] += bias[i];
    }
    for (int64_t row = 0; job.mean && row < count; row++) {
        const int64_t offset = (rows->first + row) * dp_element_size(job.statistics_dtype);
        const REAL mean = (stats[row].shifted_mean + stats[row].correction) / stats[row].scale;
        dp_store_real(job.mean + offset, job.statistics_dtype, mean);
        dp_store_real(job.rstd + offset, job.statistics_dtype, stats[row].rstd * stats[row].scale);
    }
}
DP_ROW_VARIANTS(NAME(forward));

/* dx = (dy * gamma - mean(dy * gamma) - x_hat * mean(dy * gamma * x_hat)) * rstd, where gamma is
 * the weight. rms_norm leaves out the second term. */
DP_INLINE void NAME(backward_row)(REAL *out, const REAL *x, const REAL *grad, const norm_rows *job,
                                  int64_t group, NAME(moments) stats) {
    const REAL *weight = job->weight;
    const int64_t length = job->norm.length;
    if (job->weight_partials) {
        double *weight_sums = job->weight_partials + group * length;
        double *bias_sums = job->bias_partials + group * length;
#pragma omp simd
        for (int64_t i = 0; i < length; i++) {
            weight_sums[i] += grad[i] * NAME(x_hat)(x[i], stats);
            bias_sums[i] += grad[i];
        }
    }
    if (!out) return;
    if (weight) {
#pragma omp simd
        for (int64_t i = 0; i < length; i++) out[i] = grad[i] * weight[i];
    }
    const REAL *dy_gamma = weight ? out : grad;
    double total = 0, dot_product = 0;
#pragma omp simd reduction(+ : total, dot_product)
    for (int64_t i = 0; i < length; i++) {
        total += dy_gamma[i];
        dot_product += dy_gamma[i] * NAME(x_hat)(x[i], stats);
    }
    const REAL mean_dy_gamma = job->norm.centers ? (REAL)(total / (double)length) : 0;
    const REAL mean_dot_product = (REAL)(dot_product / (double)length);
#pragma omp simd
    for (int64_t i = 0; i < length; i++)
        out[i] = (dy_gamma[i] - mean_dy_gamma - NAME(x_hat)(x[i], stats) * mean_dot_product) *
                 stats.rstd * stats.scale;
}

static DP_COLD void NAME(backward_scaled_row)(REAL *out, const REAL *x, const REAL *grad,
                                              const norm_rows *job, int64_t group,
                                              NAME(moments) stats) {
    NAME(backward_row)(out, x, grad, job, group, stats);
}

DP_INLINE void NAME(backward)(const dp_row_batch *rows, const void *context) {
    const norm_rows *job = context;
    REAL *out = rows->out;
    const REAL *x = rows->inputs[0], *grad = rows->inputs[1];
    const int64_t count = rows->count, group = rows->group;
    NAME(moments) stats[DP_MAX_BATCH_ROWS];
    NAME(compute_moments)(stats, x, count, job->norm);
    for (int64_t row = 0, first = 0; row < count; row++, first += rows->length) {
        REAL *result = out ? out + first : NULL;
        const REAL *x_row = x + first, *dy = grad + first;
        const NAME(moments) plain = NAME(unscaled)(stats[row]);
        if (DP_LIKELY(stats[row].scale == 1))
            NAME(backward_row)(result, x_row, dy, job, group, plain);
        else NAME(backward_scaled_row)(result, x_row, dy, job, group, stats[row]);
    }
}
DP_ROW_VARIANTS(NAME(backward));

#undef REAL
#undef NAME
