#ifndef DP_OPS_VIEW_AS_STRIDED_H
#define DP_OPS_VIEW_AS_STRIDED_H

#include <libdispatch/kernel/tensor.h>

/* Checks an operator's `size` and `stride` arguments, and copies them into `geometry`. Sets
 * `extent` to the number of elements of storage that the geometry spans. */
dp_status dp_strided_geometry(dp_geometry *geometry, dp_ints size, dp_ints stride, int64_t *extent);

#endif
