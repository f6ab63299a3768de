/* The channel norms' loops over one tile, included once for each compute type. The including file
 * defines REAL and NAME(stem). `is_backward` is a constant in every call. */

DP_INLINE dp_channel_sums NAME(terms)(const REAL *x, const REAL *dy, int64_t i, double centre,
                                      bool is_backward) {
    const double deviation = x[i] - centre, term = is_backward ? dy[i] : deviation;
    return (dp_channel_sums){term, term * deviation};
}

DP_INLINE void NAME(prefetch)(const REAL *x, const REAL *dy, int64_t i, bool is_backward) {
    dp_prefetch(x + i, DP_BATCH_BYTES, DP_ROW_LANES * sizeof(REAL));
    if (is_backward) dp_prefetch(dy + i, DP_BATCH_BYTES, DP_ROW_LANES * sizeof(REAL));
}

/* Sums one of the tile's channels. A row's last vector overlaps the vector before it. */
DP_INLINE dp_channel_sums NAME(sum_channel)(const tile *at, int64_t channel, double centre,
                                            bool is_backward) {
    enum { LANES = DP_ROW_LANES };
    const REAL *x = at->x, *dy = at->dy;
    const int64_t inner = at->size.inner;
    const int64_t overlap = -inner & (LANES - 1);
    double first[LANES] = {0}, second[LANES] = {0};
    for (int64_t row = 0, start = channel * inner; row < at->size.rows;
         row++, start += at->stride) {
        const int64_t last = start + inner - LANES;
        for (int64_t i = start; i < last; i += LANES) {
            NAME(prefetch)(x, dy, i, is_backward);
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
            first[lane] += zero_if_negative(each.terms, lane - overlap);
            second[lane] += zero_if_negative(each.products, lane - overlap);
        }
    }
    return (dp_channel_sums){dp_horizontal_sum(first), dp_horizontal_sum(second)};
}

/* Adds `count` elements, which are `step` apart, to the sums of each channel. */
DP_INLINE void NAME(add_across)(double *terms, double *products, const tile *at, int64_t inner,
                                const double *centres, int64_t start, int64_t step, int count,
                                bool is_backward) {
    const REAL *x = at->x, *dy = at->dy;
    const int64_t channels = at->size.channels;
#pragma omp simd
    for (int64_t i = 0; i < channels; i++) {
        double first = terms[i], second = products[i];
#pragma GCC unroll 4
        for (int row = 0; row < count; row++) {
            const int64_t offset = start + row * step + i * inner;
            first += NAME(terms)(x, dy, offset, centres[i], is_backward).terms;
            second += NAME(terms)(x, dy, offset, centres[i], is_backward).products;
        }
        terms[i] = first;
        products[i] = second;
    }
}

/* For channels that are shorter than a vector: the vectors run across the channels. Taking four
 * rows at a time saves loads and stores of the sums, but hides the order from the prefetcher. */
DP_INLINE void NAME(sum_across)(double *terms, double *products, const tile *at, int64_t inner,
                                const double *centres, bool is_backward) {
    const int64_t fours = inner == 1 ? at->size.rows / 4 : 0, stride = at->stride;
    memset(terms, 0, at->size.channels * sizeof(double));
    memset(products, 0, at->size.channels * sizeof(double));
    for (int64_t row = 0; row < fours; row++) {
        for (int64_t i = 0; i < 4 * at->size.channels; i += DP_ROW_LANES)
            NAME(prefetch)(at->x, at->dy, 4 * (row + 1) * stride + i, is_backward);
        NAME(add_across)(terms, products, at, 1, centres, 4 * row * stride, stride, 4, is_backward);
    }
    for (int64_t row = 4 * fours; row < at->size.rows; row++)
        for (int64_t i = 0; i < inner; i++) NAME(add_across)
    (terms, products, at, inner, centres, row * stride + i, 0, 1, is_backward);
}

DP_INLINE void NAME(sum_channels)(double *terms, double *products, const tile *at,
                                  const double *centres, bool is_backward) {
    const int64_t inner = at->size.inner;
    if (inner == 1) NAME(sum_across)(terms, products, at, 1, centres, is_backward);
    else if (inner < DP_ROW_LANES)
        NAME(sum_across)(terms, products, at, inner, centres, is_backward);
    for (int64_t i = 0; inner >= DP_ROW_LANES && i < at->size.channels; i++) {
        const dp_channel_sums sums = NAME(sum_channel)(at, i, centres[i], is_backward);
        terms[i] = sums.terms;
        products[i] = sums.products;
    }
}

DP_INLINE void NAME(sum_tile)(double *terms, double *products, const tile *at,
                              const double *centres) {
    if (at->dy) NAME(sum_channels)(terms, products, at, centres, true);
    else NAME(sum_channels)(terms, products, at, centres, false);
}
SUM_TILE_VARIANTS(NAME(sum_tile));

/* `own` is the channel's column of a table whose rows are `pitch` apart. */
DP_INLINE REAL NAME(scaled)(const REAL *x, const REAL *dy, int64_t i, const REAL *own,
                            int64_t pitch, bool is_backward) {
    const REAL deviation = x[i] - own[DP_CENTRE * pitch];
    const REAL scale = own[DP_SCALE * pitch], shift = own[DP_SHIFT * pitch];
    if (!is_backward) return deviation * scale + shift;
    return deviation * own[DP_RSTD * pitch] * scale + shift + dy[i] * own[DP_GRAD_SCALE * pitch];
}

DP_INLINE void NAME(scale_rows)(tile at, const REAL *table, int64_t pitch, bool is_backward) {
    REAL *out = at.out;
    for (int64_t row = 0; row < at.size.rows; row++) {
        int64_t start = row * at.stride;
        if (at.size.inner == 1) {
#pragma omp simd
            for (int64_t i = 0; i < at.size.channels; i++)
                out[start + i] =
                    NAME(scaled)(at.x, at.dy, start + i, table + i, pitch, is_backward);
            continue;
        }
        for (int64_t channel = 0; channel < at.size.channels; channel++, start += at.size.inner) {
            REAL own[DP_COEFFICIENT_COUNT] = {0};
            for (int i = 0; i < (is_backward ? DP_COEFFICIENT_COUNT : DP_RSTD); i++)
                own[i] = table[i * pitch + channel];
#pragma omp simd
            for (int64_t i = 0; i < at.size.inner; i++)
                out[start + i] = NAME(scaled)(at.x, at.dy, start + i, own, 1, is_backward);
        }
    }
}

/* `table` starts at the tile's first channel. */
DP_INLINE void NAME(scale_tile)(const tile *at, const void *table, int64_t pitch) {
    if (at->dy) NAME(scale_rows)(*at, table, pitch, true);
    else NAME(scale_rows)(*at, table, pitch, false);
}
SCALE_TILE_VARIANTS(NAME(scale_tile));

#undef REAL
#undef NAME
