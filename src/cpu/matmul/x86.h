/* FMA on x86-64. These are assembly, since from the intrinsics GCC picks forms that overwrite a
 * factor, and then moves and spills the sums in the microkernel's loop. */
#ifndef DP_CPU_MATMUL_X86_H
#define DP_CPU_MATMUL_X86_H

#include <immintrin.h>

#define FMA_F32(sum, a, b) __asm__ volatile("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b))
#define FMA_F64(sum, a, b) __asm__ volatile("vfmadd231pd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b))

#endif
