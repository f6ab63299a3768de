/* Note [Tiles]
 * Threads usually take packs in the order of the output's rows. In a transposed input, each lane
 * that a warp then reads is in a different row, and most of each 32-byte sector is fetched for
 * nothing. So threads take a tile of the output at a time: a warp covers a few packs of several
 * rows, and its reads and writes fill their sectors in both directions. This changes only which
 * thread takes which pack, so it needs no shared memory, and no kernel of its own. */
#ifndef LIBDISPATCH_INTERNAL_TILES_CUH
#define LIBDISPATCH_INTERNAL_TILES_CUH

#include <libdispatch/internal/offset_calculator.cuh>
#include <libdispatch/kernel/launch.cuh>

namespace dp_gpu {

/* The order in which threads take the packs of some matrices. */
class tile_order {
    static constexpr int tile_packs = 4, tile_rows = 64, tile_size = tile_packs * tile_rows;

  public:
    /* Row by row. */
    tile_order() = default;

    /* For matrices of `its_rows` rows of `its_packs` packs. */
    tile_order(int64_t its_packs, int64_t its_rows)
        : packs(its_packs), rows(its_rows), across(divisor::of(dp_divide_up(packs, tile_packs))),
          down(divisor::of(dp_divide_up(rows, tile_rows))) {}

    /* Smaller matrices would leave most of a tile's threads idle. */
    static bool suit(int64_t packs, int64_t rows) {
        return packs >= tile_packs && rows >= tile_rows / 4;
    }

    int64_t threads_for(int64_t pack_count) const {
        return rows ? pack_count / (packs * rows) * across.value * down.value * tile_size
                    : pack_count;
    }

    /* The index of a thread's pack in row order, or INT64_MAX if it is over the edge. */
    __device__ int64_t pack_of(uint64_t thread) const {
        if (!rows) return static_cast<int64_t>(thread);
        const auto tile = static_cast<int64_t>(thread / tile_size);
        const auto place = static_cast<unsigned>(thread % tile_size);
        const int64_t band = across.quotient(tile), matrix = down.quotient(band);
        const int64_t column = (tile - band * across.value) * tile_packs + place % tile_packs;
        const int64_t row = (band - matrix * down.value) * tile_rows + place / tile_packs;
        return column < packs && row < rows ? (matrix * rows + row) * packs + column : INT64_MAX;
    }

  private:
    int64_t packs = 0, rows = 0;
    divisor across = {}, down = {};
};

} // namespace dp_gpu

#endif
