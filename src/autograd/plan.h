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

enum { DP_FEW_STEPS = 16 };

/* It cannot move, since a small one points into itself. */
typedef struct dp_plan {
    dp_step *steps;
    int64_t step_count, capacity;
    dp_step **buckets; /* twice the capacity: the steps by their nodes; NULL while they are few */
    dp_tensor **grads;
    int64_t grad_count;
    uint64_t least_number; /* among the goals' nodes; see Note [Topological numbers] */

    dp_step few_steps[DP_FEW_STEPS];
    dp_tensor *few_grads[DP_FEW_STEPS];
} dp_plan;

/* Walks the graph from `roots`. With `goals`, only the nodes that lead to one run, and otherwise
 * all do. Fails if any of those could not, before any has. The plan must be freed either way. */
dp_status dp_make_plan(dp_plan *plan, dp_edges roots, dp_edges goals);
void dp_free_plan(dp_plan *plan);

static inline dp_step **dp_bucket_of(const dp_plan *plan, const dp_node *node) {
    const uint64_t mask = 2 * (uint64_t)plan->capacity - 1;
    for (uint64_t hash = (uintptr_t)node * 0x9e3779b97f4a7c15 >> 32;; hash++) {
        dp_step **bucket = &plan->buckets[hash & mask];
        if (!*bucket || (*bucket)->node == node) return bucket;
    }
}

/* NULL for a node that the roots do not reach, or that is too old to lead to a goal. */
static inline dp_step *dp_step_of(const dp_plan *plan, const dp_node *node) {
    if (plan->buckets) return *dp_bucket_of(plan, node);
    for (dp_step *step = plan->steps + plan->step_count; step > plan->steps;)
        if ((--step)->node == node) return step;
    return NULL;
}

/* Counts one edge into `step` as done. After the last, the step joins the list `ready`. */
static inline void dp_arrive(dp_step *step, dp_step **ready) {
    if (--step->waiting > 0) return;
    step->next = *ready;
    *ready = step;
}

static inline bool dp_needs_gradients(const dp_step *step) {
    return step && (step->runs || step->is_goal);
}

#endif
