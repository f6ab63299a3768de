/* `_attention` and its backward, which scaled_dot_product_attention calls with four dimensions.
 *
 * Note [Tiled attention]
 * The scores of all queries and keys never exist at once. A kernel takes a tile of queries past one
 * tile of keys after another, with an online softmax: it keeps each query's greatest score and its
 * sum of exponentials so far, and rescales that sum and the result whenever the maximum rises.
 * Those two numbers are the statistics, from which backward computes a tile of weights again. They
 * are not folded into one logsumexp, since a maximum as large as a mask's -1e9 would round the sum
 * away.
 *
 * What a backend's kernels do not take runs as plain operators, on a block of queries at a time.
 * The statistics are then empty, which sends backward the same way. */
#ifndef DP_OPS_ATTENTION_ATTENTION_H
#define DP_OPS_ATTENTION_ATTENTION_H

#include "ops_kernels.h"

DP_BEGIN_C

/* query is batch x heads x queries x depth, key is batch x groups x keys x depth, and value is
 * batch x groups x keys x width. */
typedef struct dp_attention_call {
    const dp_tensor *query, *key, *value;
    const dp_tensor *mask; /* DP_NONE, or broadcasts to batch x heads x queries x keys */
    const dp_tensor
        *seeds; /* DP_NONE, or batch x heads x queries; see Note [Attention's dropout] */
    double dropout_p;
    bool is_causal;
    double scale;
} dp_attention_call;

/* The further arguments of backward. */
typedef struct dp_attention_saved {
    const dp_tensor *grad, *output, *statistics;
    dp_ints output_mask; /* for query, key, value and mask */
} dp_attention_saved;

/* A checked call, for a backend's tiled kernels. If they do not take it, they succeed and leave
 * `results` as it is. */
typedef struct dp_attention_request {
    const dp_attention_call *call;
    dp_attention_result *results;
} dp_attention_request;

typedef struct dp_attention_backward_request {
    const dp_attention_call *call;
    const dp_attention_saved *saved;
    dp_attention_backward_result *results;
} dp_attention_backward_request;

/* The strides of a result. Each query's heads are adjacent, so that merging them is a view. */
dp_geometry dp_interleaved_heads(dp_ints sizes);

/* These take checked calls, on any device. */
dp_attention_result dp_attention_in_blocks(const dp_attention_call *call);
dp_attention_backward_result dp_attention_backward_in_blocks(const dp_attention_call *call,
                                                             const dp_attention_saved *saved);

DP_END_C

#endif
