/* What an optimiser does with gradients. */
#include "optim/state.h"

#include "base/error.h"
#include "ops_kernels.h"
#include <libdispatch/autograd.h>
#include <stdlib.h>

enum { PARAMETERS = DP_STATE_COUNT, GRADS, LIST_COUNT };

/* The arguments of a group's call: those of its parameters that have gradients. */
typedef struct group_step {
    const dp_tensor **lists[LIST_COUNT];
    int count;
} group_step;

static dp_status gather(group_step *step, dp_parameter_group *group) {
    step->count = 0;
    for (int i = 0; i < LIST_COUNT; i++)
        DP_TRY(dp_status_of(step->lists[i] = dp_scratch(group->count, sizeof(dp_tensor *))));
    for (dp_trained *each = group->parameters; each < group->parameters + group->count; each++) {
        if (!dp_has_grad(each->tensor)) continue;
        DP_TRY(dp_make_state(group, each));
        DP_TRY(dp_status_of(step->lists[GRADS][step->count] = dp_grad(each->tensor)));
        step->lists[PARAMETERS][step->count] = each->tensor;
        for (int i = 0; i < DP_STATE_COUNT; i++) step->lists[i][step->count] = each->state[i];
        step->count++;
    }
    return DP_OK;
}

static dp_tensors list_in(const group_step *step, int list) {
    return dp_tensor_list(step->lists[list], step->lists[list][0] ? step->count : 0);
}

static dp_status take(const group_step *step, const dp_parameter_group *group) {
    const dp_optimizer_options *options = &group->options;
    return dp_optimizer_update_(
        list_in(step, PARAMETERS), list_in(step, GRADS), list_in(step, DP_STATE_FIRST_MOMENT),
        list_in(step, DP_STATE_SECOND_MOMENT), list_in(step, DP_STATE_STEPS), group->lr,
        options->algorithm, options->weight_decay, options->momentum, options->dampening,
        options->nesterov, options->beta1, options->beta2, options->eps);
}

/* All gradients are in hand before any group moves. */
static dp_status step_all(const dp_optimizer *optimizer) {
    DP_SCOPE;
    DP_NO_GRAD;
    group_step *steps = dp_scratch(optimizer->group_count, sizeof *steps), *step = steps;
    DP_TRY(dp_status_of(steps));
    for (dp_parameter_group *group = optimizer->groups; group; group = group->next)
        DP_TRY(gather(step++, group));
    for (dp_parameter_group *group = optimizer->groups; group; group = group->next, steps++)
        if (steps->count) DP_TRY(take(steps, group));
    return DP_OK;
}

dp_status dp_optimizer_step(dp_optimizer *optimizer) {
    if (!optimizer) return dp_fail_on_null(__func__, "optimizer");
    return dp_status_from(__func__, step_all(optimizer));
}

dp_status dp_optimizer_zero_grad(dp_optimizer *optimizer) {
    if (!optimizer) return dp_fail_on_null(__func__, "optimizer");
    for (const dp_parameter_group *group = optimizer->groups; group; group = group->next)
        for (int i = 0; i < group->count; i++) DP_TRY(dp_zero_grad(group->parameters[i].tensor));
    return DP_OK;
}

static int by_impl(const void *a, const void *b) {
    const uintptr_t first = (uintptr_t)(*(const dp_tensor *const *)a)->impl;
    const uintptr_t second = (uintptr_t)(*(const dp_tensor *const *)b)->impl;
    return (first > second) - (first < second);
}

/* A gradient that was listed twice would be counted twice, and scaled from two threads. */
static dp_status check_listed_once(dp_tensors parameters) {
    const size_t count = (size_t)parameters.count;
    const dp_tensor **sorted = dp_scratch(parameters.count, sizeof(dp_tensor *));
    DP_TRY(dp_status_of(sorted));
    qsort(memcpy(sorted, parameters.tensors, count * sizeof(dp_tensor *)), count,
          sizeof(dp_tensor *), by_impl);
    for (size_t i = 1; i < count; i++)
        if (sorted[i - 1]->impl == sorted[i]->impl)
            return DP_FAIL(DP_ERROR_ARGUMENT,
                           "a parameter of shape %s is listed twice; list a tied weight once",
                           DP_SHAPE(sorted[i]));
    return DP_OK;
}

static dp_tensor *clip(dp_tensors parameters, double max_norm) {
    if (!(max_norm >= 0))
        return DP_FAIL_NULL(DP_ERROR_ARGUMENT, "max_norm is %g; it must be at least 0", max_norm);
    if (parameters.count == 0) return dp_zeros(DP_INTS());
    DP_SCOPE;
    const dp_tensor **grads = dp_scratch(parameters.count, sizeof(dp_tensor *));
    if (!grads || check_listed_once(parameters) != DP_OK) return NULL;
    int count = 0;
    for (int i = 0; i < parameters.count; i++)
        if (dp_has_grad(parameters.tensors[i])) grads[count++] = dp_grad(parameters.tensors[i]);
    if (count) return dp_escape(dp_clip_by_norm_(dp_tensor_list(grads, count), max_norm));
    const dp_options options = {.dtype = DP_F32, .device = parameters.tensors[0]->impl->device};
    return dp_escape(dp_zeros_ex(DP_INTS(), options));
}

dp_tensor *dp_clip_grad_norm(dp_tensors parameters, double max_norm) {
    if (dp_check_parameters(__func__, parameters) != DP_OK) return NULL;
    return dp_result_from(__func__, clip(parameters, max_norm));
}
