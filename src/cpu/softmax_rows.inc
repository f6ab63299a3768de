/* The softmaxes over one row, for each compute type in turn. The includer defines REAL, NAME(stem),
 * EXP as the function for that type, and VANISHING as a number below which that gives 0. */

DP_INLINE void NAME(forward)(const dp_row *row, const void *context) {
    const dp_softmax_kind *kind = context;
    REAL *out = row->out;
    const REAL *in = row->inputs[0];
    const int64_t length = dp_visible_length(kind, row->index, row->length);
    memset(out + length, 0, (size_t)(row->length - length) * sizeof(REAL));

    /* A NaN may slip past the maximum, but not past the sum. */
    REAL most = -INFINITY;
#ifndef __clang__ /* whose maximum starts from the least finite number */
#pragma omp simd reduction(max : most)
#endif
    for (int64_t i = 0; i < length; i++) most = in[i] > most ? in[i] : most;
    if (kind->allows_masked_rows && most == -INFINITY) most = 0;

        /* The vector EXP falls back on the scalar one for what vanishes, which is all that is
         * masked. */
#pragma omp simd
    for (int64_t i = 0; i < length; i++) out[i] = in[i] - most < VANISHING ? 0 : in[i] - most;
    double total = 0;
#pragma omp simd reduction(+ : total)
    for (int64_t i = 0; i < length; i++) {
        out[i] = EXP(out[i]) * (REAL) !(in[i] - most < VANISHING);
        total += out[i];
    }
    if (kind->is_log) {
        /* Not folded into `most`, where a large maximum would swallow it. */
        const REAL shift = (REAL)log(total);
#pragma omp simd
        for (int64_t i = 0; i < length; i++) out[i] = in[i] - most - shift;
    } else if (total != 0) {
        const REAL scale = (REAL)(1 / total);
#pragma omp simd
        for (int64_t i = 0; i < length; i++) out[i] *= scale;
    }
}
DP_ROW_VARIANTS(NAME(forward));

DP_INLINE void NAME(backward)(const dp_row *row, const void *context) {
    const dp_softmax_kind *kind = context;
    REAL *out = row->out;
    const REAL *grad = row->inputs[0], *result = row->inputs[1];
    const int64_t length = row->length;
    double total = 0;
    if (kind->is_log) {
#pragma omp simd reduction(+ : total)
        for (int64_t i = 0; i < length; i++) total += grad[i];
#pragma omp simd
        for (int64_t i = 0; i < length; i++) out[i] = grad[i] - EXP(result[i]) * (REAL)total;
    } else {
#pragma omp simd reduction(+ : total)
        for (int64_t i = 0; i < length; i++) total += grad[i] * result[i];
#pragma omp simd
        for (int64_t i = 0; i < length; i++) out[i] = (grad[i] - (REAL)total) * result[i];
    }
}
DP_ROW_VARIANTS(NAME(backward));

#undef REAL
#undef NAME
#undef EXP
#undef VANISHING
