/* What the kernels for AVX2 and AVX-512 share. */
#ifndef DP_CPU_MATMUL_X86_H
#define DP_CPU_MATMUL_X86_H

#include <immintrin.h>

/* These are assembly, since from the intrinsics GCC picks forms that overwrite a factor, and then
 * moves and spills the sums in the microkernel's loop. */
#define FMA_F32(sum, a, b) __asm__ volatile("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b))
#define FMA_F64(sum, a, b) __asm__ volatile("vfmadd231pd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b))

/* Stops the compiler from loading a vector again for each instruction that uses it. */
#define KEEP_IN_REGISTER(vector) __asm__("" : "+v"(vector))

#endif
