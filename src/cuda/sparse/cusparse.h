/* The product of compressed rows and a dense matrix, by cuSPARSE. */
#ifndef DP_CUDA_SPARSE_CUSPARSE_H
#define DP_CUDA_SPARSE_CUSPARSE_H

#include "tensor/coo.h"

/* out = beta * out + alpha * rows @ dense, on the current stream of the current device. All are
 * contiguous, not empty, and float32 or float64. The rows have no column twice. */
dp_status dp_cusparse_multiply(dp_tensor *out, const dp_csr *rows, const dp_tensor *dense,
                               dp_scalar beta, dp_scalar alpha);

#endif
