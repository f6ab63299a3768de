/* Collectives (all-reduce, broadcast, all-gather and reduce-scatter), and DistributedDataParallel
 * (DDP) training. This whole API is stable.
 *
 * Every rank of a group must call the operators, and the functions marked "collective", in the same
 * order. CPU tensors are sent with MPI. CUDA tensors are sent with NCCL, in order with the current
 * stream. This header needs neither mpi.h nor nccl.h. */
#ifndef LIBDISPATCH_COLLECTIVES_H
#define LIBDISPATCH_COLLECTIVES_H

#include <libdispatch/dp_comm_ops.h>
#include <libdispatch/libdispatch.h>

DP_BEGIN_C

/* A process group: the ranks that call collectives together. The handle is a positive number, so
 * that it can be an operator's `int` argument, and is never reused. A function that fails returns
 * -1, which fails any call that it is passed to, as a NULL tensor would. A group serves one call at
 * a time, and belongs to no device. */
typedef int64_t dp_comm_group;

/* Collective. Creates a group of all the job's ranks. Initializes MPI unless the application has
 * done so, in which case the application also finalizes MPI. Otherwise dp_comm_finalize does.
 *
 * `timeout` is the most seconds that a rank spends in one wait for the other ranks, in this call or
 * any call on the group. It is positive, and may be INFINITY. After a timeout, every call on the
 * group fails. */
DP_API DP_MUST_USE dp_comm_group dp_comm_group_create(double timeout);

/* Destroys a group. This waits for no other rank unless the group has been used with CUDA tensors.
 * It then waits for the group's NCCL collectives, and fails if any of them has failed. It may also
 * wait, up to the timeout, for the other ranks to destroy the group. -1 is ignored. */
DP_API dp_status dp_comm_group_destroy(dp_comm_group group);

/* This process's rank in the group, from 0, and the number of ranks. */
DP_API int dp_comm_rank(dp_comm_group group);
DP_API int dp_comm_size(dp_comm_group group);

/* Destroys the remaining groups. If this library initialized MPI, it then waits for all the job's
 * ranks, for at most the first group's timeout, and finalizes MPI for good. It refuses to finalize
 * MPI once a group has timed out. A rank that has failed should exit without this call, so that the
 * launcher ends the job. */
DP_API DP_MUST_USE dp_status dp_comm_finalize(void);

/* This rank's copy of a model in DDP training. A replica serves one call at a time. */
typedef struct dp_comm_replica dp_comm_replica;

/* Collective. Keeps references to `parameters`, which are distinct leaves, and broadcasts rank 0's
 * values into them. List the parameters in the order in which the model uses them. Their gradients
 * are all-reduced in buckets. A bucket holds at most `bucket_bytes`, or a single larger parameter;
 * 0 chooses the default size.
 *
 * The replica duplicates `group`, so the caller may destroy `group`. MPI must have been initialized
 * with MPI_THREAD_MULTIPLE. */
DP_API DP_MUST_USE dp_comm_replica *
dp_comm_replica_create(dp_tensors parameters, int64_t bucket_bytes, dp_comm_group group);

/* Waits as dp_comm_group_destroy does, and leaves a failure for dp_comm_finalize to report. NULL is
 * ignored. */
DP_API void dp_comm_replica_destroy(dp_comm_replica *replica);

/* Collective. These work as dp_backward and dp_backward_ex do, and then replace each parameter's
 * gradient with its mean over the ranks. The mean includes what plain calls of dp_backward have
 * accumulated. A missing gradient counts as zeros, and stays missing only if it is missing on every
 * rank.
 *
 * If backward fails on one rank, the call fails on every rank, and averages nothing. No other
 * backward pass may reach the parameters during the call. */
DP_API DP_MUST_USE dp_status dp_comm_backward(dp_comm_replica *replica, const dp_tensor *root);
DP_API DP_MUST_USE dp_status dp_comm_backward_ex(dp_comm_replica *replica, const dp_tensor *root,
                                                 const dp_tensor *gradient, unsigned flags);

DP_END_C

#endif
