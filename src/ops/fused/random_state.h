/* The place in a generator's stream that a fused call draws from, as a tensor that a node can save.
 * The tensor holds a dp_random_state as two int64s. It is on the CPU, except in a graph's capture,
 * where only the device will know the state. */
#ifndef DP_OPS_FUSED_RANDOM_STATE_H
#define DP_OPS_FUSED_RANDOM_STATE_H

#include "ops/fused/job.h"

/* Takes the job's numbers from the generator, and says in its call where they start. */
dp_status dp_reserve_draws(dp_fused_job *job, dp_generator *generator);

/* The same for a call that is yet to be made. */
dp_tensor *dp_new_random_state(const dp_fused *op, const dp_tensor *const *tensors,
                               dp_generator *generator);

/* Gives the job the state that follows its tensors in the list, if its entry draws. */
dp_status dp_take_random_state(dp_fused_job *job, dp_tensors tensors);

#endif
