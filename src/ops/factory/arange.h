/* The elements of arange and linspace, on any device. */
#ifndef DP_OPS_FACTORY_ARANGE_H
#define DP_OPS_FACTORY_ARANGE_H

#include "ops/common/no_fma.h"
#include <libdispatch/kernel/dtype.h>
#include <math.h>

typedef struct dp_arange_job {
    dp_dtype dtype; /* of start and step: float64 or int64 */
    dp_number start, step;
    /* From the index `turn` on, a float64 element counts back from `end`, whose index is `last`. */
    int64_t turn, last;
    double end;
    double divisor; /* of the distance from there; see dp_linspace_job_of */
} dp_arange_job;

/* For a result of `dtype`. If the dtype is an integer, start and step are truncated first. */
static inline dp_arange_job dp_arange_job_of(dp_scalar start, dp_scalar step, dp_dtype dtype) {
    dp_arange_job sequence;
    sequence.dtype = dp_is_floating(dtype) ? DP_F64 : DP_I64;
    dp_store_scalar(&sequence.start, sequence.dtype, start);
    dp_store_scalar(&sequence.step, sequence.dtype, step);
    sequence.turn = sequence.last = INT64_MAX;
    sequence.end = 0;
    sequence.divisor = 1;
    return sequence;
}

static inline double dp_linspace_bound(dp_scalar bound, dp_dtype dtype) {
    if (dp_is_floating(dtype)) return dp_as_double(bound);
    dp_number element;
    dp_store_scalar(&element, dtype, bound);
    return (double)dp_load_integer(&element, dtype);
}

/* Each half counts from its own bound, so both bounds are exact and the halves are symmetric. */
static inline dp_arange_job dp_linspace_job_of(dp_scalar start, dp_scalar end, int64_t steps,
                                               dp_dtype dtype) {
    const double from = dp_linspace_bound(start, dtype), to = dp_linspace_bound(end, dtype);
    const double gaps = (double)(steps - 1);
    /* The distance between two finite bounds may overflow, though that of their halves cannot. */
    const double step = isinf(to - from) ? (to / 2 - from / 2) / gaps * 2 : (to - from) / gaps;
    dp_arange_job sequence =
        dp_arange_job_of(dp_float(from), dp_float(steps > 2 ? step : 0), DP_F64);
    sequence.turn = dp_max_i64(steps / 2, 1);
    sequence.last = steps - 1;
    sequence.end = to;
    /* A rounded step could leave a whole number just short, and truncation would then lose 1. */
    if (!dp_is_floating(dtype) && steps > 2) sequence.step.f64 = to - from, sequence.divisor = gaps;
    return sequence;
}

DP_INLINE double dp_arange_element_f64(const dp_arange_job *sequence, int64_t index) {
    const bool counts_back = index >= sequence->turn;
    const int64_t steps = counts_back ? index - sequence->last : index;
    double distance = dp_mul_no_fma_f64(sequence->step.f64, (double)steps);
    if (sequence->divisor != 1) distance /= sequence->divisor;
    return (counts_back ? sequence->end : sequence->start.f64) + distance;
}

DP_INLINE int64_t dp_arange_element_i64(const dp_arange_job *sequence, int64_t index) {
    return (int64_t)((uint64_t)sequence->start.i64 +
                     (uint64_t)sequence->step.i64 * (uint64_t)index);
}

#endif
