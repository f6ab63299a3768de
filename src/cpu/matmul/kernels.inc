/* The kernels of one instruction set. The including file defines:
 *
 *   KERNEL_SET        the name of its dp_matmul_kernel_set
 *   TARGET            the attribute that enables the instructions
 *   VECTOR_BYTES      the size of a vector
 *   NR_VECTORS        the width of a microtile, whose MR * NR_VECTORS sums must stay in registers
 *   KC, NC_BYTES      the depth and the width of a block of b, which must stay in the L2 cache
 *   FMA_F32, FMA_F64  (sum, a, b): sum += a * b on vectors, fused if the processor can
 *
 * Where there are instructions for them, it also defines:
 *
 *   WIDEN_F16, WIDEN_BF16  (pointer): a vector of floats, from 16-bit floats
 *   MASKED_LOAD            (pointer, bytes): the start of a vector, followed by zeros
 *   MASKED_STORE           (pointer, vector, bytes): stores the start of a vector */
#include "cpu/common/prefetch.h"
#include "cpu/common/unrolled.h"
#include "cpu/matmul/kernels.h"

#define MR DP_GEMM_MR
#define VECTOR NAME(vector)
#define LANES (VECTOR_BYTES / (int64_t)sizeof(REAL))
#define NR (NR_VECTORS * LANES)

#define SHARE (NR_VECTORS / 2) /* the rows or the panels that one microtile prefetches */
#define PER_PANEL (DP_PANEL_BYTES / VECTOR_BYTES)

#define REAL float
#define COMPUTE DP_F32
#define IS_FLOATING true
#define MULTIPLY_ADD FMA_F32
#define NAME(stem) stem##_f32
#include "cpu/matmul/kernels_of_type.inc"

#define REAL double
#define COMPUTE DP_F64
#define IS_FLOATING true
#define MULTIPLY_ADD FMA_F64
#define NAME(stem) stem##_f64
#include "cpu/matmul/kernels_of_type.inc"

#define REAL uint64_t /* so that overflow wraps */
#define COMPUTE DP_I64
#define IS_FLOATING false
#define MULTIPLY_ADD(sum, a, b) ((sum) += (a) * (b))
#define NAME(stem) stem##_i64
#include "cpu/matmul/kernels_of_type.inc"

dp_matmul_kernel_set KERNEL_SET = {&kernels_f32, &kernels_f64, &kernels_i64};
