/* Collectives among the processes of a job, and data-parallel training. All of it is stable.
 *
 * A call that is marked "collective", and each of the operators, must be made by every rank of its
 * group, in the same order. CPU tensors travel by MPI. CUDA tensors travel by NCCL, in the order of
 * the current stream. Including this needs no header of either's. */
#ifndef LIBDISPATCH_COLLECTIVES_H
#define LIBDISPATCH_COLLECTIVES_H

#include <libdispatch/dp_comm_ops.h>
#include <libdispatch/libdispatch.h>

DP_BEGIN_C

/* Ranks that call collectives together. It is a positive number, so that it can be an operator's
 * `int`, and is never used again. It is -1 after a failure, which fails the call that it is passed
 * to as a NULL tensor would. A group serves one call at a time, and belongs to no device. */
typedef int64_t dp_comm_group;

/* Collective. A new group of all the job's ranks. Starts MPI, unless the host has. A host that has
 * not started MPI leaves its end to dp_comm_finalize.
 *
 * `timeout` is the most seconds that a rank waits for the others at a stretch, in any call on the
 * group, this one included. It is positive, and may be INFINITY. Once it has passed, the group
 * fails every call. */
DP_API DP_MUST_USE dp_comm_group dp_comm_group_create(double timeout);

/* Waits for no other rank, unless the group has had CUDA tensors. Then it waits for their
 * transfers, and fails if one has, and it may wait up to the timeout for the others to destroy
 * theirs. -1 is ignored. */
DP_API dp_status dp_comm_group_destroy(dp_comm_group group);

/* This process's place in the group, from 0, and the number of ranks. */
DP_API int dp_comm_rank(dp_comm_group group);
DP_API int dp_comm_size(dp_comm_group group);

/* Destroys the groups that are left. If this library started MPI, it then waits for all the job's
 * ranks, under the first group's timeout, and ends MPI for good; that is refused once a group has
 * timed out. A rank that has failed should exit without it, so that the launcher ends the job. */
DP_API DP_MUST_USE dp_status dp_comm_finalize(void);

/* This rank's copy of a model, in data-parallel training. It serves one call at a time. */
typedef struct dp_comm_replica dp_comm_replica;

/* Collective. Holds `parameters`, which are distinct leaves, and gives them the values of rank 0's.
 * List them in the order in which the model uses them. Their gradients travel in buckets of at most
 * `bucket_bytes`, or one parameter; 0 leaves the size to the library.
 *
 * It has a copy of the group, which may be destroyed. MPI must have MPI_THREAD_MULTIPLE. */
DP_API DP_MUST_USE dp_comm_replica *
dp_comm_replica_create(dp_tensors parameters, int64_t bucket_bytes, dp_comm_group group);

/* Waits as dp_comm_group_destroy does, and leaves a failure for dp_comm_finalize to report. NULL is
 * ignored. */
DP_API void dp_comm_replica_destroy(dp_comm_replica *replica);

/* Collective. As dp_backward and dp_backward_ex, and then each parameter's gradient is the mean
 * over the ranks of what it would have been. That includes what plain calls of dp_backward have
 * accumulated. A missing gradient counts as zeros, and stays missing only if no rank has one.
 *
 * If backward fails on one rank, the call fails on all, and averages nothing. No other backward may
 * reach the parameters meanwhile. */
DP_API DP_MUST_USE dp_status dp_comm_backward(dp_comm_replica *replica, const dp_tensor *root);
DP_API DP_MUST_USE dp_status dp_comm_backward_ex(dp_comm_replica *replica, const dp_tensor *root,
                                                 const dp_tensor *gradient, unsigned flags);

DP_END_C

#endif
