/* A kernel that only moves elements needs their size, and not their dtype. */
#ifndef DP_CUDA_COMMON_BITS_CUH
#define DP_CUDA_COMMON_BITS_CUH

#include <libdispatch/internal/element.cuh>

namespace dp_gpu {

/* Returns `visitor(Bits())` for the unsigned integer type with the size of `dtype`. */
template <typename Visitor> dp_status visit_bits(dp_dtype dtype, Visitor visitor) {
    switch (dp_element_size(dtype)) {
    case 1: return visitor(uint8_t());
    case 2: return visitor(uint16_t());
    case 4: return visitor(uint32_t());
    default: return visitor(uint64_t());
    }
}

} // namespace dp_gpu

#endif
