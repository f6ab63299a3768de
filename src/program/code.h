/* A program's code, as a run sees it.
 *
 * Note [Programs]
 * A graph is in SSA form, and each of its values has a number. A run has an array of dp_value with
 * those numbers as its indices, so that threads share nothing but the weights. The program's own
 * tensors come first, and are borrowed. For every other tensor the array holds a handle, from the
 * instruction that makes it to the last one that uses it.
 *
 * All that can be settled at load is: an instruction has its operator, and a use for each argument
 * of the schema. What is left for a run is to look up values, and dp_call. */
#ifndef DP_PROGRAM_CODE_H
#define DP_PROGRAM_CODE_H

#include "program/expression.h"
#include <libdispatch/kernel/op.h>

enum { DP_NO_VALUE = -1 };

/* An argument or a result: a value, or else a list that has values in it, or else a constant. */
typedef struct dp_use {
    int value;
    bool is_tensor;       /* of a value; any other is a number */
    struct dp_use *items; /* `constant` has the list's tag and count */
    dp_value constant;
} dp_use;

typedef struct dp_uses {
    dp_use *items;
    int count;
} dp_uses;

/* A list's items, or else the use alone. */
static inline dp_uses dp_items_of(dp_use *use) {
    return use->items ? (dp_uses){use->items, use->constant.count} : (dp_uses){use, 1};
}

/* An nn.Module, within the one that called it. */
typedef struct dp_module {
    const char *name;
    const struct dp_module *parent;
} dp_module;

/* The strides, and then the storage offset, that a tensor had as it was exported. */
typedef struct dp_exported_layout {
    int ndim;
    dp_expression numbers[];
} dp_exported_layout;

typedef enum dp_instruction_kind {
    DP_CALL_OPERATOR,
    DP_DO_ARITHMETIC,
    /* The rest run regions, whose inputs are the instruction's arguments. */
    DP_WITH_GRAD_MODE,
    DP_WITH_AUTOCAST,
    DP_IF_ELSE,    /* the first argument chooses a region, and is not one of its inputs */
    DP_WHILE_LOOP, /* a condition and a body, which gives the first arguments their next values */
} dp_instruction_kind;

typedef struct dp_instruction {
    dp_instruction_kind kind;
    dp_uses arguments, results;
    int *released; /* the values that no later instruction uses */
    int released_count;

    const dp_op *op;
    bool wraps_numbers;               /* a number stands where the operator takes a tensor */
    const dp_exported_layout *layout; /* of the first argument, for an operator that shows it */
    bool may_copy;                    /* that argument; see Note [Exported strides] */
    dp_arithmetic function;
    struct dp_region *regions;
    int region_count;
    bool sets_grad_mode, grad_enabled, sets_autocast; /* for the time of the instruction */
    dp_dtype autocast_dtype;

    const char *name;
    const dp_module *module; /* NULL for the model itself */
} dp_instruction;

/* A graph, or a subgraph. Its inputs are values that it owns. */
typedef struct dp_region {
    dp_uses inputs, outputs;
    dp_instruction *instructions;
    int count;
} dp_region;

#endif
