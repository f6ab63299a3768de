/* What the kernels of softmax and its relatives share. */
#ifndef DP_OPS_SOFTMAX_SOFTMAX_H
#define DP_OPS_SOFTMAX_SOFTMAX_H

#include "tensor/lines.h"

/* All zeros is the plain softmax. */
typedef struct dp_softmax_kind {
    bool is_log;
    bool allows_masked_rows; /* a row that is all -inf gives zeros, and not NaN */
    int64_t causal_rows;     /* if not 0, the rows in each causally masked matrix */
    int64_t first_row; /* where those rows start in the whole matrix, which they are a block of */
} dp_softmax_kind;

/* `out` is contiguous and not empty. The inputs have its shape, and any strides. */
typedef struct dp_softmax_job {
    dp_tensor *out;
    const dp_tensor *inputs[2]; /* self; in backward, grad_output and output */
    int64_t dim;
    dp_softmax_kind kind;
} dp_softmax_job;

/* How many of a row's elements the causal mask leaves. The rest count as -inf. */
DP_INLINE int64_t dp_unmasked_length(const dp_softmax_kind *kind, int64_t row, int64_t length) {
    if (!kind->causal_rows) return length;
    return dp_min_i64(kind->first_row + row % kind->causal_rows + 1, length);
}

#endif
