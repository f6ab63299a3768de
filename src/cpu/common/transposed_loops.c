/* The loop over an iterator whose inputs are transposed relative to its output.
 *
 * Following the output's order would use one element from each cache line of such an input. So the
 * input goes through a tiled transpose, into a buffer that stays in the L1 cache. Every operand is
 * then read or written in whole cache lines, and the task sees only adjacent elements. */
#include "cpu/common/transposed_loops.h"

#include "cpu/common/prefetch.h"
#include "cpu/common/thread_pool.h"
#include "cpu/common/transpose.h"

enum {
    TILE_ROWS = 32,
    /* Cache lines in a row of the buffer; odd, so that a column spreads over the cache's sets. */
    BUFFER_LINES = 17,
    ROWS_AHEAD = 2,
    MIN_SIDE = 8,
};

enum { BUFFER_PITCH = BUFFER_LINES * DP_CACHE_LINE };

typedef struct transpose_plan {
    dp_iter iter;      /* its transposed inputs are adjacent along its second dimension */
    dp_iter task_iter; /* the iterator that the task sees */
    dp_run_task *task;
    const void *context;
    uint32_t transposed;     /* a bit for each transposed input */
    int64_t bytes_per_input; /* each transposed input's part of a row of the buffer */
    int64_t tile_columns, column_tiles, row_tiles;
} transpose_plan;

static bool is_adjacent(const dp_operand *operand, int dim) {
    return operand->strides[dim] == dp_element_size(operand->dtype);
}

static bool is_transposed(const dp_operand *operand, int dim) {
    return is_adjacent(operand, dim) && operand->strides[0] > operand->strides[dim];
}

static dp_span_2d tile_of(const dp_iter *iter, int index, int64_t column, int64_t row,
                          int64_t outer) {
    const dp_operand *operand = &iter->operands[index];
    char *data = operand->data + column * operand->strides[0] + row * operand->strides[1];
    for (int dim = 2; outer > 0; outer /= iter->sizes[dim++])
        data += outer % iter->sizes[dim] * operand->strides[dim];
    return (dp_span_2d){data, operand->strides[1]};
}

static void visit_tile(const transpose_plan *plan, void *buffer, int64_t column, int64_t first_row,
                       int64_t outer) {
    const dp_iter *iter = &plan->iter;
    const int64_t columns = dp_min_i64(plan->tile_columns, iter->sizes[0] - column);
    const int64_t rows = dp_min_i64(TILE_ROWS, iter->sizes[1] - first_row);
    dp_span_2d tiles[DP_MAX_OPERANDS], spare = {buffer, BUFFER_PITCH};
    int64_t prefetch_bytes[DP_MAX_OPERANDS]; /* of each row; see Note [Prefetching] */
    const int count = iter->operand_count;
    for (int i = 0; i < count; i++) {
        const dp_operand *operand = &iter->operands[i];
        tiles[i] = tile_of(iter, i, column, first_row, outer);
        prefetch_bytes[i] = is_adjacent(operand, 0) ? columns * operand->strides[0] : 0;
        if (!(plan->transposed >> i & 1)) continue;
        dp_cpu_transpose(spare, (dp_span_2d){tiles[i].data, operand->strides[0]}, rows, columns,
                         operand->strides[1]);
        tiles[i] = spare;
        spare.data += plan->bytes_per_input;
    }
    for (int64_t row = 0; row < rows; row++) {
        char *data[DP_MAX_OPERANDS];
        for (int i = 0; i < count; i++) {
            data[i] = tiles[i].data + row * tiles[i].pitch;
            if (row + ROWS_AHEAD < rows)
                dp_prefetch(data[i], ROWS_AHEAD * tiles[i].pitch, prefetch_bytes[i]);
        }
        plan->task(&plan->task_iter, data, columns, plan->context);
    }
}

static void visit_tiles(int64_t begin, int64_t end, void *context, void *workspace) {
    const transpose_plan *plan = context;
    for (int64_t tile = begin; tile < end; tile++) {
        const int64_t tile_row = tile / plan->column_tiles;
        visit_tile(plan, workspace, tile % plan->column_tiles * plan->tile_columns,
                   tile_row % plan->row_tiles * TILE_ROWS, tile_row / plan->row_tiles);
    }
}

static void swap(int64_t *values, int a, int b) {
    const int64_t kept = values[a];
    values[a] = values[b];
    values[b] = kept;
}

/* Some input is adjacent along `dim`. */
static dp_status run_transposed(const dp_iter *iter, int dim, dp_run_task *task,
                                const void *context) {
    transpose_plan plan = {.iter = *iter, .task = task, .context = context};
    swap(plan.iter.sizes, 1, dim);
    for (int i = 0; i < iter->operand_count; i++) swap(plan.iter.operands[i].strides, 1, dim);
    plan.task_iter = plan.iter;
    int64_t widest = 1;
    for (int i = 1; i < iter->operand_count; i++) {
        dp_operand *input = &plan.task_iter.operands[i];
        if (!is_transposed(input, 1)) continue;
        plan.transposed |= 1U << i;
        input->strides[0] = input->strides[1];
        widest = dp_max_i64(widest, input->strides[0]);
    }
    plan.bytes_per_input =
        (int64_t)(BUFFER_LINES / __builtin_popcount(plan.transposed)) * DP_CACHE_LINE;
    plan.tile_columns = dp_min_i64(plan.bytes_per_input / widest, DP_RUN_LENGTH);
    const int64_t columns = iter->sizes[0], rows = iter->sizes[dim];
    plan.column_tiles = dp_divide_up(columns, plan.tile_columns);
    plan.row_tiles = dp_divide_up(rows, TILE_ROWS);
    const int64_t tiles = iter->numel / (columns * rows) * plan.column_tiles * plan.row_tiles;
    dp_note_path("tiled");
    return dp_parallel_for_with_workspace(tiles, DP_GRAIN / (iter->numel / tiles),
                                          (size_t)TILE_ROWS * BUFFER_PITCH, visit_tiles, &plan);
}

dp_status dp_cpu_for_each_run_transposing(const dp_iter *iter, dp_run_task *task,
                                          const void *context) {
    const bool may_transpose = iter->numel > 0 && iter->sizes[0] >= MIN_SIDE;
    for (int dim = 1; may_transpose && dim < iter->ndim; dim++)
        for (int i = 1; i < iter->operand_count; i++)
            if (iter->sizes[dim] >= MIN_SIDE && is_transposed(&iter->operands[i], dim))
                return run_transposed(iter, dim, task, context);
    dp_cpu_for_each_run(iter, task, context);
    return DP_OK;
}
