/* From a thread's number to its place in some strided operands. */
#ifndef LIBDISPATCH_INTERNAL_OFFSET_CALCULATOR_CUH
#define LIBDISPATCH_INTERNAL_OFFSET_CALCULATOR_CUH

#include <libdispatch/kernel/iter.h>

namespace dp_gpu {

/* A positive number, prepared on the host so that the device divides by it with a multiplication
 * and a shift. A GPU has no instruction for division, and its routine for 64 bits is slower than
 * the memory that it would index. The quotient is exact for every int64_t that is not negative. */
struct divisor {
    int64_t value;
    uint64_t reciprocal; /* 2^(64 + shift) / value, rounded up, less its leading bit */
    int shift;

    static divisor of(int64_t value) {
        const auto magnitude = static_cast<uint64_t>(value);
        const int shift = magnitude == 1 ? 0 : 64 - __builtin_clzll(magnitude - 1);
        const __uint128_t excess = (uint64_t{1} << shift) - magnitude;
        return {value, static_cast<uint64_t>((excess << 64) / magnitude) + 1, shift};
    }

    __device__ int64_t quotient(int64_t dividend) const {
        const auto magnitude = static_cast<uint64_t>(dividend);
        return static_cast<int64_t>((__umul64hi(magnitude, reciprocal) + magnitude) >> shift);
    }
};

/* The dimensions that some operands share, innermost first, with each row cut into packs of `width`
 * elements; see Note [Packs]. */
template <int operand_count, int width> struct walk {
    int64_t pack_count, row_length;
    int ndim;
    int64_t strides[DP_MAX_DIMS][operand_count];
    divisor sizes[DP_MAX_DIMS - 1]; /* the first counts packs; the outermost is not needed */

    struct place {
        int64_t offsets[operand_count]; /* of the pack's first element */
        int count;                      /* of its elements */
    };

    /* There is at least one dimension. `stride_of(operand, dim)` gives the strides. */
    template <typename Strides>
    static walk over(int ndim, const int64_t *sizes, Strides stride_of) {
        walk made = {1, sizes[0], ndim, {}, {}};
        for (int dim = 0; dim < ndim; dim++) {
            const int64_t size = dim == 0 ? dp_divide_up(sizes[0], width) : sizes[dim];
            made.pack_count *= size;
            if (dim + 1 < ndim && size > 0) made.sizes[dim] = divisor::of(size);
            for (int i = 0; i < operand_count; i++) made.strides[dim][i] = stride_of(i, dim);
        }
        return made;
    }

    /* For an index below `pack_count`. A single row takes no division. */
    __device__ place find(int64_t index) const {
        const int64_t column = take(index, 0) * width;
        place found = {{}, static_cast<int>(dp_min_i64(row_length - column, width))};
        advance(found, 0, column);
#pragma unroll 1
        for (int dim = 1; dim < ndim; dim++) advance(found, dim, take(index, dim));
        return found;
    }

  private:
    /* Splits the position along `dim` off an index. */
    __device__ int64_t take(int64_t &index, int dim) const {
        const int64_t whole = index;
        if (dim + 1 == ndim) return whole;
        index = sizes[dim].quotient(whole);
        return whole - index * sizes[dim].value;
    }

    __device__ void advance(place &found, int dim, int64_t steps) const {
#pragma unroll
        for (int i = 0; i < operand_count; i++) found.offsets[i] += steps * strides[dim][i];
    }
};

} // namespace dp_gpu

#endif
