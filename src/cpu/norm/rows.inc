/* The norms over rows, for each compute type in turn. The includer defines REAL and NAME(stem). */
#include "cpu/common/row_sums.inc"

typedef struct NAME(moments) {
    REAL pivot, drift, scale; /* of the shrunk row */
    REAL shrink;
} NAME(moments);

DP_INLINE REAL NAME(rough_mean)(const REAL *x, int64_t length) {
    return (REAL)(NAME(row_sum)(DP_QUARTERS, x, NULL, length) * (4 / (double)length));
}

/* From the totals of the deviations from its pivot. Says whether the variance is the greater part
 * of their squares, and so has lost at most one bit. Leaves a shrink of 0 if one is needed. */
DP_INLINE bool NAME(complete)(NAME(moments) * of, dp_row_totals totals, const dp_norm *norm) {
    const double share = 1 / (double)norm->length;
    const double drift = norm->centers ? totals.terms * share : 0;
    const double variance = totals.squares * share - drift * drift;
    const double spread = (variance < 0 ? 0 : variance) + norm->eps;
    of->drift = (REAL)drift;
    of->scale = (REAL)(1 / sqrt(spread));
    of->shrink = dp_is_safe_spread(spread, sizeof(REAL)) ? 1 : 0;
    return drift * drift <= variance && variance < INFINITY;
}

static DP_COLD NAME(moments) NAME(measure_shrunk)(const REAL *x, dp_norm norm) {
    double least = INFINITY, most = -INFINITY;
    for (int64_t i = 0; i < norm.length; i++) {
        least = x[i] < least ? x[i] : least;
        most = x[i] > most ? x[i] : most;
    }
    const double shrink = dp_shrink_for(&norm, least, most, sizeof(REAL));
    double total = 0;
    for (int64_t i = 0; norm.centers && i < norm.length; i++) total += x[i] * shrink;
    NAME(moments) of;
    of.pivot = (REAL)(dp_is_flat_row(&norm, least, most) ? most : total / (double)norm.length);
    dp_row_totals totals = {0, 0};
    for (int64_t i = 0; i < norm.length; i++) {
        const double deviation = x[i] * shrink - of.pivot;
        totals.terms += deviation;
        totals.squares += deviation * deviation;
    }
    norm.eps = norm.eps * shrink * shrink;
    NAME(complete)(&of, totals, &norm);
    of.shrink = (REAL)shrink;
    return of;
}

/* The mean of a row's first few elements is nearly always a good enough pivot, and saves a pass. */
DP_INLINE void NAME(measure)(NAME(moments) * of, const REAL *x, int64_t count, dp_norm norm) {
    const int64_t length = norm.length, lead = dp_row_lead(length * (int64_t)sizeof(REAL));
    const int64_t few = norm.centers ? dp_min_i64(DP_ROW_LANES, length) : length;
    dp_row_totals totals[DP_MOST_ROWS];
    for (int64_t row = 0; row < count; row++)
        of[row].pivot = norm.centers ? NAME(rough_mean)(x + row * length, few) : 0;
    for (int64_t row = 0; row < count; row++)
        totals[row] =
            NAME(row_totals)(DP_DEVIATIONS, x + row * length, NULL, of[row].pivot, length, lead);
    for (int64_t row = 0; row < count; row++, x += length) {
        if (DP_UNLIKELY(!NAME(complete)(&of[row], totals[row], &norm) && few < length)) {
            const REAL mean = of[row].pivot = NAME(rough_mean)(x, length);
            totals[row] = NAME(row_totals)(DP_DEVIATIONS, x, NULL, mean, length, 0);
            NAME(complete)(&of[row], totals[row], &norm);
        }
        if (DP_UNLIKELY(of[row].shrink == 0)) of[row] = NAME(measure_shrunk)(x, norm);
    }
}

