#include "cpu/fused/tiles.h"

#include "cpu/common/prefetch.h"

enum { MOST_ROWS = 128 };

static bool is_wanted(const dp_fused_call *call, const dp_step *step) {
    return step->users & call->wanted;
}

/* A result that may be a float or an integer has a store for each. */
static bool is_stored(const dp_tiling *tiling, const dp_step *store) {
    const bool takes_float = tiling->call->are_floats >> store->target & 1;
    return is_wanted(tiling->call, store) &&
           takes_float == dp_is_floating(tiling->slots[store->slot].dtype);
}

static bool is_input(const dp_fused_call *call, const dp_fused_operand *result) {
    for (int i = 0; i < call->plan->load_count; i++)
        if (call->loads[i].data == result->data) return true;
    return false;
}

static bool can_be_slot(const dp_fused_call *call, const dp_fused_operand *operand,
                        dp_dtype dtype) {
    return operand->data && operand->dtype == dtype && (operand->step || call->length == 1);
}

static int64_t reserve(size_t *bytes, int64_t size) {
    const int64_t offset = (int64_t)*bytes;
    *bytes += dp_divide_up(size, DP_CACHE_LINE) * DP_CACHE_LINE;
    return offset;
}

static void bind_operands(dp_tiling *tiling) {
    const dp_fused_call *call = tiling->call;
    const dp_fused_plan *plan = call->plan;
    for (int i = 0; i < plan->slot_count; i++) {
        const dp_slot *slot = &plan->slots[i];
        dp_binding *binding = &tiling->slots[i];
        *binding = (dp_binding){.dtype = slot->dtype ? slot->dtype : call->compute};
        if (!(slot->users & call->wanted)) continue;
        if (slot->source == DP_FROM_TENSOR && !call->loads[i].data) continue;
        binding->home = slot->is_per_row ? DP_IN_PER_ROW : slot->is_kept ? DP_IN_ROWS : DP_IN_BLOCK;
        if (i >= plan->load_count || slot->is_per_row) continue;
        tiling->has_rolls |= call->loads[i].shift != 0;
        if (can_be_slot(call, &call->loads[i], binding->dtype))
            *binding = (dp_binding){DP_IN_INPUT, binding->dtype, 0, call->loads[i].strides[0]};
    }
}

/* Whether the loop that computes a store's slot now writes the result itself. */
static bool bind_result(dp_tiling *tiling, const dp_step *store) {
    const dp_fused_call *call = tiling->call;
    const dp_fused_operand *result = &call->results[store->target];
    dp_binding *binding = &tiling->slots[store->slot];
    if ((binding->home != DP_IN_BLOCK && binding->home != DP_IN_ROWS) || result->accumulates ||
        !can_be_slot(call, result, binding->dtype) || (!store->is_last && is_input(call, result)))
        return false;
    *binding = (dp_binding){DP_IN_RESULT, binding->dtype, store->target, result->strides[0]};
    return true;
}

static void list_steps(dp_tiling *tiling) {
    const dp_fused_plan *plan = tiling->call->plan;
    const dp_step **next = tiling->steps;
    for (const dp_step *step = plan->steps; step < plan->steps + plan->step_count; step++) {
        if (!is_wanted(tiling->call, step)) continue;
        if (step->kind == DP_STEP_LOAD && tiling->slots[step->slot].home < DP_IN_BLOCK) continue;
        if (step->kind == DP_STEP_STORE && (!is_stored(tiling, step) || bind_result(tiling, step)))
            continue;
        *next++ = step;
    }
    *next = NULL;
}

