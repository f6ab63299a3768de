/* Dtypes as C++ types, and packs of their elements. */
#ifndef LIBDISPATCH_INTERNAL_ELEMENT_CUH
#define LIBDISPATCH_INTERNAL_ELEMENT_CUH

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

/* Two of either in one register. Since Ampere that is one instruction too. */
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
        return load_lanes(at, stride, count);
    }

    __device__ static pack load_lanes(const char *at, int64_t stride, int count) {
        pack loaded;
#pragma unroll
        for (int lane = 0; lane < width; lane++) {
            loaded.lanes[lane] = *reinterpret_cast<const Element *>(at);
            if (lane + 1 < count) at += stride;
        }
        return loaded;
    }

    __device__ void store(char *at, int64_t stride, int count) const {
        if (moves_at_once(at, stride, count)) *reinterpret_cast<pack *>(at) = *this;
        else store_lanes(at, stride, count);
    }

    __device__ void store_lanes(char *at, int64_t stride, int count) const {
#pragma unroll
        for (int lane = 0; lane < width; lane++)
            if (lane < count) *reinterpret_cast<Element *>(at + lane * stride) = lanes[lane];
    }

    __host__ __device__ static bool moves_at_once(const char *at, int64_t stride, int count) {
        return count == width && stride == sizeof(Element) &&
               reinterpret_cast<uintptr_t>(at) % sizeof(pack) == 0;
    }
};

/* A pack as it arrives from memory, in whole registers. Taking narrow lanes out of those waits for
 * the load, so a thread that reads several packs loads them all in this form first. */
template <typename Element, int width = pack_width<Element>>
struct alignas(pack<Element, width>) raw_pack {
    using unpacked = pack<Element, width>;
    using word =
        std::conditional_t<sizeof(Element) < 4 && sizeof(unpacked) >= 4, uint32_t, Element>;

    word words[sizeof(unpacked) / sizeof(word)];

    /* For a pack that moves at once. */
    __device__ static raw_pack load(const void *at) {
        return *static_cast<const raw_pack *>(at);
    }

    __device__ static raw_pack of(const unpacked &lanes) {
        raw_pack raw;
        memcpy(&raw, &lanes, sizeof raw);
        return raw;
    }

    /* Converts each number. */
    template <typename Number> __device__ static raw_pack of(const Number (&numbers)[width]) {
        if constexpr (std::is_same_v<Number, float> && std::is_class_v<Element>) {
            raw_pack raw;
#pragma unroll
            for (int i = 0; i < width / 2; i++)
                raw.words[i] = round_pair<Element>(numbers[2 * i], numbers[2 * i + 1]);
            return raw;
        } else {
            unpacked converted;
#pragma unroll
            for (int lane = 0; lane < width; lane++) converted.lanes[lane] = Element(numbers[lane]);
            return of(converted);
        }
    }

    __device__ unpacked unpack() const {
        unpacked lanes;
        memcpy(&lanes, this, sizeof lanes);
        return lanes;
    }
};

} // namespace dp_gpu

#endif
