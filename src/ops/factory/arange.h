/* The elements of arange, on any device. */
#ifndef DP_OPS_FACTORY_ARANGE_H
#define DP_OPS_FACTORY_ARANGE_H

#include "ops/common/no_fma.h"
#include <libdispatch/kernel/dtype.h>

typedef struct dp_arange_job {
    dp_dtype dtype; /* of start and step: float64 or int64 */
    dp_number start, step;
} dp_arange_job;

/* For a result of `dtype`. If the dtype is an integer, start and step are truncated first. */
static inline dp_arange_job dp_arange_job_of(dp_scalar start, dp_scalar step, dp_dtype dtype) {
    dp_arange_job sequence;
    sequence.dtype = dp_is_floating(dtype) ? DP_F64 : DP_I64;
    dp_store_scalar(&sequence.start, sequence.dtype, start);
    dp_store_scalar(&sequence.step, sequence.dtype, step);
    return sequence;
}

DP_INLINE double dp_arange_element_f64(const dp_arange_job *sequence, int64_t index) {
    return sequence->start.f64 + dp_mul_no_fma_f64(sequence->step.f64, (double)index);
}

DP_INLINE int64_t dp_arange_element_i64(const dp_arange_job *sequence, int64_t index) {
    return (int64_t)((uint64_t)sequence->start.i64 +
                     (uint64_t)sequence->step.i64 * (uint64_t)index);
}

#endif
