/* Moving a thread between contexts. With one GPU no operator moves a thread, so these cases call
 * the backend's own code, which is compiled into the program. ../async/devices.c tests when that
 * code is called. */
#include "cuda/runtime/context.h"
#include "cuda/support/gpu.h"

#include <cuda.h>
#include <dlfcn.h>

static CUcontext current_context(void) {
    __typeof__(cuCtxGetCurrent) *get;
    void *driver = dlopen("libcuda.so.1", RTLD_NOW), *found = dlsym(driver, "cuCtxGetCurrent");
    memcpy((void *)&get, (void *)&found, sizeof get);
    CUcontext context = NULL;
    assert_int_equal(get(&context), CUDA_SUCCESS);
    dlclose(driver);
    return context;
}

TEST(a_thread_leaves_the_runtimes_context_and_returns_to_it) {
    const dp_tensor *x = T("[1, 2]");
    assert_cuda(cudaSetDevice(0));
    CUcontext runtimes = current_context();
    assert_non_null(runtimes);
    assert_ok(dp_cuda_load_driver());
    assert_true(dp_cuda_has_context(0));
    assert_false(dp_cuda_has_context(dp_device_count(DP_CUDA)));

    dp_cuda_unset_device();
    assert_null(current_context());
    assert_ok(dp_cuda_set_device(0));
    assert_ptr_equal(current_context(), runtimes);
    assert_tensor(dp_neg(x), "[-1, -2]");

    dp_cuda_unset_device();
    assert_int_equal(dp_current_device(DP_CUDA).index, 0);
    assert_tensor(dp_neg(x), "[-1, -2]");
    assert_ptr_equal(current_context(), runtimes);
}
