/* Making an optimiser and its groups. */
#include "optim/state.h"

#include "autograd/accumulate_grad.h"
#include "base/error.h"
#include "tensor/handle.h"
#include "tensor/overlap.h"
#include <libdispatch/autograd.h>
#include <libdispatch/graph.h>
#include <libdispatch/kernel/iter.h>
#include <libdispatch/ops.h>
#include <stdio.h>
#include <stdlib.h>

dp_optimizer_options dp_sgd_options(double lr) {
    return (dp_optimizer_options){.algorithm = DP_SGD, .lr = lr};
}

dp_optimizer_options dp_adam_options(double lr) {
    return (dp_optimizer_options){
        .algorithm = DP_ADAM, .lr = lr, .beta1 = 0.9, .beta2 = 0.999, .eps = 1e-8};
}

dp_optimizer_options dp_adamw_options(double lr) {
    dp_optimizer_options options = dp_adam_options(lr);
    options.algorithm = DP_ADAMW;
    options.weight_decay = 1e-2;
    return options;
}

static dp_status check_below(const char *name, double value, double limit) {
    if (value >= 0 && value < limit) return DP_OK;
    return DP_FAIL(DP_ERROR_ARGUMENT, "%s is %g; it must be at least 0, and below %g", name, value,
                   limit);
}

static dp_status check_options(const dp_optimizer_options *options) {
    if (options->algorithm < DP_SGD || options->algorithm > DP_ADAMW)
        return DP_FAIL(DP_ERROR_ARGUMENT,
                       "the options have no algorithm; start from dp_sgd_options, dp_adam_options "
                       "or dp_adamw_options");
    DP_TRY(check_below("lr", options->lr, INFINITY));
    DP_TRY(check_below("weight_decay", options->weight_decay, INFINITY));
    if (options->algorithm == DP_SGD) {
        DP_TRY(check_below("momentum", options->momentum, INFINITY));
        DP_TRY(check_below("dampening", options->dampening, INFINITY));
        if (!options->nesterov || (options->momentum > 0 && options->dampening == 0)) return DP_OK;
        return DP_FAIL(DP_ERROR_ARGUMENT, "nesterov needs a momentum, and no dampening");
    }
    if (options->nesterov || options->momentum != 0 || options->dampening != 0)
        return DP_FAIL(DP_ERROR_ARGUMENT,
                       "momentum, dampening and nesterov are for SGD; Adam has beta1");
    DP_TRY(check_below("beta1", options->beta1, 1));
    DP_TRY(check_below("beta2", options->beta2, 1));
    return check_below("eps", options->eps, INFINITY);
}

dp_status dp_check_parameters(const char *caller, dp_tensors parameters) {
    if (dp_is_failure(parameters)) return dp_fail_on_null(caller, "a parameter");
    if (!dp_is_list(parameters) || (parameters.count && !parameters.tensors))
        return dp_fail_in(caller, DP_ERROR_ARGUMENT, "parameters must be a list of tensors");
    for (int i = 0; i < parameters.count; i++)
        if (!dp_expect_tensor(caller, parameters.tensors[i])) return dp_error_code();
    return DP_OK;
}

static dp_status check_parameter(const dp_trained *parameter, const dp_trained *first) {
    const dp_impl *impl = parameter->tensor->impl;
    const char *made_by = dp_requires_grad(parameter->tensor) && !dp_is_leaf(impl)
                              ? dp_grad_fn_name(parameter->tensor)
                              : NULL;
    if (made_by)
        return DP_FAIL(DP_ERROR_AUTOGRAD, "'%s' is no leaf, since %s made it, and gets no gradient",
                       parameter->name, made_by);
    DP_TRY(dp_check_strided(parameter->name, impl));
    if (dp_may_overlap_itself(impl))
        return DP_FAIL(DP_ERROR_ARGUMENT, "elements of '%s' share memory; clone it",
                       parameter->name);
    if (dp_same_device(impl->device, first->tensor->impl->device)) return DP_OK;
    return DP_FAIL(DP_ERROR_DEVICE, "'%s' is on %s and '%s' is on %s; give each device a group",
                   first->name, dp_device_text(first->tensor->impl->device).text, parameter->name,
                   dp_device_text(impl->device).text);
}

