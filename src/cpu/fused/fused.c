/* Shares a fused call among threads. How the work is divided depends on the shape alone, so no
 * result depends on the number of threads. */
#include "cpu/fused/tiles.h"

#include "cpu/common/thread_pool.h"

enum {
    SEGMENT = 16384,       /* the columns of a task, where a row is divided */
    MOST_CHUNKS = 64,      /* of the rows that a gradient is summed over */
    ROWS_PER_FLUSH = 16,   /* that are added in the compute type, before the sum is widened */
    LONGEST_ROW = 1 << 19, /* that a thread keeps in its own workspace */
    FEW_ROWS = 16,
};

typedef struct division {
    dp_tiling tiling;
    int64_t chunk_rows, chunk_count, segment_count;
} division;

static void begin_sums(const dp_cursor *cursor, int64_t chunk, int64_t count) {
    const dp_fused_call *call = cursor->tiling->call;
    for (uint32_t left = call->accumulating; left; left &= left - 1) {
        const int i = __builtin_ctz(left);
        const dp_fused_operand *result = &call->results[i];
        memset(result->data + chunk * result->chunk_stride + cursor->results[i] +
                   cursor->first_column * result->step,
               0, count * sizeof(double));
        memset(cursor->kept + cursor->tiling->sums[i], 0, count * dp_element_size(call->compute));
    }
}

static void flush_sums(const dp_cursor *cursor, int64_t chunk, int64_t count) {
    const dp_fused_call *call = cursor->tiling->call;
    for (uint32_t left = call->accumulating; left; left &= left - 1) {
        const int i = __builtin_ctz(left);
        const dp_fused_operand *result = &call->results[i];
        double *totals =
            (double *)(result->data + chunk * result->chunk_stride + cursor->results[i]);
        dp_flush_sums(totals + cursor->first_column, cursor->kept + cursor->tiling->sums[i],
                      call->compute, count);
    }
}

typedef void tile_task(dp_cursor *cursor, int64_t end_column, void *context);

static void run_chunk(dp_cursor *cursor, int64_t first_row, int64_t end_row, int64_t chunk,
                      tile_task *task, void *context) {
    const dp_fused_call *call = cursor->tiling->call;
    const int64_t count = dp_min_i64(cursor->tiling->width, call->length - cursor->first_column);
    for (int64_t row = first_row, unflushed = 0; row < end_row;) {
        const int64_t room = call->accumulating ? ROWS_PER_FLUSH - unflushed : end_row;
        dp_seek_row(cursor, row, dp_min_i64(end_row - row, room));
        if (row == first_row) begin_sums(cursor, chunk, count);
        task(cursor, cursor->first_column + count, context);
        row += cursor->tile.rows;
        unflushed += cursor->tile.rows;
        if (unflushed < ROWS_PER_FLUSH && row < end_row) continue;
        flush_sums(cursor, chunk, count);
        unflushed = 0;
    }
}

static void run_passes(dp_cursor *cursor, int64_t end_column, DP_UNUSED void *context) {
    dp_clear_totals(cursor);
    for (dp_step_list steps = cursor->tiling->steps; *steps;)
        steps = dp_run_pass(cursor, steps, cursor->first_column, end_column);
}

static void run_tasks(int64_t begin, int64_t end, void *context, void *workspace) {
    const division *work = context;
    const int64_t span = work->tiling.call->span;
    dp_cursor cursor;
    dp_give_buffers(&cursor, &work->tiling, workspace, (char *)workspace + work->tiling.own_bytes);
    for (int64_t task = begin; task < end; task++) {
        const int64_t group = task / work->segment_count, chunk = group % work->chunk_count,
                      start = group / work->chunk_count * span;
        cursor.first_column = task % work->segment_count * work->tiling.width;
        run_chunk(&cursor, start + chunk * work->chunk_rows,
                  start + dp_min_i64((chunk + 1) * work->chunk_rows, span), chunk, run_passes,
                  NULL);
    }
}

