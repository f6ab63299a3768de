/* What the files of libdispatch's side share. */
#ifndef BENCH_LIBDISPATCH_JOB_H
#define BENCH_LIBDISPATCH_JOB_H

#include "../worker/side.h"
#include <libdispatch/libdispatch.h>

/* One call. Returns a new result, DP_NONE if it has none, or NULL on failure. */
typedef dp_tensor *job_function(job *work);

struct job {
    job_function *function;
    dp_tensor *operands[MAX_OPERANDS];
    int count;
    dp_tensor
        *further[MAX_RESULTS - 1]; /* the results after the first, which the caller releases */
    dp_tensor *matrix;             /* sparse, packed or a mask, and made once */
    struct gpt2 *gpt2;
    bool is_reporting;
    dp_graph *graph;
    dp_tensor *replayed; /* the result that the graph writes */
};

/* NULL if there is none of that name. */
job_function *find_function(const char *name);

/* For a function that has any number of results, and returns none. */
void take_result(const job *work, const dp_tensor *result);

/* Returns the first leaf's gradient, and puts the others in `further`. */
dp_tensor *gradients(job *work, dp_tensors outputs, dp_tensors grads, dp_tensors leaves);

/* The layers of layers.c. */
job_function convolutions, convolutions_backward, batch_norm, group_norm, max_pool, avg_pool,
    nearest, bilinear, index_by_tensors, index_put, lstm, causal_attention, masked_attention,
    grouped_attention;

/* The last operand is the gradient of the layer's result, and the others are leaves. */
dp_tensor *with_backward(job *work, job_function *layer);

/* The operators of fused.yaml. With backward, the results are the gradients of the leaves. */
job_function add_rms_norm, add_rms_norm_backward, rope, rope_backward, softcap_log_softmax,
    softcap_log_softmax_backward, quantize_rows, adamw;

/* Decodes one token, and returns its logits. With fixed shapes, a graph can repeat the call. */
dp_tensor *gpt2_step(job *work, bool has_fixed_shapes);

/* One step of training, which returns its loss in bfloat16. */
job_function gpt2_train;

void gpt2_end(job *work);

#endif