/* For a row whose shrink is 1. Saying so spares the loops a multiplication. */
DP_INLINE NAME(moments) NAME(unshrunk)(NAME(moments) of) {
    return (NAME(moments)){of.pivot, of.drift, of.scale, 1};
}

DP_INLINE REAL NAME(unit)(REAL x, NAME(moments) of) {
    return (x * of.shrink - of.pivot - of.drift) * of.scale;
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
DP_INLINE void NAME(write)(REAL *out, const REAL *x, const norm_rows *job, int terms,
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

static DP_COLD void NAME(write_shrunk)(REAL *out, const REAL *x, const REAL *weight,
                                       const REAL *bias, int64_t length, NAME(moments) of) {
    const int terms = weight ? 1 + (bias != NULL) : 0;
    for (int64_t i = 0; i < length; i++)
        out[i] = NAME(affine)(NAME(unit)(x[i], of), weight, bias, terms, i);
}

DP_INLINE void NAME(forward)(const dp_csr *rows, const void *context) {
    const norm_rows job = *(const norm_rows *)context;
    REAL *out = rows->out;
    const REAL *x = rows->inputs[0], *weight = job.weight, *bias = job.bias;
    const int64_t count = rows->count, length = job.norm.length;
    NAME(moments) of[DP_MOST_ROWS];
    NAME(measure)(of, x, count, job.norm);
    for (int64_t row = 0; row < count; row++, out += length, x += length) {
        const NAME(moments) plain = NAME(unshrunk)(of[row]);
        if (DP_UNLIKELY(of[row].shrink != 1))
            NAME(write_shrunk)(out, x, weight, bias, length, of[row]);
        else if (weight && bias) NAME(write)(out, x, &job, 2, plain);
        else if (weight) NAME(write)(out, x, &job, 1, plain);
        else NAME(write)(out, x, &job, 0, plain);
        if (weight || !bias) continue;
#pragma omp simd
        for (int64_t i = 0; i < length; i++) out[i] += bias[i];
    }
    for (int64_t row = 0; job.mean && row < count; row++) {
        const int64_t offset = (rows->first + row) * dp_element_size(job.statistics_dtype);
        const REAL mean = (of[row].pivot + of[row].drift) / of[row].shrink;
        dp_store_real(job.mean + offset, job.statistics_dtype, mean);
        dp_store_real(job.rstd + offset, job.statistics_dtype, of[row].scale * of[row].shrink);
    }
}
DP_ROW_VARIANTS(NAME(forward));

/* The input's gradient is the pull on the unit row, less what of it would only shift or scale x. */
DP_INLINE void NAME(pull_back)(REAL *out, const REAL *x, const REAL *grad, const norm_rows *job,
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
        out[i] = (pull[i] - shift - NAME(unit)(x[i], of) * stretch) * of.scale * of.shrink;
}

static DP_COLD void NAME(pull_back_shrunk)(REAL *out, const REAL *x, const REAL *grad,
                                           const norm_rows *job, int64_t group, NAME(moments) of) {
    NAME(pull_back)(out, x, grad, job, group, of);
}

DP_INLINE void NAME(backward)(const dp_csr *rows, const void *context) {
    const norm_rows *job = context;
    REAL *out = rows->out;
    const REAL *x = rows->inputs[0], *grad = rows->inputs[1];
    const int64_t count = rows->count, group = rows->group;
    NAME(moments) of[DP_MOST_ROWS];
    NAME(measure)(of, x, count, job->norm);
    for (int64_t row = 0, first = 0; row < count; row++, first += rows->length) {
        REAL *result = out ? out + first : NULL;
        const REAL *its = x + first, *pull = grad + first;
        const NAME(moments) plain = NAME(unshrunk)(of[row]);
        if (DP_LIKELY(of[row].shrink == 1)) NAME(pull_back)(result, its, pull, job, group, plain);
        else NAME(pull_back_shrunk)(result, its, pull, job, group, of[row]);
    }
}
DP_ROW_VARIANTS(NAME(backward));

#undef REAL
#undef NAME
