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
        *binding = (dp_binding){.dtype = slot->dtype ? slot->dtype : call->compute,
                                .is_kept = slot->is_kept || slot->is_per_row};
        tiling->has_rolls |= i < plan->load_count && call->loads[i].shift;
        if (slot->source != DP_FROM_TENSOR) continue;
        binding->is_zero = !call->loads[i].data;
        if (!slot->is_per_row && can_be_slot(call, &call->loads[i], binding->dtype))
            binding->operand = &call->loads[i];
    }
    for (const dp_step *step = plan->steps; step < plan->steps + plan->step_count; step++) {
        if (step->kind != DP_STEP_STORE || !is_stored(tiling, step) || step->pass % 2 == 0)
            continue;
        const dp_fused_operand *result = &call->results[step->target];
        dp_binding *binding = &tiling->slots[step->slot];
        if (!binding->operand && !result->accumulates &&
            can_be_slot(call, result, binding->dtype) && (step->is_last || !is_input(call, result)))
            binding->operand = result;
    }
}

static void bind_reductions(dp_tiling *tiling) {
    const dp_fused_plan *plan = tiling->call->plan;
    for (const dp_step *step = plan->steps; step < plan->steps + plan->step_count; step++) {
        if (step->kind < DP_STEP_SUM) continue;
        dp_binding *total = &tiling->slots[step->target];
        const int kind = step->kind <= DP_STEP_MEAN ? 0 : (int)(step->kind - DP_STEP_MEAN);
        dp_reducer_loops *reducer = &tiling->reducers[kind][total->dtype == DP_I64];
        *reducer = dp_loops_for_step(step->kind, total->dtype);
        total->reducer = reducer;
        total->totals = reserve(&tiling->own_bytes, tiling->rows * (int64_t)sizeof(dp_number));
    }
}

void dp_plan_tiles(dp_tiling *tiling, const dp_fused_call *call, int64_t width) {
    const dp_fused_plan *plan = call->plan;
    tiling->call = call;
    tiling->width = width;
    tiling->rows = dp_max_i64(dp_min_i64(DP_BLOCK_COLUMNS / width, MOST_ROWS), 1);
    tiling->rows = dp_min_i64(tiling->rows, call->sizes[0]);
    tiling->own_bytes = tiling->kept_bytes = 0;
    tiling->has_rolls = false;
    bind_operands(tiling);
    bind_reductions(tiling);
    for (int i = 0; i < plan->slot_count; i++) {
        const dp_slot *slot = &plan->slots[i];
        dp_binding *binding = &tiling->slots[i];
        if (binding->operand || binding->is_zero) continue;
        const int64_t columns = slot->is_per_row ? 1
                                : slot->is_kept  ? width
                                                 : dp_min_i64(width, DP_BLOCK_COLUMNS);
        const int64_t row_bytes = columns * dp_element_size(binding->dtype);
        const bool repeats = i < plan->load_count && call->loads[i].strides[0] == 0;
        binding->pitch = repeats ? 0 : row_bytes;
        if (slot->is_per_row || slot->users & call->wanted)
            binding->offset = reserve(binding->is_kept ? &tiling->kept_bytes : &tiling->own_bytes,
                                      row_bytes * (repeats ? 1 : tiling->rows));
        else binding->is_zero = true;
    }
    for (int i = 0; i < call->op->result_count; i++)
        if (call->results[i].accumulates)
            tiling->sums[i] = reserve(&tiling->kept_bytes, width * dp_element_size(call->compute));
}

