/* One row of a sparse product, for each compute type in turn. The includer defines NUMBER and
 * NAME(stem). */

/* `width` sums, which stay in registers if it is a constant. */
DP_INLINE void NAME(strip)(const product *job, int64_t row, int64_t first, int64_t width) {
    const NUMBER *values = job->values, *dense = (const NUMBER *)job->dense + first;
    NUMBER sums[WIDE_BYTES / sizeof(NUMBER)];
    for (int64_t i = 0; i < width; i++) sums[i] = 0;
    for (int64_t entry = job->starts[row]; entry < job->starts[row + 1]; entry++) {
        const NUMBER *soon =
            dense + job->columns[dp_min_i64(entry + AHEAD, job->count - 1)] * job->n;
        for (int64_t i = 0; i < width; i += LINE_BYTES / sizeof(NUMBER))
            __builtin_prefetch(soon + i);
        const NUMBER value = values[entry], *line = dense + job->columns[entry] * job->n;
#pragma omp simd
        for (int64_t i = 0; i < width; i++) sums[i] += value * line[i];
    }
    NUMBER alpha, beta, *out = (NUMBER *)job->out + row * job->n + first;
    memcpy(&alpha, &job->alpha, sizeof alpha);
    memcpy(&beta, &job->beta, sizeof beta);
    if (beta == 0)
        for (int64_t i = 0; i < width; i++) out[i] = alpha * sums[i];
    else
        for (int64_t i = 0; i < width; i++) out[i] = beta * out[i] + alpha * sums[i];
}

DP_INLINE void NAME(rows)(const product *job, int64_t begin, int64_t end) {
    const int64_t wide = WIDE_BYTES / sizeof(NUMBER), narrow = LINE_BYTES / sizeof(NUMBER);
    for (int64_t row = begin; row < end; row++) {
        int64_t first = 0;
        for (; first + wide <= job->n; first += wide) NAME(strip)(job, row, first, wide);
        for (; first + narrow <= job->n; first += narrow) NAME(strip)(job, row, first, narrow);
        if (first < job->n) NAME(strip)(job, row, first, (job->n - first) % narrow);
    }
}

#undef NUMBER
#undef NAME
