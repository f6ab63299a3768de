/* Elements that are only moved need no more of a type than its size. */
#ifndef DP_CUDA_COMMON_BITS_CUH
#define DP_CUDA_COMMON_BITS_CUH

#include <libdispatch/internal/element.cuh>

namespace dp_gpu {

/* As visit_dtype, with the unsigned integer that is as large. */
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
