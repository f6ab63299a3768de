/* One run of a program; see Note [Programs]. */
#ifndef DP_PROGRAM_RUN_H
#define DP_PROGRAM_RUN_H

#include "program/model.h"

/* Its handles are in one scope, which releases what a failure leaves. */
typedef struct dp_run {
    const dp_model *model;
    dp_value *values;
    const dp_scalar *variables;
    dp_value *given;         /* the inputs, as the code gets them */
    dp_value *room;          /* for the lists among a call's arguments */
    const dp_module *module; /* the innermost that the debugging tools have been told of */
    bool is_blamed;          /* the error names its node already */
} dp_run;

/* Of a use that is not a list. */
static inline dp_value dp_value_of(const dp_run *run, const dp_use *use) {
    return use->value >= 0 ? run->values[use->value] : use->constant;
}

/* Gives a value a number, or a tensor's handle, which the run then owns. */
dp_status dp_define_value(dp_run *run, const dp_use *place, dp_value value);

/* The same, with a new handle to a tensor. */
dp_status dp_copy_value(dp_run *run, const dp_use *place, dp_value value);

/* Where a tensor's elements lie in its storage. */
typedef struct dp_placement {
    dp_geometry geometry;
    int64_t offset;
} dp_placement;

/* Whether the tensor lies otherwise than it did as it was exported, which `wanted` then says. A
 * stride that depends on data is unknown, and taken to be right. */
bool dp_departs_from(const dp_run *run, const dp_exported_layout *layout, const dp_tensor *tensor,
                     dp_placement *wanted);
dp_tensor *dp_copy_to_placement(const dp_tensor *tensor, const dp_placement *wanted);

dp_status dp_call_operator(dp_run *run, const dp_instruction *call);

/* Runs a region whose inputs have their values. */
dp_status dp_run_region(dp_run *run, const dp_region *region);

#endif
