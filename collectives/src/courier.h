/* A thread that averages tensors over a group, in order, while its owner goes on. */
#ifndef DP_COMM_COURIER_H
#define DP_COMM_COURIER_H

#include <libdispatch/collectives.h>

typedef struct dp_comm_courier dp_comm_courier;

/* It can have `capacity` tensors in one round. */
dp_comm_courier *dp_comm_start_courier(int capacity);

/* Between rounds. NULL is ignored. */
void dp_comm_stop_courier(dp_comm_courier *courier);

/* Borrows the tensor, which must not be written, to the end of the round. On a GPU it is read, and
 * its mean is made, on `stream`, which is otherwise NULL. */
void dp_comm_send(dp_comm_courier *courier, const dp_tensor *tensor, dp_stream *stream,
                  dp_comm_group group);

/* These wait for all that was sent, as do this thread's streams, and end the round. The first gives
 * the means as a result, in the same order. The second drops them. */
dp_tensors dp_comm_collect(dp_comm_courier *courier);
void dp_comm_discard(dp_comm_courier *courier);

#endif
