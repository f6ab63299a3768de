/* Python's arithmetic on bools, ints and floats, with which a program computes its sizes. */
#ifndef DP_PROGRAM_ARITHMETIC_H
#define DP_PROGRAM_ARITHMETIC_H

#include <libdispatch/kernel/error.h>

/* In the order of their numbers of operands. */
typedef enum dp_arithmetic {
    DP_NO_ARITHMETIC,
    DP_PY_POS,
    DP_PY_NEG,
    DP_PY_ABS,
    DP_PY_NOT,
    DP_PY_TRUNC,
    DP_PY_FLOOR,
    DP_PY_CEIL,
    DP_PY_ROUND,
    DP_PY_FLOAT,
    DP_PY_SQRT,
    DP_PY_LOG2,

    DP_PY_ADD,
    DP_PY_SUB,
    DP_PY_MUL,
    DP_PY_TRUEDIV,
    DP_PY_FLOORDIV,
    DP_PY_MOD,
    DP_PY_POW,
    DP_PY_MIN,
    DP_PY_MAX,
    DP_PY_AND,
    DP_PY_OR,
    DP_PY_XOR,
    DP_PY_LSHIFT,
    DP_PY_RSHIFT,
    DP_PY_EQ,
    DP_PY_NE,
    DP_PY_LT,
    DP_PY_LE,
    DP_PY_GT,
    DP_PY_GE,

    DP_PY_IF, /* a condition, and then the two choices */
} dp_arithmetic;

static inline int dp_arity(dp_arithmetic function) {
    return 1 + (function >= DP_PY_ADD) + (function == DP_PY_IF);
}

/* The function that Python, PyTorch or SymPy calls this, such as "_operator.add" or "Add". */
dp_arithmetic dp_arithmetic_named(const char *name, size_t length);

static inline bool dp_is_true(dp_scalar number) {
    return number.tag == DP_TAG_FLOAT ? number.real != 0 : number.integer != 0;
}

/* DP_ABSENT if an operand is, or if Python would raise, or if an int needs more than 64 bits. Sets
 * no error. */
dp_scalar dp_compute(dp_arithmetic function, const dp_scalar *operands);

#endif
