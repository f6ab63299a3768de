/* What one backward knows of the nodes that it reaches. It is kept apart from them, so that several
 * threads can run through one graph. */
#ifndef DP_AUTOGRAD_PLAN_H
#define DP_AUTOGRAD_PLAN_H

#include "autograd/node.h"

typedef struct dp_step {
    dp_node *node;
    int64_t waiting;            /* edges into the node that have yet to bring their gradient */
    struct dp_step *next_ready; /* among those with none waiting */
    int64_t first_grad;         /* where the sums for its results start, in the plan's `grads` */
    bool has_run;               /* and so no longer holds what the node saved */
} dp_step;

typedef struct dp_plan {
    dp_step *steps; /* the root's first */
    int64_t step_count, capacity;
    int64_t *buckets; /* twice the capacity: an index into `steps` by node, or -1 */
    dp_tensor **grads;
    int64_t grad_count;
} dp_plan;

/* Walks the graph from `root`. Fails if any node could not run, before any has. The plan must be
 * freed either way. */
dp_status dp_make_plan(dp_plan *plan, dp_node *root);
void dp_free_plan(dp_plan *plan);

dp_step *dp_step_of(const dp_plan *plan, const dp_node *node);

#endif
