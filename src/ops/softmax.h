/* What the kernels of softmax and its relatives share. */
#ifndef DP_OPS_SOFTMAX_H
#define DP_OPS_SOFTMAX_H

#include <libdispatch/kernel/tensor.h>

/* A contiguous tensor seen as outer x length x inner: a row is `length` elements, `inner` apart. */
typedef struct dp_rows {
    int64_t outer, length, inner;
} dp_rows;

/* `dim` is in range, and may count from the end. */
static inline dp_rows dp_rows_along(const dp_impl *tensor, int64_t dim) {
    dp_rows rows = {1, 1, 1};
    if (dim < 0) dim += tensor->ndim;
    for (int each = 0; each < tensor->ndim; each++) {
        if (each < dim) rows.outer *= tensor->sizes[each];
        else if (each == dim) rows.length = tensor->sizes[each];
        else rows.inner *= tensor->sizes[each];
    }
    return rows;
}

/* The index of a row's first element. */
DP_INLINE int64_t dp_row_start(const dp_rows *rows, int64_t row) {
    return row / rows->inner * rows->length * rows->inner + row % rows->inner;
}

/* All zeros is the plain softmax. */
typedef struct dp_softmax_kind {
    bool is_log;
    bool allows_masked_rows; /* a row that is all -inf gives zeros, and not NaN */
    int64_t causal_rows;     /* if not 0: matrices have this many, and end at their diagonal */
} dp_softmax_kind;

static inline dp_softmax_kind dp_attention_kind(const dp_impl *scores, bool is_causal) {
    const dp_softmax_kind kind = {false, true, is_causal ? scores->sizes[scores->ndim - 2] : 0};
    return kind;
}

/* How many of a row's elements count. The rest are taken for -inf. */
DP_INLINE int64_t dp_visible_length(const dp_softmax_kind *kind, int64_t row, int64_t length) {
    return kind->causal_rows ? dp_lesser(row % kind->causal_rows + 1, length) : length;
}

#endif