static int by_name(const void *a, const void *b) {
    return strcmp((*(const dp_trained *const *)a)->name, (*(const dp_trained *const *)b)->name);
}

static int by_address(const void *a, const void *b) {
    const uintptr_t first = (uintptr_t)(*(const dp_trained *const *)a)->tensor->impl->data;
    const uintptr_t second = (uintptr_t)(*(const dp_trained *const *)b)->tensor->impl->data;
    return (first > second) - (first < second);
}

/* A tied weight that was listed twice would take two steps at once, from two threads. */
static dp_status check_distinct(const dp_optimizer *optimizer) {
    const dp_trained **all = dp_scratch(optimizer->parameter_count, sizeof(dp_trained *));
    DP_TRY(dp_status_of(all));
    size_t count = 0;
    for (const dp_parameter_group *group = optimizer->groups; group; group = group->next)
        for (int i = 0; i < group->count; i++) all[count++] = &group->parameters[i];
    qsort(all, count, sizeof(dp_trained *), by_name);
    for (size_t i = 1; i < count; i++)
        if (by_name(&all[i - 1], &all[i]) == 0)
            return DP_FAIL(DP_ERROR_ARGUMENT, "two parameters are named '%s'", all[i]->name);
    qsort(all, count, sizeof(dp_trained *), by_address);
    for (size_t i = 1, previous = 0; i < count; i++) {
        if (all[i]->tensor->impl->numel == 0) continue;
        if (dp_overlaps(all[previous]->tensor->impl, all[i]->tensor->impl))
            return DP_FAIL(DP_ERROR_ARGUMENT, "'%s' and '%s' share memory; list a tied weight once",
                           all[previous]->name, all[i]->name);
        previous = i;
    }
    return DP_OK;
}

/* A graph would record the making of a state, and every replay would start it anew. */
static dp_status refuse_capture(void) {
    if (!dp_is_capturing()) return DP_OK;
    return DP_FAIL(DP_ERROR_UNSUPPORTED, "an optimiser's state must be made before a capture");
}

dp_status dp_make_state(const dp_parameter_group *group, dp_trained *parameter) {
    if (dp_has_state(parameter)) return DP_OK;
    DP_TRY(refuse_capture());
    DP_SCOPE;
    const dp_impl *impl = parameter->tensor->impl;
    dp_tensor *state[DP_STATE_COUNT] = {0};
    for (int i = 0; i < dp_moment_count(&group->options); i++)
        DP_TRY(dp_status_of(state[i] =
                                dp_zeros_ex(dp_shape_of(impl), dp_options_of(parameter->tensor))));
    DP_TRY(dp_status_of(state[DP_STATE_STEPS] = dp_zeros_ex(
                            DP_INTS(), (dp_options){.dtype = DP_I64, .device = impl->device})));
    for (int i = 0; i < DP_STATE_COUNT; i++)
        parameter->state[i] = state[i] ? dp_keep(state[i]) : NULL;
    return DP_OK;
}

static size_t group_bytes(int count) {
    return sizeof(dp_parameter_group) + (size_t)count * sizeof(dp_trained);
}

static void destroy_group(dp_parameter_group *group) {
    for (int i = 0; i < group->count; i++) {
        dp_trained *parameter = &group->parameters[i];
        if (parameter->name) dp_free(parameter->name, strlen(parameter->name) + 1);
        dp_release(parameter->tensor);
        for (int part = 0; part < DP_STATE_COUNT; part++) dp_release(parameter->state[part]);
    }
    dp_release(group->lr);
    dp_free(group, group_bytes(group->count));
}

static dp_status take_parameter(dp_trained *parameter, const dp_tensor *tensor, const char *name) {
    if (!name) return DP_FAIL(DP_ERROR_ARGUMENT, "there are fewer names than parameters");
    DP_TRY(dp_status_of(parameter->name = dp_alloc(strlen(name) + 1)));
    memcpy(parameter->name, name, strlen(name) + 1);
    return dp_status_of(parameter->tensor = dp_keep(dp_ref(tensor)));
}

