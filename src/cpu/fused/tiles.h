/* Runs a fused call's passes over a few rows, a block of columns at a time; see Note [Passes].
 *
 * A slot is the operand's own memory if that has the slot's dtype, and otherwise a buffer. A buffer
 * that only one pass uses holds a block, and stays in the L1 cache. A buffer that is kept for a
 * later pass holds whole rows. */
#ifndef DP_CPU_FUSED_TILES_H
#define DP_CPU_FUSED_TILES_H

#include "cpu/fused/steps.h"

enum {
    DP_BLOCK_COLUMNS = 4096,
    /* A total may have a loop and a step, and a result two stores. */
    DP_MAX_STEPS = 2 * DP_MAX_SLOTS + 2 * DP_MAX_FUSED_RESULTS + 1,
};

typedef enum dp_home {
    DP_NOWHERE, /* it is absent or not wanted, and reads as zeros */
    DP_IN_INPUT,
    DP_IN_RESULT,
    DP_IN_BLOCK,   /* a buffer for one pass */
    DP_IN_ROWS,    /* a buffer that is kept */
    DP_IN_PER_ROW, /* likewise, with one value for each row */
} dp_home;

/* Where a slot is. */
typedef struct dp_binding {
    dp_home home;
    dp_dtype dtype;
    int64_t place; /* the number of its result, or the offset of its buffer */
    int64_t pitch;
} dp_binding;

/* It ends with NULL. */
typedef const dp_step *const *dp_step_list;

/* What all the threads of a call share. */
typedef struct dp_tiling {
    const dp_fused_call *call;
    int64_t rows;                 /* the most in a tile */
    int64_t width;                /* the columns of one task */
    size_t own_bytes, kept_bytes; /* of the buffers that hold blocks, and of those that are kept */
    int64_t sums[DP_MAX_FUSED_RESULTS]; /* the offset of an accumulating result's kept sums */
    bool has_rolls;
    dp_isa isa;
    dp_binding slots[DP_MAX_SLOTS];
    const dp_step *steps[DP_MAX_STEPS + 1]; /* those that have something to do in this call */
} dp_tiling;

/* One thread's place in the call. */
typedef struct dp_cursor {
    const dp_tiling *tiling;
    char *kept;
    int64_t first_column; /* the column that kept buffers start at */
    int64_t loads[DP_MAX_LOADS], results[DP_MAX_FUSED_RESULTS]; /* offsets of the first row */
    dp_fused_tile tile; /* its column is -1 until its slots are in place */
} dp_cursor;

void dp_plan_tiles(dp_tiling *tiling, const dp_fused_call *call, int64_t width);

/* They have the tiling's `own_bytes` and `kept_bytes`. */
void dp_give_buffers(dp_cursor *cursor, const dp_tiling *tiling, char *own, char *kept);

/* Moves to the tile that starts at `row`, and has at most `most_rows`. */
void dp_seek_row(dp_cursor *cursor, int64_t row, int64_t most_rows);

static inline void dp_clear_totals(dp_cursor *cursor) {
    const int64_t count = (int64_t)cursor->tiling->call->plan->total_count * cursor->tile.rows;
    if (count) memset(cursor->tile.totals, 0, count * sizeof(dp_number));
}

/* Runs the steps up to the end of the first one's pass, and returns the rest. An even pass ignores
 * the columns, but stores only if `begin` is 0. An odd pass merges its reductions into the tile's
 * totals. */
dp_step_list dp_run_pass(dp_cursor *cursor, dp_step_list steps, int64_t begin, int64_t end);

#endif
