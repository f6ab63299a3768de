#ifndef DP_CPU_COMMON_THREAD_POOL_H
#define DP_CPU_COMMON_THREAD_POOL_H

#include <libdispatch/error.h>
#include <stddef.h>
#include <stdint.h>

/* Note [Workspaces]
 * A host may call from a fiber or a thread with a small stack, so no call takes more than 32 KiB of
 * stack; tests/embedding/stack.c measures every call. Buffers that fill the L1 cache do not fit in
 * that limit. Such buffers are in a workspace: memory that one thread has to itself for as long as
 * its task runs. The calling thread's workspace comes from its cache of memory. A worker keeps its
 * own, which grows to the largest size that a job has asked for. */

/* The workspace is aligned to 64 bytes. */
typedef void dp_workspace_task(int64_t begin, int64_t end, void *context, void *workspace);

/* As dp_parallel_for, with a workspace of `bytes` for each thread. It fails, and runs no task, if
 * it cannot allocate the calling thread's workspace. A worker that cannot have one takes no part.
 */
DP_MUST_USE dp_status dp_parallel_for_with_workspace(int64_t count, int64_t grain, size_t bytes,
                                                     dp_workspace_task *task, void *context);

#endif