static void reserve_buffers(dp_tiling *tiling) {
    const dp_fused_call *call = tiling->call;
    const dp_fused_plan *plan = call->plan;
    reserve(&tiling->own_bytes, plan->total_count * tiling->rows * (int64_t)sizeof(dp_number));
    for (int i = 0; i < plan->slot_count; i++) {
        dp_binding *binding = &tiling->slots[i];
        if (binding->home < DP_IN_BLOCK) continue;
        const int64_t columns = binding->home == DP_IN_PER_ROW ? 1
                                : binding->home == DP_IN_ROWS
                                    ? tiling->width
                                    : dp_min_i64(tiling->width, DP_BLOCK_COLUMNS);
        const int64_t row_bytes = columns * dp_element_size(binding->dtype);
        const bool repeats = i < plan->load_count && call->loads[i].strides[0] == 0;
        binding->pitch = repeats ? 0 : row_bytes;
        binding->place =
            reserve(binding->home == DP_IN_BLOCK ? &tiling->own_bytes : &tiling->kept_bytes,
                    row_bytes * (repeats ? 1 : tiling->rows));
    }
    for (uint32_t left = call->accumulating; left; left &= left - 1)
        tiling->sums[__builtin_ctz(left)] =
            reserve(&tiling->kept_bytes, tiling->width * dp_element_size(call->compute));
}

void dp_plan_tiles(dp_tiling *tiling, const dp_fused_call *call, int64_t width) {
    tiling->call = call;
    tiling->width = width;
    tiling->rows = dp_max_i64(dp_min_i64(DP_BLOCK_COLUMNS / width, MOST_ROWS), 1);
    tiling->rows = dp_min_i64(tiling->rows, call->sizes[0]);
    tiling->own_bytes = tiling->kept_bytes = 0;
    tiling->has_rolls = false;
    tiling->isa = dp_cpu_isa();
    bind_operands(tiling);
    list_steps(tiling);
    reserve_buffers(tiling);
}

void dp_give_buffers(dp_cursor *cursor, const dp_tiling *tiling, char *own, char *kept) {
    /* Never written; as a constant it would be in the file. */
    static dp_number zeros[DP_BLOCK_COLUMNS];
    cursor->tiling = tiling;
    cursor->kept = kept;
    cursor->tile.column = -1;
    cursor->tile.totals = (dp_number *)own;
    for (int i = 0; i < tiling->call->plan->slot_count; i++) {
        const dp_binding *binding = &tiling->slots[i];
        cursor->tile.pitches[i] = binding->pitch;
        if (binding->home < DP_IN_BLOCK) cursor->tile.data[i] = (char *)zeros;
        else cursor->tile.data[i] = (binding->home == DP_IN_BLOCK ? own : kept) + binding->place;
    }
}

void dp_seek_row(dp_cursor *cursor, int64_t row, int64_t most_rows) {
    const dp_tiling *tiling = cursor->tiling;
    const dp_fused_call *call = tiling->call;
    const int load_count = call->plan->load_count, result_count = call->op->result_count;
    cursor->tile.column = -1;
    for (int dim = 0; dim < call->ndim; dim++) {
        int64_t index = row;
        if (dim + 1 < call->ndim) {
            row /= call->sizes[dim];
            index -= row * call->sizes[dim];
        }
        if (dim == 0)
            cursor->tile.rows =
                (int)dp_min_i64(dp_min_i64(most_rows, tiling->rows), call->sizes[0] - index);
        for (int i = 0; i < load_count; i++)
            cursor->loads[i] = (dim ? cursor->loads[i] : 0) + index * call->loads[i].strides[dim];
        for (int i = 0; i < result_count; i++)
            cursor->results[i] =
                (dim ? cursor->results[i] : 0) + index * call->results[i].strides[dim];
    }
}

static int64_t load_offset(const dp_cursor *cursor, int slot, int64_t column) {
    const dp_fused_call *call = cursor->tiling->call;
    const dp_fused_operand *operand = &call->loads[slot];
    column -= operand->shift;
    return cursor->loads[slot] + (column < 0 ? column + call->length : column) * operand->step;
}

/* The other slots stay where dp_give_buffers put them. */
static void move_slots(dp_cursor *cursor, int64_t column) {
    const dp_fused_call *call = cursor->tiling->call;
    cursor->tile.column = column;
    for (int i = 0, count = call->plan->slot_count; i < count; i++) {
        const dp_binding *binding = &cursor->tiling->slots[i];
        char **data = &cursor->tile.data[i];
        if (binding->home == DP_IN_INPUT) {
            *data = call->loads[i].data + load_offset(cursor, i, column);
        } else if (binding->home == DP_IN_RESULT) {
            const dp_fused_operand *result = &call->results[binding->place];
            *data = result->data + cursor->results[binding->place] + column * result->step;
        } else if (binding->home == DP_IN_ROWS) {
            *data = cursor->kept + binding->place +
                    (column - cursor->first_column) * dp_element_size(binding->dtype);
        }
    }
}

