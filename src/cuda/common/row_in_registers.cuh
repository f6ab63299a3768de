/* For kernels that keep each row in the registers of a group of threads. The row is read once, with
 * all of a thread's loads in flight together, and nothing is computed twice. Rows that are too
 * long, or are not made of full and aligned vectors, are left to block_stride.cuh. */
#ifndef DP_CUDA_COMMON_ROW_IN_REGISTERS_CUH
#define DP_CUDA_COMMON_ROW_IN_REGISTERS_CUH

#include "cuda/common/block_reduce.cuh"
#include "ops/softmax/softmax.h"
#include <initializer_list>
#include <libdispatch/internal/aligned_vector.cuh>

namespace dp_gpu {

constexpr int vectors_per_cache_line = 8;

/* Each thread keeps at most 32 numbers in registers. */
template <int width> constexpr int max_vectors_per_thread = width == 8 ? 4 : 8;

/* `tensors` are all the tensors that the kernel reads or writes in vectors. Any may be NULL. */
template <int width>
bool fits_in_registers(dp_lines rows, std::initializer_list<const void *> tensors) {
    for (const void *tensor : tensors)
        if (reinterpret_cast<uintptr_t>(tensor) % 16 != 0) return false;
    return rows.inner == 1 && rows.length % width == 0 &&
           rows.length / width <= max_vectors_per_thread<width> * reduce_config::block_size;
}

/* Launches `kernel(arguments..., rows, config)`. The kernel must construct its row_in_registers
 * before it touches memory; see Note [PDL]. */
template <int width, typename Kernel, typename... Arguments>
dp_status launch_rows_in_registers(Kernel kernel, dp_device device, dp_lines rows,
                                   Arguments... arguments) {
    const int64_t vectors = rows.length / width;
    /* A row gets more threads than its length needs, if it takes more to read a whole cache line or
     * to fill the device. */
    constexpr int64_t enough_threads = 1 << 16;
    const int64_t wanted =
        dp_min_i64(vectors, dp_max_i64(vectors_per_cache_line, enough_threads / rows.outer));
    const reduce_config config = reduce_config::for_inner(
        dp_max_i64(dp_divide_up(vectors, max_vectors_per_thread<width>), wanted));
    return DP_CUDA_CHECK(
        launch(kernel, config.grid_for(device, rows.outer).with_pdl(), arguments..., rows, config));
}

/* One thread's part of a row, in the compute type. Eight neighbouring threads take a segment of the
 * row, a cache line at a time, so a thread's vectors are a constant distance apart and need only
 * one base address. */
template <typename Element, int width> class row_in_registers {
    static constexpr int max_vectors = max_vectors_per_thread<width>,
                         step = vectors_per_cache_line * width;

  public:
    using Number = compute_t<Element>;
    using numbers = Number[width];

    /* Vectors that start at column `visible` or later are not read, and hold zeros. */
    __device__ row_in_registers(const Element *tensor, const dp_lines &rows,
                                const reduce_config &config, int visible) {
        const int length = config.row() < rows.outer ? static_cast<int>(rows.length) : 0;
        const int segment = config.items_per_thread(length / width) * step;
        const int segment_start = config.thread_in_row() / vectors_per_cache_line * segment;
        first = segment_start + config.thread_in_row() % vectors_per_cache_line * width;
        end = min(length, segment_start + segment);
        start = config.row() * rows.length + first;

        raw_vector<Element, width> raw[max_vectors] = {};
        const Element *source = tensor + start;
        pdl_wait();
#pragma unroll
        for (int i = 0; i < max_vectors; i++)
            if (i * step < min(end, visible) - first) raw[i] = raw[i].load(source + i * step);
#pragma unroll
        for (int i = 0; i < max_vectors; i++)
#pragma unroll
            for (int j = 0; j < width; j++) values[i][j] = raw[i].unpack().elements[j];
    }

    /* True for one thread of each row. */
    __device__ bool is_first_thread() const {
        return end > 0 && first == 0;
    }

    __device__ void subtract(Number amount) {
#pragma unroll
        for (numbers &each : values)
#pragma unroll
            for (Number &value : each) value -= amount;
    }

    /* Calls `visitor(numbers, column)` for each of the thread's vectors. The visitor may change the
     * numbers. */
    template <typename Visitor> __device__ void for_each(Visitor visitor) {
#pragma unroll
        for (int i = 0; i < max_vectors; i++)
            if (i * step < end - first) visitor(values[i], int64_t{first} + i * step);
    }

    /* The same, with the matching numbers of another row as the second argument. */
    template <typename Visitor>
    __device__ void for_each_with(row_in_registers &other, Visitor visitor) {
#pragma unroll
        for (int i = 0; i < max_vectors; i++)
            if (i * step < end - first)
                visitor(values[i], other.values[i], int64_t{first} + i * step);
    }

    /* Stores `value_of(j)` as element j of the vector at `column`, in a tensor that has the input's
     * layout. */
    template <typename Output, typename Values>
    __device__ void store(Output *tensor, int64_t column, Values value_of) const {
        numbers results;
#pragma unroll
        for (int j = 0; j < width; j++) results[j] = value_of(j);
        using raw = raw_vector<Output, width>;
        *reinterpret_cast<raw *>(tensor + start + (column - first)) = raw::of(results);
    }

  private:
    numbers values[max_vectors];
    int64_t start;  /* the offset of the thread's first vector in the tensor */
    int first, end; /* columns */
};

} // namespace dp_gpu

#endif
