/* The optimisers' loops, included once for each compute type. The including file defines REAL and
 * NAME(stem). */

/* `moments` is a constant. */
DP_INLINE void NAME(update_with)(void *const *operands, int64_t count, NAME(dp_step_factors) by,
                                 int moments) {
    const REAL *gradient = operands[DP_GRADIENT];
    REAL *parameter = operands[DP_PARAMETER];
    REAL *first = operands[DP_FIRST_MOMENT], *second = operands[DP_SECOND_MOMENT];
#pragma omp simd
    for (int64_t i = 0; i < count; i++) {
        const NAME(dp_step_state)
            before = {parameter[i], moments > 0 ? first[i] : 0, moments > 1 ? second[i] : 0};
        const NAME(dp_step_state) after = NAME(dp_update)(before, gradient[i], by, moments);
        parameter[i] = after.parameter;
        if (moments > 0) first[i] = after.first;
        if (moments > 1) second[i] = after.second;
    }
}

DP_INLINE void NAME(update)(void *const *operands, int64_t count, const NAME(dp_step_factors) * by,
                            int moments) {
    if (moments == 0) NAME(update_with)(operands, count, *by, 0);
    else if (moments == 1) NAME(update_with)(operands, count, *by, 1);
    else NAME(update_with)(operands, count, *by, 2);
}
VARIANTS(NAME(update),
         (void *const *operands, int64_t count, const NAME(dp_step_factors) * by, int moments),
         (operands, count, by, moments));

/* In double, where no square of a float overflows. */
DP_INLINE void NAME(add_squares)(double *total, const REAL *x, int64_t count) {
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t i = 0; i < count; i++) sum += (double)x[i] * x[i];
    *total += sum;
}
VARIANTS(NAME(add_squares), (double *total, const void *x, int64_t count), (total, x, count));

DP_INLINE void NAME(scale)(REAL *x, REAL factor, int64_t count) {
#pragma omp simd
    for (int64_t i = 0; i < count; i++) x[i] *= factor;
}
VARIANTS(NAME(scale), (void *x, double factor, int64_t count), (x, (REAL)factor, count));

#undef REAL
#undef NAME
