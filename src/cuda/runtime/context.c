#include "cuda/runtime/context.h"

#include "base/symbols.h"
#include <cuda.h>
#include <libdispatch/kernel/cuda.h>

#define DRIVER_FUNCTIONS(EACH)                                                                     \
    EACH(GetErrorName)                                                                             \
    EACH(GetErrorString)                                                                           \
    EACH(DeviceGet)                                                                                \
    EACH(DevicePrimaryCtxGetState)                                                                 \
    EACH(DevicePrimaryCtxRetain)                                                                   \
    EACH(CtxSetCurrent)

#define AS_MEMBER(name) __typeof__(cu##name) *(name);
#define AS_SYMBOL(name) {"cu" #name, &driver.name},

static struct { DRIVER_FUNCTIONS(AS_MEMBER) } driver;

static CUcontext contexts[DP_MAX_DEVICES]; /* each retained on first use, and never released */

dp_status dp_cuda_load_driver(void) {
    static const dp_symbol symbols[] = {DRIVER_FUNCTIONS(AS_SYMBOL)};
    static dp_optional_library library = {.title = "CUDA's driver",
                                          .path = "libcuda.so.1",
                                          .soname = "libcuda.so.1",
                                          .symbols = symbols,
                                          .symbol_count = DP_COUNT(symbols)};
    return dp_open_library(&library);
}

static dp_status check(CUresult result, int line) {
    if (DP_LIKELY(result == CUDA_SUCCESS)) return DP_OK;
    const char *name = NULL, *meaning = NULL;
    (void)driver.GetErrorName(result, &name);
    (void)driver.GetErrorString(result, &meaning);
    return dp_cuda_fail(result == CUDA_ERROR_OUT_OF_MEMORY, name ? name : "an unknown error",
                        meaning ? meaning : "of the driver", __FILE__, line);
}

#define CHECK(...) check((__VA_ARGS__), __LINE__)

dp_status dp_cuda_set_device(int index) {
    /* The host application may have been on a device beyond those that the library supports. */
    if (index >= DP_MAX_DEVICES) return DP_CUDA_CHECK(cudaSetDevice(index));
    CUcontext context = __atomic_load_n(&contexts[index], __ATOMIC_ACQUIRE);
    if (!context) {
        CUdevice device;
        DP_TRY(CHECK(driver.DeviceGet(&device, index)));
        DP_TRY(CHECK(driver.DevicePrimaryCtxRetain(&context, device)));
        __atomic_store_n(&contexts[index], context, __ATOMIC_RELEASE);
    }
    return CHECK(driver.CtxSetCurrent(context));
}

bool dp_cuda_has_context(int index) {
    if (index < DP_MAX_DEVICES && __atomic_load_n(&contexts[index], __ATOMIC_RELAXED)) return true;
    CUdevice device;
    unsigned flags;
    int is_active;
    return driver.DeviceGet(&device, index) == CUDA_SUCCESS &&
           driver.DevicePrimaryCtxGetState(device, &flags, &is_active) == CUDA_SUCCESS && is_active;
}

void dp_cuda_unset_device(void) {
    (void)driver.CtxSetCurrent(NULL);
}
