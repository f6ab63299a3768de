/* The DDP reducer thread. It all-reduces buckets with "avg", in order, while backward goes on. An
 * iteration lasts until dp_ddp_reducer_finish or dp_ddp_reducer_discard. */
#ifndef DP_COMM_DDP_REDUCER_THREAD_H
#define DP_COMM_DDP_REDUCER_THREAD_H

#include <libdispatch/collectives.h>

typedef struct dp_ddp_reducer dp_ddp_reducer;

/* `capacity` is the most tensors that one iteration may enqueue. */
dp_ddp_reducer *dp_ddp_reducer_start(int capacity);

/* Call this only between iterations. NULL is ignored. */
void dp_ddp_reducer_stop(dp_ddp_reducer *reducer);

/* Borrows `tensor` until the iteration ends, and nothing may write it until then. For a CUDA
 * tensor, the all-reduce is called on `stream`. For a CPU tensor, `stream` is NULL. */
void dp_ddp_reducer_enqueue(dp_ddp_reducer *reducer, const dp_tensor *tensor, dp_stream *stream,
                            dp_comm_group group);

/* These wait for every enqueued all-reduce, make this thread's current streams wait too, and end
 * the iteration. dp_ddp_reducer_finish returns the means as a new list, in the order of the
 * tensors. dp_ddp_reducer_discard drops the means. */
dp_tensors dp_ddp_reducer_finish(dp_ddp_reducer *reducer);
void dp_ddp_reducer_discard(dp_ddp_reducer *reducer);

#endif
