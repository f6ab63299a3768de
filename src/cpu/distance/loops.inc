/* The loops of distances, included once for each compute type. The including file defines REAL,
 * NAME(stem), PANEL and ABS. `metric` is a constant wherever a loop is compiled. */

DP_INLINE REAL NAME(with_term)(dp_metric metric, REAL sum, REAL difference) {
    if (metric == DP_EUCLIDEAN) return sum + difference * difference;
    const REAL magnitude = ABS(difference);
    if (metric == DP_MANHATTAN) return sum + magnitude;
    return ((magnitude > sum) | (magnitude != magnitude)) ? magnitude : sum;
}

/* Adds the panel's `depth` features to the totals of `height` rows. Past the last row it repeats
 * that row, into totals that are never stored. */
DP_INLINE void NAME(add_panel_as)(const dp_distance_job *job, dp_metric metric, bool has_eps,
                                  const REAL *x1, int64_t height, int64_t depth,
                                  tile_workspace *own) {
    const REAL eps = (REAL)job->eps;
    for (int64_t first = 0; first < height; first += ROWS_AT_ONCE) {
        const REAL *rows[ROWS_AT_ONCE];
        REAL sums[ROWS_AT_ONCE][LANES] = {{0}};
        for (int i = 0; i < ROWS_AT_ONCE; i++)
            rows[i] = x1 + dp_min_i64(first + i, height - 1) * job->features;
        for (int64_t k = 0; k < depth; k++) {
#pragma omp simd
            for (int lane = 0; lane < LANES; lane++) {
#pragma GCC unroll 4
                for (int i = 0; i < ROWS_AT_ONCE; i++) {
                    const REAL difference = rows[i][k] - own->PANEL[k][lane];
                    sums[i][lane] = NAME(with_term)(metric, sums[i][lane],
                                                    has_eps ? difference + eps : difference);
                }
            }
        }
        for (int i = 0; i < ROWS_AT_ONCE; i++) {
            double *totals = own->totals[first + i];
#pragma omp simd
            for (int lane = 0; lane < LANES; lane++)
                totals[lane] = dp_merge_distance(metric, totals[lane], sums[i][lane]);
        }
    }
}

DP_INLINE void NAME(add_panel)(const dp_distance_job *job, const REAL *x1, int64_t height,
                               int64_t depth, tile_workspace *own) {
    if (job->metric == DP_MANHATTAN)
        NAME(add_panel_as)(job, DP_MANHATTAN, true, x1, height, depth, own);
    else if (job->metric == DP_CHEBYSHEV)
        NAME(add_panel_as)(job, DP_CHEBYSHEV, true, x1, height, depth, own);
    else if (job->eps != 0) NAME(add_panel_as)(job, DP_EUCLIDEAN, true, x1, height, depth, own);
    else NAME(add_panel_as)(job, DP_EUCLIDEAN, false, x1, height, depth, own);
}

/* A Euclidean distance whose squares have left the range of REAL is computed again. */
DP_INLINE void NAME(store_tile)(const dp_distance_job *job, tile at, const tile_workspace *own) {
    const dp_dtype dtype = job->dtype;
    REAL *out = (REAL *)job->distances + pair_offset(job, at.row, at.column);
    for (int64_t i = 0; i < at.height; i++, out += job->columns) {
        const double *totals = own->totals[i];
        if (job->metric != DP_EUCLIDEAN) {
            for (int64_t j = 0; j < at.width; j++) out[j] = (REAL)totals[j];
            continue;
        }
        int64_t in_range = 0;
        for (int64_t j = 0; j < at.width; j++) {
            out[j] = (REAL)sqrt(totals[j]);
            in_range += dp_are_squares_in_range(totals[j], dtype);
        }
        for (int64_t j = 0; in_range < at.width && j < at.width; j++)
            if (!dp_are_squares_in_range(totals[j], dtype))
                store_scaled(job, at.row + i, at.column + j);
    }
}

DP_INLINE void NAME(distance_tile)(const dp_distance_job *job, tile at, tile_workspace *own) {
    const REAL *x1 = (const REAL *)job->x1 + at.row * job->features,
               *x2 = (const REAL *)job->x2 + at.column * job->features;
    memset(own->totals, 0,
           dp_divide_up(at.height, ROWS_AT_ONCE) * ROWS_AT_ONCE * sizeof own->totals[0]);
    for (int64_t first = 0; first < job->features; first += DEPTH) {
        const int64_t depth = dp_min_i64(DEPTH, job->features - first);
        if (at.width < LANES) memset(own->PANEL, 0, depth * sizeof own->PANEL[0]);
        for (int64_t lane = 0; lane < at.width; lane++)
            for (int64_t k = 0; k < depth; k++)
                own->PANEL[k][lane] = x2[lane * job->features + first + k];
        NAME(add_panel)(job, x1 + first, at.height, depth, own);
    }
    NAME(store_tile)(job, at, own);
}

/* Adds one pair's share to the gradient of a row. */
DP_INLINE void NAME(add_slopes)(const dp_distance_job *job, dp_metric metric, const REAL *x1,
                                const REAL *x2, REAL weight, REAL distance, REAL *restrict sums) {
    const REAL eps = (REAL)job->eps;
    const int64_t features = job->features;
    /* One division serves every feature, unless the quotient is out of range. */
    if (metric == DP_EUCLIDEAN && isnormal(weight / distance)) {
        const REAL scale = weight / distance;
        for (int64_t k = 0; k < features; k++) sums[k] += scale * (x1[k] - x2[k] + eps);
        return;
    }
    for (int64_t k = 0; k < features; k++)
        sums[k] += weight * (REAL)dp_distance_slope(metric, job->p, x1[k] - x2[k] + eps, distance);
}

/* The row of the gradient holds the sums of a few columns at a time, until it gets the totals. */
DP_INLINE void NAME(gradient_row_as)(const dp_distance_job *job, dp_metric metric, int64_t row,
                                     double *totals) {
    const int64_t features = job->features, columns = job->columns;
    const REAL *x1 = (const REAL *)job->x1 + row * features,
               *x2 = (const REAL *)job->x2 + row / job->rows * columns * features,
               *weights = (const REAL *)job->weights + row * columns,
               *distances = (const REAL *)job->distances + row * columns;
    REAL *sums = (REAL *)job->grad_x1 + row * features;
    memset(totals, 0, features * sizeof *totals);
    for (int64_t first = 0; first < columns; first += COLUMNS_PER_SUM) {
        memset(sums, 0, features * sizeof *sums);
        for (int64_t j = first; j < dp_min_i64(first + COLUMNS_PER_SUM, columns); j++)
            if (weights[j] != 0) NAME(add_slopes)
        (job, metric, x1, x2 + j * features, weights[j], distances[j], sums);
        for (int64_t k = 0; k < features; k++) totals[k] += sums[k];
    }
    for (int64_t k = 0; k < features; k++) sums[k] = (REAL)totals[k];
}

DP_INLINE void NAME(gradient_row)(const dp_distance_job *job, int64_t row, double *totals) {
    switch (job->metric) {
    case DP_MANHATTAN: NAME(gradient_row_as)(job, DP_MANHATTAN, row, totals); break;
    case DP_EUCLIDEAN: NAME(gradient_row_as)(job, DP_EUCLIDEAN, row, totals); break;
    case DP_CHEBYSHEV: NAME(gradient_row_as)(job, DP_CHEBYSHEV, row, totals); break;
    case DP_MINKOWSKI: NAME(gradient_row_as)(job, DP_MINKOWSKI, row, totals); break;
    }
}

#undef REAL
#undef NAME
#undef PANEL
#undef ABS
