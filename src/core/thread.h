#ifndef DP_CORE_THREAD_H
#define DP_CORE_THREAD_H

#include <libdispatch/kernel/base.h>

/* Sees to it that what hangs off dp_this_thread is freed when the thread ends. Called before
 * hanging anything there; false if that cannot be arranged. */
bool dp_clean_up_at_thread_exit(void);

#endif
