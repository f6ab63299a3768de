/* Attention's loops over a tile of scores, for each instruction set and compute type. */
#ifndef DP_CPU_ATTENTION_LOOPS_H
#define DP_CPU_ATTENTION_LOOPS_H

#include <libdispatch/kernel/cpu.h>

enum { DP_LANE_GROUP = 16 };

/* A dense matrix in the compute type. `lanes`, its columns, is a multiple of DP_LANE_GROUP. The
 * loops' other arrays are alike, or have an element for each lane. */
typedef struct dp_scores {
    void *data;
    int64_t rows, lanes;
} dp_scores;

/* The online softmax of each lane. */
typedef struct dp_running_softmax {
    void *maxima;
    double *totals;
} dp_running_softmax;

typedef struct dp_lane_seeds {
    const uint32_t *low, *high;
    uint32_t first_key, threshold;
} dp_lane_seeds;

typedef struct dp_attention_loops {
    /* Sets to -inf all but the rows from `first` to before `end` of each lane. */
    void (*hide)(dp_scores scores, const int32_t *first, const int32_t *end);
    /* Applies `count` elements of a mask, which has been converted to the compute type. */
    void (*apply_mask)(void *scores, const void *mask, int64_t count, bool is_bool);
    /* Raises each lane's maximum to its greatest score. */
    void (*raise_maxima)(dp_scores scores, void *maxima);
    /* Replaces each score with exp(score - maximum), and adds those to the lane's total. */
    void (*exponentiate)(dp_scores scores, dp_running_softmax softmax);
    /* Moves the totals, and gives the factors that move any other sum, from the old maxima to the
     * present ones. `factors` has the old maxima at first. */
    void (*rebase)(void *factors, dp_running_softmax softmax, int64_t lanes);
    void (*scale_lanes)(dp_scores sums, const void *factors);
    /* Sets to 0 what dropout drops. */
    void (*drop)(dp_scores weights, dp_lane_seeds seeds);
    /* Gives each lane's sum of products. */
    void (*dot_lanes)(void *sums, dp_scores left, const void *right);
    /* The softmax's backward. It turns scores into weights, and the gradients of the weights into
     * those of the scores. `deltas` is each lane's sum of weights times their gradients. */
    void (*differentiate)(dp_scores scores, void *grads, const void *maxima,
                          const void *reciprocals, const void *deltas);
} dp_attention_loops;

dp_attention_loops dp_attention_loops_for(dp_dtype compute);

#endif
