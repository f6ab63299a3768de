/* softmax and log_softmax over rows, included once for each compute type. The including file
 * defines REAL and NAME(stem). */
#include "cpu/softmax/exponentials.inc"

DP_INLINE void NAME(normalize)(REAL *out, const REAL *in, REAL row_max, double total,
                               int64_t length, bool is_log) {
    if (is_log) {
        /* This is not added to `row_max`, where a large maximum would round it away. */
        const REAL shift = (REAL)log(total);
#pragma omp simd
        for (int64_t i = 0; i < length; i++) out[i] = in[i] - row_max - shift;
    } else if (total != 0) {
        const REAL scale = (REAL)(1 / total);
#pragma omp simd
        for (int64_t i = 0; i < length; i++) out[i] *= scale;
    }
}

DP_INLINE void NAME(forward)(const dp_row_batch *rows, const void *context, dp_math_mode mode) {
    const dp_softmax_kind kind = *(const dp_softmax_kind *)context;
    REAL *out = rows->out;
    const REAL *in = rows->inputs[0];
    const int64_t count = rows->count, pitch = rows->length;
    const int64_t distance = dp_row_prefetch_distance(pitch * (int64_t)sizeof(REAL));
    int64_t lengths[DP_MAX_BATCH_ROWS];
    REAL maxima[DP_MAX_BATCH_ROWS];
    double totals[DP_MAX_BATCH_ROWS];
    for (int64_t row = 0; row < count; row++) {
        const int64_t length = lengths[row] = dp_unmasked_length(&kind, rows->first + row, pitch);
        if (length < pitch)
            memset(out + row * pitch + length, 0, (size_t)(pitch - length) * sizeof(REAL));
        const REAL row_max =
            NAME(maximum)(in + row * pitch, length); /* a NaN still reaches the sum */
        maxima[row] = kind.allows_masked_rows && row_max == -INFINITY ? 0 : row_max;
    }
    for (int64_t row = 0; row < count; row++) NAME(exponentiate)
    (out + row * pitch, in + row * pitch, maxima[row], lengths[row], distance, mode);
    for (int64_t row = 0; row < count; row++)
        totals[row] = NAME(row_sum)(DP_ELEMENTS, out + row * pitch, NULL, lengths[row]);
    for (int64_t row = 0; row < count; row++, out += pitch, in += pitch)
        NAME(normalize)(out, in, maxima[row], totals[row], lengths[row], kind.is_log);
}
DP_MATH_ROW_VARIANTS(NAME(forward));

DP_INLINE void NAME(backward)(const dp_row_batch *rows, const void *context, dp_math_mode mode) {
    const bool is_log = ((const dp_softmax_kind *)context)->is_log;
    REAL *out = rows->out;
    const REAL *grad = rows->inputs[0], *result = rows->inputs[1];
    const int64_t count = rows->count, length = rows->length;
    REAL totals[DP_MAX_BATCH_ROWS];
    for (int64_t row = 0, first = 0; row < count; row++, first += length)
        totals[row] =
            (REAL)(is_log ? NAME(row_sum)(DP_ELEMENTS, grad + first, NULL, length)
                          : NAME(row_sum)(DP_PRODUCTS, grad + first, result + first, length));
    for (int64_t row = 0; row < count; row++, out += length, grad += length, result += length) {
        const REAL total = totals[row];
        if (is_log) {
#pragma omp simd
            for (int64_t i = 0; i < length; i++)
                out[i] = grad[i] - NAME(dp_math_exp)(result[i], mode) * total;
        } else {
#pragma omp simd
            for (int64_t i = 0; i < length; i++) out[i] = (grad[i] - total) * result[i];
        }
    }
}
DP_MATH_ROW_VARIANTS(NAME(backward));

#undef REAL
#undef NAME