void dp_seek_row(dp_cursor *cursor, int64_t row, int64_t most_rows) {
    const dp_tiling *tiling = cursor->tiling;
    const dp_fused_call *call = tiling->call;
    const int load_count = call->plan->load_count, result_count = call->op->result_count;
    for (int dim = 0; dim < call->ndim; dim++) {
        int64_t index = row;
        if (dim + 1 < call->ndim) {
            row /= call->sizes[dim];
            index -= row * call->sizes[dim];
        }
        if (dim == 0)
            cursor->tile.rows =
                dp_min_i64(dp_min_i64(most_rows, tiling->rows), call->sizes[0] - index);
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

static void place_slots(dp_cursor *cursor, int64_t column) {
    static dp_number
        zeros[DP_BLOCK_COLUMNS]; /* never written; as a constant it would be in the file */
    const dp_tiling *tiling = cursor->tiling;
    const dp_fused_call *call = tiling->call;
    dp_tile *tile = &cursor->tile;
    for (int i = 0; i < call->plan->slot_count; i++) {
        const dp_binding *binding = &tiling->slots[i];
        const dp_fused_operand *operand = binding->operand;
        tile->pitches[i] = operand ? operand->strides[0] : binding->is_zero ? 0 : binding->pitch;
        if (operand && i < call->plan->load_count)
            tile->data[i] = operand->data + load_offset(cursor, i, column);
        else if (operand)
            tile->data[i] =
                operand->data + cursor->results[operand - call->results] + column * operand->step;
        else if (binding->is_zero) tile->data[i] = (char *)zeros;
        else if (!binding->is_kept) tile->data[i] = cursor->own + binding->offset;
        else if (call->plan->slots[i].is_per_row) tile->data[i] = cursor->kept + binding->offset;
        else
            tile->data[i] = cursor->kept + binding->offset +
                            (column - cursor->first_column) * dp_element_size(binding->dtype);
    }
}

static dp_block block_of(const dp_cursor *cursor, int slot) {
    const dp_tile *tile = &cursor->tile;
    return (dp_block){tile->data[slot], tile->pitches[slot], tile->rows, tile->columns,
                      cursor->tiling->slots[slot].dtype};
}

static void load(const dp_cursor *cursor, int slot, int64_t column) {
    const dp_binding *binding = &cursor->tiling->slots[slot];
    if (binding->operand || binding->is_zero) return;
    const dp_fused_call *call = cursor->tiling->call;
    dp_block block = block_of(cursor, slot);
    if (block.pitch == 0) block.rows = 1;
    dp_load_block(call, &call->plan->slots[slot], &call->loads[slot],
                  load_offset(cursor, slot, column), &block);
}

static void store(const dp_cursor *cursor, const dp_step *step, int64_t column) {
    const dp_tiling *tiling = cursor->tiling;
    const dp_fused_operand *result = &tiling->call->results[step->target];
    if (tiling->slots[step->slot].operand == result || !is_stored(tiling, step)) return;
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

static void reduce(const dp_cursor *cursor, const dp_step *step) {
    if (cursor->tiling->call->is_empty) return;
    const dp_block terms = block_of(cursor, step->slot),
                   factors = block_of(cursor, step->factor ? step->factor - 1 : step->slot);
    dp_reduce_block(cursor->tiling->slots[step->target].reducer, dp_totals_of(cursor, step), &terms,
                    step->factor ? &factors : NULL);
}

static void run_steps(dp_cursor *cursor, const dp_step *first, const dp_step *end, int64_t column) {
    const dp_fused_call *call = cursor->tiling->call;
    for (const dp_step *step = first; step < end; step++) {
        if (!is_wanted(call, step)) continue;
        switch (step->kind) {
        case DP_STEP_LOAD: load(cursor, step->slot, column); break;
        case DP_STEP_COMPUTE:
            (call->compute == DP_F32 ? step->f32 : step->f64)[dp_cpu_isa()](&cursor->tile,
                                                                            call->uniforms);
            break;
        case DP_STEP_STORE: store(cursor, step, column); break;
        case DP_STEP_FAULT: check_divisors(cursor, step->slot); break;
        default: reduce(cursor, step); break;
        }
    }
}

/* A block ends where a rolled operand wraps round, so that its columns are adjacent there too. */
static int64_t block_end(const dp_tiling *tiling, int64_t column, int64_t end) {
    const dp_fused_call *call = tiling->call;
    end = dp_min_i64(end, column + DP_BLOCK_COLUMNS);
    for (int i = 0; tiling->has_rolls && i < call->plan->load_count; i++)
        if (call->loads[i].shift > column) end = dp_min_i64(end, call->loads[i].shift);
    return end;
}

const dp_step *dp_run_pass(dp_cursor *cursor, const dp_step *first, int64_t begin, int64_t end) {
    const dp_tiling *tiling = cursor->tiling;
    const dp_fused_plan *plan = tiling->call->plan;
    const dp_step *last = first;
    for (; last < plan->steps + plan->step_count && last->pass == first->pass; last++) {
        if (last->kind < DP_STEP_SUM) continue;
        const dp_number identity = tiling->slots[last->target].reducer->identity.value;
        dp_number *totals = dp_totals_of(cursor, last);
        for (int64_t row = 0; row < cursor->tile.rows; row++) totals[row] = identity;
    }
    const bool is_per_row = first->pass % 2 == 0;
    for (int64_t column = begin; column < end; column += cursor->tile.columns) {
        cursor->tile.columns = is_per_row ? 1 : block_end(tiling, column, end) - column;
        place_slots(cursor, column);
        run_steps(cursor, first, last, column);
        if (is_per_row) break;
    }
    return last;
}

void dp_finish_totals(dp_cursor *cursor, const dp_step *first, const dp_step *end) {
    const dp_fused_call *call = cursor->tiling->call;
    for (const dp_step *step = first; step < end; step++) {
        if (step->kind < DP_STEP_SUM) continue;
        const dp_binding *binding = &cursor->tiling->slots[step->target];
        dp_number *totals = dp_totals_of(cursor, step);
        char *slot = cursor->kept + binding->offset;
        for (int64_t row = 0; row < cursor->tile.rows; row++) {
            if (step->kind == DP_STEP_MEAN)
                totals[row].f64 /= call->is_empty ? 0 : (double)call->length;
            if (binding->dtype == DP_F32) ((float *)slot)[row] = (float)totals[row].f64;
            else ((dp_number *)slot)[row] = totals[row];
        }
    }
}
