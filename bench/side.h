/* What a library provides in order to be measured.
 *
 * Each side is linked with worker.c into a program of its own. In one process the two libraries
 * would share whichever BLAS was loaded first. A side ends the program if anything fails. */
#ifndef BENCH_SIDE_H
#define BENCH_SIDE_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { MAX_OPERANDS = 8, MAX_DIMS = 4, SPARSE_SIDE = 100000 };

typedef enum operand_kind {
    INPUT,     /* float32 */
    PARAMETER, /* float32, and needs gradients */
    LABELS,    /* int64, as are the kinds after it */
    PLACES,    /* each less than SPARSE_SIDE */
} operand_kind;

typedef struct operand {
    operand_kind kind;
    int ndim;
    int64_t sizes[MAX_DIMS];
    float *values; /* in row-major order */
} operand;

/* Prints the library's name and version on one line. */
void side_describe(void);

/* Chooses the row to run, and copies its operands. */
void side_prepare(const char *row, const operand *operands, int count);

/* Runs the row `count` times, and releases each result. This is the call that is timed. */
void side_repeat(int64_t count);

/* Runs the row once more, and reports its result, if it has one, and then each operand, followed by
 * its gradient if it has one. */
void side_report(void);

/* The worker provides this. `values` are in row-major order. */
void report_tensor(const int64_t *sizes, int ndim, const float *values);

#ifdef __cplusplus
}
#endif

#endif
