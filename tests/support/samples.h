/* Sample calls of every built-in operator, for the tests that must leave none out. They come from
 * the rows in samples/<family>.txt, which docs/testing.md describes.
 *
 * A check gives a status and does not assert, so that one run reports every sample that fails:
 *
 *     static dp_status check_repeats(const op_sample *sample) {
 *         const sample_call one = make_call(sample, 1), other = make_call(sample, 1);
 *         return compare_results(sample, run_call(&one), run_call(&other));
 *     }
 */
#ifndef DP_TESTS_SAMPLES_H
#define DP_TESTS_SAMPLES_H

#include "support/tensors.h"

/* One call of one operator. A row gives one for each overload and variant that takes its arguments,
 * and another, with `has_backward`, for each of those that can be differentiated. */
typedef struct op_sample {
    const dp_op *op;
    char arguments[256]; /* as in the row, with any `out` */
    bool has_backward;
    bool waits;         /* for the device, and so cannot be captured */
    bool uninitialized; /* the elements of its results are not set */
    char file[32];
    int line; /* 0 for a pointwise operator's, which comes from its schema */
} op_sample;

typedef struct sample_table {
    op_sample *samples; /* for `free` */
    int count;
} sample_table;

/* The samples of all rows, which are read once. A bad row fails the case. */
const sample_table *all_samples(void);

/* Adds the samples of one row. It calls each on the CPU, and fails if no overload takes the row. */
dp_status add_row(sample_table *table, const char *row, const char *file, int line);

/* Whether the operator is an overload or a variant of the one with this name, such as "add". */
bool is_variant_of(const dp_op *op, const char *name);

/* Runs `check` on each sample in a scope, prints each failure, and then fails the case if there was
 * one. DISPATCH_SAMPLES=text keeps it to the samples whose description has that text. */
typedef dp_status sample_check(const op_sample *sample);
void check_samples(const sample_table *table, sample_check *check);

/* Such as "scan.txt:3: aten::cumsum(f32[8], 0) and its backward". It lasts until the next call. */
const char *describe_sample(const op_sample *sample);

/* A sample's arguments, which belong to the current scope. */
typedef struct sample_call {
    const op_sample *sample;
    dp_value arguments[DP_MAX_ARGUMENTS];
    bool is_constant[DP_MAX_ARGUMENTS]; /* backward gives it no gradient */
    dp_tensors memory;                  /* memory_of each dense tensor among them */
} sample_call;

/* The seed decides the elements of the dense tensors. The first is for the device under test, and
 * fails the case if it fails. */
sample_call make_call(const op_sample *sample, int seed);
dp_status make_call_on(dp_device where, const op_sample *sample, int seed, sample_call *call);

/* Seeds the generators and makes the call, which changes no argument but for its elements. Gives
 * the results and then any gradients, with numbers as tensors on the CPU. After a failure the
 * list's count is -1. */
dp_tensors run_call(const sample_call *call);

/* Fails unless the two are alike in every bit. It passes on the failure of a run_call. */
dp_status compare_results(const op_sample *sample, dp_tensors actual, dp_tensors expected);

/* A contiguous vector over all from a dense tensor's first element to its last. */
dp_tensor *memory_of(const dp_tensor *tensor);

#endif
