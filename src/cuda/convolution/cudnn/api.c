#include "cuda/convolution/cudnn/api.h"

#include "base/symbols.h"
#include "cuda/convolution/passes.h"
#include <pthread.h>
#include <stdlib.h>

#define SPELT(number) #number
#define SONAME(version) "libcudnn.so." SPELT(version)
#define AS_SYMBOL(name) {"cudnn" #name, &dp_cudnn.name},

struct dp_cudnn_api dp_cudnn;
static int64_t version;

bool dp_cudnn_is_set_to(const char *value) {
    const char *setting = getenv("DISPATCH_CUDNN");
    return setting && strcmp(setting, value) == 0;
}

static void open_library(void) {
    static const dp_symbol symbols[] = {DP_CUDNN_FUNCTIONS(AS_SYMBOL)};
    dp_optional_library library = {.title = "cuDNN",
                                   .path = DP_CUDNN_LIBRARY,
                                   .soname = SONAME(CUDNN_MAJOR),
                                   .symbols = symbols,
                                   .symbol_count = DP_COUNT(symbols)};
    if (!dp_cudnn_is_set_to("0") && dp_try_library(&library))
        version = (int64_t)dp_cudnn.GetVersion();
}

int64_t dp_cudnn_version(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_library);
    return version;
}

dp_status dp_cudnn_check(cudnnStatus_t status, const char *file, int line) {
    if (DP_LIKELY(status == CUDNN_STATUS_SUCCESS)) return DP_OK;
    const bool lacks_memory = status == CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED ||
                              status == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED;
    return dp_cuda_fail(lacks_memory, dp_cudnn.GetErrorString(status),
                        "DISPATCH_CUDNN=0 runs convolutions without cuDNN", file, line);
}

cudnnStatus_t dp_cudnn_describe(dp_descriptor *made, cudnnBackendDescriptorType_t type,
                                const dp_attribute *attributes, int count) {
    *made = NULL;
    cudnnStatus_t status = dp_cudnn.BackendCreateDescriptor(type, made);
    for (const dp_attribute *each = attributes; !status && each < attributes + count; each++)
        status =
            dp_cudnn.BackendSetAttribute(*made, each->name, each->type, each->count, each->values);
    if (!status) status = dp_cudnn.BackendFinalize(*made);
    if (status) dp_cudnn_destroy(made);
    return status;
}

void dp_cudnn_destroy(dp_descriptor *descriptor) {
    if (*descriptor) (void)dp_cudnn.BackendDestroyDescriptor(*descriptor);
    *descriptor = NULL;
}
