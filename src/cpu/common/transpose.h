#ifndef DP_CPU_COMMON_TRANSPOSE_H
#define DP_CPU_COMMON_TRANSPOSE_H

#include <libdispatch/kernel/cpu.h>

/* Rows of adjacent elements. */
typedef struct dp_grid {
    char *data;
    int64_t pitch; /* from one row to the next, in bytes */
} dp_grid;

/* Fills `rows` x `columns` elements of `to` from `columns` x `rows` of `from`, which is apart from
 * it. Each has `size` bytes. It is fastest where `to` fits in the first-level cache. */
void dp_cpu_transpose(dp_grid to, dp_grid from, int64_t rows, int64_t columns, int64_t size);

#endif
