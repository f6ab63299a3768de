/* The steps that the CPU's engine runs itself, on one tile; see Note [Passes]. */
#ifndef DP_CPU_FUSED_STEPS_H
#define DP_CPU_FUSED_STEPS_H

#include <libdispatch/internal/fused.h>

/* A slot's part of a tile. */
typedef struct dp_block {
    char *data;
    int64_t pitch, rows, columns;
    dp_dtype dtype;
} dp_block;

/* Fills a block from an operand, whose first row and column are at `offset`. */
void dp_load_block(const dp_fused_call *call, const dp_slot *slot, const dp_fused_operand *operand,
                   int64_t offset, const dp_block *to);

void dp_store_block(const dp_fused_operand *operand, int64_t offset, const dp_block *from);

/* Merges the running totals of two parts of a row. `dtype` is that of the finished total. */
void dp_merge_total(dp_step_kind kind, dp_dtype dtype, dp_number *total, dp_number more);

/* Puts the value of each row's total in a block of one column. */
void dp_finish_totals(const dp_fused_call *call, dp_step_kind kind, const dp_number *totals,
                      const dp_block *to);

/* Adds the rows to a row of sums, which has their dtype. */
void dp_accumulate_block(char *sums, const dp_block *from);

/* Adds a row of such sums to a row of doubles, and clears the sums. */
void dp_flush_sums(double *totals, char *sums, dp_dtype dtype, int64_t count);

#endif
