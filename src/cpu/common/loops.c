/* The CPU's loop over a tensor iterator, which splits the iterator into runs. */
#include <libdispatch/kernel/cpu.h>

/* Where an operand is adjacent along the second dimension and not the first, a run touches a cache
 * line for each element. The lines serve the next rows too, if the run is short enough to keep them
 * in the cache. So the first two dimensions are visited in tiles. */
enum { TILE_COLUMNS = 64, TILE_ROWS = 64 };

typedef struct tiling {
    const dp_iter *iter;
    dp_run_task *task;
    const void *context;
    int64_t rows;                    /* the size of the second dimension */
    int64_t tile_columns, tile_rows; /* the size of a tile */
    int64_t column_tiles, row_tiles; /* how many tiles cover the first two dimensions */
} tiling;

static bool has_transposed_operand(const dp_iter *iter) {
    for (int i = 0; iter->ndim > 1 && i < iter->operand_count; i++) {
        const int64_t *strides = iter->operands[i].strides;
        if (strides[1] != 0 && strides[1] < strides[0]) return true;
    }
    return false;
}

/* Points `data` at an element, given its column, its row, and its index in the outer dimensions. */
static void locate(char **data, const dp_iter *iter, int64_t column, int64_t row, int64_t outer) {
    for (int i = 0; i < iter->operand_count; i++) {
        const dp_operand *operand = &iter->operands[i];
        data[i] =
            operand->data + column * operand->strides[0] + (row ? row * operand->strides[1] : 0);
    }
    for (int dim = 2; outer > 0; outer /= iter->sizes[dim++])
        for (int i = 0; i < iter->operand_count; i++)
            data[i] += outer % iter->sizes[dim] * iter->operands[i].strides[dim];
}

static void visit_tiles(int64_t begin, int64_t end, void *context) {
    const tiling *plan = context;
    const dp_iter *iter = plan->iter;
    int64_t tile_x = 0, tile_y = 0, outer = 0;
    if (begin > 0) {
        tile_x = begin % plan->column_tiles;
        tile_y = begin / plan->column_tiles % plan->row_tiles;
        outer = begin / plan->column_tiles / plan->row_tiles;
    }
    for (int64_t tile = begin; tile < end; tile++) {
        const int64_t column = tile_x * plan->tile_columns, first_row = tile_y * plan->tile_rows;
        const int64_t count = dp_min_i64(plan->tile_columns, iter->sizes[0] - column);
        char *data[DP_MAX_OPERANDS];
        locate(data, iter, column, first_row, outer);
        for (int64_t left = dp_min_i64(plan->tile_rows, plan->rows - first_row);;) {
            plan->task(iter, data, count, plan->context);
            if (--left == 0) break;
            for (int i = 0; i < iter->operand_count; i++) data[i] += iter->operands[i].strides[1];
        }
        if (++tile_x < plan->column_tiles) continue;
        tile_x = 0;
        if (++tile_y < plan->row_tiles) continue;
        tile_y = 0;
        outer++;
    }
}

void dp_cpu_for_each_run(const dp_iter *iter, dp_run_task *task, const void *context) {
    if (iter->numel == 0) return;
    if (iter->ndim == 1 && iter->numel <= DP_RUN_LENGTH) {
        char *data[DP_MAX_OPERANDS];
        for (int i = 0; i < iter->operand_count; i++) data[i] = iter->operands[i].data;
        task(iter, data, iter->numel, context);
        return;
    }
    const int64_t columns = iter->sizes[0], rows = iter->ndim > 1 ? iter->sizes[1] : 1;
    const bool is_tiled = has_transposed_operand(iter);
    if (is_tiled) dp_note_path("tiled");
    /* If no operand is transposed, a tile is a part of one row, or several short rows. */
    const int64_t width = is_tiled ? TILE_COLUMNS : DP_RUN_LENGTH;
    const int64_t height = is_tiled || columns <= TILE_COLUMNS ? TILE_ROWS : 1;
    tiling plan = {iter,
                   task,
                   context,
                   rows,
                   width,
                   height,
                   dp_divide_up(columns, width),
                   dp_divide_up(rows, height)};
    int64_t tiles = plan.column_tiles * plan.row_tiles;
    for (int dim = 2; dim < iter->ndim; dim++) tiles *= iter->sizes[dim];
    if (iter->numel <= DP_GRAIN) visit_tiles(0, tiles, &plan);
    else dp_parallel_for(tiles, DP_GRAIN / (iter->numel / tiles), visit_tiles, &plan);
}
