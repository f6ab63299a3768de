/* A pool of cuBLAS handles. A handle holds its stream as state, so no two threads may use the same
 * handle. Destroying a handle waits for the whole device and can crash at exit, so a thread that
 * ends returns its handles to the pool. */
#include "cuda/matmul/cublas_handles.h"

#include <libdispatch/kernel/tensor.h>
#include <pthread.h>
#include <stdlib.h>

typedef struct handle_set {
    cublasHandle_t of[DP_MAX_DEVICES];
    bool is_taken;
    struct handle_set *next;
} handle_set;

static handle_set *all_sets; /* only grows */
static pthread_key_t own_set;
static bool has_key;

static void release_set(void *set) {
    __atomic_clear(&((handle_set *)set)->is_taken, __ATOMIC_RELEASE);
}

static void create_key(void) {
    has_key = pthread_key_create(&own_set, release_set) == 0;
}

static handle_set *acquire_set(void) {
    for (handle_set *set = __atomic_load_n(&all_sets, __ATOMIC_ACQUIRE); set; set = set->next)
        if (!__atomic_test_and_set(&set->is_taken, __ATOMIC_ACQUIRE)) return set;

    handle_set *set = calloc(1, sizeof *set);
    if (!set) return NULL;
    set->is_taken = true;
    while (!__atomic_compare_exchange_n(&all_sets, &set->next, set, true, __ATOMIC_ACQ_REL,
                                        __ATOMIC_ACQUIRE)) {
    }
    return set;
}

static handle_set *set_of_this_thread(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_key);
    handle_set *set = has_key ? pthread_getspecific(own_set) : NULL;
    if (DP_LIKELY(set)) return set;
    if (has_key && (set = acquire_set())) {
        if (pthread_setspecific(own_set, set) == 0) return set;
        release_set(set);
    }
    return DP_FAIL_NULL(DP_ERROR_MEMORY, "no memory to note this thread's cuBLAS handles");
}

/* cuBLAS allocates outside the caching allocator, and fails with various errors if the cache holds
 * all the memory. */
static DP_COLD dp_status create_handle(dp_device device, cublasHandle_t *handle) {
    cublasHandle_t created = NULL;
    if (cublasCreate(&created) != CUBLAS_STATUS_SUCCESS) {
        (void)cudaGetLastError();
        DP_TRY(dp_empty_cache(device));
        DP_TRY(DP_CUBLAS_CHECK(cublasCreate(&created)));
    }
    /* No partial sums in half precision. */
    const dp_status status = DP_CUBLAS_CHECK(
        cublasSetMathMode(created, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION));
    if (status == DP_OK) *handle = created;
    else (void)cublasDestroy(created);
    return status;
}

dp_status dp_cuda_prepare_blas(dp_device device) {
    handle_set *set = set_of_this_thread();
    DP_TRY(dp_status_of(set));
    return set->of[device.index] ? DP_OK : create_handle(device, &set->of[device.index]);
}

dp_status dp_cuda_get_blas(dp_device device, dp_cuda_blas *blas) {
    DP_TRY(dp_cuda_prepare_blas(device));

    /* The allocator reuses memory only in stream order, so streams that run at once never get the
     * same workspace. The workspace is set last, because setting the stream resets it. */
    const dp_tensor *workspace = dp_new_workspace(DP_CUDA_BLAS_WORKSPACE_BYTES, device);
    DP_TRY(dp_status_of(workspace));
    *blas = (dp_cuda_blas){set_of_this_thread()->of[device.index], workspace->impl->data};
    DP_TRY(DP_CUBLAS_CHECK(cublasSetStream(blas->handle, dp_cuda_stream(device))));
    return DP_CUBLAS_CHECK(
        cublasSetWorkspace(blas->handle, blas->workspace, DP_CUDA_BLAS_WORKSPACE_BYTES));
}