static dp_block block_of(const dp_cursor *cursor, int slot) {
    const dp_fused_tile *tile = &cursor->tile;
    return (dp_block){tile->data[slot], tile->pitches[slot], tile->rows, tile->columns,
                      cursor->tiling->slots[slot].dtype};
}

static void load(const dp_cursor *cursor, int slot, int64_t column) {
    const dp_fused_call *call = cursor->tiling->call;
    dp_block block = block_of(cursor, slot);
    if (block.pitch == 0) block.rows = 1;
    dp_load_block(call, &call->plan->slots[slot], &call->loads[slot],
                  load_offset(cursor, slot, column), &block);
}

static void store(const dp_cursor *cursor, const dp_step *step, int64_t column) {
    const dp_tiling *tiling = cursor->tiling;
    const dp_fused_operand *result = &tiling->call->results[step->target];
    dp_block block = block_of(cursor, step->slot);
    if (result->accumulates) {
        const int64_t offset = (column - cursor->first_column) * dp_element_size(block.dtype);
        dp_accumulate_block(cursor->kept + tiling->sums[step->target] + offset, &block);
    } else if (result->step || column == 0) {
        if (!result->step) block.columns = 1;
        dp_store_block(result, cursor->results[step->target] + column * result->step, &block);
    }
}

static void check_divisors(const dp_cursor *cursor, int slot) {
    const dp_block block = block_of(cursor, slot);
    for (int64_t row = 0; row < block.rows; row++)
        if (memchr(block.data + row * block.pitch, true, block.columns))
            __atomic_store_n((bool *)cursor->tiling->call->fault, true, __ATOMIC_RELAXED);
}

static void finish(const dp_cursor *cursor, const dp_step *step) {
    const dp_block block = block_of(cursor, step->slot);
    dp_finish_totals(cursor->tiling->call, step->kind,
                     cursor->tile.totals + step->target * block.rows, &block);
}

static dp_step_list run_steps(dp_cursor *cursor, dp_step_list steps, int64_t column) {
    const dp_tiling *tiling = cursor->tiling;
    const dp_fused_call *call = tiling->call;
    for (const int pass = (*steps)->pass; *steps && (*steps)->pass == pass; steps++) {
        const dp_step *step = *steps;
        if (step->kind == DP_STEP_COMPUTE)
            (call->compute == DP_F32 ? step->f32 : step->f64)[tiling->isa](&cursor->tile,
                                                                           call->uniforms);
        else if (step->kind == DP_STEP_LOAD) load(cursor, step->slot, column);
        else if (step->kind == DP_STEP_STORE) store(cursor, step, column);
        else if (step->kind == DP_STEP_FAULT) check_divisors(cursor, step->slot);
        else finish(cursor, step);
    }
    return steps;
}

/* A block ends where a rolled operand wraps round, so that its columns are adjacent there too. */
static int64_t block_end(const dp_tiling *tiling, int64_t column, int64_t end) {
    const dp_fused_call *call = tiling->call;
    end = dp_min_i64(end, column + DP_BLOCK_COLUMNS);
    for (int i = 0; tiling->has_rolls && i < call->plan->load_count; i++)
        if (call->loads[i].shift > column) end = dp_min_i64(end, call->loads[i].shift);
    return end;
}

dp_step_list dp_run_pass(dp_cursor *cursor, dp_step_list steps, int64_t begin, int64_t end) {
    if ((*steps)->pass % 2 == 0) {
        cursor->tile.columns = 1;
        return run_steps(cursor, steps, begin);
    }
    dp_step_list rest = steps;
    for (int64_t column = begin; column < end; column += cursor->tile.columns) {
        cursor->tile.columns = (int)(block_end(cursor->tiling, column, end) - column);
        if (column != cursor->tile.column) move_slots(cursor, column);
        rest = run_steps(cursor, steps, column);
    }
    return rest;
}
