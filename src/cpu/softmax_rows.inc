/* The softmaxes over one row, for each compute type in turn. The includer defines REAL, NAME(stem),
 * EXP as the function for that type, and NAME(decay) as that for what is not positive. */
#include "cpu/row_sums.inc"

DP_INLINE REAL NAME(greater)(REAL a, REAL b) {
    return a > b ? a : b;
}

/* Of a row with a NaN it is any element. */
DP_INLINE REAL NAME(maximum)(const REAL *x, int64_t length) {
    enum { LANES = 16 };
    REAL most = -INFINITY;
    if (length < LANES) {
        for (int64_t i = 0; i < length; i++) most = NAME(greater)(x[i], most);
        return most;
    }
    REAL lanes[LANES]; /* they start from the row's end, so what the loop leaves has been seen */
    memcpy(lanes, x + length - LANES, sizeof lanes);
    int64_t done = 0;
    for (; done + LANES + LANES <= length; done += LANES + LANES) {
#pragma omp simd
        for (int i = 0; i < LANES; i++)
            lanes[i] = NAME(greater)(NAME(greater)(x[done + i], x[done + LANES + i]), lanes[i]);
    }
    if (done + LANES < length) {
#pragma omp simd
        for (int i = 0; i < LANES; i++) lanes[i] = NAME(greater)(x[done + i], lanes[i]);
    }
#pragma GCC unroll 4
    for (int half = LANES / 2; half > 0; half /= 2) {
#pragma omp simd
        for (int i = 0; i < half; i++) lanes[i] = NAME(greater)(lanes[half + i], lanes[i]);
    }
    return lanes[0];
}

/* In whole vectors, of which the last overlaps the one before it. */
DP_INLINE void NAME(exponentiate)(REAL *out, const REAL *in, REAL most, int64_t length,
                                  int64_t lead) {
    enum { LANES = 16 };
    if (length < LANES) {
#pragma omp simd
        for (int64_t i = 0; i < length; i++) out[i] = NAME(decay)(in[i] - most);
        return;
    }
    for (int64_t done = 0; done < length; done += LANES) {
        const int64_t first = dp_lesser(done, length - LANES);
        dp_prefetch(in + first, lead, LANES * sizeof(REAL));
        dp_prefetch(out + first, lead, LANES * sizeof(REAL));
#pragma omp simd
        for (int i = 0; i < LANES; i++) out[first + i] = NAME(decay)(in[first + i] - most);
    }
}

DP_INLINE void NAME(forward)(const dp_row *row, const void *context) {
    const dp_softmax_kind *kind = context;
    REAL *out = row->out;
    const REAL *in = row->inputs[0];
    const int64_t length = dp_visible_length(kind, row->index, row->length);
    memset(out + length, 0, (size_t)(row->length - length) * sizeof(REAL));

    REAL most = NAME(maximum)(in, length); /* a NaN that it misses still reaches the sum */
    if (kind->allows_masked_rows && most == -INFINITY) most = 0;

    NAME(exponentiate)(out, in, most, length, dp_row_lead(row->length * (int64_t)sizeof(REAL)));
    const double total = NAME(row_sum)(DP_ELEMENTS, out, NULL, length);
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
    if (kind->is_log) {
        const double total = NAME(row_sum)(DP_ELEMENTS, grad, NULL, length);
#pragma omp simd
        for (int64_t i = 0; i < length; i++) out[i] = grad[i] - EXP(result[i]) * (REAL)total;
    } else {
        const double total = NAME(row_sum)(DP_PRODUCTS, grad, result, length);
#pragma omp simd
        for (int64_t i = 0; i < length; i++) out[i] = (grad[i] - (REAL)total) * result[i];
    }
}
DP_ROW_VARIANTS(NAME(backward));

#undef REAL
#undef NAME
#undef EXP
