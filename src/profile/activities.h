#ifndef DP_PROFILE_ACTIVITIES_H
#define DP_PROFILE_ACTIVITIES_H

#include <libdispatch/kernel/backend.h>

/* Has the backend tell the recording of each kernel and copy. */
dp_status dp_start_observing(const dp_backend *backend);

/* Once every backend has stopped. */
void dp_forget_launches(void);

#endif
