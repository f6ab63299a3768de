/* A contiguous tensor as the lines of elements that run along one of its dimensions. */
#ifndef DP_TENSOR_LINES_H
#define DP_TENSOR_LINES_H

#include <libdispatch/kernel/tensor.h>

/* Its sizes, with those before the dimension multiplied together, and those after it. There are
 * `outer * inner` lines, and a line's elements are `inner` apart. */
typedef struct dp_lines {
    int64_t outer, length, inner;
} dp_lines;

/* For a tensor that is not empty, and a `dim` that has passed dp_wrap_dim. */
static inline dp_lines dp_lines_along(const dp_impl *tensor, int64_t dim) {
    dp_lines lines = {1, 1, 1};
    if (dim < 0) dim += tensor->ndim;
    for (int each = 0; each < tensor->ndim; each++) {
        if (each < dim) lines.outer *= tensor->sizes[each];
        else if (each == dim) lines.length = tensor->sizes[each];
        else lines.inner *= tensor->sizes[each];
    }
    return lines;
}

/* The index of a line's first element. */
DP_INLINE int64_t dp_line_start(const dp_lines *lines, int64_t line) {
    return line / lines->inner * lines->length * lines->inner + line % lines->inner;
}

#endif
