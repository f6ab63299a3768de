/* The rows of an spmm, included once for each compute type. The including file defines NUMBER and
 * NAME(stem). */

/* Computes `width` columns of one row. The sums stay in registers if `width` is a constant. */
DP_INLINE void NAME(spmm_tile)(const spmm_job *job, int64_t row, int64_t first, int64_t width) {
    const NUMBER *values = job->values, *dense = (const NUMBER *)job->dense + first;
    NUMBER sums[WIDE_BYTES / sizeof(NUMBER)];
    for (int64_t i = 0; i < width; i++) sums[i] = 0;
    for (int64_t entry = job->starts[row]; entry < job->starts[row + 1]; entry++) {
        const NUMBER *upcoming =
            dense + job->columns[dp_min_i64(entry + PREFETCH_DISTANCE, job->count - 1)] * job->n;
        for (int64_t i = 0; i < width; i += LINE_BYTES / sizeof(NUMBER))
            __builtin_prefetch(upcoming + i);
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

DP_INLINE void NAME(spmm_rows)(const spmm_job *job, int64_t begin, int64_t end) {
    const int64_t wide = WIDE_BYTES / sizeof(NUMBER), narrow = LINE_BYTES / sizeof(NUMBER);
    for (int64_t row = begin; row < end; row++) {
        int64_t first = 0;
        for (; first + wide <= job->n; first += wide) NAME(spmm_tile)(job, row, first, wide);
        for (; first + narrow <= job->n; first += narrow) NAME(spmm_tile)(job, row, first, narrow);
        if (first < job->n) NAME(spmm_tile)(job, row, first, (job->n - first) % narrow);
    }
}

#undef NUMBER
#undef NAME
