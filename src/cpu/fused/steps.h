/* The steps that the CPU's engine runs itself, on one tile; see Note [Passes]. */
#ifndef DP_CPU_FUSED_STEPS_H
#define DP_CPU_FUSED_STEPS_H

#include "cpu/reduce/reducers.h"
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

/* The loops that reduce a slot of this dtype. They are those of the built-in reductions. */
dp_reducer_loops dp_loops_for_step(dp_step_kind kind, dp_dtype dtype);

/* Accumulates each row of `terms`, times that of `factors` if it is not NULL, into its total. */
void dp_reduce_block(const dp_reducer_loops *loops, dp_number *totals, const dp_block *terms,
                     const dp_block *factors);

/* Adds the rows to a row of sums, which has their dtype. */
void dp_accumulate_block(char *sums, const dp_block *from);

/* Adds a row of such sums to a row of doubles, and clears the sums. */
void dp_flush_sums(double *totals, char *sums, dp_dtype dtype, int64_t count);

#endif
