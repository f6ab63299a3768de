#ifndef DP_CPU_COMMON_LOOPS_H
#define DP_CPU_COMMON_LOOPS_H

#include <libdispatch/kernel/cpu.h>

/* A run of one of an iterator's operands. */
static inline dp_span dp_run_span(const dp_iter *iter, char *const *data, int operand) {
    return (dp_span){data[operand], iter->operands[operand].strides[0],
                     iter->operands[operand].dtype};
}

#endif
