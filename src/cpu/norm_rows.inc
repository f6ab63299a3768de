/* The norms over rows, for each compute type in turn. The includer defines REAL and NAME(stem). */
#include "cpu/row_sums.inc"

typedef struct NAME(moments) {
    REAL pivot, drift, scale;
} NAME(moments);

DP_INLINE REAL NAME(rough_mean)(const REAL *x, int64_t length) {
    return (REAL)(NAME(row_sum)(DP_QUARTERS, x, NULL, length) * (4 / (double)length));
}

/* From the totals of the deviations from its pivot. Says whether the variance is the greater part
 * of their squares, and so has lost at most one bit. */
DP_INLINE bool NAME(complete)(NAME(moments) * of, dp_row_totals totals, const dp_norm *norm) {
    const double share = 1 / (double)norm->length;
    const double drift = norm->centers ? totals.terms * share : 0;
    const double variance = totals.squares * share - drift * drift;
    of->drift = (REAL)drift;
    of->scale = (REAL)(1 / sqrt((variance < 0 ? 0 : variance) + norm->eps));
    return drift * drift <= variance && variance < INFINITY;
}

/* The mean of a row's first few elements is nearly always a good enough pivot, and saves a pass. */
DP_INLINE void NAME(measure)(NAME(moments) * of, const REAL *x, int64_t count, dp_norm norm) {
    const int64_t length = norm.length, lead = dp_row_lead(length * (int64_t)sizeof(REAL));
    const int64_t few = norm.centers ? dp_lesser(DP_ROW_LANES, length) : length;
    dp_row_totals totals[DP_MOST_ROWS];
    for (int64_t row = 0; row < count; row++)
        of[row].pivot = norm.centers ? NAME(rough_mean)(x + row * length, few) : 0;
    for (int64_t row = 0; row < count; row++)
        totals[row] =
            NAME(row_totals)(DP_DEVIATIONS, x + row * length, NULL, of[row].pivot, length, lead);
    for (int64_t row = 0; row < count; row++, x += length) {
        if (DP_LIKELY(NAME(complete)(&of[row], totals[row], &norm) || few == length)) continue;
        const REAL mean = of[row].pivot = NAME(rough_mean)(x, length);
        NAME(complete)(&of[row], NAME(row_totals)(DP_DEVIATIONS, x, NULL, mean, length, 0), &norm);
    }
}

DP_INLINE REAL NAME(unit)(REAL x, NAME(moments) of) {
    return (x - of.pivot - of.drift) * of.scale;
}

DP_INLINE REAL NAME(affine)(REAL unit, const REAL *weight, const REAL *bias, int terms, int64_t i) {
    if (terms == 0) return unit;
    return terms == 1 ? unit * weight[i] : unit * weight[i] + bias[i];
}

DP_INLINE void NAME(write_span)(REAL *out, const REAL *x, const REAL *weight, const REAL *bias,
                                int terms, NAME(moments) of, int64_t first, int count) {
#pragma omp simd
    for (int i = 0; i < count; i++)
        out[first + i] = NAME(affine)(NAME(unit)(x[first + i], of), weight, bias, terms, first + i);
}

/* Applies the first `terms` of weight and bias, which is a constant. The last vector overlaps the
 * one before it. */
DP_INLINE void NAME(write)(REAL *out, const REAL *x, const norm_job *job, int terms,
                           NAME(moments) of) {
    enum { LANES = DP_ROW_LANES };
    const REAL *weight = job->weight, *bias = job->bias;
    const int64_t length = job->norm.length, lead = dp_row_lead(length * (int64_t)sizeof(REAL));
    if (length < LANES) {
        NAME(write_span)(out, x, weight, bias, terms, of, 0, (int)length);
        return;
    }
    for (int64_t first = 0; first < length - LANES; first += LANES) {
        dp_prefetch(out + first, lead, LANES * sizeof(REAL));
        NAME(write_span)(out, x, weight, bias, terms, of, first, LANES);
    }
    NAME(write_span)(out, x, weight, bias, terms, of, length - LANES, LANES);
}

DP_INLINE void NAME(forward)(const dp_rows *rows, const void *context) {
    const norm_job job = *(const norm_job *)context;
    REAL *out = rows->out;
    const REAL *x = rows->inputs[0], *weight = job.weight, *bias = job.bias;
    const int64_t count = rows->count, length = job.norm.length;
    NAME(moments) of[DP_MOST_ROWS];
    NAME(measure)(of, x, count, job.norm);
    for (int64_t row = 0; row < count; row++, out += length, x += length) {
        if (weight && bias) NAME(write)(out, x, &job, 2, of[row]);
        else if (weight) NAME(write)(out, x, &job, 1, of[row]);
        else NAME(write)(out, x, &job, 0, of[row]);
        if (weight || !bias) continue;
#pragma omp simd
        for (int64_t i = 0; i < length; i++) out[i] += bias[i];
    }
    for (int64_t row = 0; job.mean && row < count; row++) {
        const int64_t offset = (rows->first + row) * dp_element_size(job.statistics_dtype);
        dp_store_real(job.mean + offset, job.statistics_dtype, of[row].pivot + of[row].drift);
        dp_store_real(job.rstd + offset, job.statistics_dtype, of[row].scale);
    }
}
DP_ROW_VARIANTS(NAME(forward));

/* The input's gradient is the pull on the unit row, less what of it would only shift or scale x. */
DP_INLINE void NAME(pull_back)(REAL *out, const REAL *x, const REAL *grad, const norm_job *job,
                               int64_t group, NAME(moments) of) {
    const REAL *weight = job->weight;
    const int64_t length = job->norm.length;
    if (job->weight_parts) {
        double *weight_sums = job->weight_parts + group * length;
        double *bias_sums = job->bias_parts + group * length;
#pragma omp simd
        for (int64_t i = 0; i < length; i++) {
            weight_sums[i] += grad[i] * NAME(unit)(x[i], of);
            bias_sums[i] += grad[i];
        }
    }
    if (!out) return;
    if (weight) {
#pragma omp simd
        for (int64_t i = 0; i < length; i++) out[i] = grad[i] * weight[i];
    }
    const REAL *pull = weight ? out : grad;
    double total = 0, aligned = 0;
#pragma omp simd reduction(+ : total, aligned)
    for (int64_t i = 0; i < length; i++) {
        total += pull[i];
        aligned += pull[i] * NAME(unit)(x[i], of);
    }
    const REAL shift = job->norm.centers ? (REAL)(total / (double)length) : 0;
    const REAL stretch = (REAL)(aligned / (double)length);
#pragma omp simd
    for (int64_t i = 0; i < length; i++)
        out[i] = (pull[i] - shift - NAME(unit)(x[i], of) * stretch) * of.scale;
}

DP_INLINE void NAME(backward)(const dp_rows *rows, const void *context) {
    const norm_job *job = context;
    REAL *out = rows->out;
    const REAL *x = rows->inputs[0], *grad = rows->inputs[1];
    const int64_t count = rows->count;
    NAME(moments) of[DP_MOST_ROWS];
    NAME(measure)(of, x, count, job->norm);
    for (int64_t row = 0, first = 0; row < count; row++, first += rows->length) {
        REAL *result = out ? out + first : NULL;
        NAME(pull_back)(result, x + first, grad + first, job, rows->group, of[row]);
    }
}
DP_ROW_VARIANTS(NAME(backward));

#undef REAL
#undef NAME
