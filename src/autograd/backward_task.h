/* The state of one backward, the counterpart of PyTorch's GraphTask. It is kept apart from the
 * nodes, so that several threads can run through one autograd graph. */
#ifndef DP_AUTOGRAD_BACKWARD_TASK_H
#define DP_AUTOGRAD_BACKWARD_TASK_H

#include "autograd/node.h"

typedef struct dp_node_task {
    dp_node *node;
    int64_t dependencies;      /* edges into the node whose gradient has yet to arrive */
    struct dp_node_task *next; /* in the ready queue */
    int64_t first_grad;        /* where the sums for its results start in `grads` */
    bool is_requested;         /* a gradient that arrives here has been asked for */
    bool should_execute;       /* its node passes gradients on, or accumulates them */
    bool has_acquired_saved;
} dp_node_task;

typedef struct dp_edges {
    dp_edge *edges;
    int count;
} dp_edges;

enum { DP_FEW_NODES = 16 };

/* A backward task cannot be moved, because a small task points into itself. */
typedef struct dp_backward_task {
    dp_node_task *node_tasks;
    int64_t node_count, capacity;
    dp_node_task **buckets; /* a hash table of 2 * capacity; NULL while nodes are few */
    dp_tensor **grads;
    int64_t grad_count;
    uint64_t min_topological_nr; /* of the requested nodes; see Note [Topological numbers] */

    dp_node_task few_node_tasks[DP_FEW_NODES];
    dp_tensor *few_grads[DP_FEW_NODES];
} dp_backward_task;

/* Walks the autograd graph from `roots`, and counts each node's dependencies. If `requested` has
 * edges, only the nodes that lead to one of them will run. Otherwise all nodes will run. Fails
 * before any node has run if one of those nodes could not run. The task must be freed even after a
 * failure. */
dp_status dp_init_backward_task(dp_backward_task *task, dp_edges roots, dp_edges requested);
void dp_free_backward_task(dp_backward_task *task);

static inline dp_node_task **dp_bucket_of(const dp_backward_task *task, const dp_node *node) {
    const uint64_t mask = 2 * (uint64_t)task->capacity - 1;
    for (uint64_t hash = (uintptr_t)node * 0x9e3779b97f4a7c15 >> 32;; hash++) {
        dp_node_task **bucket = &task->buckets[hash & mask];
        if (!*bucket || (*bucket)->node == node) return bucket;
    }
}

/* NULL for a node that the roots do not reach, or that is too old to lead to a requested input. */
static inline dp_node_task *dp_node_task_of(const dp_backward_task *task, const dp_node *node) {
    if (task->buckets) return *dp_bucket_of(task, node);
    for (dp_node_task *node_task = task->node_tasks + task->node_count;
         node_task > task->node_tasks;)
        if ((--node_task)->node == node) return node_task;
    return NULL;
}

/* Counts one edge into the node as done. After the last edge, the node joins the `ready` queue. */
static inline void dp_resolve_dependency(dp_node_task *node_task, dp_node_task **ready) {
    if (--node_task->dependencies > 0) return;
    node_task->next = *ready;
    *ready = node_task;
}

static inline bool dp_needs_gradients(const dp_node_task *node_task) {
    return node_task && (node_task->should_execute || node_task->is_requested);
}

#endif
