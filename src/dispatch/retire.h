/* Freeing registrations that calls may still be using.
 *
 * Note [Retired kernels]
 * Tables last for ever, so they never point to a kernel that can be unregistered: its slot is NULL,
 * and the boxed route searches the registrations. A thread counts as a reader from before that
 * search until the kernel returns. An unregistered kernel is freed after a grace period, as in
 * read-copy-update: readers join one of two counts, and each count has been 0 since it was retired.
 */
#ifndef DP_DISPATCH_RETIRE_H
#define DP_DISPATCH_RETIRE_H

#include <libdispatch/kernel/registry.h>

typedef struct dp_reader {
    int64_t *count; /* that it has joined */
} dp_reader;

dp_reader dp_begin_reading(void);
void dp_end_reading(const dp_reader *reader);

/* No registration that this thread finds is freed before the end of the block. */
#define DP_READING_KERNELS DP_GUARD(dp_reader, dp_begin_reading(), dp_end_reading)

/* Takes a registration that no search can find any more. Needs DP_LOCK_REGISTRY. */
void dp_retire_registration(dp_registration *registration);

#endif
