/* cuDNN's graph API, which is opened on first use. */
#ifndef DP_CUDA_CONVOLUTION_CUDNN_API_H
#define DP_CUDA_CONVOLUTION_CUDNN_API_H

#include <cudnn.h>
#include <libdispatch/kernel/cuda.h>

#define DP_CUDNN_FUNCTIONS(EACH)                                                                   \
    EACH(GetVersion)                                                                               \
    EACH(GetErrorString)                                                                           \
    EACH(Create)                                                                                   \
    EACH(SetStream)                                                                                \
    EACH(BackendCreateDescriptor)                                                                  \
    EACH(BackendDestroyDescriptor)                                                                 \
    EACH(BackendSetAttribute)                                                                      \
    EACH(BackendGetAttribute)                                                                      \
    EACH(BackendFinalize)                                                                          \
    EACH(BackendExecute)

#define DP_AS_MEMBER(name) __typeof__(cudnn##name) *(name);

/* These may be called once dp_cudnn_version has given a version. */
extern struct dp_cudnn_api { DP_CUDNN_FUNCTIONS(DP_AS_MEMBER) } dp_cudnn;

/* Tests the variable DISPATCH_CUDNN. */
bool dp_cudnn_is_set_to(const char *value);

dp_status dp_cudnn_check(cudnnStatus_t status, const char *file, int line);
#define DP_CUDNN_CHECK(...) dp_cudnn_check((__VA_ARGS__), __FILE__, __LINE__)

typedef cudnnBackendDescriptor_t dp_descriptor;

typedef struct dp_attribute {
    cudnnBackendAttributeName_t name;
    cudnnBackendAttributeType_t type;
    int64_t count;
    const void *values;
} dp_attribute;

#define DP_ATTRIBUTE(name, type, count, values)                                                    \
    { CUDNN_ATTR_##name, CUDNN_TYPE_##type, count, values }

/* Creates a descriptor, sets its attributes and finalizes it. `*made` is NULL after a failure. */
cudnnStatus_t dp_cudnn_describe(dp_descriptor *made, cudnnBackendDescriptorType_t type,
                                const dp_attribute *attributes, int count);

#define DP_CUDNN_DESCRIBE(made, type, ...)                                                         \
    dp_cudnn_describe(made, type, (const dp_attribute[]){__VA_ARGS__},                             \
                      DP_COUNT(((const dp_attribute[]){__VA_ARGS__})))

/* Sets the descriptor to NULL, unless it is NULL already. */
void dp_cudnn_destroy(dp_descriptor *descriptor);

#endif
