/* Calling an operator again and again, with other tensors in place of those of one sample. */
#ifndef DP_OPCHECK_TRIAL_H
#define DP_OPCHECK_TRIAL_H

#include "dispatch/arguments.h"
#include <libdispatch/internal/glue.h>
#include <libdispatch/libdispatch.h>

enum { DP_MOST_IN_BATCH = 64 };

/* Declares a pointer to memory of the scope's, for what is too large for a small stack. */
#define DP_SCRATCH(type, name)                                                                     \
    __typeof__(type) *const name = dp_scratch(1, sizeof(type));                                    \
    DP_TRY(dp_status_of(name))

typedef struct dp_member {
    dp_tensor *tensor;
    const dp_parameter *parameter; /* that it belongs to */
    char name[64];                 /* for messages: "self", "tensors[1]", "the result" */
} dp_member;

/* The tensors that go into a call or come out of it, in order. Their handles are the scope's. */
typedef struct dp_batch {
    int count;
    dp_member members[DP_MOST_IN_BATCH];
} dp_batch;

typedef struct dp_trial {
    const dp_op *op;
    dp_arguments sample;
    dp_batch inputs;
    dp_device device; /* of the sample */
    bool has_gradients;
} dp_trial;

/* Whether it is a tensor of floats, and not a number that has been made into one. */
static inline bool dp_can_have_gradient(const dp_member *member) {
    return dp_is_floating(member->tensor->impl->dtype) &&
           !(member->parameter->tags & DP_SCALAR_TAGS);
}

/* Passes on the failure of a NULL tensor. */
__attribute__((format(printf, 4, 5))) dp_status dp_batch_add(dp_batch *batch, dp_tensor *tensor,
                                                             const dp_parameter *parameter,
                                                             const char *name, ...);

/* Calls the operator on `device`, with `inputs` for the sample's tensors. The outputs are its
 * results, numbers as tensors, and the inputs that it writes. */
dp_status dp_run_trial(const dp_trial *trial, const dp_batch *inputs, dp_device device,
                       dp_batch *outputs);

/* All of a public check but `check` itself, which runs in a scope, with recording on. */
dp_status dp_run_check(const char *caller, dp_status (*check)(const dp_trial *trial),
                       const dp_op *op, const dp_value *arguments, int count);

dp_status dp_check_gradients(const dp_trial *trial);

#endif
