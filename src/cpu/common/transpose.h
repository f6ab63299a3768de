#ifndef DP_CPU_COMMON_TRANSPOSE_H
#define DP_CPU_COMMON_TRANSPOSE_H

#include <libdispatch/kernel/cpu.h>

/* Rows of adjacent elements. */
typedef struct dp_span_2d {
    char *data;
    int64_t pitch; /* from one row to the next, in bytes */
} dp_span_2d;

/* Fills `rows` x `columns` elements of `to` from `columns` x `rows` elements of `from`. The two
 * must not overlap. Each element has `size` bytes. The transpose is fastest where `to` fits in the
 * L1 cache. */
void dp_cpu_transpose(dp_span_2d to, dp_span_2d from, int64_t rows, int64_t columns, int64_t size);

#endif