/* The group is the optimiser's last already. */
static dp_status fill_group(const dp_optimizer *optimizer, dp_parameter_group *group,
                            dp_tensors parameters, const char *const *names) {
    DP_SCOPE;
    for (int i = 0; i < group->count; i++) {
        char position[16];
        snprintf(position, sizeof position, "%d", optimizer->parameter_count - group->count + i);
        DP_TRY(take_parameter(&group->parameters[i], parameters.tensors[i],
                              names ? names[i] : position));
        DP_TRY(check_parameter(&group->parameters[i], &group->parameters[0]));
    }
    DP_TRY(check_distinct(optimizer));
    for (int i = 0; i < group->count; i++)
        if (dp_requires_grad(parameters.tensors[i]))
            DP_TRY(dp_make_state(group, &group->parameters[i]));
    const dp_options as_lr = {.dtype = DP_F64, .device = parameters.tensors[0]->impl->device};
    return dp_status_of(group->lr =
                            dp_keep(dp_full_ex(DP_INTS(), dp_float(group->options.lr), as_lr)));
}

static dp_status add_group(dp_optimizer *optimizer, dp_tensors parameters, const char *const *names,
                           dp_optimizer_options options) {
    if (parameters.count == 0) return DP_FAIL(DP_ERROR_ARGUMENT, "there are no parameters");
    DP_TRY(check_options(&options));
    DP_TRY(refuse_capture());
    dp_parameter_group *group = dp_alloc(group_bytes(parameters.count)), **end = &optimizer->groups;
    DP_TRY(dp_status_of(group));
    memset(group, 0, group_bytes(parameters.count));
    group->options = options;
    group->count = parameters.count;
    while (*end) end = &(*end)->next;
    *end = group;
    optimizer->parameter_count += group->count;
    const dp_status status = fill_group(optimizer, group, parameters, names);
    if (status == DP_OK) {
        optimizer->group_count++;
        return DP_OK;
    }
    *end = NULL;
    optimizer->parameter_count -= group->count;
    destroy_group(group);
    return status;
}

dp_status dp_optimizer_add_group(dp_optimizer *optimizer, dp_tensors parameters,
                                 const char *const *names, dp_optimizer_options options) {
    if (!optimizer) return dp_fail_on_null(__func__, "optimizer");
    DP_TRY(dp_check_parameters(__func__, parameters));
    return dp_status_from(__func__, add_group(optimizer, parameters, names, options));
}

dp_optimizer *dp_optimizer_create(dp_tensors parameters, const char *const *names,
                                  dp_optimizer_options options) {
    if (dp_check_parameters(__func__, parameters) != DP_OK) return NULL;
    dp_optimizer *optimizer = dp_alloc(sizeof *optimizer);
    if (optimizer) {
        *optimizer = (dp_optimizer){0};
        if (add_group(optimizer, parameters, names, options) == DP_OK) return optimizer;
    }
    dp_optimizer_destroy(optimizer);
    return dp_result_from(__func__, NULL);
}

void dp_optimizer_destroy(dp_optimizer *optimizer) {
    if (!optimizer) return;
    for (dp_parameter_group *group = optimizer->groups, *next; group; group = next) {
        next = group->next;
        destroy_group(group);
    }
    dp_free(optimizer, sizeof *optimizer);
}

static dp_status set_lr(const dp_optimizer *optimizer, int chosen, double lr) {
    if (chosen < DP_ALL_GROUPS || chosen >= optimizer->group_count)
        return DP_FAIL(DP_ERROR_INDEX, "group is %d, but there are %d", chosen,
                       optimizer->group_count);
    DP_TRY(check_below("lr", lr, INFINITY));
    int index = 0;
    for (const dp_parameter_group *group = optimizer->groups; group; group = group->next, index++)
        if (chosen == DP_ALL_GROUPS || chosen == index)
            DP_TRY(dp_status_of(dp_fill_(group->lr, dp_float(lr))));
    return DP_OK;
}

dp_status dp_optimizer_set_lr(dp_optimizer *optimizer, int group, double lr) {
    if (!optimizer) return dp_fail_on_null(__func__, "optimizer");
    return dp_status_from(__func__, set_lr(optimizer, group, lr));
}
