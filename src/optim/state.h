/* What an optimiser holds. */
#ifndef DP_OPTIM_STATE_H
#define DP_OPTIM_STATE_H

#include "ops/optimizer/optimizer.h"

enum { DP_STATE_FIRST_MOMENT, DP_STATE_SECOND_MOMENT, DP_STATE_STEPS, DP_STATE_COUNT };

/* All its handles are kept. */
typedef struct dp_trained {
    char *name;
    dp_tensor *tensor;
    /* All NULL while the parameter has needed no gradients, and so is a moment that it lacks. */
    dp_tensor *state[DP_STATE_COUNT];
} dp_trained;

typedef struct dp_parameter_group {
    struct dp_parameter_group *next;
    dp_optimizer_options options;
    dp_tensor *lr; /* on the parameters' device, where a captured step reads it anew */
    int count;
    dp_trained parameters[];
} dp_parameter_group;

struct dp_optimizer {
    dp_parameter_group *groups;
    int group_count, parameter_count;
};

static inline bool dp_has_state(const dp_trained *parameter) {
    return parameter->state[DP_STATE_STEPS] != NULL;
}

/* Gives a parameter the state that it starts with, unless it has one. */
dp_status dp_make_state(const dp_parameter_group *group, dp_trained *parameter);

/* Fails `caller` unless the list is one of tensors. */
dp_status dp_check_parameters(const char *caller, dp_tensors parameters);

#endif
