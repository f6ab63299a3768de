/* The device interface, on the CUDA runtime. Nothing is torn down at exit, when the runtime may
 * already be gone. */
#include "cuda/matmul/cublas_handles.h"
#include "cuda/runtime/capture_mode.h"
#include "cuda/runtime/context.h"
#include "cuda/runtime/cupti.h"
#include "cuda/runtime/device_errors.h"
#include "cuda/runtime/properties.h"
#include "ops_kernels.h"
#include <libdispatch/kernel/cuda.h>
#include <pthread.h>
#include <unistd.h>

/* A child inherits its parent's handles, but not the driver's state behind them. */
static bool is_forked;

static void note_fork(void) {
    is_forked = true;
}

static void watch_for_forks(void) {
    pthread_atfork(NULL, NULL, note_fork);
}

static dp_status check_not_forked(void) {
    if (DP_LIKELY(!is_forked)) return DP_OK;
    return DP_FAIL(DP_ERROR_DEVICE, "CUDA cannot be used in a child that was forked after its "
                                    "parent used it; fork earlier, or exec");
}

static dp_status count_devices(int *count) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    DP_TRY(check_not_forked());
    DP_TRY(DP_CUDA_CHECK(cudaGetDeviceCount(count)));
    pthread_once(&once, watch_for_forks);
    return dp_cuda_load_driver();
}

static dp_status current_device(int *index) {
    DP_TRY(check_not_forked());
    return DP_CUDA_CHECK(cudaGetDevice(index));
}

static dp_status exchange_device(int index, int *previous) {
    DP_TRY(current_device(previous));
    return *previous == index ? DP_OK : dp_cuda_set_device(index);
}

/* For a call whose failure nobody can act on. Clears the runtime's last error, so that no later
 * call is blamed for it. */
static void ignore_error(cudaError_t error) {
    if (error != cudaSuccess) (void)cudaGetLastError();
}

static dp_status allocate(size_t bytes, void **memory) {
    DP_CUDA_RELAXED_CAPTURE_MODE;
    return DP_CUDA_CHECK(cudaMalloc(memory, bytes));
}

static void free_memory(void *memory) {
    ignore_error(cudaDeviceSynchronize()); /* cudaFree may wait, but does not promise to */
    ignore_error(cudaFree(memory));
}

/* Pinning touches every page, and Linux may kill a process that touches too many. */
static dp_status allocate_pinned(size_t bytes, void **memory) {
    if (bytes / (size_t)getpagesize() >= (size_t)sysconf(_SC_PHYS_PAGES))
        return DP_FAIL(DP_ERROR_MEMORY, "%zu bytes are more than the machine's memory", bytes);
    DP_CUDA_RELAXED_CAPTURE_MODE;
    return DP_CUDA_CHECK(cudaHostAlloc(memory, bytes, cudaHostAllocPortable));
}

static void free_pinned(void *memory) {
    ignore_error(cudaFreeHost(memory));
}

static dp_status copy_pinned(void *to, const void *from, size_t bytes,
                             DP_UNUSED dp_direction direction, void *stream) {
    return DP_CUDA_CHECK(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream));
}

static dp_status copy(void *to, const void *from, size_t bytes, dp_direction direction,
                      void *stream) {
    DP_CUDA_RELAXED_CAPTURE_MODE;
    DP_TRY(copy_pinned(to, from, bytes, direction, stream));
    if (direction != DP_HOST_TO_DEVICE) return DP_OK;

    /* The driver has staged pageable memory by now, but it reads pinned memory only when the copy
     * runs. */
    struct cudaPointerAttributes source;
    DP_TRY(DP_CUDA_CHECK(cudaPointerGetAttributes(&source, from)));
    if (source.type == cudaMemoryTypeUnregistered) return DP_OK;
    return DP_CUDA_CHECK(cudaStreamSynchronize(stream));
}

static dp_status synchronize(void) {
    return DP_CUDA_CHECK(cudaDeviceSynchronize());
}

static dp_status create_stream(unsigned flags, void **stream) {
    int index, least, greatest;
    DP_TRY(current_device(&index));
    DP_TRY(DP_CUDA_CHECK(cudaDeviceGetStreamPriorityRange(&least, &greatest)));
    const unsigned kind = flags & DP_BLOCKING_STREAM ? cudaStreamDefault : cudaStreamNonBlocking;
    const int priority = flags & DP_HIGH_PRIORITY ? greatest : least;
    cudaStream_t created = NULL;
    cudaError_t error = cudaStreamCreateWithPriority(&created, kind, priority);
    if (dp_cuda_recover_from_oom(dp_cuda(index), error))
        error = cudaStreamCreateWithPriority(&created, kind, priority);
    DP_TRY(DP_CUDA_CHECK(error));
    *stream = created;
    return DP_OK;
}

/* cudaErrorNotReady means that the work has yet to run, which is not a failure. */
static dp_status query_result(cudaError_t state, bool *done) {
    *done = state == cudaSuccess;
    if (state != cudaErrorNotReady) return DP_CUDA_CHECK(state);
    ignore_error(state);
    return DP_OK;
}

static dp_status query_stream(void *stream, bool *done) {
    DP_CUDA_RELAXED_CAPTURE_MODE;
    return query_result(cudaStreamQuery(stream), done);
}

