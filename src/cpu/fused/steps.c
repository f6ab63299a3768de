#include "cpu/fused/steps.h"

#include <libdispatch/internal/fused/lanes.h>
#include <libdispatch/internal/philox.h>

/* Expands a name before DP_CPU_VARIANTS pastes it. */
#define VARIANTS(...) DP_CPU_VARIANTS(__VA_ARGS__)

#define REAL float
#define NAME(stem) stem##_f32
#include "cpu/fused/sums.inc"

#define REAL double
#define NAME(stem) stem##_f64
#include "cpu/fused/sums.inc"

DP_INLINE void count_from(int32_t *indices, int32_t first, int32_t step, int32_t count) {
#pragma omp simd
    for (int32_t i = 0; i < count; i++) indices[i] = first + i * step;
}
DP_CPU_VARIANTS(count_from, (int32_t * indices, int32_t first, int32_t step, int32_t count),
                (indices, first, step, count));

enum { PHILOX_BLOCKS = 32 };

DP_INLINE void draw_blocks(float *numbers, uint64_t seed, uint64_t first) {
#pragma omp simd
    for (int64_t i = 0; i < PHILOX_BLOCKS; i++) {
        const dp_philox_block bits = dp_philox_at(seed, first + i);
        numbers[4 * i] = dp_fraction_f32(bits.a);
        numbers[4 * i + 1] = dp_fraction_f32(bits.b);
        numbers[4 * i + 2] = dp_fraction_f32(bits.c);
        numbers[4 * i + 3] = dp_fraction_f32(bits.d);
    }
}
DP_CPU_VARIANTS(draw_blocks, (float *numbers, uint64_t seed, uint64_t first),
                (numbers, seed, first));

static void draw(const dp_fused_call *call, int which, int64_t position, dp_span to,
                 int64_t count) {
    const uint64_t start = call->random.offset + which * call->blocks_per_draw;
    float numbers[4 * PHILOX_BLOCKS];
    while (count > 0) {
        const int64_t skipped = position % 4,
                      taken = dp_min_i64(count, DP_COUNT(numbers) - skipped);
        draw_blocks_variants[dp_cpu_isa()](numbers, call->random.seed, start + position / 4);
        const dp_span from = dp_dense_span(numbers + skipped, DP_F32);
        dp_cpu_convert(&to, &from, taken);
        to.data += taken * to.stride;
        position += taken;
        count -= taken;
    }
}

/* Short rows are taken as one long row, if they follow each other on both sides. A single column is
 * taken as a row too. */
static dp_block as_runs(const dp_block *block, int64_t *step, int64_t pitch) {
    dp_block runs = *block;
    if (block->columns == 1) *step = pitch;
    if (block->pitch == block->columns * dp_element_size(block->dtype) &&
        pitch == block->columns * *step) {
        runs.columns *= runs.rows;
        runs.rows = 1;
    }
    return runs;
}

void dp_load_block(const dp_fused_call *call, const dp_slot *slot, const dp_fused_operand *operand,
                   int64_t offset, const dp_block *to) {
    const int64_t pitch = operand->strides[0];
    int64_t step = operand->step;
    const bool may_join = slot->source != DP_FROM_RANDOM || to->columns > 1 || pitch == 1;
    const dp_block runs = may_join ? as_runs(to, &step, pitch) : *to;
    for (int64_t row = 0; row < runs.rows; row++, offset += pitch) {
        const dp_span span = dp_dense_span(runs.data + row * runs.pitch, runs.dtype);
        if (slot->source == DP_FROM_INDEX) {
            count_from_variants[dp_cpu_isa()]((int32_t *)span.data, (int32_t)offset, (int32_t)step,
                                              (int32_t)runs.columns);
        } else if (slot->source == DP_FROM_RANDOM) {
            draw(call, slot->which, offset, span, runs.columns);
        } else if (step == 0) { /* converted once, and then repeated */
            dp_number element;
            dp_convert(&element, runs.dtype, operand->data + offset, operand->dtype);
            dp_cpu_convert(&span, &(dp_span){(char *)&element, 0, runs.dtype}, runs.columns);
        } else {
            dp_cpu_convert(&span, &(dp_span){operand->data + offset, step, operand->dtype},
                           runs.columns);
        }
    }
}

void dp_store_block(const dp_fused_operand *operand, int64_t offset, const dp_block *from) {
    const int64_t pitch = operand->strides[0];
    int64_t step = operand->step;
    const dp_block runs = as_runs(from, &step, pitch);
    for (int64_t row = 0; row < runs.rows; row++, offset += pitch) {
        const dp_span span = dp_dense_span(runs.data + row * runs.pitch, runs.dtype);
        dp_cpu_convert(&(dp_span){operand->data + offset, step, operand->dtype}, &span,
                       runs.columns);
    }
}

void dp_merge_total(dp_step_kind kind, dp_dtype dtype, dp_number *total, dp_number more) {
    if (kind > DP_STEP_MEAN) total->i64 = (int64_t)dp_greater_u64(total->i64, more.i64);
    else if (dtype == DP_I64) total->i64 = (int64_t)((uint64_t)total->i64 + (uint64_t)more.i64);
    else total->f64 += more.f64;
}

/* The loops find a minimum as the maximum of the opposites. */
static void finish_extrema(bool is_minimum, const dp_number *keys, const dp_block *to) {
    for (int64_t row = 0; row < to->rows; row++) {
        if (to->dtype == DP_F32) {
            const float found = dp_f32_of_key((uint32_t)keys[row].i64);
            ((float *)to->data)[row] = is_minimum ? -found : found;
        } else if (to->dtype == DP_F64) {
            const double found = dp_f64_of_key(keys[row].i64);
            ((double *)to->data)[row] = is_minimum ? -found : found;
        } else {
            const int64_t found = dp_i64_of_key(keys[row].i64);
            ((int64_t *)to->data)[row] = is_minimum ? ~found : found;
        }
    }
}

void dp_finish_totals(const dp_fused_call *call, dp_step_kind kind, const dp_number *totals,
                      const dp_block *to) {
    if (kind > DP_STEP_MEAN) {
        finish_extrema(kind == DP_STEP_AMIN, totals, to);
        return;
    }
    const double length = call->is_empty ? 0 : (double)call->length;
    for (int64_t row = 0; row < to->rows; row++) {
        dp_number total = call->is_empty ? (dp_number){.i64 = 0} : totals[row];
        if (kind == DP_STEP_MEAN) total.f64 /= length;
        if (to->dtype == DP_F32) ((float *)to->data)[row] = (float)total.f64;
        else ((dp_number *)to->data)[row] = total;
    }
}

void dp_accumulate_block(char *sums, const dp_block *from) {
    (from->dtype == DP_F32 ? add_rows_f32_variants : add_rows_f64_variants)[dp_cpu_isa()](sums,
                                                                                          from);
}

void dp_flush_sums(double *totals, char *sums, dp_dtype dtype, int64_t count) {
    (dtype == DP_F32 ? flush_f32_variants : flush_f64_variants)[dp_cpu_isa()](totals, sums, count);
}
