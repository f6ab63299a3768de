#ifndef DP_CUDA_RUNTIME_CUPTI_H
#define DP_CUDA_RUNTIME_CUPTI_H

#include <libdispatch/kernel/backend.h>

/* The backend's start_observing and stop_observing. */
dp_status dp_cuda_start_observing(const dp_observer *observer);
void dp_cuda_stop_observing(void);

#endif
