/* The backend's functions that describe the current device. */
#ifndef DP_CUDA_RUNTIME_PROPERTIES_H
#define DP_CUDA_RUNTIME_PROPERTIES_H

#include <libdispatch/device.h>

dp_status dp_cuda_get_name(char *name, size_t size);
dp_status dp_cuda_get_property(dp_property property, int64_t *value);

#endif
