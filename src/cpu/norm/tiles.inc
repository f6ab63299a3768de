/* The channel norms' loops over one tile, included once for each compute type. The including file
 * defines REAL and NAME(stem). `is_backward` and `by_column` are constants in every call. */

DP_INLINE dp_channel_sums NAME(terms)(const REAL *x, const REAL *dy, int64_t i, double centre,
                                      bool is_backward) {
    const double deviation = x[i] - centre, term = is_backward ? dy[i] : deviation;
    return (dp_channel_sums){term, term * deviation};
}

/* For a tile of one channel. A row's last vector overlaps the vector before it. */
DP_INLINE void NAME(sum_all)(double *terms, double *products, const tile *at, double centre,
                             bool is_backward) {
    enum { LANES = DP_ROW_LANES };
    const REAL *x = at->x, *dy = at->dy;
    const int64_t columns = at->columns;
    const int overlap = (int)(-columns & (LANES - 1));
    double first[LANES] = {0}, second[LANES] = {0};
    dp_channel_sums total = {0, 0};
    for (int64_t row = 0, start = 0; row < at->rows; row++, start += at->stride) {
        const int64_t last = start + columns - LANES;
        for (int64_t i = start; columns < LANES && i < start + columns; i++) {
            const dp_channel_sums each = NAME(terms)(x, dy, i, centre, is_backward);
            total.terms += each.terms;
            total.products += each.products;
        }
        if (columns < LANES) continue;
        for (int64_t i = start; i < last; i += LANES) {
            DP_SIMD_LANES
            for (int lane = 0; lane < LANES; lane++) {
                const dp_channel_sums each = NAME(terms)(x, dy, i + lane, centre, is_backward);
                first[lane] += each.terms;
                second[lane] += each.products;
            }
        }
        DP_SIMD_LANES
        for (int lane = 0; lane < LANES; lane++) {
            const dp_channel_sums each = NAME(terms)(x, dy, last + lane, centre, is_backward);
            first[lane] += lane < overlap ? 0 : each.terms;
            second[lane] += lane < overlap ? 0 : each.products;
        }
    }
    *terms = total.terms + dp_horizontal_sum(first);
    *products = total.products + dp_horizontal_sum(second);
}

/* For a tile with a channel in each column. Four rows at a time save loads and stores of sums. */
DP_INLINE void NAME(sum_columns)(double *terms, double *products, const tile *at,
                                 const double *centres, bool is_backward) {
    const REAL *x = at->x, *dy = at->dy;
    const int64_t columns = at->columns, stride = at->stride;
    memset(terms, 0, columns * sizeof(double));
    memset(products, 0, columns * sizeof(double));
    int64_t row = 0;
    for (; row + 4 <= at->rows; row += 4) {
#pragma omp simd
        for (int64_t i = 0; i < columns; i++) {
            double first = terms[i], second = products[i];
#pragma GCC unroll 4
            for (int below = 0; below < 4; below++) {
                const int64_t offset = (row + below) * stride + i;
                first += NAME(terms)(x, dy, offset, centres[i], is_backward).terms;
                second += NAME(terms)(x, dy, offset, centres[i], is_backward).products;
            }
            terms[i] = first;
            products[i] = second;
        }
    }
    for (; row < at->rows; row++) {
#pragma omp simd
        for (int64_t i = 0; i < columns; i++) {
            terms[i] += NAME(terms)(x, dy, row * stride + i, centres[i], is_backward).terms;
            products[i] += NAME(terms)(x, dy, row * stride + i, centres[i], is_backward).products;
        }
    }
}

DP_INLINE void NAME(sum_tile)(double *terms, double *products, const tile *at,
                              const double *centres) {
    if (at->channels_last && at->dy) NAME(sum_columns)(terms, products, at, centres, true);
    else if (at->channels_last) NAME(sum_columns)(terms, products, at, centres, false);
    else if (at->dy) NAME(sum_all)(terms, products, at, centres[0], true);
    else NAME(sum_all)(terms, products, at, centres[0], false);
}
SUM_TILE_VARIANTS(NAME(sum_tile));

/* `table` starts at the tile's first channel, and its rows are `pitch` apart. */
DP_INLINE void NAME(scale_rows)(const tile *at, const REAL *restrict table, int64_t pitch,
                                bool by_column, bool is_backward) {
    REAL *out = at->out;
    const REAL *x = at->x, *dy = at->dy;
    const int64_t rows = at->rows, columns = at->columns, stride = at->stride;
    for (int64_t row = 0, start = 0; row < rows; row++, start += stride) {
#pragma omp simd
        for (int64_t i = 0; i < columns; i++) {
            const REAL *own = by_column ? table + i : table;
            const REAL deviation = x[start + i] - own[DP_CENTRE * pitch];
            const REAL scale = own[DP_SCALE * pitch], shift = own[DP_SHIFT * pitch];
            out[start + i] = is_backward ? deviation * own[DP_RSTD * pitch] * scale + shift +
                                               dy[start + i] * own[DP_GRAD_SCALE * pitch]
                                         : deviation * scale + shift;
        }
    }
}

DP_INLINE void NAME(scale_tile)(const tile *at, const void *table, int64_t pitch) {
    if (at->channels_last && at->dy) NAME(scale_rows)(at, table, pitch, true, true);
    else if (at->channels_last) NAME(scale_rows)(at, table, pitch, true, false);
    else {
        REAL own[DP_COEFFICIENT_COUNT] = {0};
        for (int row = 0; row < (at->dy ? DP_COEFFICIENT_COUNT : DP_RSTD); row++)
            own[row] = ((const REAL *)table)[row * pitch];
        if (at->dy) NAME(scale_rows)(at, own, 1, false, true);
        else NAME(scale_rows)(at, own, 1, false, false);
    }
}
SCALE_TILE_VARIANTS(NAME(scale_tile));

#undef REAL
#undef NAME
