#ifndef DP_CUDA_COMMON_FAST_EXP2_CUH
#define DP_CUDA_COMMON_FAST_EXP2_CUH

namespace dp_gpu {

/* Flushes subnormal results to 0, which saves three instructions. */
__device__ inline float fast_exp2(float x) {
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

} // namespace dp_gpu

#endif
