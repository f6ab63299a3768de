/* tril_ and triu_, for any backend. */
#ifndef DP_OPS_INDEXING_TRIL_TRIU_H
#define DP_OPS_INDEXING_TRIL_TRIU_H

#include <libdispatch/kernel/tensor.h>

DP_BEGIN_C

/* Zeroes the elements whose column less their row is from `first` to `last`, in each of the
 * matrices. There is at least one such element. */
typedef dp_status dp_diagonals_kernel(const dp_impl *matrices, int64_t first, int64_t last);

/* The Meta device has NULL for a kernel. */
DP_API dp_tensor *dp_run_tril(dp_tensor *self, int64_t diagonal, dp_diagonals_kernel *clear);
DP_API dp_tensor *dp_run_triu(dp_tensor *self, int64_t diagonal, dp_diagonals_kernel *clear);

DP_END_C

#endif
