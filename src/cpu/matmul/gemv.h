#ifndef DP_CPU_MATMUL_GEMV_H
#define DP_CPU_MATMUL_GEMV_H

#include "cpu/matmul/kernels.h"

/* Whether c has so few rows or columns that packing the larger operand would take as long as the
 * product, and that operand can be read as it is. */
bool dp_suits_gemv(const dp_cpu_gemm *gemm);

/* For a product that suits gemv, and whose c has few rows. */
dp_status dp_cpu_run_gemv(const dp_cpu_gemm *gemm);

#endif
