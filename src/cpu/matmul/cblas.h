/* The option DISPATCH_CBLAS, which gives large products to a BLAS. */
#ifndef DP_CPU_MATMUL_CBLAS_H
#define DP_CPU_MATMUL_CBLAS_H

#include "ops/matmul/gemm.h"

bool dp_suits_cblas(const dp_gemm *gemm);
dp_status dp_cblas_gemm(const dp_gemm *gemm);

#endif
