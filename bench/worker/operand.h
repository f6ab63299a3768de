/* Random operands, which are the same on every side. */
#ifndef BENCH_OPERAND_H
#define BENCH_OPERAND_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { MAX_OPERANDS = 160, MAX_DIMS = 4 };

typedef struct operand {
    int64_t sizes[MAX_DIMS], count;
    float *values; /* in row-major order */
    int ndim;
    bool owns_values;
    bool is_index; /* the side converts it to int64 */
    bool needs_grad;
    bool is_transposed; /* the side passes a transposed view of it */
    bool is_channels_last;
} operand;

/* Makes the operands that some words describe, and returns how many there are. A word is a kind and
 * sizes, such as input:3x4, and may end with :channels_last. Their values last until the next call.
 *
 *     input       uniform between -1 and 1
 *     transposed  the same, transposed
 *     positive    the magnitude of an input
 *     leaf        an input that needs gradients
 *     weight      an input divided by the root of its last size, as a linear layer's are
 *     parameter   a weight that needs gradients
 *     below10     integers from 0 to 9, and likewise for any number */
int make_operands(char *words, operand *operands);

void free_operands(operand *operands, int count);

#ifdef __cplusplus
}
#endif

#endif
