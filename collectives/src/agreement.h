/* Note [Agreement]
 * MPI and NCCL trust that all ranks make the same call, and corrupt memory or hang if not. So
 * each collective begins with one exchange that has the same form whatever follows. A rank takes
 * part even if its kernel finds its own arguments bad. Then either all go on or all fail, and they
 * stay in step. A call that the dispatcher refuses reaches no kernel, and the others time out. */
#ifndef DP_COMM_AGREEMENT_H
#define DP_COMM_AGREEMENT_H

#include "channel.h"

/* Collective. Fails unless all ranks give the same words, tensors of one shape, dtype and type of
 * device, and a `readiness` of DP_OK. Any other is the code of this thread's error. `tensor` may be
 * NULL. */
__attribute__((format(printf, 4, 5))) dp_status dp_comm_agree(dp_comm_channel *channel,
                                                              dp_status readiness,
                                                              const dp_tensor *tensor,
                                                              const char *format, ...);

#endif
