/* The resampler's loops, included once for each compute type. The including file defines REAL,
 * NAME(stem), and WEIGHT as the field of a dp_number. */

/* Each pass over `out` takes two taps, where there are two. */
DP_INLINE void NAME(blend)(REAL *out, const REAL *rows, const dp_tap *taps, int64_t count,
                           int64_t length, REAL factor, bool adds) {
    for (const dp_tap *tap = taps; tap < taps + count; tap += 2, adds = true) {
        const REAL *a = rows + tap[0].source * length, weight_a = factor * tap[0].weight.WEIGHT;
        if (tap + 1 == taps + count) {
#pragma omp simd
            for (int64_t i = 0; i < length; i++) out[i] = (adds ? out[i] : 0) + weight_a * a[i];
            return;
        }
        const REAL *b = rows + tap[1].source * length, weight_b = factor * tap[1].weight.WEIGHT;
        if (adds) { // NOLINT(bugprone-branch-clone): it does not look into the pragmas' loops
#pragma omp simd
            for (int64_t i = 0; i < length; i++) out[i] += weight_a * a[i] + weight_b * b[i];
        } else {
#pragma omp simd
            for (int64_t i = 0; i < length; i++) out[i] = weight_a * a[i] + weight_b * b[i];
        }
    }
}

DP_INLINE void NAME(blend_rows)(const blend *job) {
    NAME(blend)
    (job->out, job->rows, job->taps, job->count, job->length, job->factor.WEIGHT, job->adds);
}
BLEND_VARIANTS(NAME(blend_rows));

DP_INLINE void NAME(blend_pixels)(REAL *out, const REAL *row, int64_t channels,
                                  const dp_resample_job *job) {
    const dp_run *lists = job->axes[DP_WIDTH].lists;
    const dp_tap *taps = job->axes[DP_WIDTH].taps;
    const int64_t width = dp_result_size(job, DP_WIDTH);
    for (int64_t x = 0; x < width; x++, out += channels) {
        const int64_t count = lists[x].end - lists[x].begin;
        if (count == 0) memset(out, 0, channels * sizeof(REAL));
        else if (count == 2) NAME(blend)(out, row, taps + lists[x].begin, 2, channels, 1, false);
        else NAME(blend)(out, row, taps + lists[x].begin, count, channels, 1, false);
    }
}

/* A full batch of interleaved rows has LANES channels. */
DP_INLINE void NAME(resample_width)(REAL *out, const REAL *row, int64_t channels,
                                    const dp_resample_job *job) {
    if (channels == LANES) NAME(blend_pixels)(out, row, LANES, job);
    else NAME(blend_pixels)(out, row, channels, job);
}
WIDTH_VARIANTS(NAME(resample_width));

#undef REAL
#undef NAME
#undef WEIGHT
