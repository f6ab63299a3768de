/* Threads that reduce a row together.
 *
 * A block is divided into teams of one size, and each team takes a row. Neighbouring threads have
 * to read neighbouring addresses. So where a row's elements are closest in memory, the members of a
 * team are neighbours; where rows are closest to each other, the block's teams are interleaved. */
#ifndef DP_CUDA_COMMON_ROW_REDUCE_CUH
#define DP_CUDA_COMMON_ROW_REDUCE_CUH

#include <libdispatch/kernel/launch.cuh>

namespace dp_gpu {

class teams {
    static constexpr int warp_bits = 5, warp_size = 1 << warp_bits;
    static constexpr int least_block_bits = 7, most_block_bits = 9;

  public:
    /* The most threads in a block, and the number that the constructor gives it. */
    static constexpr int block_size = 1 << most_block_bits;

    /* For `row_count` rows of `pack_count` packs. */
    teams(int64_t row_count, int64_t pack_count, bool interleaved) {
        /* Meeting costs about as much as reading a pack, so each member gets several. */
        constexpr int packs_per_member = 4;
        const int64_t members = dp_divide_up(pack_count, packs_per_member);
        if (interleaved) {
            /* Leave enough teams for each thread of a warp to have a row, if there are as many. */
            size_bits = bits_for(members, block_bits - bits_for(row_count, warp_bits));
            spacing_bits = block_bits - size_bits;
        } else {
            /* Up to a whole warp, more members make each read wider. */
            size_bits =
                bits_for(dp_max_i64(members, dp_min_i64(pack_count, warp_size)), block_bits);
        }
    }

    /* Teams of neighbours, with `members` or as many as fit. Blocks are small, so that some can
     * load while others meet. */
    static teams of_neighbours(int64_t members) {
        teams made;
        made.size_bits = bits_for(members, most_block_bits);
        made.block_bits = static_cast<int>(dp_max_i64(made.size_bits, least_block_bits));
        return made;
    }

    /* Interleaved teams, each for a pack of columns in a matrix that is `packs` wide and `rows`
     * tall. A block's strip of columns is as wide as leaves `blocks` of them, but at least a
     * sector. */
    static teams across(int64_t packs, int64_t rows, int64_t blocks) {
        teams made;
        made.spacing_bits = 1;
        while (made.spacing_bits < warp_bits && packs >> (made.spacing_bits + 1) >= blocks)
            made.spacing_bits++;
        made.size_bits = bits_for(dp_divide_up(rows, 4), most_block_bits - made.spacing_bits);
        made.block_bits =
            static_cast<int>(dp_max_i64(made.size_bits + made.spacing_bits, least_block_bits));
        made.spacing_bits = made.block_bits - made.size_bits;
        return made;
    }

    grid grid_for(dp_device device, int64_t row_count, int layers = 1) const {
        return {device, blocks_for(row_count), 1 << block_bits, layers};
    }

    int64_t blocks_for(int64_t row_count) const {
        return dp_divide_up(row_count, per_block());
    }

    __host__ __device__ int size() const {
        return 1 << size_bits;
    }
    __host__ __device__ int per_block() const {
        return 1 << (block_bits - size_bits);
    }

    /* The most that a member gets of so many items. */
    __device__ int share_of(int count) const {
        return (count + size() - 1) >> size_bits;
    }

    /* The running thread's place in its team. */
    __device__ int member() const {
        return thread() >> spacing_bits & (size() - 1);
    }

    /* The row of the running thread's team. In the last block it may be past the end. */
    __device__ int64_t row() const {
        const int team = spacing_bits ? thread() & (per_block() - 1) : thread() >> size_bits;
        return int64_t{blockIdx.x} * per_block() + team;
    }

    /* Merges the states of a team's members, and gives the result to each. Every thread of the
     * block calls it. The order of merging is fixed, so results repeat exactly. */
    template <typename State, typename Merge>
    __device__ State reduce(State state, Merge merge) const {
        return meet(state, merge, true);
    }

    /* Likewise, but only the first member gets the result. */
    template <typename State, typename Merge>
    __device__ State collect(State state, Merge merge) const {
        return meet(state, merge, false);
    }

  private:
    teams() = default;

    /* Members in one warp exchange registers, and then the warps meet in shared memory. */
    template <typename State, typename Merge>
    __device__ State meet(State state, Merge merge, bool tells_all) const {
        const int span = size() << spacing_bits;
        int step = 1 << spacing_bits;
#pragma unroll 1
        for (; step < span && step < warp_size; step *= 2) state = merge(state, swap(state, step));
        if (step == span) return state;

        __shared__ State states[block_size];
        __syncthreads(); /* an earlier call may still be reading */
        states[thread()] = state;
        __syncthreads();
        if (!tells_all && member() != 0) return state;
        const State *first = &states[thread() & ~(span - step)];
        state = first[0];
#pragma unroll 4
        for (int other = step; other < span; other += step) state = merge(state, first[other]);
        return state;
    }

    /* The least power of two that covers `count`, as an exponent of at most `limit`. */
    static int bits_for(int64_t count, int limit) {
        int bits = 0;
        while (bits < limit && int64_t{1} << bits < count) bits++;
        return bits;
    }

    __device__ static int thread() {
        return static_cast<int>(threadIdx.x);
    }

    /* The state of the thread in this warp whose number differs in the bit `step`. */
    template <typename State> __device__ static State swap(State state, int step) {
        uint32_t words[sizeof(State) / sizeof(uint32_t)];
        static_assert(sizeof words == sizeof state);
        memcpy(words, &state, sizeof state);
        for (uint32_t &word : words) word = __shfl_xor_sync(~0U, word, step);
        memcpy(&state, words, sizeof state);
        return state;
    }

    int block_bits = most_block_bits;
    int size_bits = 0;
    int spacing_bits = 0; /* members of a team are 2^spacing_bits threads apart */
};

/* Several sums that are taken at once. */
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
