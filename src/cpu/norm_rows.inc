/* The norms over one row, for each compute type in turn. The includer defines REAL and NAME(stem).
 */

typedef struct NAME(moments) {
    REAL pivot, drift, scale;
} NAME(moments);

DP_INLINE NAME(moments) NAME(measure)(const REAL *x, const dp_norm *norm) {
    const int64_t length = norm->length;
    double total = 0;
    if (norm->centers) {
#pragma omp simd reduction(+ : total)
        for (int64_t i = 0; i < length; i++) total += x[i];
    }
    const REAL pivot = (REAL)(total / (double)length);
    double deviations = 0, squares = 0;
#pragma omp simd reduction(+ : deviations, squares)
    for (int64_t i = 0; i < length; i++) {
        deviations += x[i] - pivot;
        squares += (x[i] - pivot) * (x[i] - pivot);
    }
    const double drift = norm->centers ? deviations / (double)length : 0;
    const double variance = squares / (double)length - drift * drift;
    const double scale = 1 / sqrt((variance < 0 ? 0 : variance) + norm->eps);
    return (NAME(moments)){pivot, (REAL)drift, (REAL)scale};
}

DP_INLINE REAL NAME(unit)(REAL x, NAME(moments) of) {
    return (x - of.pivot - of.drift) * of.scale;
}

DP_INLINE void NAME(forward)(const dp_row *row, const void *context) {
    const norm_job *job = context;
    REAL *out = row->out;
    const REAL *x = row->inputs[0], *weight = job->weight, *bias = job->bias;
    const int64_t length = row->length;
    const NAME(moments) of = NAME(measure)(x, &job->norm);
#pragma omp simd
    for (int64_t i = 0; i < length; i++) out[i] = NAME(unit)(x[i], of);
    if (weight) {
#pragma omp simd
        for (int64_t i = 0; i < length; i++) out[i] *= weight[i];
    }
    if (bias) {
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
