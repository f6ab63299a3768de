/* Runs over inputs that are transposed against the output.
 *
 * Following the output would take one element from each cache line of such an input. So it is
 * turned over a tile at a time, into a buffer that stays in the first-level cache. Every operand is
 * then read or written in whole lines, and the task sees only adjacent elements. */
#include "cpu/common/transposed_loops.h"

#include "cpu/common/prefetch.h"
#include "cpu/common/thread_pool.h"
#include "cpu/common/transpose.h"

enum {
    TILE_ROWS = 32,
    BUFFER_LINES = 17, /* in a row; odd, so that a column does not crowd one set of the cache */
    ROWS_AHEAD = 2,
    LEAST_SIDE = 8,
};

enum { BUFFER_PITCH = BUFFER_LINES * DP_CACHE_LINE };
_Static_assert(DP_WORKSPACE_BYTES >= TILE_ROWS * BUFFER_PITCH, "the buffer is a workspace");

typedef struct turning {
    dp_iter iter; /* with the turned inputs adjacent along its second dimension */
    dp_iter seen; /* by the task */
    dp_run_task *task;
    const void *context;
    uint32_t turned; /* a bit for each such operand */
    int64_t share;   /* of a row of the buffer that each gets, in bytes */
    int64_t tile_columns, across, down;
} turning;

static bool is_adjacent(const dp_operand *operand, int dim) {
    return operand->strides[dim] == dp_element_size(operand->dtype);
}

static bool is_transposed(const dp_operand *operand, int dim) {
    return is_adjacent(operand, dim) && operand->strides[0] > operand->strides[dim];
}

static dp_grid tile_of(const dp_iter *iter, int index, int64_t column, int64_t row, int64_t outer) {
    const dp_operand *operand = &iter->operands[index];
    char *data = operand->data + column * operand->strides[0] + row * operand->strides[1];
    for (int dim = 2; outer > 0; outer /= iter->sizes[dim++])
        data += outer % iter->sizes[dim] * operand->strides[dim];
    return (dp_grid){data, operand->strides[1]};
}

static void visit_tile(const turning *plan, void *buffer, int64_t column, int64_t first_row,
                       int64_t outer) {
    const dp_iter *iter = &plan->iter;
    const int64_t columns = dp_min_i64(plan->tile_columns, iter->sizes[0] - column);
    const int64_t rows = dp_min_i64(TILE_ROWS, iter->sizes[1] - first_row);
    dp_grid tiles[DP_MAX_OPERANDS], spare = {buffer, BUFFER_PITCH};
    int64_t wanted[DP_MAX_OPERANDS]; /* the bytes of a row to ask for; see Note [Prefetching] */
    const int count = iter->operand_count;
    for (int i = 0; i < count; i++) {
        const dp_operand *operand = &iter->operands[i];
        tiles[i] = tile_of(iter, i, column, first_row, outer);
        wanted[i] = is_adjacent(operand, 0) ? columns * operand->strides[0] : 0;
        if (!(plan->turned >> i & 1)) continue;
        dp_cpu_transpose(spare, (dp_grid){tiles[i].data, operand->strides[0]}, rows, columns,
                         operand->strides[1]);
        tiles[i] = spare;
        spare.data += plan->share;
    }
    for (int64_t row = 0; row < rows; row++) {
        char *data[DP_MAX_OPERANDS];
        for (int i = 0; i < count; i++) {
            data[i] = tiles[i].data + row * tiles[i].pitch;
            if (row + ROWS_AHEAD < rows)
                dp_prefetch(data[i], ROWS_AHEAD * tiles[i].pitch, wanted[i]);
        }
        plan->task(&plan->seen, data, columns, plan->context);
    }
}

static void visit_tiles(int64_t begin, int64_t end, void *context, void *workspace) {
    const turning *plan = context;
    for (int64_t tile = begin; tile < end; tile++) {
        const int64_t band = tile / plan->across;
        visit_tile(plan, workspace, tile % plan->across * plan->tile_columns,
                   band % plan->down * TILE_ROWS, band / plan->down);
    }
}

static void exchange(int64_t *values, int a, int b) {
    const int64_t kept = values[a];
    values[a] = values[b];
    values[b] = kept;
}

/* Some input is adjacent along `dim`. */
static dp_status turn_along(const dp_iter *iter, int dim, dp_run_task *task, const void *context) {
    turning plan = {.iter = *iter, .task = task, .context = context};
    exchange(plan.iter.sizes, 1, dim);
    for (int i = 0; i < iter->operand_count; i++) exchange(plan.iter.operands[i].strides, 1, dim);
    plan.seen = plan.iter;
    int64_t widest = 1;
    for (int i = 1; i < iter->operand_count; i++) {
        dp_operand *input = &plan.seen.operands[i];
        if (!is_transposed(input, 1)) continue;
        plan.turned |= 1U << i;
        input->strides[0] = input->strides[1];
        widest = dp_max_i64(widest, input->strides[0]);
    }
    plan.share = (int64_t)(BUFFER_LINES / __builtin_popcount(plan.turned)) * DP_CACHE_LINE;
    plan.tile_columns = dp_min_i64(plan.share / widest, DP_RUN_LENGTH);
    const int64_t columns = iter->sizes[0], rows = iter->sizes[dim];
    plan.across = dp_divide_up(columns, plan.tile_columns);
    plan.down = dp_divide_up(rows, TILE_ROWS);
    const int64_t tiles = iter->numel / (columns * rows) * plan.across * plan.down;
    dp_note_path("tiled");
    return dp_parallel_for_with_workspace(tiles, DP_GRAIN / (iter->numel / tiles), visit_tiles,
                                          &plan);
}

dp_status dp_cpu_for_each_turned_run(const dp_iter *iter, dp_run_task *task, const void *context) {
    const bool may_turn = iter->numel > 0 && iter->sizes[0] >= LEAST_SIDE;
    for (int dim = 1; may_turn && dim < iter->ndim; dim++)
        for (int i = 1; i < iter->operand_count; i++)
            if (iter->sizes[dim] >= LEAST_SIDE && is_transposed(&iter->operands[i], dim))
                return turn_along(iter, dim, task, context);
    dp_cpu_for_each_run(iter, task, context);
    return DP_OK;
}
