/* The kernels for any other processor, baseline x86-64 among them. They fit in 16 registers of 16
 * bytes, and need no FMA. */
#include <libdispatch/kernel/cpu.h>

#ifndef __aarch64__
#define KERNEL_SET dp_matmul_baseline
#define TARGET
#define VECTOR_BYTES 16
#define NR_VECTORS 2
#define KC 256
#define NC_BYTES 512
#define FMA_F32(sum, a, b) ((sum) += (a) * (b))
#define FMA_F64 FMA_F32
#include "cpu/matmul/kernels.inc"
#endif
