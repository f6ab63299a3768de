/* What one backward knows of the nodes that it reaches. It is kept apart from them, so that several
 * threads can run through one graph. */
#ifndef DP_AUTOGRAD_PLAN_H
#define DP_AUTOGRAD_PLAN_H

#include "autograd/node.h"

typedef struct dp_step {
    dp_node *node;
    int64_t waiting;      /* edges into the node that have yet to bring their gradient */
    struct dp_step *next; /* among those with none waiting */
    int64_t first_grad;   /* where the sums for its results start, in the plan's `grads` */
    bool is_goal;         /* a gradient that arrives here has been asked for */
    bool runs;            /* its node passes gradients on, or accumulates them */
    bool holds_saved;
} dp_step;

typedef struct dp_edges {
    dp_edge *edges;
    int count;
} dp_edges;

typedef struct dp_plan {
    dp_step *steps;
    int64_t step_count, capacity;
    int64_t *buckets; /* twice the capacity: an index into `steps` by node, or -1 */
    dp_tensor **grads;
    int64_t grad_count;
} dp_plan;

/* Walks the graph from `roots`. With `goals`, only the nodes that lead to one run, and otherwise
 * all do. Fails if any of those could not, before any has. The plan must be freed either way. */
dp_status dp_make_plan(dp_plan *plan, dp_edges roots, dp_edges goals);
void dp_free_plan(dp_plan *plan);

/* NULL for a node that the roots do not reach. */
dp_step *dp_step_of(const dp_plan *plan, const dp_node *node);

/* Counts one edge into `step` as done. After the last, the step joins the list `ready`. */
static inline void dp_arrive(dp_step *step, dp_step **ready) {
    if (--step->waiting > 0) return;
    step->next = *ready;
    *ready = step;
}

static inline bool dp_needs_gradients(const dp_step *step) {
    return step->runs || step->is_goal;
}

#endif
