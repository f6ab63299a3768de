/* Warp and block reductions, for kernels in which a group of threads reduces each row.
 *
 * A block is divided into groups of one size, and each group takes a row. Loads are coalesced only
 * if neighbouring threads read neighbouring addresses. So in an inner reduction, where a row's
 * elements are adjacent in memory, the threads of a group are neighbours. In an outer reduction,
 * where the rows are adjacent to each other, the block's groups are interleaved. */
#ifndef DP_CUDA_COMMON_BLOCK_REDUCE_CUH
#define DP_CUDA_COMMON_BLOCK_REDUCE_CUH

#include <libdispatch/kernel/launch.cuh>

namespace dp_gpu {

/* How a block's threads are divided among rows, like ATen's ReduceConfig. */
class reduce_config {
    static constexpr int warp_bits = 5, warp_size = 1 << warp_bits;
    static constexpr int min_block_bits = 7, max_block_bits = 9;

  public:
    /* The largest block, which is also the size of block that the constructor chooses. */
    static constexpr int block_size = 1 << max_block_bits;

    /* For `row_count` rows of `vector_count` vectors. `is_outer` asks for interleaved groups. */
    reduce_config(int64_t row_count, int64_t vector_count, bool is_outer) {
        /* The block reduce costs about as much as loading a vector, so each thread gets several
         * vectors. */
        constexpr int vectors_per_thread = 4;
        const int64_t threads = dp_divide_up(vector_count, vectors_per_thread);
        if (is_outer) {
            /* Leave enough groups for each thread of a warp to have its own row, if there are that
             * many rows. */
            size_bits = ceil_log2(threads, block_bits - ceil_log2(row_count, warp_bits));
            spacing_bits = block_bits - size_bits;
        } else {
            /* Up to a whole warp, more threads make each load wider. */
            size_bits =
                ceil_log2(dp_max_i64(threads, dp_min_i64(vector_count, warp_size)), block_bits);
        }
    }

    /* For an inner reduction, with `threads` for each row, or as many as fit in a block. Blocks are
     * small, so that some blocks can load while others reduce. */
    static reduce_config for_inner(int64_t threads) {
        reduce_config config;
        config.size_bits = ceil_log2(threads, max_block_bits);
        config.block_bits = static_cast<int>(dp_max_i64(config.size_bits, min_block_bits));
        return config;
    }

    /* For an outer reduction of a matrix that is `vectors` wide and `rows` tall. Each group takes
     * one vector of columns. A block covers as many columns as it can while the grid still has
     * `blocks` blocks, and at least a 32-byte sector. */
    static reduce_config for_outer(int64_t vectors, int64_t rows, int64_t blocks) {
        reduce_config config;
        config.spacing_bits = 1;
        while (config.spacing_bits < warp_bits && vectors >> (config.spacing_bits + 1) >= blocks)
            config.spacing_bits++;
        config.size_bits = ceil_log2(dp_divide_up(rows, 4), max_block_bits - config.spacing_bits);
        config.block_bits =
            static_cast<int>(dp_max_i64(config.size_bits + config.spacing_bits, min_block_bits));
        config.spacing_bits = config.block_bits - config.size_bits;
        return config;
    }

    grid grid_for(dp_device device, int64_t row_count, int blocks_y = 1) const {
        return {device, blocks_for(row_count), 1 << block_bits, blocks_y};
    }

    int64_t blocks_for(int64_t row_count) const {
        return dp_divide_up(row_count, rows_per_block());
    }

    __host__ __device__ int threads_per_row() const {
        return 1 << size_bits;
    }
    __host__ __device__ int rows_per_block() const {
        return 1 << (block_bits - size_bits);
    }

    /* The largest number of a row's `count` items that one thread gets. */
    __device__ int items_per_thread(int count) const {
        return (count + threads_per_row() - 1) >> size_bits;
    }

    /* The running thread's index among the threads of its row. */
    __device__ int thread_in_row() const {
        return thread() >> spacing_bits & (threads_per_row() - 1);
    }

    /* The running thread's row. In the last block it may be past the end. */
    __device__ int64_t row() const {
        const int group = spacing_bits ? thread() & (rows_per_block() - 1) : thread() >> size_bits;
        return int64_t{blockIdx.x} * rows_per_block() + group;
    }

    /* Merges the states of a row's threads, and gives the result to each of them. Every thread of
     * the block must call it. The order of merging is fixed, so results are deterministic. */
    template <typename State, typename Merge>
    __device__ State block_reduce(State state, Merge merge) const {
        return warp_then_block_reduce(state, merge, true);
    }

    /* As block_reduce, but only the first thread of each row gets the result. */
    template <typename State, typename Merge>
    __device__ State block_reduce_to_first(State state, Merge merge) const {
        return warp_then_block_reduce(state, merge, false);
    }

  private:
    reduce_config() = default;

    template <typename State, typename Merge>
    __device__ State warp_then_block_reduce(State state, Merge merge, bool broadcasts) const {
        /* The warp reduce is a butterfly of shuffles. It is enough if the row is within one warp.
         */
        const int span = threads_per_row() << spacing_bits;
        int step = 1 << spacing_bits;
#pragma unroll 1
        for (; step < span && step < warp_size; step *= 2)
            state = merge(state, shuffle_xor(state, step));
        if (step == span) return state;

        /* The block reduce merges the warps' states through shared memory. */
        __shared__ State states[block_size];
        __syncthreads(); /* an earlier call may still be reading */
        states[thread()] = state;
        __syncthreads();
        if (!broadcasts && thread_in_row() != 0) return state;
        const State *first = &states[thread() & ~(span - step)];
        state = first[0];
#pragma unroll 4
        for (int other = step; other < span; other += step) state = merge(state, first[other]);
        return state;
    }

    /* The base-2 logarithm of `count`, rounded up, and at most `limit`. */
    static int ceil_log2(int64_t count, int limit) {
        int bits = 0;
        while (bits < limit && int64_t{1} << bits < count) bits++;
        return bits;
    }

    __device__ static int thread() {
        return static_cast<int>(threadIdx.x);
    }

    /* Returns the state of the lane whose index differs from this lane's in the bit `step`. */
    template <typename State> __device__ static State shuffle_xor(State state, int step) {
        uint32_t words[sizeof(State) / sizeof(uint32_t)];
        static_assert(sizeof words == sizeof state);
        memcpy(words, &state, sizeof state);
        for (uint32_t &word : words) word = __shfl_xor_sync(~0U, word, step);
        memcpy(&state, words, sizeof state);
        return state;
    }

    int block_bits = max_block_bits;
    int size_bits = 0;
    int spacing_bits = 0; /* a row's threads are 2^spacing_bits apart */
};

/* Several sums that are reduced together. */
template <typename Number, int count> struct sums {
    Number of[count];

    template <typename Other> __device__ sums operator+(const sums<Other, count> &other) const {
        sums total;
#pragma unroll
        for (int i = 0; i < count; i++) total.of[i] = of[i] + static_cast<Number>(other.of[i]);
        return total;
    }
};

struct plus {
    template <typename Number> __device__ Number operator()(Number a, Number b) const {
        return a + b;
    }
};

} // namespace dp_gpu

#endif
