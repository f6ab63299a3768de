/* Tiles of 16-bit floats in shared memory, and their products on the tensor cores.
 *
 * A warpgroup, which is four warps, computes 64 rows of a product. Hopper's wgmma and Ampere's mma
 * leave each sum in the same register of the same thread, and take a left operand from the same
 * registers. So the kernels are written once, and only the two products here know which runs. */
#ifndef DP_CUDA_ATTENTION_TILE_CUH
#define DP_CUDA_ATTENTION_TILE_CUH

#include "cuda/attention/instructions.cuh"
#include "ops/attention/job.h"

namespace dp_gpu {

constexpr int tile_rows = 64, panel_columns = 64, warpgroup_size = 128;

__device__ inline int thread_in_warpgroup() {
    return static_cast<int>(threadIdx.x) % warpgroup_size;
}

__device__ inline int lane() {
    return static_cast<int>(threadIdx.x) % 32;
}

/* The shuffle tells the compiler that a branch on the result keeps a warp together. */
template <int warpgroups> __device__ int warpgroup() {
    if constexpr (warpgroups == 1) return 0;
    else return __shfl_sync(~0U, static_cast<int>(threadIdx.x) / warpgroup_size, 0);
}

/* A thread's part of a warpgroup's 64x64 matrix: 16 columns of each of two rows. The four threads
 * that share those rows are a quad. */
struct fragment {
    float of[32];

    __device__ static int row(int half) {
        return thread_in_warpgroup() / 32 * 16 + lane() / 4 + half * 8;
    }
    __device__ static int column(int index) {
        return index / 2 * 8 + lane() % 4 * 2 + index % 2;
    }
    __device__ float &at(int half, int index) {
        return of[index / 2 * 4 + half * 2 + index % 2];
    }

    /* Calls `visit(element, half, index)`. */
    template <typename Visitor> __device__ void for_each(Visitor visit) {
#pragma unroll
        for (int index = 0; index < 16; index++) {
            visit(at(0, index), 0, index);
            visit(at(1, index), 1, index);
        }
    }
};

__device__ inline float quad_sum(float value) {
    value += __shfl_xor_sync(~0U, value, 1);
    return value + __shfl_xor_sync(~0U, value, 2);
}

__device__ inline float quad_max(float value) {
    value = fmaxf(value, __shfl_xor_sync(~0U, value, 1));
    return fmaxf(value, __shfl_xor_sync(~0U, value, 2));
}

/* A fragment as the left operand of another product. */
template <typename Half> struct rounded_fragment {
    uint32_t pairs[16];

    __device__ explicit rounded_fragment(const fragment &wide, float scale = 1) {
#pragma unroll
        for (int i = 0; i < 16; i++)
            pairs[i] = round_pair<Half>(wide.of[2 * i] * scale, wide.of[2 * i + 1] * scale);
    }
};

/* Up to a tile of one head's rows, in global memory. */
struct head_rows {
    const dp_heads &heads;
    char *data;
    int count, columns;

    __device__ head_rows(const dp_heads &all, int batch, int head, int first, int64_t end,
                         int64_t column_count)
        : heads(all), data(dp_row_at(&all, batch, head, first)),
          count(static_cast<int>(end) - first), columns(static_cast<int>(column_count)) {}