static dp_status synchronize_stream(void *stream) {
    DP_CUDA_RELAXED_CAPTURE_MODE;
    DP_TRY(DP_CUDA_CHECK(cudaStreamSynchronize(stream)));
    return dp_cuda_report_fault();
}

static dp_status wait_event(void *stream, void *event) {
    return DP_CUDA_CHECK(cudaStreamWaitEvent(stream, event, cudaEventWaitDefault));
}

static dp_status create_event_with(unsigned flags, void **event) {
    cudaEvent_t created = NULL;
    DP_TRY(DP_CUDA_CHECK(cudaEventCreateWithFlags(&created, flags)));
    *event = created;
    return DP_OK;
}

static dp_status create_event(void **event) {
    return create_event_with(cudaEventDisableTiming, event);
}

static dp_status create_timed_event(void **event) {
    return create_event_with(cudaEventDefault, event);
}

static dp_status time_between(void *start, void *end, double *milliseconds) {
    DP_CUDA_RELAXED_CAPTURE_MODE;
    float elapsed = 0;
    DP_TRY(DP_CUDA_CHECK(cudaEventElapsedTime(&elapsed, start, end)));
    *milliseconds = elapsed;
    return DP_OK;
}

static void destroy_event(void *event) {
    ignore_error(cudaEventDestroy(event));
}

static dp_status record_event(void *event, void *stream) {
    return DP_CUDA_CHECK(cudaEventRecord(event, stream));
}

static dp_status query_event(void *event, bool *done) {
    DP_CUDA_RELAXED_CAPTURE_MODE;
    return query_result(cudaEventQuery(event), done);
}

static dp_status synchronize_event(void *event) {
    DP_CUDA_RELAXED_CAPTURE_MODE;
    return DP_CUDA_CHECK(cudaEventSynchronize(event));
}

/* The relaxed mode lets any thread allocate during the capture. A cuBLAS handle cannot be created
 * during a capture in any mode, so it is created first. */
static dp_status begin_capture(void *stream) {
    int index;
    DP_TRY(current_device(&index));
    DP_TRY(dp_cuda_prepare_blas(dp_cuda(index)));
    return DP_CUDA_CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
}

static bool is_capturing(void *stream) {
    enum cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
    const cudaError_t error = cudaStreamIsCapturing(stream, &status);
    ignore_error(error);
    return error == cudaSuccess ? status != cudaStreamCaptureStatusNone
                                : error == cudaErrorStreamCaptureImplicit;
}

static dp_status end_capture(void *stream, void **graph) {
    cudaGraph_t recorded = NULL;
    cudaGraphExec_t ready = NULL;
    DP_TRY(DP_CUDA_CHECK(cudaStreamEndCapture(stream, &recorded)));
    const dp_status status = DP_CUDA_CHECK(cudaGraphInstantiate(&ready, recorded, 0));
    ignore_error(cudaGraphDestroy(recorded));
    if (status == DP_OK) *graph = ready;
    return status;
}

static dp_status launch_graph(void *graph, void *stream) {
    return DP_CUDA_CHECK(cudaGraphLaunch(graph, stream));
}

static void destroy_graph(void *graph) {
    ignore_error(cudaGraphExecDestroy(graph));
}

static dp_status start_observing(const dp_observer *observer) {
    DP_TRY(check_not_forked());
    return dp_cuda_start_observing(observer);
}

static const dp_backend backend = {
    .abi_version = DP_ABI_VERSION,
    .type = DP_CUDA,
    .count_devices = count_devices,
    .exchange_device = exchange_device,
    .allocate = allocate,
    .free = free_memory,
    .copy = copy,
    .synchronize = synchronize,
    .create_stream = create_stream,
    .synchronize_stream = synchronize_stream,
    .wait_event = wait_event,
    .create_event = create_event,
    .destroy_event = destroy_event,
    .record_event = record_event,
    .query_event = query_event,
    .synchronize_event = synchronize_event,
    .current_device = current_device,
    .get_name = dp_cuda_get_name,
    .get_property = dp_cuda_get_property,
    .query_stream = query_stream,
    .default_stream = cudaStreamLegacy,
    .per_thread_stream = cudaStreamPerThread,
    .create_timed_event = create_timed_event,
    .time_between = time_between,
    .allocate_pinned = allocate_pinned,
    .free_pinned = free_pinned,
    .copy_pinned = copy_pinned,
    .begin_capture = begin_capture,
    .end_capture = end_capture,
    .launch_graph = launch_graph,
    .destroy_graph = destroy_graph,
    .start_observing = start_observing,
    .stop_observing = dp_cuda_stop_observing,
    .find_fault_record = dp_cuda_find_fault_record,
    .has_context = dp_cuda_has_context,
    .unset_device = dp_cuda_unset_device,
    .is_capturing = is_capturing,
    .report_fault = dp_cuda_report_fault,
    .is_pinned_shared = true,
};

/* The backend's one entry point, which the core calls when CUDA is first asked for. Calling it
 * again does nothing. The kernels go first, so that no thread sees a device without them. */
DP_API dp_status dp_cuda_register(void);

dp_status dp_cuda_register(void) {
    DP_TRY(dp_register_cuda_kernels());
    return dp_register_backend(&backend);
}
