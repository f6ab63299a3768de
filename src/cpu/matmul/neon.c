/* The kernels for NEON, which is AArch64's baseline, and has 32 registers. */
#include <libdispatch/kernel/cpu.h>

#ifdef __aarch64__
#include <arm_neon.h>

#define KERNEL_SET dp_matmul_baseline
#define TARGET
#define VECTOR_BYTES 16
#define NR_VECTORS 4
#define KC 512
#define NC_BYTES 512
#define FMA_F32(sum, a, b) ((sum) = vfmaq_f32(sum, a, b))
#define FMA_F64(sum, a, b) ((sum) = vfmaq_f64(sum, a, b))
#define HALVES(pointer) vld1_u16((const uint16_t *)(pointer))
#define WIDEN_F16(pointer) vcvt_f32_f16(vreinterpret_f16_u16(HALVES(pointer)))
#define WIDEN_BF16(pointer) vreinterpretq_f32_u32(vshll_n_u16(HALVES(pointer), 16))
#include "cpu/matmul/kernels.inc"
#endif
