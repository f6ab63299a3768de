/* What a fused kernel is given, and the general way to reach an operand. See ../fused.cuh. */
#ifndef LIBDISPATCH_INTERNAL_FUSED_OPERAND_CUH
#define LIBDISPATCH_INTERNAL_FUSED_OPERAND_CUH

#include <libdispatch/internal/aligned_vector.cuh>
#include <libdispatch/internal/cuda_fault.h>
#include <libdispatch/internal/fused.h>
#include <libdispatch/internal/offset_calculator.cuh>

namespace dp_gpu {
namespace fused {

constexpr int warp_size = 32, team_shift = 20;
constexpr int near_dims = 3; /* whose indices a thread keeps, in 32 bits */

/* How an operand moves. All but the first are aligned, and move inline. */
enum class access : int {
    general,
    absent,
    native,   /* in the type that the kernel is compiled for */
    wide,     /* float32, in a kernel for 16-bit floats */
    bytes,    /* int8, uint8 or bool */
    repeated, /* one element for each row */
};

/* A dp_fused_operand. */
struct operand {
    char *data;
    uint32_t near_strides[near_dims];
    access how;
    int64_t step, shift, chunk_stride;
    int64_t strides[DP_MAX_DIMS - 1];
    dp_dtype dtype;
    int accumulates;
    int shared_index; /* of its sums in shared memory, or -1 */
};

/* A team takes one segment of the columns of one chunk of one span of the rows. */
struct division {
    int64_t length, segment_length, span, team_count;
    fast_divider segments, chunks, sizes[DP_MAX_DIMS - 2];
    struct {
        uint32_t value, magic, shift; /* a fast_divider for dividends below 2^31 */
    } near_sizes[near_dims - 1];
    int ndim, team_size, teams_per_block, chunk_rows;
    uint32_t team_magic; /* 2^team_shift / team_size, rounded up */
    uint32_t wanted, are_floats;
    int is_far; /* the near dimensions do not describe the rows */
    int is_empty, is_f16;
    int only_pass;     /* that this launch runs, or -1 */
    dp_number *totals; /* then each segment's, for each row and reduction */
    dp_random_state random;
    const dp_random_state *random_origin;
    int64_t blocks_per_draw;
    dp_cuda_fault_record *fault;
    const char *name;
};

template <typename Program> struct parameters {
    division work;
    operand loads[Program::load_count ? Program::load_count : 1], results[Program::result_count];
    dp_number uniforms[Program::uniform_count + 1];
};

__device__ __noinline__ inline int64_t far_offset(const division &work, const operand &of,
                                                  int64_t row) {
    int64_t offset = 0;
#pragma unroll 1
    for (int dim = 0; dim + 1 < work.ndim; dim++) {
        const int64_t outer = work.sizes[dim].divide(row);
        offset += (row - outer * work.sizes[dim].value) * of.strides[dim];
        row = outer;
    }
    return offset + row * of.strides[work.ndim - 1];
}

template <typename Number> __device__ Number load_one(const char *at, dp_dtype dtype) {
    if (dtype == DP_F32) return static_cast<Number>(*reinterpret_cast<const float *>(at));
    return dp_is_floating(dtype) ? static_cast<Number>(dp_load_real(at, dtype))
                                 : static_cast<Number>(dp_load_integer(at, dtype));
}

template <typename Number> __device__ void store_one(char *at, dp_dtype dtype, Number value) {
    if constexpr (std::is_integral_v<Number>) dp_store_integer(at, dtype, value);
    else if (dtype == DP_F32) *reinterpret_cast<float *>(at) = static_cast<float>(value);
    else dp_store_real(at, dtype, value);
}

/* The functions that are not inlined are the general kernel's, which they keep small. */

template <typename Number> __device__ __noinline__ Number load_any(const char *at, dp_dtype dtype) {
    return load_one<Number>(at, dtype);
}

template <typename Number>
__device__ __noinline__ void store_any(char *at, dp_dtype dtype, Number value) {
    store_one(at, dtype, value);
}

template <typename Number, int width> struct numbers { Number of[width]; };

/* Of the elements that fit in 16 bytes, or fewer. */
template <typename Stored, int width>
using piece = aligned_vector<Stored, (width < vector_width<Stored> ? width : vector_width<Stored>)>;

template <typename Stored, typename Number, int width>
__device__ numbers<Number, width> load_as(const char *at, int count) {
    constexpr int length = sizeof(piece<Stored, width>) / sizeof(Stored);
    piece<Stored, width> pieces[width / length] = {};
#pragma unroll
    for (int i = 0; i < width; i += length)
        if (i < count)
            pieces[i / length] = piece<Stored, width>::load(at + i * sizeof(Stored), sizeof(Stored),
                                                            min(count - i, length));
    numbers<Number, width> loaded;
#pragma unroll
    for (int i = 0; i < width; i++)
        loaded.of[i] = static_cast<Number>(pieces[i / length].elements[i % length]);
    return loaded;
}

/* Up to `count` elements from `column` on, wrapping round at the end of the row. */
template <typename Number, int width>
__device__ __noinline__ numbers<Number, width>
load_vector(const operand &from, const char *row, int64_t column, int64_t length, int count) {
    numbers<Number, width> loaded = {};
    if (count <= 0) return loaded;
    const char *at = row + column * from.step;
    if (from.step && column + min(count, width) <= length) {
        if constexpr (std::is_same_v<Number, float>) {
            if (from.dtype == DP_F32) return load_as<float, Number, width>(at, count);
            if (from.dtype == DP_BF16) return load_as<bf16, Number, width>(at, count);
            if (from.dtype == DP_F16) return load_as<f16, Number, width>(at, count);
        }
        if constexpr (!std::is_same_v<Number, double>) {
            if (from.dtype == DP_I8) return load_as<int8_t, Number, width>(at, count);
            if (from.dtype == DP_U8) return load_as<uint8_t, Number, width>(at, count);
        }
        if constexpr (std::is_same_v<Number, float>) {
            if (from.dtype == DP_BOOL) {
                loaded = load_as<uint8_t, Number, width>(at, count);
#pragma unroll
                for (int i = 0; i < width; i++) loaded.of[i] = fminf(loaded.of[i], 1);
                return loaded;
            }
        }
    }
    loaded.of[0] = load_any<Number>(at, from.dtype);
#pragma unroll
    for (int i = 1; i < width; i++) {
        column = column + 1 == length ? 0 : column + 1;
        loaded.of[i] = from.step && i < count
                           ? load_any<Number>(row + column * from.step, from.dtype)
                           : loaded.of[0];
    }
    return loaded;
}

template <typename Stored, typename Number, int width>
__device__ void store_as(char *at, const numbers<Number, width> &values, int count) {
    constexpr int length = sizeof(piece<Stored, width>) / sizeof(Stored);
#pragma unroll
    for (int i = 0; i < width; i += length) {
        piece<Stored, width> part;
#pragma unroll
        for (int j = 0; j < length; j++) part.elements[j] = Stored(values.of[i + j]);
        part.store(at + i * sizeof(Stored), sizeof(Stored), min(count - i, length));
    }
}

template <typename Number, int width>
__device__ __noinline__ void store_vector(char *at, dp_dtype dtype, numbers<Number, width> values,
                                          int count) {
    if constexpr (std::is_same_v<Number, float>) {
        if (dtype == DP_F32) return store_as<float>(at, values, count);
        if (dtype == DP_BF16) return store_as<bf16>(at, values, count);
        if (dtype == DP_F16) return store_as<f16>(at, values, count);
    }
#pragma unroll
    for (int i = 0; i < width; i++)
        if (i < count) store_any(at + i * dp_element_size(dtype), dtype, values.of[i]);
}

/* Adds to sums that are one thread's alone, or starts them. */
template <typename Number, int width>
__device__ __noinline__ void add_vector(char *at, numbers<Number, width> values, int count,
                                        bool is_first) {
    if (!is_first) {
        const numbers<Number, width> sums = load_as<Number, Number, width>(at, count);
#pragma unroll
        for (int i = 0; i < width; i++) values.of[i] += sums.of[i];
    }
    store_as<Number>(at, values, count);
}

} // namespace fused
} // namespace dp_gpu

#endif
