#ifndef DP_PROFILE_NVTX_H
#define DP_PROFILE_NVTX_H

void dp_nvtx_push(const char *name);
void dp_nvtx_pop(void);

#endif