    /* Whether every row of the tensor is whole, aligned vectors. */
    __device__ bool is_vectorised() const {
        const int64_t starts = reinterpret_cast<intptr_t>(heads.data) | heads.batch | heads.head;
        return heads.column == 2 && ((starts | heads.row | int64_t{columns} * 2) & 15) == 0;
    }
};

/* 64 rows in shared memory, as panels of 64 columns. In each row of a panel the 16-byte chunks are
 * swizzled, so that a column of chunks falls in all the banks. */
template <int panels> struct tile {
    static constexpr int row_bytes = 128, panel_bytes = tile_rows * row_bytes;
    static constexpr int bytes = panels * panel_bytes;

    char *data;

    __device__ char *at(int row, int column) const {
        return data + column / panel_columns * panel_bytes + row * row_bytes +
               ((column / 8 % 8) ^ (row % 8)) * 16 + column % 8 * 2;
    }

    template <int count> __device__ tile<count> panels_from(int first) const {
        return {data + first * panel_bytes};
    }

    /* A warpgroup starts to fill the tile. What the rows lack is zeros. */
    __device__ void load(const head_rows &from) const {
        if (from.is_vectorised()) for_each_chunk(from, copy_async);
        else
            for_each_element(from, [](uint16_t *own, const uint16_t *other, bool exists) {
                *own = exists ? *other : 0;
            });
    }

    __device__ void store(const head_rows &to) const {
        if (to.is_vectorised())
            for_each_chunk(to, [](const void *own, void *other, bool exists) {
                if (exists) *static_cast<uint4 *>(other) = *static_cast<const uint4 *>(own);
            });
        else
            for_each_element(to, [](const uint16_t *own, uint16_t *other, bool exists) {
                if (exists) *other = *own;
            });
    }

    /* Scales each of a thread's two rows, and rounds them into the tile. */
    template <typename Half>
    __device__ void write(fragment (&sums)[panels], const float (&scales)[2]) const {
#pragma unroll
        for (int i = 0; i < panels * 16; i++) {
            const int panel = i / 16, half = i % 2, index = i % 16 - half;
            char *pair = at(fragment::row(half), panel * panel_columns + fragment::column(index));
            *reinterpret_cast<uint32_t *>(pair) =
                round_pair<Half>(sums[panel].at(half, index) * scales[half],
                                 sums[panel].at(half, index + 1) * scales[half]);
        }
    }

  private:
    /* Eight threads take a row of a panel, which is a line of the cache. */
    template <typename Visitor>
    __device__ void for_each_chunk(const head_rows &rows, Visitor visit) const {
        constexpr int rows_at_once = warpgroup_size / 8;
        const int row = thread_in_warpgroup() / 8, column = thread_in_warpgroup() % 8 * 8;
        char *own = at(row, column), *other = rows.data + row * rows.heads.row + column * 2;
#pragma unroll
        for (int down = 0; down < tile_rows; down += rows_at_once) {
#pragma unroll
            for (int panel = 0; panel < panels; panel++)
                visit(own + down * row_bytes + panel * panel_bytes, other + panel * row_bytes,
                      row + down < rows.count && column + panel * panel_columns < rows.columns);
            other += rows_at_once * rows.heads.row;
        }
    }

    template <typename Visitor>
    __device__ void for_each_element(const head_rows &rows, Visitor visit) const {
        constexpr int columns = panels * panel_columns;
#pragma unroll 1
        for (int i = thread_in_warpgroup(); i < tile_rows * columns; i += warpgroup_size) {
            const int row = i / columns, column = i % columns;
            visit(reinterpret_cast<uint16_t *>(at(row, column)),
                  reinterpret_cast<uint16_t *>(rows.data + row * rows.heads.row +
                                               column * rows.heads.column),
                  row < rows.count && column < rows.columns);
        }
    }
};

/* On Hopper a product runs while its warpgroup goes on. Its sums must not be touched until
 * finish_products has covered it. */

/* Starts sums = left @ right.T. */
template <typename Half, int panels>
__device__ void start_dots(fragment &sums, tile<panels> left, tile<panels> right) {
    constexpr int steps = panels * panel_columns / 16;
    if constexpr (has_wgmma) {
        const uint64_t a = descriptor_of(left.data), b = descriptor_of(right.data);
        wgmma_fence();
        wgmma<Half, false>(sums.of, a, b);
#pragma unroll
        for (int step = 1; step < steps; step++) {
            const int offset = (step / 4 * left.panel_bytes + step % 4 * 32) / 16;
            wgmma<Half, true>(sums.of, a + offset, b + offset);
        }
        wgmma_commit();
    } else {
        sums = {};
        const int left_row = thread_in_warpgroup() / 32 * 16 + lane() % 16;
        const int right_row = lane() / 16 * 8 + lane() % 8;
#pragma unroll
        for (int step = 0; step < steps; step++) {
            uint32_t a[4], b[4];
            ldmatrix<false>(a, left.at(left_row, step * 16 + lane() / 16 * 8));
#pragma unroll
            for (int part = 0; part < 4; part++) {
                ldmatrix<false>(b, right.at(right_row, step * 16 + lane() / 8 % 2 * 8) +
                                       part * 16 * right.row_bytes);
                mma<Half>(sums.of + part * 8, a, b);
                mma<Half>(sums.of + part * 8 + 4, a, b + 2);
            }
        }
    }
}

/* Starts sums += left @ right. */
template <typename Half, int panels>
__device__ void start_product(fragment (&sums)[panels], rounded_fragment<Half> left,
                              tile<panels> right) {
    if constexpr (has_wgmma) {
        const uint64_t b = descriptor_of(right.data);
#pragma unroll
        for (uint32_t &pair : left.pairs) pin(pair);
#pragma unroll
        for (fragment &panel : sums) pin(panel.of);
        wgmma_fence();
#pragma unroll
        for (int i = 0; i < 4 * panels; i++) {
            const int step = i / panels, panel = i % panels;
            wgmma<Half>(sums[panel].of, left.pairs + step * 4,
                        b + (panel * right.panel_bytes + step * 16 * right.row_bytes) / 16);
        }
        wgmma_commit();
    } else {
#pragma unroll
        for (int i = 0; i < 16 * panels; i++) {
            const int step = i / (4 * panels), part = i % (4 * panels);
            uint32_t b[4];
            ldmatrix<true>(b, right.at(lane() % 16, part * 16 + lane() / 16 * 8) +
                                  step * 16 * right.row_bytes);
            float *c = sums[part / 4].of + part % 4 * 8;
            mma<Half>(c, left.pairs + step * 4, b);
            mma<Half>(c + 4, left.pairs + step * 4, b + 2);
        }
    }
}

/* Waits for all but the last `pending` products that were started. `sums` may then be used. */
template <int pending = 0> __device__ void finish_products(fragment &sums) {
    if constexpr (has_wgmma) {
        wgmma_wait<pending>();
        pin(sums.of);
    }
}

template <int panels> __device__ void finish_products(fragment (&sums)[panels]) {
    finish_products(sums[0]);
#pragma unroll
    for (int panel = 1; has_wgmma && panel < panels; panel++) pin(sums[panel].of);
}

/* Calls `load(index, stage)` and `compute(index, stage)` for each index below `count`, in the whole
 * block. With two stages, each load runs during the computation before. All that the block started
 * to load earlier has arrived by the first computation, and shared memory is free afterwards. */
template <int stages, typename Load, typename Compute>
__device__ void stream_tiles(int count, Load load, Compute compute) {
    for (int index = -1; index < count; index++) {
        const int next = index + 1;
        if (stages == 2 && next < count) load(next, next % stages);
        if (index >= 0) compute(index, index % stages);
        if (stages == 1 && next < count) {
            __syncthreads();
            load(next, 0);
        }
        wait_for_copies();
        __syncthreads();
    }
}

} // namespace dp_gpu

#endif
