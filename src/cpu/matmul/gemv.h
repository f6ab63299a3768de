#ifndef DP_CPU_MATMUL_GEMV_H
#define DP_CPU_MATMUL_GEMV_H

#include "cpu/matmul/kernels.h"

/* If c has at most DP_GEMV_MAX_ROWS rows or columns, packing the larger operand would take as long
 * as the product. This says whether gemv is to read that operand as it is. */
bool dp_suits_gemv(const dp_cpu_gemm *gemm);

/* For a product that suits gemv, and whose c has few rows. */
dp_status dp_cpu_run_gemv(const dp_cpu_gemm *gemm);

#endif
