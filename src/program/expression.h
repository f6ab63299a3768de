/* Formulas over sizes, as an export states them: in SymPy's notation for shapes and strides, such
 * as `Mul(Integer(4), Symbol('s0'))`, and in Python's for guards, such as `L['x'].size()[1] <= 64`.
 * Only numbers, variables and the functions of arithmetic.h are understood. */
#ifndef DP_PROGRAM_EXPRESSION_H
#define DP_PROGRAM_EXPRESSION_H

#include "base/arena.h"
#include "program/arithmetic.h"

/* A function of the terms before it, or else a variable, or else a number. */
typedef struct dp_term {
    dp_arithmetic function;
    int variable; /* or -1 */
    dp_scalar number;
} dp_term;

/* In postfix order. With no terms, it is a formula that was not understood. */
typedef struct dp_expression {
    const dp_term *terms;
    int count;
} dp_expression;

/* Gives the index of a symbol, or of a guard's reference to an input; -1 if it has none. */
typedef struct dp_variable_finder {
    int (*find)(void *context, const char *name, size_t length);
    void *context;
} dp_variable_finder;

/* Fails only for want of memory. */
dp_status dp_parse_expression(dp_expression *expression, dp_arena *arena, const char *text,
                              dp_variable_finder variables);

/* DP_ABSENT if it has no value, as when a variable that it needs is DP_ABSENT. */
dp_scalar dp_evaluate(dp_expression expression, const dp_scalar *variables);

#endif
