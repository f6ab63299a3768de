/* Note [Tiled transpose]
 * Threads usually take vectors in the order of the output's rows. In a transposed input, each
 * element that a warp then reads is in a different row, and most of each 32-byte sector is fetched
 * for nothing. So threads take a tile of the output at a time: a warp covers a few vectors of
 * several rows, and both its reads and its writes are coalesced. Tiling changes only which thread
 * takes which vector, so it needs no shared memory, and no kernel of its own. */
#ifndef LIBDISPATCH_INTERNAL_TILED_TRANSPOSE_CUH
#define LIBDISPATCH_INTERNAL_TILED_TRANSPOSE_CUH

#include <libdispatch/internal/offset_calculator.cuh>
#include <libdispatch/kernel/launch.cuh>

namespace dp_gpu {

/* The order in which threads take the vectors of a batch of matrices. */
class tile_order {
    static constexpr int tile_vectors = 4, tile_rows = 64, tile_size = tile_vectors * tile_rows;

  public:
    /* Row by row. */
    tile_order() = default;

    /* Tile by tile, for matrices of `row_count` rows of `vectors_per_row` vectors. */
    tile_order(int64_t vectors_per_row, int64_t row_count)
        : vectors(vectors_per_row), rows(row_count),
          tiles_x(fast_divider::of(dp_divide_up(vectors, tile_vectors))),
          tiles_y(fast_divider::of(dp_divide_up(rows, tile_rows))) {}

    /* Smaller matrices would leave most of a tile's threads idle. */
    static bool suits(int64_t vectors, int64_t rows) {
        return vectors >= tile_vectors && rows >= tile_rows / 4;
    }

    int64_t threads_for(int64_t vector_count) const {
        return rows ? vector_count / (vectors * rows) * tiles_x.value * tiles_y.value * tile_size
                    : vector_count;
    }

    /* The row-major index of a thread's vector, or INT64_MAX if the vector is outside the
     * matrix. */
    __device__ int64_t vector_index(uint64_t thread) const {
        if (!rows) return static_cast<int64_t>(thread);
        const auto tile = static_cast<int64_t>(thread / tile_size);
        const auto in_tile = static_cast<unsigned>(thread % tile_size);
        const int64_t tile_row = tiles_x.divide(tile), matrix = tiles_y.divide(tile_row);
        const int64_t column =
            (tile - tile_row * tiles_x.value) * tile_vectors + in_tile % tile_vectors;
        const int64_t row =
            (tile_row - matrix * tiles_y.value) * tile_rows + in_tile / tile_vectors;
        return column < vectors && row < rows ? (matrix * rows + row) * vectors + column
                                              : INT64_MAX;
    }

  private:
    int64_t vectors = 0, rows = 0;
    fast_divider tiles_x = {}, tiles_y = {};
};

} // namespace dp_gpu

#endif
