#include "autograd/plan.h"

#include "autograd/leaf.h"

enum { FIRST_CAPACITY = 16 };

static size_t table_bytes(int64_t capacity) {
    return (size_t)capacity * (sizeof(dp_step) + 2 * sizeof(int64_t));
}

static int64_t *bucket_of(const dp_plan *plan, const dp_node *node) {
    const uint64_t mask = 2 * (uint64_t)plan->capacity - 1;
    for (uint64_t hash = (uintptr_t)node * 0x9e3779b97f4a7c15 >> 32;; hash++) {
        int64_t *bucket = &plan->buckets[hash & mask];
        if (*bucket < 0 || plan->steps[*bucket].node == node) return bucket;
    }
}

dp_step *dp_step_of(const dp_plan *plan, const dp_node *node) {
    return &plan->steps[*bucket_of(plan, node)];
}

static dp_status grow(dp_plan *plan) {
    const int64_t capacity = plan->capacity ? 4 * plan->capacity : FIRST_CAPACITY;
    dp_step *steps = dp_alloc(table_bytes(capacity));
    DP_TRY(dp_status_of(steps));
    for (int64_t i = 0; i < plan->step_count; i++) steps[i] = plan->steps[i];
    dp_free(plan->steps, table_bytes(plan->capacity));
    plan->steps = steps;
    plan->capacity = capacity;
    plan->buckets = memset(steps + capacity, -1, 2 * (size_t)capacity * sizeof(int64_t));
    for (int64_t i = 0; i < plan->step_count; i++) *bucket_of(plan, steps[i].node) = i;
    return DP_OK;
}

static dp_status check_and_hold(dp_node *node) {
    if (!node->type->backward && !dp_is_leaf_node(node))
        return DP_FAIL(DP_ERROR_AUTOGRAD, "%s has no derivative", dp_node_saved(node, 0).string);
    if (dp_hold_saved(node) != DP_OK) return dp_blame(node->type->name);
    if (dp_check_saved(node) == DP_OK) return DP_OK;
    dp_let_go_of_saved(node, false);
    return dp_blame(node->type->name);
}

static dp_status count_edge_into(dp_plan *plan, dp_node *node) {
    if (plan->step_count == plan->capacity) DP_TRY(grow(plan));
    int64_t *bucket = bucket_of(plan, node);
    if (*bucket < 0) {
        DP_TRY(check_and_hold(node));
        *bucket = plan->step_count++;
        plan->steps[*bucket] = (dp_step){node, 0, NULL, plan->grad_count, false};
        plan->grad_count += node->type->result_count;
    }
    plan->steps[*bucket].waiting++;
    return DP_OK;
}

dp_status dp_make_plan(dp_plan *plan, dp_node *root) {
    *plan = (dp_plan){0};
    DP_TRY(count_edge_into(plan, root));
    for (int64_t visited = 0; visited < plan->step_count; visited++) {
        const dp_node *node = plan->steps[visited].node;
        for (int i = 0; i < node->edge_count; i++)
            if (node->edges[i].node) DP_TRY(count_edge_into(plan, node->edges[i].node));
    }
    plan->grads = dp_alloc((size_t)plan->grad_count * sizeof(dp_tensor *));
    DP_TRY(dp_status_of(plan->grads));
    for (int64_t i = 0; i < plan->grad_count; i++) plan->grads[i] = NULL;
    return DP_OK;
}

void dp_free_plan(dp_plan *plan) {
    for (int64_t i = 0; i < plan->step_count; i++)
        if (!plan->steps[i].has_run) dp_let_go_of_saved(plan->steps[i].node, false);
    for (int64_t i = 0; plan->grads && i < plan->grad_count; i++) dp_release(plan->grads[i]);
    dp_free(plan->grads, (size_t)plan->grad_count * sizeof(dp_tensor *));
    dp_free(plan->steps, table_bytes(plan->capacity));
}
