/* SpMM, a CSR matrix times a dense matrix, by cuSPARSE. */
#ifndef DP_CUDA_SPARSE_CUSPARSE_H
#define DP_CUDA_SPARSE_CUSPARSE_H

#include "tensor/coo.h"

/* out = beta * out + alpha * csr @ dense, on the current stream of the current device. All the
 * tensors are contiguous and not empty, and the values are float32 or float64. No row of `csr` has
 * a column twice. */
dp_status dp_cusparse_spmm(dp_tensor *out, const dp_csr *csr, const dp_tensor *dense,
                           dp_scalar beta, dp_scalar alpha);

#endif
