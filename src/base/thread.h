#ifndef DP_BASE_THREAD_H
#define DP_BASE_THREAD_H

#include <libdispatch/kernel/base.h>

#define DP_MODE_KEYS (~(DP_KEY_BIT(DP_KEY_FIRST_USER_MODE) - 1))

/* The owners of handles, other than a thread's scopes, whose numbers are lower.
 * A handle that the host must release has 0. */
#define DP_OWNED_BY_LIST (UINT32_MAX - 1)
#define DP_OWNED_BY_QUARANTINE UINT32_MAX

/* Sees to it that what hangs off dp_this_thread is freed when the thread ends. Called before
 * hanging anything there; false if that cannot be arranged. */
bool dp_clean_up_at_thread_exit(void);

/* Gives a thread's scopes a number that no others have, unless they have a number already. */
void dp_number_scopes(dp_thread *thread);

/* The number by which the kernel, ps and debuggers know this thread. */
int dp_system_thread_id(void);

#endif
