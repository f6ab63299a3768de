/* Turns a thread's linear index into offsets in strided operands. */
#ifndef LIBDISPATCH_INTERNAL_OFFSET_CALCULATOR_CUH
#define LIBDISPATCH_INTERNAL_OFFSET_CALCULATOR_CUH

#include <libdispatch/kernel/iter.h>

namespace dp_gpu {

/* A positive divisor, prepared on the host so that the device divides by it with a multiplication
 * and a shift. A GPU has no instruction for division, and its 64-bit routine is slower than the
 * memory access that needs the quotient. The quotient is exact for every int64_t that is not
 * negative. */
struct fast_divider {
    int64_t value;
    uint64_t magic; /* 2^(64 + shift) / value, rounded up, less its leading bit */
    int shift;

    static fast_divider of(int64_t value) {
        const auto magnitude = static_cast<uint64_t>(value);
        const int shift = magnitude == 1 ? 0 : 64 - __builtin_clzll(magnitude - 1);
        const __uint128_t excess = (uint64_t{1} << shift) - magnitude;
        return {value, static_cast<uint64_t>((excess << 64) / magnitude) + 1, shift};
    }

    __device__ int64_t divide(int64_t dividend) const {
        const auto magnitude = static_cast<uint64_t>(dividend);
        return static_cast<int64_t>((__umul64hi(magnitude, magic) + magnitude) >> shift);
    }
};

/* The sizes and strides of operands that have one shape, innermost dimension first. Each row is cut
 * into vectors of `width` elements; see Note [Vectorised loads]. */
template <int operand_count, int width> struct offset_calculator {
    int64_t vector_count, row_length;
    int ndim;
    int64_t strides[DP_MAX_DIMS][operand_count];
    fast_divider sizes[DP_MAX_DIMS - 1]; /* sizes[0] counts vectors; the outermost is not needed */

    struct location {
        int64_t offsets[operand_count]; /* of the vector's first element */
        int count;                      /* of the vector's elements */
    };

    /* There is at least one dimension. `stride_of(operand, dim)` gives the strides. */
    template <typename Strides>
    static offset_calculator make(int ndim, const int64_t *sizes, Strides stride_of) {
        offset_calculator calculator = {1, sizes[0], ndim, {}, {}};
        for (int dim = 0; dim < ndim; dim++) {
            const int64_t size = dim == 0 ? dp_divide_up(sizes[0], width) : sizes[dim];
            calculator.vector_count *= size;
            if (dim + 1 < ndim && size > 0) calculator.sizes[dim] = fast_divider::of(size);
            for (int i = 0; i < operand_count; i++) calculator.strides[dim][i] = stride_of(i, dim);
        }
        return calculator;
    }

    /* `index` is below `vector_count`. A single row needs no division. */
    __device__ location find(int64_t index) const {
        const int64_t column = split_index(index, 0) * width;
        location found = {{}, static_cast<int>(dp_min_i64(row_length - column, width))};
        advance(found, 0, column);
#pragma unroll 1
        for (int dim = 1; dim < ndim; dim++) advance(found, dim, split_index(index, dim));
        return found;
    }

  private:
    /* Returns the coordinate along `dim`, and leaves the index into the outer dimensions in
     * `index`. */
    __device__ int64_t split_index(int64_t &index, int dim) const {
        const int64_t whole = index;
        if (dim + 1 == ndim) return whole;
        index = sizes[dim].divide(whole);
        return whole - index * sizes[dim].value;
    }

    __device__ void advance(location &found, int dim, int64_t steps) const {
#pragma unroll
        for (int i = 0; i < operand_count; i++) found.offsets[i] += steps * strides[dim][i];
    }
};

} // namespace dp_gpu

#endif
