/* The passes of cross entropy over one row, included once for each compute type. The including file
 * defines REAL and NAME(stem). A row is taken in runs that stay in the L1 cache. */
#include "cpu/softmax/exponentials.inc"

/* Returns the run in the compute type, which is in `buffer` only if it had to be widened. */
DP_INLINE const REAL *NAME(load_run)(const dp_cross_entropy_job *job, int64_t first, int64_t count,
                                     REAL *buffer) {
    const dp_span stored =
        dp_dense_span((char *)job->logits + first * dp_element_size(job->dtype), job->dtype);
    if (stored.stride == sizeof(REAL)) return (const REAL *)stored.data;
    dp_cpu_convert(&(dp_span){(char *)buffer, sizeof(REAL), DP_F32}, &stored, count);
    return buffer;
}

DP_INLINE void NAME(forward)(const dp_cross_entropy_job *job, int64_t row, dp_math_mode mode) {
    REAL widened[RUN], exponentials[RUN];
    dp_row_summary found = {.maximum = -INFINITY};
    for (int64_t done = 0; done < job->classes; done += RUN) {
        const int64_t count = dp_min_i64(job->classes - done, RUN);
        const REAL *x = NAME(load_run)(job, row * job->classes + done, count, widened);
        const REAL most = NAME(maximum)(x, count);
        if (most > found.maximum) {
            if (done) found.total *= exp(found.maximum - most);
            found.maximum = most;
        }
        /* So far the row may be all -inf, and that adds nothing. */
        const REAL shift = found.maximum == -INFINITY ? 0 : (REAL)found.maximum;
        NAME(exponentiate)(exponentials, x, shift, count, sizeof widened, mode);
        found.total += NAME(row_sum)(DP_ELEMENTS, exponentials, NULL, count);
        if (job->smoothing > 0)
            found.mean += NAME(row_sum)(DP_QUARTERS, x, NULL, count) / (double)job->classes * 4;
    }
    dp_finish_cross_entropy(job, row, found);
}
ROW_VARIANTS(NAME(forward));

DP_INLINE void NAME(backward)(const dp_cross_entropy_job *job, int64_t row, dp_math_mode mode) {
    REAL widened[RUN], computed[RUN];
    const dp_row_gradient of_row = dp_cross_entropy_gradient(job, row);
    const REAL reciprocal = (REAL)of_row.reciprocal, label = (REAL)of_row.label;
    const REAL scale = (REAL)of_row.scale;
    for (int64_t done = 0; done < job->classes; done += RUN) {
        const int64_t count = dp_min_i64(job->classes - done, RUN),
                      first = row * job->classes + done;
        const dp_span stored =
            dp_dense_span(job->grad_logits + first * dp_element_size(job->dtype), job->dtype);
        REAL *out = stored.stride == sizeof(REAL) ? (REAL *)stored.data : computed;
        NAME(exponentiate)
        (out, NAME(load_run)(job, first, count, widened), (REAL)of_row.maximum, count,
         sizeof widened, mode);
        const uint64_t target = (uint64_t)job->targets[row] - done;
        const REAL at_target = target < (uint64_t)count ? out[target] : 0;
#pragma omp simd
        for (int64_t i = 0; i < count; i++) out[i] = scale * (out[i] * reciprocal - label);
        if (target < (uint64_t)count)
            out[target] = scale * (at_target * reciprocal - (REAL)of_row.target_label);
        if (out == computed)
            dp_cpu_convert(&stored, &(dp_span){(char *)computed, sizeof(REAL), DP_F32}, count);
    }
}
ROW_VARIANTS(NAME(backward));

#undef REAL
#undef NAME
