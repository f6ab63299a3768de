/* Saving and loading an optimiser with its parameters. docs/training.md has the names in the file.
 */
#include "optim/state.h"

#include "base/error.h"
#include <libdispatch/autograd.h>
#include <libdispatch/ops.h>
#include <stdio.h>

/* All that is saved. The arrays and the names are the current scope's. */
typedef struct checkpoint {
    const char **names;
    const dp_tensor **tensors;
    int count;
} checkpoint;

static const char *name_of(const char *owner, const char *part) {
    const size_t size = sizeof "optimizer.." + strlen(owner) + strlen(part);
    char *name = dp_scratch((int64_t)size, 1);
    if (name) snprintf(name, size, "optimizer.%s.%s", owner, part);
    return name;
}

/* PyTorch's names. */
static const char *part_name(const dp_parameter_group *group, int part) {
    if (part == DP_STATE_STEPS) return "step";
    if (group->options.algorithm == DP_SGD) return "momentum_buffer";
    return part == DP_STATE_FIRST_MOMENT ? "exp_avg" : "exp_avg_sq";
}

static dp_status add(checkpoint *all, const char *name, const dp_tensor *tensor) {
    all->names[all->count] = name;
    all->tensors[all->count++] = tensor;
    return dp_status_of(name);
}

/* A group goes by its first parameter, so the order of the groups does not matter. */
static const char *name_of_lr(const dp_parameter_group *group) {
    return name_of(group->parameters[0].name, "lr");
}

static dp_status add_group(checkpoint *all, const dp_parameter_group *group) {
    DP_TRY(add(all, name_of_lr(group), group->lr));
    for (int i = 0; i < group->count; i++) {
        const dp_trained *parameter = &group->parameters[i];
        DP_TRY(add(all, parameter->name, parameter->tensor));
        for (int part = 0; part < DP_STATE_COUNT; part++)
            if (parameter->state[part])
                DP_TRY(add(all, name_of(parameter->name, part_name(group, part)),
                           parameter->state[part]));
    }
    return DP_OK;
}

static int64_t most_tensors(const dp_optimizer *optimizer) {
    return optimizer->group_count + (1L + DP_STATE_COUNT) * optimizer->parameter_count;
}

static dp_status list_all(checkpoint *all, const dp_optimizer *optimizer) {
    const int64_t most = most_tensors(optimizer);
    *all = (checkpoint){dp_scratch(most, sizeof(char *)), dp_scratch(most, sizeof(dp_tensor *)), 0};
    DP_TRY(dp_status_of(all->names));
    DP_TRY(dp_status_of(all->tensors));
    for (const dp_parameter_group *group = optimizer->groups; group; group = group->next)
        DP_TRY(add_group(all, group));
    return DP_OK;
}

static dp_status save(const dp_optimizer *optimizer, const char *path,
                      const char *const *metadata) {
    DP_SCOPE;
    checkpoint all;
    DP_TRY(list_all(&all, optimizer));
    return dp_safetensors_save(path, all.names, dp_tensor_list(all.tensors, all.count), metadata,
                               0);
}

dp_status dp_optimizer_save(const dp_optimizer *optimizer, const char *path,
                            const char *const *metadata) {
    if (!optimizer) return dp_fail_on_null(__func__, "optimizer");
    return dp_status_from(__func__, save(optimizer, path, metadata));
}

/* A load first finds what to copy to each tensor, and only then copies. */
typedef struct loader {
    const dp_safetensors *file;
    const dp_tensor **targets, **sources; /* a source of DP_NONE means zeros */
    int count;
} loader;

static dp_status plan_copy(loader *plan, const char *name, const dp_tensor *own) {
    const dp_tensor *saved = name ? dp_safetensors_get(plan->file, name) : NULL;
    DP_TRY(dp_status_of(saved));
    plan->targets[plan->count] = own;
    plan->sources[plan->count++] = saved;
    if (dp_same_shape(saved->impl, own->impl) && saved->impl->dtype == own->impl->dtype)
        return DP_OK;
    return DP_FAIL(saved->impl->dtype == own->impl->dtype ? DP_ERROR_SHAPE : DP_ERROR_DTYPE,
                   "'%s' is %s of shape %s in the file, but %s of shape %s in the optimiser", name,
                   dp_dtype_name(saved->impl->dtype), DP_SHAPE(saved),
                   dp_dtype_name(own->impl->dtype), DP_SHAPE(own));
}

