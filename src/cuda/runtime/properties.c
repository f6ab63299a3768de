#include "cuda/runtime/properties.h"

#include "cuda/convolution/passes.h"
#include <libdispatch/kernel/cuda.h>
#include <stdio.h>

dp_status dp_cuda_get_name(char *name, size_t size) {
    int index;
    struct cudaDeviceProp properties;
    DP_TRY(DP_CUDA_CHECK(cudaGetDevice(&index)));
    DP_TRY(DP_CUDA_CHECK(cudaGetDeviceProperties(&properties, index)));
    snprintf(name, size, "%s", properties.name);
    return DP_OK;
}

static dp_status get_attribute(enum cudaDeviceAttr attribute, int64_t *value) {
    int index, found;
    DP_TRY(DP_CUDA_CHECK(cudaGetDevice(&index)));
    DP_TRY(DP_CUDA_CHECK(cudaDeviceGetAttribute(&found, attribute, index)));
    *value = found;
    return DP_OK;
}

dp_status dp_cuda_get_property(dp_property property, int64_t *value) {
    size_t available, total;
    switch (property) {
    case DP_PROCESSOR_COUNT: return get_attribute(cudaDevAttrMultiProcessorCount, value);
    case DP_CAPABILITY_MAJOR: return get_attribute(cudaDevAttrComputeCapabilityMajor, value);
    case DP_CAPABILITY_MINOR: return get_attribute(cudaDevAttrComputeCapabilityMinor, value);
    case DP_COPY_ENGINE_COUNT: return get_attribute(cudaDevAttrAsyncEngineCount, value);
    case DP_CUDNN_VERSION: *value = dp_cudnn_version(); return DP_OK;
    case DP_TOTAL_MEMORY:
    case DP_FREE_MEMORY:
        DP_TRY(DP_CUDA_CHECK(cudaMemGetInfo(&available, &total)));
        *value = (int64_t)(property == DP_TOTAL_MEMORY ? total : available);
        return DP_OK;
    default: *value = -1; return DP_OK;
    }
}
