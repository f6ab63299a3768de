/* log_softmax over one row of adjacent elements, for each compute type in turn.
 * The includer defines REAL, NAME(stem), and EXP as the function for that type. */

DP_INLINE void NAME(forward)(void *const *rows, int64_t length) {
    REAL *out = rows[0];
    const REAL *in = rows[1];
    /* A NaN may slip past the maximum, but not past the sum. */
    REAL most = -INFINITY;
#pragma omp simd reduction(max : most)
    for (int64_t i = 0; i < length; i++) most = in[i] > most ? in[i] : most;
    double total = 0;
#pragma omp simd reduction(+ : total)
    for (int64_t i = 0; i < length; i++) total += EXP(in[i] - most);
    /* Not folded into `most`, where a large maximum would swallow it. */
    const REAL shift = (REAL)log(total);
#pragma omp simd
    for (int64_t i = 0; i < length; i++) out[i] = in[i] - most - shift;
}
ROW_VARIANTS(NAME(forward));

DP_INLINE void NAME(backward)(void *const *rows, int64_t length) {
    REAL *out = rows[0];
    const REAL *grad = rows[1], *result = rows[2];
    double total = 0;
#pragma omp simd reduction(+ : total)
    for (int64_t i = 0; i < length; i++) total += grad[i];
#pragma omp simd
    for (int64_t i = 0; i < length; i++) out[i] = grad[i] - EXP(result[i]) * (REAL)total;
}
ROW_VARIANTS(NAME(backward));

#undef REAL
#undef NAME
#undef EXP
