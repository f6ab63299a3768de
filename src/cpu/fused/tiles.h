/* Runs a fused call's passes over a few rows, a block of columns at a time; see Note [Passes].
 *
 * A slot is the operand's own memory if that has the slot's dtype, and otherwise a buffer. A buffer
 * that only one pass uses holds a block, and stays in the L1 cache. A buffer that is kept for a
 * later pass holds whole rows. */
#ifndef DP_CPU_FUSED_TILES_H
#define DP_CPU_FUSED_TILES_H

#include "cpu/fused/steps.h"

enum { DP_BLOCK_COLUMNS = 4096 };

/* Where a slot is. */
typedef struct dp_binding {
    const dp_fused_operand *operand; /* whose memory it is, or NULL for a buffer */
    int64_t offset, pitch;           /* of its buffer */
    dp_dtype dtype;
    bool is_kept, is_zero;
    int64_t totals; /* the offset of the running totals, if it is a reduction's result */
    const dp_reducer_loops *reducer;
} dp_binding;

/* What all the threads of a call share. */
typedef struct dp_tiling {
    const dp_fused_call *call;
    int64_t rows;                 /* the most in a tile */
    int64_t width;                /* the columns of one task */
    size_t own_bytes, kept_bytes; /* of the buffers that hold blocks, and of those that are kept */
    int64_t sums[DP_MAX_FUSED_RESULTS]; /* the offset of an accumulating result's kept sums */
    dp_binding slots[DP_MAX_SLOTS];
    bool has_rolls;
    dp_reducer_loops reducers[3][2]; /* sum, amax and amin, of floats and of integers */
} dp_tiling;

/* One thread's place in the call. */
typedef struct dp_cursor {
    const dp_tiling *tiling;
    char *own, *kept;
    int64_t first_column; /* the column that kept buffers start at */
    int64_t loads[DP_MAX_LOADS], results[DP_MAX_FUSED_RESULTS]; /* offsets of the first row */
    dp_tile tile;
} dp_cursor;

void dp_plan_tiles(dp_tiling *tiling, const dp_fused_call *call, int64_t width);

/* Moves to the tile that starts at `row`, and has at most `most_rows`. */
void dp_seek_row(dp_cursor *cursor, int64_t row, int64_t most_rows);

/* Runs the steps from `first` to the end of their pass, and returns the step after them. An even
 * pass ignores the columns, but stores only if `begin` is 0. An odd pass leaves its reductions in
 * their running totals. */
const dp_step *dp_run_pass(dp_cursor *cursor, const dp_step *first, int64_t begin, int64_t end);

static inline dp_number *dp_totals_of(const dp_cursor *cursor, const dp_step *reduction) {
    return (dp_number *)(cursor->own + cursor->tiling->slots[reduction->target].totals);
}

/* Puts the totals of the reductions among some steps in their slots. */
void dp_finish_totals(dp_cursor *cursor, const dp_step *first, const dp_step *end);

#endif
