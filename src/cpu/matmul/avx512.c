/* The kernels for AVX-512, which has 32 registers, and mostly an L2 cache of 1 MiB or more. */
#include <libdispatch/kernel/cpu.h>

#ifdef __x86_64__
#include "cpu/matmul/x86.h"

#define KERNEL_SET dp_matmul_avx512
#define TARGET DP_TARGET_AVX512
#define VECTOR_BYTES 64
#define NR_VECTORS 4
#define KC 512
#define NC_BYTES 1024
#define HALVES(pointer) _mm256_loadu_si256((const __m256i *)(pointer))
#define WIDEN_F16(pointer) _mm512_cvtph_ps(HALVES(pointer))
#define WIDEN_BF16(pointer) (__m512) _mm512_slli_epi32(_mm512_cvtepu16_epi32(HALVES(pointer)), 16)
#define MASK(bytes) (__mmask16)((1U << (bytes) / 4) - 1)
#define MASKED_LOAD(pointer, bytes) _mm512_maskz_loadu_ps(MASK(bytes), pointer)
#define MASKED_STORE(pointer, vector, bytes)                                                       \
    _mm512_mask_storeu_ps(pointer, MASK(bytes), (__m512)(vector))
#include "cpu/matmul/kernels.inc"
#endif
