/* What a side provides in order to be measured.
 *
 * Each side is linked with worker.c into a program of its own. In one process the libraries would
 * share whichever BLAS was loaded first. A side ends the program if anything fails. */
#ifndef BENCH_SIDE_H
#define BENCH_SIDE_H

#include "operand.h"

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A function, with copies of its operands and whatever it keeps between calls. */
typedef struct job job;

enum { MAX_RESULTS = 3, ADAMW_STEP = 10 };

/* The dtype of a job's operands, other than indices. */
typedef enum precision { FLOAT32, BFLOAT16, FLOAT64 } precision;

/* Chooses the device, and prints the side's name and version on one line. */
void side_open(bool on_cuda);

job *side_start(const char *function, precision dtype, const operand *operands, int count);
void side_end(job *work);

/* Records one call in a graph, which each later call replays. A call has been made already. */
void side_capture(job *work);

/* Makes `count` calls, releases each result, and waits for the device. This is what is timed. */
void side_repeat(job *work, int64_t count);

/* Makes one more call, and reports its results. A library then reports each operand,
 * followed by its gradient if it has one. */
void side_report(job *work);

/* The worker provides the rest. */

/* One in this many of a tensor's elements is reported, in row-major order from the first. */
int64_t report_step(int64_t count);

/* `role` is "result", "operand" or "gradient". The sample is of doubles if `element_size` is 8,
 * and otherwise of floats. */
void report_tensor(const char *role, int element_size, const int64_t *sizes, int ndim,
                   const void *sample);

/* Memory for a side that has no allocator of its own. Release it with `free`. */
void *allocate_buffer(size_t bytes);

#ifdef __cplusplus
}
#endif

#endif
