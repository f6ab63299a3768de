/* The norms over one row, for each compute type in turn. The includer defines REAL and NAME(stem).
 */
#include "cpu/row_sums.inc"

typedef struct NAME(moments) {
    REAL pivot, drift, scale;
} NAME(moments);

DP_INLINE NAME(moments) NAME(measure)(const REAL *x, const dp_norm *norm) {
    const int64_t length = norm->length;
    const int64_t lead = dp_row_lead(length * (int64_t)sizeof(REAL));
    REAL pivot = 0;
    double drift = 0;
    if (norm->centers) {
        pivot = (REAL)(NAME(row_sum)(DP_QUARTERS, x, NULL, 0, length, 0) / (double)length * 4);
        drift = NAME(row_sum)(DP_DEVIATIONS, x, NULL, pivot, length, 0) / (double)length;
    }
    const double squares = NAME(row_sum)(DP_SQUARED_DEVIATIONS, x, NULL, pivot, length, lead);
    const double variance = squares / (double)length - drift * drift;
    const double scale = 1 / sqrt((variance < 0 ? 0 : variance) + norm->eps);
    return (NAME(moments)){pivot, (REAL)drift, (REAL)scale};
}

DP_INLINE REAL NAME(unit)(REAL x, NAME(moments) of) {
    return (x - of.pivot - of.drift) * of.scale;
}

DP_INLINE REAL NAME(affine)(REAL unit, const REAL *weight, const REAL *bias, int terms, int64_t i) {
    if (terms == 0) return unit;
    return terms == 1 ? unit * weight[i] : unit * weight[i] + bias[i];
}

/* Applies the first `terms` of weight and bias, which is a constant. The last vector overlaps the
 * one before it. */
DP_INLINE void NAME(write)(REAL *out, const REAL *x, const norm_job *job, int terms,
                           NAME(moments) of) {
    enum { LANES = 16 };
    const REAL *weight = job->weight, *bias = job->bias;
    const int64_t length = job->norm.length, lead = dp_row_lead(length * (int64_t)sizeof(REAL));
    for (int64_t i = 0; length < LANES && i < length; i++)
        out[i] = NAME(affine)(NAME(unit)(x[i], of), weight, bias, terms, i);
    for (int64_t done = 0; length >= LANES && done < length; done += LANES) {
        const int64_t first = dp_lesser(done, length - LANES);
        dp_prefetch(out + first, lead, LANES * sizeof(REAL));
#pragma omp simd
        for (int i = 0; i < LANES; i++)
            out[first + i] =
                NAME(affine)(NAME(unit)(x[first + i], of), weight, bias, terms, first + i);
    }
}

DP_INLINE void NAME(forward)(const dp_row *row, const void *context) {
    const norm_job *job = context;
    REAL *out = row->out;
    const REAL *x = row->inputs[0], *weight = job->weight, *bias = job->bias;
    const int64_t length = row->length;
    const NAME(moments) of = NAME(measure)(x, &job->norm);
    if (weight && bias) NAME(write)(out, x, job, 2, of);
    else if (weight) NAME(write)(out, x, job, 1, of);
    else NAME(write)(out, x, job, 0, of);
    if (bias && !weight) {
#pragma omp simd
        for (int64_t i = 0; i < length; i++) out[i] += bias[i];
    }
    if (!job->mean) return;
    const int64_t offset = row->index * dp_element_size(job->statistics_dtype);
    dp_store_real(job->mean + offset, job->statistics_dtype, of.pivot + of.drift);
    dp_store_real(job->rstd + offset, job->statistics_dtype, of.scale);
}
DP_ROW_VARIANTS(NAME(forward));

/* The input's gradient is the pull on the unit row, less what of it would only shift or scale x. */
DP_INLINE void NAME(backward)(const dp_row *row, const void *context) {
    const norm_job *job = context;
    REAL *out = row->out;
    const REAL *x = row->inputs[0], *grad = row->inputs[1], *weight = job->weight;
    const int64_t length = row->length;
    const NAME(moments) of = NAME(measure)(x, &job->norm);
    if (job->weight_parts) {
        double *weight_sums = job->weight_parts + row->group * length;
        double *bias_sums = job->bias_parts + row->group * length;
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
DP_ROW_VARIANTS(NAME(backward));

#undef REAL
#undef NAME
