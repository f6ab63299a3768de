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

#endif
