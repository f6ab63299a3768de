/* The terms of arange, on any device. */
#ifndef DP_OPS_SEQUENCE_H
#define DP_OPS_SEQUENCE_H

#include "ops/unfused.h"
#include <libdispatch/kernel/dtype.h>

typedef struct dp_sequence {
    dp_dtype dtype; /* of the numbers: float64 or int64 */
    dp_number start, step;
} dp_sequence;

/* For a result of `dtype`. If that is an integer, start and step are truncated first. */
static inline dp_sequence dp_sequence_of(dp_scalar start, dp_scalar step, dp_dtype dtype) {
    dp_sequence sequence;
    sequence.dtype = dp_is_floating(dtype) ? DP_F64 : DP_I64;
    dp_store_scalar(&sequence.start, sequence.dtype, start);
    dp_store_scalar(&sequence.step, sequence.dtype, step);
    return sequence;
}

DP_INLINE double dp_real_term(const dp_sequence *sequence, int64_t index) {
    return sequence->start.f64 + dp_product_f64(sequence->step.f64, (double)index);
}

DP_INLINE int64_t dp_integer_term(const dp_sequence *sequence, int64_t index) {
    return (int64_t)((uint64_t)sequence->start.i64 +
                     (uint64_t)sequence->step.i64 * (uint64_t)index);
}

#endif
