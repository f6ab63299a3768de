#include "autograd/backward_task.h"

#include "autograd/accumulate_grad.h"

static size_t table_bytes(int64_t capacity) {
    return (size_t)capacity * (sizeof(dp_node_task) + 2 * sizeof(dp_node_task *));
}

static void free_table(const dp_backward_task *task) {
    if (task->node_tasks != task->few_node_tasks)
        dp_free(task->node_tasks, table_bytes(task->capacity));
}

static DP_COLD dp_status grow(dp_backward_task *task) {
    const int64_t capacity = 4 * task->capacity;
    dp_node_task *node_tasks = dp_alloc(table_bytes(capacity));
    DP_TRY(dp_status_of(node_tasks));
    memcpy(node_tasks, task->node_tasks, (size_t)task->node_count * sizeof *node_tasks);
    free_table(task);
    task->node_tasks = node_tasks;
    task->capacity = capacity;
    task->buckets = memset(node_tasks + capacity, 0, 2 * (size_t)capacity * sizeof(dp_node_task *));
    for (int64_t i = 0; i < task->node_count; i++)
        *dp_bucket_of(task, node_tasks[i].node) = &node_tasks[i];
    return DP_OK;
}

DP_INLINE dp_status count_edge_into(dp_backward_task *task, dp_node *node) {
    if (node->topological_nr < task->min_topological_nr) return DP_OK;
    dp_node_task *node_task = dp_node_task_of(task, node);
    if (node_task) {
        node_task->dependencies++;
        return DP_OK;
    }
    if (task->node_count == task->capacity) DP_TRY(grow(task));
    node_task = &task->node_tasks[task->node_count++];
    *node_task = (dp_node_task){
        .node = node, .dependencies = 1, .first_grad = task->grad_count, .should_execute = true};
    if (task->buckets) *dp_bucket_of(task, node) = node_task;
    task->grad_count += node->type->result_count;
    return DP_OK;
}

/* NULL for an edge that has no node, or whose node is not in the task. */
static dp_node_task *node_task_along(const dp_backward_task *task, dp_edge edge) {
    return edge.node ? dp_node_task_of(task, edge.node) : NULL;
}

static void resolve_along(const dp_backward_task *task, dp_edges list, dp_node_task **ready) {
    for (int i = 0; i < list.count; i++) {
        dp_node_task *node_task = node_task_along(task, list.edges[i]);
        if (node_task) dp_resolve_dependency(node_task, ready);
    }
}

/* Counts the edges as dependencies again, and returns whether any edge leads to a requested
 * input. */
static bool recount(const dp_backward_task *task, dp_edges list) {
    bool is_needed = false;
    for (int i = 0; i < list.count; i++) {
        dp_node_task *node_task = node_task_along(task, list.edges[i]);
        if (node_task) node_task->dependencies++;
        is_needed |= dp_needs_gradients(node_task);
    }
    return is_needed;
}

static dp_edges edges_out_of(const dp_node_task *node_task) {
    return (dp_edges){node_task->node->edges, node_task->node->edge_count};
}

/* Links the nodes so that each comes before the nodes that send it gradients. Leaves every count of
 * dependencies at 0. */
static dp_node_task *sort_from_leaves(const dp_backward_task *task, dp_edges roots) {
    dp_node_task *ready = NULL, *sorted = NULL;
    resolve_along(task, roots, &ready);
    while (ready) {
        dp_node_task *node_task = ready;
        ready = node_task->next;
        node_task->next = sorted;
        sorted = node_task;
        resolve_along(task, edges_out_of(node_task), &ready);
    }
    return sorted;
}

/* Leaves running only the nodes that lead to a requested input, and counts the edges among them
 * anew. */
static void prune(const dp_backward_task *task, dp_edges roots, dp_edges requested) {
    for (int i = 0; i < requested.count; i++) {
        dp_node_task *node_task = dp_node_task_of(task, requested.edges[i].node);
        if (node_task) node_task->is_requested = true;
    }
    for (dp_node_task *node_task = sort_from_leaves(task, roots); node_task;
         node_task = node_task->next)
        node_task->should_execute = recount(task, edges_out_of(node_task));
    recount(task, roots);
}

static dp_status check_and_acquire(dp_node_task *node_task) {
    dp_node *node = node_task->node;
    if (!node->type->backward && !dp_is_accumulate_grad(node))
        return DP_FAIL(DP_ERROR_AUTOGRAD, "%s has no derivative", dp_node_saved(node, 0).string);
    if (!node->has_tensors && !node->is_broken) return DP_OK;
    node_task->has_acquired_saved = dp_acquire_saved(node) == DP_OK;
    return node_task->has_acquired_saved && dp_check_saved_versions(node) == DP_OK
               ? DP_OK
               : dp_annotate_error(node->type->name);
}

static void start(dp_backward_task *task, dp_edges requested) {
    task->min_topological_nr = requested.count ? UINT64_MAX : 0;
    for (int i = 0; i < requested.count; i++)
        if (requested.edges[i].node->topological_nr < task->min_topological_nr)
            task->min_topological_nr = requested.edges[i].node->topological_nr;
    task->node_tasks = task->few_node_tasks;
    task->node_count = task->grad_count = 0;
    task->capacity = DP_FEW_NODES;
    task->buckets = NULL;
    task->grads = NULL;
}

static dp_status make_room_for_grads(dp_backward_task *task) {
    const size_t bytes = (size_t)task->grad_count * sizeof(dp_tensor *);
    task->grads = bytes <= sizeof task->few_grads ? task->few_grads : dp_alloc(bytes);
    if (task->grads) memset(task->grads, 0, bytes);
    return dp_status_of(task->grads);
}

dp_status dp_init_backward_task(dp_backward_task *task, dp_edges roots, dp_edges requested) {
    start(task, requested);
    for (int i = 0; i < roots.count; i++) DP_TRY(count_edge_into(task, roots.edges[i].node));
    for (int64_t visited = 0; visited < task->node_count; visited++) {
        const dp_node *node = task->node_tasks[visited].node;
        for (int i = 0; i < node->edge_count; i++)
            if (node->edges[i].node) DP_TRY(count_edge_into(task, node->edges[i].node));
    }
    if (requested.count) prune(task, roots, requested);
    for (int64_t i = 0; i < task->node_count; i++)
        if (task->node_tasks[i].should_execute) DP_TRY(check_and_acquire(&task->node_tasks[i]));
    return make_room_for_grads(task);
}

void dp_free_backward_task(dp_backward_task *task) {
    for (int64_t i = 0; i < task->node_count; i++)
        if (task->node_tasks[i].has_acquired_saved)
            dp_release_saved(task->node_tasks[i].node, false);
    for (int64_t i = 0; task->grads && i < task->grad_count; i++)
        if (task->grads[i]) dp_release(task->grads[i]);
    if (task->grads != task->few_grads)
        dp_free(task->grads, (size_t)task->grad_count * sizeof(dp_tensor *));
    free_table(task);
}
