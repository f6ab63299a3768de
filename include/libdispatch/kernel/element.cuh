/* Dtypes as C++ types, and packs of their elements. */
#ifndef LIBDISPATCH_KERNEL_ELEMENT_CUH
#define LIBDISPATCH_KERNEL_ELEMENT_CUH

#include <libdispatch/kernel/dtype.h>
#include <libdispatch/kernel/error.h>
#include <type_traits>

namespace dp_gpu {

/* These convert to and from float with one instruction. CUDA's own half types do too, but their
 * headers nearly double the time that a small file takes to compile. */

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

/* dp_compute_dtype, for types. */
template <typename Element>
using number_of =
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

/* Likewise for any dtype. */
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

/* Note [Packs]
 * Memory reaches its full speed only when each thread moves 16 bytes at a time. So kernels cut rows
 * into packs of that size, and a thread takes a whole pack. A pack that is full, adjacent and
 * aligned moves in one instruction. Any other moves an element at a time, which covers the end of a
 * row, a slice at an odd offset, and any stride. Each thread tests its own pack, so one kernel
 * serves every layout, and no launcher has a condition to get wrong. */
template <typename Element> constexpr int pack_width = 16 / sizeof(Element);

template <typename Element, int width = pack_width<Element>>
struct alignas(width * sizeof(Element)) pack {
    Element lanes[width];

    /* Reads `count` elements, at least one, that are `stride` bytes apart. The other lanes repeat
     * the last, so whatever is computed from them is harmless. */
    __device__ static pack load(const char *at, int64_t stride, int count) {
        if (moves_at_once(at, stride, count)) return *reinterpret_cast<const pack *>(at);
        pack loaded;
#pragma unroll
        for (int lane = 0; lane < width; lane++) {
            loaded.lanes[lane] = *reinterpret_cast<const Element *>(at);
            if (lane + 1 < count) at += stride;
        }
        return loaded;
    }

    __device__ void store(char *at, int64_t stride, int count) const {
        if (moves_at_once(at, stride, count)) {
            *reinterpret_cast<pack *>(at) = *this;
            return;
        }
#pragma unroll
        for (int lane = 0; lane < width; lane++)
            if (lane < count) *reinterpret_cast<Element *>(at + lane * stride) = lanes[lane];
    }

    __device__ static bool moves_at_once(const char *at, int64_t stride, int count) {
        return count == width && stride == sizeof(Element) &&
               reinterpret_cast<uintptr_t>(at) % sizeof(pack) == 0;
    }
};

} // namespace dp_gpu

#endif
