/* Dtypes as C++ types, and dispatch on a dtype. */
#ifndef LIBDISPATCH_INTERNAL_ELEMENT_CUH
#define LIBDISPATCH_INTERNAL_ELEMENT_CUH

#include <libdispatch/kernel/dtype.h>
#include <libdispatch/kernel/error.h>
#include <type_traits>

namespace dp_gpu {

/* These two types convert to and from float with one instruction. So do __half and __nv_bfloat16,
 * but their headers nearly double the time that a small file takes to compile. */

struct f16 {
    uint16_t bits;

    f16() = default;
    __device__ explicit f16(float real) {
        asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(real));
    }
    __device__ operator float() const {
        float real;
        asm("cvt.f32.f16 %0, %1;" : "=f"(real) : "h"(bits));
        return real;
    }
};

struct bf16 {
    uint16_t bits;

    bf16() = default;
    __device__ explicit bf16(float real) {
#if __CUDA_ARCH__ >= 800
        asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(real));
#else
        bits = dp_narrow_bf16(real);
#endif
    }
    __device__ operator float() const {
        return dp_widen_bf16(bits);
    }
};

/* Rounds two floats to f16 or bf16, in one register. Since Ampere this takes one instruction. */
template <typename Half> __device__ uint32_t round_pair(float low, float high) {
#if __CUDA_ARCH__ >= 800
    uint32_t pair;
    if constexpr (std::is_same_v<Half, f16>)
        asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    else asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    return pair;
#else
    return Half(low).bits | uint32_t{Half(high).bits} << 16;
#endif
}

/* The type in which arithmetic on an element is done, as dp_compute_dtype gives for a dtype. ATen
 * calls it opmath_type. */
template <typename Element>
using compute_t =
    std::conditional_t<std::is_integral_v<Element>, int64_t,
                       std::conditional_t<std::is_same_v<Element, double>, double, float>>;

/* Returns `visitor(Element())` for the type of `dtype`, which is floating. */
template <typename Visitor> dp_status visit_floating(dp_dtype dtype, Visitor visitor) {
    switch (dtype) {
    case DP_F16: return visitor(f16());
    case DP_BF16: return visitor(bf16());
    case DP_F32: return visitor(float());
    default: return visitor(double());
    }
}

/* Returns `visitor(Element())` for the type of any dtype. */
template <typename Visitor> dp_status visit_dtype(dp_dtype dtype, Visitor visitor) {
    switch (dtype) {
    case DP_BOOL: return visitor(bool());
    case DP_U8: return visitor(uint8_t());
    case DP_I8: return visitor(int8_t());
    case DP_I16: return visitor(int16_t());
    case DP_I32: return visitor(int32_t());
    case DP_I64: return visitor(int64_t());
    default: return visit_floating(dtype, visitor);
    }
}

} // namespace dp_gpu

#endif
