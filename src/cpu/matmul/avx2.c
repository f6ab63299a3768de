/* The kernels for AVX2, which has 16 registers, and mostly an L2 cache of 512 KiB or more. */
#include <libdispatch/kernel/cpu.h>

#ifdef __x86_64__
#include "cpu/matmul/x86.h"

#define KERNEL_SET dp_matmul_avx2
#define TARGET DP_TARGET_AVX2
#define VECTOR_BYTES 32
#define NR_VECTORS 2
#define KC 512
#define NC_BYTES 512
#define HALVES(pointer) _mm_loadu_si128((const __m128i *)(pointer))
#define WIDEN_F16(pointer) _mm256_cvtph_ps(HALVES(pointer))
#define WIDEN_BF16(pointer) (__m256) _mm256_slli_epi32(_mm256_cvtepu16_epi32(HALVES(pointer)), 16)
#define MASK(bytes)                                                                                \
    _mm256_cmpgt_epi32(_mm256_set1_epi32((int)(bytes)),                                            \
                       _mm256_setr_epi32(0, 4, 8, 12, 16, 20, 24, 28))
#define MASKED_LOAD(pointer, bytes) _mm256_maskload_ps((const float *)(pointer), MASK(bytes))
#define MASKED_STORE(pointer, vector, bytes)                                                       \
    _mm256_maskstore_ps((float *)(pointer), MASK(bytes), (__m256)(vector))
#include "cpu/matmul/kernels.inc"
#endif
