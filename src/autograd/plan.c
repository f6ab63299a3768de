#include "autograd/plan.h"

#include "autograd/leaf.h"

static size_t table_bytes(int64_t capacity) {
    return (size_t)capacity * (sizeof(dp_step) + 2 * sizeof(dp_step *));
}

static void free_table(const dp_plan *plan) {
    if (plan->steps != plan->few_steps) dp_free(plan->steps, table_bytes(plan->capacity));
}

static DP_COLD dp_status grow(dp_plan *plan) {
    const int64_t capacity = 4 * plan->capacity;
    dp_step *steps = dp_alloc(table_bytes(capacity));
    DP_TRY(dp_status_of(steps));
    memcpy(steps, plan->steps, (size_t)plan->step_count * sizeof *steps);
    free_table(plan);
    plan->steps = steps;
    plan->capacity = capacity;
    plan->buckets = memset(steps + capacity, 0, 2 * (size_t)capacity * sizeof(dp_step *));
    for (int64_t i = 0; i < plan->step_count; i++) *dp_bucket_of(plan, steps[i].node) = &steps[i];
    return DP_OK;
}

DP_INLINE dp_status count_edge_into(dp_plan *plan, dp_node *node) {
    if (node->number < plan->least_number) return DP_OK;
    dp_step *step = dp_step_of(plan, node);
    if (step) {
        step->waiting++;
        return DP_OK;
    }
    if (plan->step_count == plan->capacity) DP_TRY(grow(plan));
    step = &plan->steps[plan->step_count++];
    *step = (dp_step){.node = node, .waiting = 1, .first_grad = plan->grad_count, .runs = true};
    if (plan->buckets) *dp_bucket_of(plan, node) = step;
    plan->grad_count += node->type->result_count;
    return DP_OK;
}

/* NULL for an edge that leaves the plan, or is none. */
static dp_step *step_along(const dp_plan *plan, dp_edge edge) {
    return edge.node ? dp_step_of(plan, edge.node) : NULL;
}

static void arrive_along(const dp_plan *plan, dp_edges list, dp_step **ready) {
    for (int i = 0; i < list.count; i++) {
        dp_step *step = step_along(plan, list.edges[i]);
        if (step) dp_arrive(step, ready);
    }
}

/* Counts the edges as waiting again, and says whether any leads to a goal. */
static bool recount(const dp_plan *plan, dp_edges list) {
    bool is_needed = false;
    for (int i = 0; i < list.count; i++) {
        dp_step *step = step_along(plan, list.edges[i]);
        if (step) step->waiting++;
        is_needed |= dp_needs_gradients(step);
    }
    return is_needed;
}

static dp_edges edges_out_of(const dp_step *step) {
    return (dp_edges){step->node->edges, step->node->edge_count};
}

/* Links the steps so that each comes before those that send it gradients. Leaves none waiting. */
static dp_step *sort_from_leaves(const dp_plan *plan, dp_edges roots) {
    dp_step *ready = NULL, *sorted = NULL;
    arrive_along(plan, roots, &ready);
    while (ready) {
        dp_step *step = ready;
        ready = step->next;
        step->next = sorted;
        sorted = step;
        arrive_along(plan, edges_out_of(step), &ready);
    }
    return sorted;
}

/* Leaves running only the nodes that lead to a goal, and counts the edges among them anew. */
static void prune(const dp_plan *plan, dp_edges roots, dp_edges goals) {
    for (int i = 0; i < goals.count; i++) {
        dp_step *step = dp_step_of(plan, goals.edges[i].node);
        if (step) step->is_goal = true;
    }
    for (dp_step *step = sort_from_leaves(plan, roots); step; step = step->next)
        step->runs = recount(plan, edges_out_of(step));
    recount(plan, roots);
}

static dp_status check_and_hold(dp_step *step) {
    dp_node *node = step->node;
    if (!node->type->backward && !dp_is_leaf_node(node))
        return DP_FAIL(DP_ERROR_AUTOGRAD, "%s has no derivative", dp_node_saved(node, 0).string);
    if (!node->has_tensors && !node->is_broken) return DP_OK;
    step->holds_saved = dp_hold_saved(node) == DP_OK;
    return step->holds_saved && dp_check_saved(node) == DP_OK ? DP_OK : dp_blame(node->type->name);
}

static void start(dp_plan *plan, dp_edges goals) {
    plan->least_number = goals.count ? UINT64_MAX : 0;
    for (int i = 0; i < goals.count; i++)
        if (goals.edges[i].node->number < plan->least_number)
            plan->least_number = goals.edges[i].node->number;
    plan->steps = plan->few_steps;
    plan->step_count = plan->grad_count = 0;
    plan->capacity = DP_FEW_STEPS;
    plan->buckets = NULL;
    plan->grads = NULL;
}

static dp_status make_room_for_grads(dp_plan *plan) {
    const size_t bytes = (size_t)plan->grad_count * sizeof(dp_tensor *);
    plan->grads = bytes <= sizeof plan->few_grads ? plan->few_grads : dp_alloc(bytes);
    if (plan->grads) memset(plan->grads, 0, bytes);
    return dp_status_of(plan->grads);
}

dp_status dp_make_plan(dp_plan *plan, dp_edges roots, dp_edges goals) {
    start(plan, goals);
    for (int i = 0; i < roots.count; i++) DP_TRY(count_edge_into(plan, roots.edges[i].node));
    for (int64_t visited = 0; visited < plan->step_count; visited++) {
        const dp_node *node = plan->steps[visited].node;
        for (int i = 0; i < node->edge_count; i++)
            if (node->edges[i].node) DP_TRY(count_edge_into(plan, node->edges[i].node));
    }
    if (goals.count) prune(plan, roots, goals);
    for (int64_t i = 0; i < plan->step_count; i++)
        if (plan->steps[i].runs) DP_TRY(check_and_hold(&plan->steps[i]));
    return make_room_for_grads(plan);
}

void dp_free_plan(dp_plan *plan) {
    for (int64_t i = 0; i < plan->step_count; i++)
        if (plan->steps[i].holds_saved) dp_let_go_of_saved(plan->steps[i].node, false);
    for (int64_t i = 0; plan->grads && i < plan->grad_count; i++)
        if (plan->grads[i]) dp_release(plan->grads[i]);
    if (plan->grads != plan->few_grads)
        dp_free(plan->grads, (size_t)plan->grad_count * sizeof(dp_tensor *));
    free_table(plan);
}