/* Each thread takes whole rows, or parts of rows if nothing is reduced. */
static dp_status run_by_rows(dp_fused_call *call) {
    division work;
    const int64_t width =
                      call->plan->total_count ? call->length : dp_min_i64(call->length, SEGMENT),
                  spans = call->row_count / call->span;
    work.segment_count = dp_divide_up(call->length, width);
    work.chunk_rows = dp_divide_up(SEGMENT, width);
    if (call->accumulating) {
        const int64_t chunks = dp_divide_up(MOST_CHUNKS, spans * work.segment_count);
        work.chunk_rows = dp_max_i64(dp_divide_up(call->span, chunks),
                                     dp_max_i64(2 * work.chunk_rows, ROWS_PER_FLUSH));
    }
    work.chunk_count = dp_divide_up(call->span, work.chunk_rows);
    DP_TRY(dp_set_chunks(call, work.chunk_count, DP_F64));
    dp_plan_tiles(&work.tiling, call, width);
    const int64_t task_size = dp_min_i64(work.chunk_rows, call->span) * width;
    return dp_parallel_for_with_workspace(
        spans * work.chunk_count * work.segment_count, dp_divide_up(DP_GRAIN, task_size),
        work.tiling.own_bytes + work.tiling.kept_bytes, run_tasks, &work);
}

/* One pass over one long row, whose kept buffers the threads share. */
typedef struct shared_pass {
    const dp_cursor *cursor;
    dp_step_list steps;
    int64_t segment_count;
    dp_number *totals; /* for each segment, one for each reduction */
    dp_status status;
} shared_pass;

static void run_segments(int64_t begin, int64_t end, void *context, void *workspace) {
    const shared_pass *pass = context;
    const int total_count = pass->cursor->tiling->call->plan->total_count;
    dp_cursor cursor = *pass->cursor;
    dp_give_buffers(&cursor, cursor.tiling, workspace, cursor.kept);
    for (int64_t segment = begin; segment < end; segment++) {
        cursor.tile.totals = pass->totals + segment * total_count;
        dp_clear_totals(&cursor);
        dp_run_pass(&cursor, pass->steps, segment * SEGMENT,
                    dp_min_i64((segment + 1) * SEGMENT, cursor.tiling->width));
    }
}

/* For the steps that open the next pass. */
static void merge_segments(dp_cursor *cursor, const shared_pass *pass) {
    const int total_count = cursor->tiling->call->plan->total_count;
    dp_clear_totals(cursor);
    for (dp_step_list each = pass->steps; *each && (*each)->kind >= DP_STEP_SUM; each++) {
        const dp_step *step = *each;
        for (int64_t segment = 0; segment < pass->segment_count; segment++)
            dp_merge_total(step->kind, cursor->tiling->slots[step->slot].dtype,
                           &cursor->tile.totals[step->target],
                           pass->totals[segment * total_count + step->target]);
    }
}

static void run_shared_passes(dp_cursor *cursor, int64_t end_column, void *context) {
    shared_pass *pass = context;
    for (pass->steps = cursor->tiling->steps; *pass->steps && pass->status == DP_OK;) {
        const int number = (*pass->steps)->pass;
        if (number % 2 == 0) {
            pass->steps = dp_run_pass(cursor, pass->steps, 0, end_column);
            continue;
        }
        pass->status = dp_parallel_for_with_workspace(
            pass->segment_count, 1, cursor->tiling->own_bytes, run_segments, pass);
        while (*pass->steps && (*pass->steps)->pass == number) pass->steps++;
        if (pass->status == DP_OK) merge_segments(cursor, pass);
    }
}

/* The threads share each pass over each row. */
static dp_status run_by_segments(dp_fused_call *call) {
    DP_TRY(dp_set_chunks(call, 1, DP_F64));
    dp_tiling tiling;
    dp_plan_tiles(&tiling, call, call->length);
    dp_cursor cursor = {.first_column = 0};
    shared_pass pass = {.cursor = &cursor, .segment_count = dp_divide_up(call->length, SEGMENT)};
    char *buffers = dp_scratch(1, tiling.own_bytes + tiling.kept_bytes);
    DP_TRY(dp_status_of(buffers));
    dp_give_buffers(&cursor, &tiling, buffers, buffers + tiling.own_bytes);
    pass.totals = dp_scratch(call->plan->total_count * pass.segment_count, sizeof(dp_number));
    DP_TRY(dp_status_of(pass.totals));
    for (int64_t row = 0; row < call->row_count; row += call->span)
        run_chunk(&cursor, row, row + call->span, 0, run_shared_passes, &pass);
    return pass.status;
}

dp_status dp_cpu_fused(dp_fused_call *call) {
    const bool is_long = call->length > LONGEST_ROW ||
                         (call->length > 2 * (int64_t)DP_GRAIN && call->row_count < FEW_ROWS);
    if (!call->plan->total_count || !is_long) return run_by_rows(call);
    dp_note_path("split rows");
    return run_by_segments(call);
}
