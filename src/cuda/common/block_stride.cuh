/* For kernels that make several passes over each row with a block-stride loop. Passes after the
 * first read from the cache, unless the row is very long. Nothing is kept in registers between
 * passes, so a row may have any length. */
#ifndef DP_CUDA_COMMON_BLOCK_STRIDE_CUH
#define DP_CUDA_COMMON_BLOCK_STRIDE_CUH

#include "cuda/common/block_reduce.cuh"
#include "ops/softmax/softmax.h"
#include <libdispatch/internal/aligned_vector.cuh>

namespace dp_gpu {

/* The width of a vector where two types are read or written side by side. */
template <typename A, typename B>
constexpr int common_width = vector_width<std::conditional_t<(sizeof(A) > sizeof(B)), A, B>>;

template <typename Element, int width = vector_width<Element>>
__device__ aligned_vector<Element, width> splat(float value) {
    aligned_vector<Element, width> vector;
#pragma unroll
    for (Element &element : vector.elements) element = Element(value);
    return vector;
}

/* The part of a row that one vector holds. */
template <int width> struct row_chunk {
    int64_t first, stride; /* in elements */
    int64_t column;
    int count;

    template <typename Element>
    __device__ aligned_vector<Element, width> load(const Element *tensor) const {
        const auto *at = reinterpret_cast<const char *>(tensor + first);
        return aligned_vector<Element, width>::load(at, stride * sizeof(Element), count);
    }

    /* Loads from a 1-D parameter, such as a weight, that is broadcast to every row. If the
     * parameter is NULL, every element is `absent`. */
    template <typename Element>
    __device__ aligned_vector<Element, width> load_broadcast(const Element *parameter,
                                                             float absent) const {
        if (parameter) return row_chunk{column, 1, column, count}.load(parameter);
        return splat<Element, width>(absent);
    }

    /* Stores `value_of(j)` as element j of the chunk. */
    template <typename Element, typename Values>
    __device__ void store(Element *tensor, Values value_of) const {
        aligned_vector<Element, width> values;
#pragma unroll
        for (int j = 0; j < width; j++) values.elements[j] = Element(value_of(j));
        values.store(reinterpret_cast<char *>(tensor + first), stride * sizeof(Element), count);
    }
};

/* One thread's loop over its row, in chunks of `width` elements. It serves any tensors that have
 * the same layout. */
template <int width> class block_stride_loop {
  public:
    __device__ block_stride_loop(const dp_lines &rows, const reduce_config &row_config)
        : config(row_config), inner(rows.inner) {
        pdl_wait();
        if (config.row() >= rows.outer * rows.inner) return;
        start = inner == 1 ? config.row() * rows.length : dp_line_start(&rows, config.row());
        length = rows.length;
    }

    /* True for one thread of each row. */
    __device__ bool is_first_thread() const {
        return length > 0 && config.thread_in_row() == 0;
    }

    template <typename Visitor> __device__ void for_each(Visitor visitor) const {
        for (int64_t column = config.thread_in_row() * width; column < length;
             column += config.threads_per_row() * width)
            visitor(row_chunk<width>{start + column * inner, inner, column,
                                     static_cast<int>(dp_min_i64(length - column, width))});
    }

    /* Sums over the whole row. `terms_of(chunk)` loads what it needs, and returns a function from
     * an index in the chunk to the terms there. Every thread of the block must call it. */
    template <typename Number, int count, typename Terms>
    __device__ sums<Number, count> sum(Terms terms_of) const {
        sums<double, count> total = {};
        for_each([&](auto chunk) {
            const auto terms = terms_of(chunk);
            sums<Number, count> part = {};
#pragma unroll
            for (int j = 0; j < width; j++)
                if (j < chunk.count) part = part + terms(j);
            total = total + part;
        });
        return config.block_reduce(sums<Number, count>{} + total, plus());
    }

  private:
    reduce_config config;
    int64_t inner, start = 0, length = 0;
};

/* Launches `kernel(arguments..., rows, config)`. There is at least one row. The kernel must
 * construct its block_stride_loop before it touches memory; see Note [PDL]. */
template <int width, typename Kernel, typename... Arguments>
dp_status launch_block_stride(Kernel kernel, dp_device device, dp_lines rows,
                              Arguments... arguments) {
    const reduce_config config(rows.inner, dp_divide_up(rows.length, width), rows.inner > 1);
    const grid shape = {device, config.blocks_for(rows.outer * rows.inner),
                        reduce_config::block_size};
    return DP_CUDA_CHECK(launch(kernel, shape.with_pdl(), arguments..., rows, config));
}

/* Returns `visitor(Wide(), Narrow())`. `wide` is either `narrow` or its compute dtype. */
template <typename Visitor>
dp_status visit_mixed_precision(dp_dtype wide, dp_dtype narrow, Visitor visitor) {
    return visit_floating(narrow, [&](auto element) {
        if (wide == narrow) return visitor(element, element);
        return visitor(compute_t<decltype(element)>(), element);
    });
}

/* NULL for DP_NONE, and for a tensor without elements. */
template <typename Element> Element *elements_of(const dp_tensor *tensor) {
    if (tensor == DP_NONE || tensor->impl->numel == 0) return nullptr;
    return reinterpret_cast<Element *>(tensor->impl->data);
}

} // namespace dp_gpu

#endif
