/* Note [Agreement]
 * MPI and NCCL trust that all ranks make the same call, and corrupt memory or hang if not. So
 * each collective begins with one exchange that has the same form whatever follows. A rank takes
 * part even if its kernel finds its own arguments bad. Then either all go on or all fail, and they
 * stay in step. For a call that reaches no kernel, see Note [Staying in step]. */
#ifndef DP_COMM_AGREEMENT_H
#define DP_COMM_AGREEMENT_H

#include "channel.h"

/* The operator that a thread is in. */
typedef struct dp_comm_call {
    bool is_gradient;
    int64_t gradient_of; /* the number of the call that it differentiates; 0 if that is not known */
    bool has_met;        /* the other ranks, or has tried to */
    int64_t number;      /* among its channel's, from 1, once they have agreed */
} dp_comm_call;

extern __thread dp_comm_call dp_comm_this_call;

/* Collective, in place of the next. Fails the others' call with this thread's error. */
void dp_comm_excuse(dp_comm_channel *channel, dp_status code);

/* Collective. Fails unless all ranks give the same words, tensors of one shape, dtype and type of
 * device, and a `readiness` of DP_OK. Any other is the code of this thread's error. `tensor` may be
 * NULL. */
__attribute__((format(printf, 4, 5))) dp_status dp_comm_agree(dp_comm_channel *channel,
                                                              dp_status readiness,
                                                              const dp_tensor *tensor,
                                                              const char *format, ...);

#endif