/* For a learning rate, or a count of steps. */
static dp_status plan_number(loader *plan, const char *name, const dp_tensor *own) {
    double value;
    DP_TRY(plan_copy(plan, name, own));
    DP_TRY(dp_item(plan->sources[plan->count - 1], &value));
    if (value >= 0 && isfinite(value)) return DP_OK;
    return DP_FAIL(DP_ERROR_ARGUMENT, "'%s' is %g in the file; it must be at least 0", name, value);
}

static dp_status find_part(bool *is_saved, const loader *plan, const dp_trained *parameter,
                           const char *part) {
    const char *name = name_of(parameter->name, part);
    *is_saved = name && dp_safetensors_has(plan->file, name);
    return dp_status_of(name);
}

static dp_status check_algorithm(const loader *plan, const dp_parameter_group *group,
                                 const dp_trained *parameter) {
    static const char *const algorithms[] = {"SGD without momentum", "SGD with momentum", "Adam"};
    bool is_adam, has_momentum;
    DP_TRY(find_part(&is_adam, plan, parameter, "exp_avg"));
    DP_TRY(find_part(&has_momentum, plan, parameter, "momentum_buffer"));
    const int saved = is_adam ? 2 : has_momentum, own = dp_moment_count(&group->options);
    if (saved == own) return DP_OK;
    return DP_FAIL(DP_ERROR_ARGUMENT, "the file has the state of %s for '%s', whose group is of %s",
                   algorithms[saved], parameter->name, algorithms[own]);
}

/* A parameter may have been frozen then and be trained now, or the other way round. */
static dp_status plan_state(loader *plan, const dp_parameter_group *group, dp_trained *parameter) {
    bool was_trained;
    DP_TRY(find_part(&was_trained, plan, parameter, part_name(group, DP_STATE_STEPS)));
    if (was_trained) {
        DP_TRY(check_algorithm(plan, group, parameter));
        DP_TRY(dp_make_state(group, parameter));
    }
    for (int part = 0; part < DP_STATE_COUNT; part++) {
        const dp_tensor *own = parameter->state[part];
        if (own && was_trained) {
            DP_TRY((part == DP_STATE_STEPS ? plan_number : plan_copy)(
                plan, name_of(parameter->name, part_name(group, part)), own));
        } else if (own) {
            plan->targets[plan->count] = own;
            plan->sources[plan->count++] = DP_NONE;
        }
    }
    return DP_OK;
}

static dp_status load(const dp_optimizer *optimizer, const dp_safetensors *file) {
    DP_SCOPE;
    DP_NO_GRAD;
    loader plan = {.file = file};
    DP_TRY(dp_status_of(plan.targets = dp_scratch(most_tensors(optimizer), sizeof(dp_tensor *))));
    DP_TRY(dp_status_of(plan.sources = dp_scratch(most_tensors(optimizer), sizeof(dp_tensor *))));
    for (dp_parameter_group *group = optimizer->groups; group; group = group->next) {
        for (dp_trained *each = group->parameters; each < group->parameters + group->count;
             each++) {
            DP_TRY(plan_copy(&plan, each->name, each->tensor));
            DP_TRY(plan_state(&plan, group, each));
        }
        DP_TRY(plan_number(&plan, name_of_lr(group), group->lr));
    }
    for (int i = 0; i < plan.count; i++) {
        dp_tensor *target = (dp_tensor *)plan.targets[i];
        DP_TRY(dp_status_of(plan.sources[i] == DP_NONE ? dp_zero_(target)
                                                       : dp_copy_(target, plan.sources[i])));
    }
    return DP_OK;
}

dp_status dp_optimizer_load(dp_optimizer *optimizer, const dp_safetensors *file) {
    if (!optimizer) return dp_fail_on_null(__func__, "optimizer");
    if (!file) return dp_fail_on_null(__func__, "file");
    return dp_status_from(__func__, load(optimizer, file));
}
