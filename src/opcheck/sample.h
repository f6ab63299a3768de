/* Calling an operator again and again, with other tensors in place of those of one sample. */
#ifndef DP_OPCHECK_SAMPLE_H
#define DP_OPCHECK_SAMPLE_H

#include "dispatch/arguments.h"
#include <libdispatch/internal/glue.h>
#include <libdispatch/libdispatch.h>

enum { DP_MOST_SAMPLE_TENSORS = 64 };

/* Declares a pointer to memory of the scope's, for what is too large for a small stack. */
#define DP_SCRATCH(type, name)                                                                     \
    __typeof__(type) *const name = dp_scratch(1, sizeof(type));                                    \
    DP_TRY(dp_status_of(name))

typedef struct dp_named_tensor {
    dp_tensor *tensor;
    const dp_parameter *parameter; /* that it belongs to */
    char name[64];                 /* for messages: "self", "tensors[1]", "the result" */
} dp_named_tensor;

/* The tensors that go into a call or come out of it, in order. Their handles are the scope's. */
typedef struct dp_named_tensors {
    int count;
    dp_named_tensor items[DP_MOST_SAMPLE_TENSORS];
} dp_named_tensors;

typedef struct dp_sample {
    const dp_op *op;
    dp_arguments arguments;
    dp_named_tensors inputs;
    dp_device device; /* of the sample */
    bool has_gradients;
} dp_sample;

/* Whether the item is a tensor of floats, and not a number that has been made into one. */
static inline bool dp_can_have_gradient(const dp_named_tensor *item) {
    return dp_is_floating(item->tensor->impl->dtype) && !(item->parameter->tags & DP_SCALAR_TAGS);
}

/* Passes on the failure of a NULL tensor. */
__attribute__((format(printf, 4, 5))) dp_status dp_add_named_tensor(dp_named_tensors *list,
                                                                    dp_tensor *tensor,
                                                                    const dp_parameter *parameter,
                                                                    const char *name, ...);

/* Calls the operator on `device`, with `inputs` for the sample's tensors. The outputs are its
 * results, numbers as tensors, and the inputs that it writes. */
dp_status dp_run_sample(const dp_sample *sample, const dp_named_tensors *inputs, dp_device device,
                        dp_named_tensors *outputs);

/* The work that dp_opcheck and dp_gradcheck have in common. It runs `check` in a scope, with
 * gradients enabled. */
dp_status dp_run_opcheck(const char *caller, dp_status (*check)(const dp_sample *sample),
                         const dp_op *op, const dp_value *arguments, int count);

dp_status dp_gradcheck_sample(const dp_sample *sample);

#endif
