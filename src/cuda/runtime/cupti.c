/* Observing kernels and copies through CUPTI. It is opened when a profile first needs it, so the
 * backend runs where it is not installed. */
#include "cuda/runtime/cupti.h"

#include <libdispatch/kernel/error.h>

#ifdef DP_CUPTI_LIBRARY

#include "base/symbols.h"
#include <cupti_activity.h>
#include <cupti_driver_cbid.h>
#include <cupti_runtime_cbid.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { BUFFER_BYTES = 1 << 19 };

#define CUPTI_FUNCTIONS(EACH)                                                                      \
    EACH(Subscribe)                                                                                \
    EACH(Unsubscribe)                                                                              \
    EACH(EnableCallback)                                                                           \
    EACH(GetCallbackName)                                                                          \
    EACH(GetResultString)                                                                          \
    EACH(GetTimestamp)                                                                             \
    EACH(ActivityRegisterCallbacks)                                                                \
    EACH(ActivityEnable)                                                                           \
    EACH(ActivityDisable)                                                                          \
    EACH(ActivityFlushAll)                                                                         \
    EACH(ActivityGetNextRecord)                                                                    \
    EACH(ActivityGetNumDroppedRecords)

#define AS_MEMBER(name) __typeof__(cupti##name) *(name);
#define AS_SYMBOL(name) {"cupti" #name, &cupti.name},

static struct { CUPTI_FUNCTIONS(AS_MEMBER) } cupti;

static const CUpti_ActivityKind kinds[] = {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                                           CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMCPY2,
                                           CUPTI_ACTIVITY_KIND_MEMSET};
static CUpti_SubscriberHandle subscriber;
static const dp_observer *_Atomic listener;
static _Atomic int64_t clock_offset; /* from CUPTI's clock to the profiler's */

char *dp_demangle(const char *name, char *buffer, size_t *size,
                  int *status) __asm__("__cxa_demangle");

static dp_status open_cupti(void) {
    static const dp_symbol symbols[] = {CUPTI_FUNCTIONS(AS_SYMBOL)};
    static char soname[32];
    static dp_optional_library library = {"CUPTI", DP_CUPTI_LIBRARY,  soname,
                                          symbols, DP_COUNT(symbols), false};
    snprintf(soname, sizeof soname, "libcupti.so.%d", CUDA_VERSION / 1000);
    return dp_open_library(&library);
}

static dp_status check(CUptiResult result) {
    if (result == CUPTI_SUCCESS) return DP_OK;
    const char *name = "an unknown error";
    cupti.GetResultString(result, &name);
    return DP_FAIL(DP_ERROR_BACKEND, "CUPTI gave %s", name);
}

static const char *copy_name(int kind) {
    switch (kind) {
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOD: return "Memcpy HtoD";
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOH: return "Memcpy DtoH";
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOD: return "Memcpy DtoD";
    case CUPTI_ACTIVITY_MEMCPY_KIND_PTOP: return "Memcpy PtoP";
    default: return "Memcpy";
    }
}

/* Each kind of record has these members, at offsets of its own. */
#define ACTIVITY_OF(record, its_name, copies)                                                      \
    ((dp_activity){its_name, copies, dp_cuda((int)(record)->deviceId), (record)->streamId,         \
                   (record)->correlationId, (int64_t)(record)->start, (int64_t)(record)->end})

static void report(dp_activity activity) {
    const bool is_timed = activity.start != 0 && activity.end >= activity.start;
    if (!is_timed) {
        listener->lost(1);
        return;
    }
    activity.start += clock_offset;
    activity.end += clock_offset;
    listener->ran(&activity);
}

/* Removes the library's namespaces and the parameter list from a kernel's name, so that the names
 * in a narrow column can be told apart. */
static void shorten(char *name) {
    static const char *const namespaces[] = {
        "(anonymous namespace)::", "dp_gpu::elementwise::", "dp_gpu::", "detail::"};
    for (int i = 0; i < DP_COUNT(namespaces); i++)
        for (char *found = name; (found = strstr(found, namespaces[i]));)
            memmove(found, found + strlen(namespaces[i]),
                    strlen(found + strlen(namespaces[i])) + 1);
    for (int depth = 0; *name; name++) {
        depth += (*name == '<') - (*name == '>');
        if (*name == '(' && depth == 0) break;
    }
    *name = '\0';
}

/* The last kernel that a buffer had for each stream, indexed by the low bits of the stream's id. */
typedef struct last_kernels {
    dp_activity of[32];
} last_kernels;

/* A PDL kernel only waits until the previous kernel ends, so that time is not charged to it; see
 * Note [PDL]. */
static dp_activity without_pdl_wait(dp_activity kernel, last_kernels *seen) {
    dp_activity *last = &seen->of[kernel.stream % DP_COUNT(seen->of)];
    if (last->stream == kernel.stream && last->device.index == kernel.device.index &&
        kernel.start != 0 && kernel.start < last->end && last->end <= kernel.end)
        kernel.start = last->end;
    return *last = kernel;
}

static void report_kernel(const CUpti_ActivityKernel9 *kernel, last_kernels *seen) {
    const char *name = kernel->name ? kernel->name : "a kernel";
    int status;
    char *plain = dp_demangle(name, NULL, NULL, &status);
    if (plain) shorten(plain);
    if (plain) name = plain + (strncmp(plain, "void ", strlen("void ")) == 0 ? strlen("void ") : 0);
    report(without_pdl_wait(ACTIVITY_OF(kernel, name, false), seen));
    free(plain);
}

/* These are the structs of CUDA 12.0. Later versions add members at the end. */
static void report_record(const CUpti_Activity *record, last_kernels *seen) {
    const CUpti_ActivityMemcpy5 *copy = (const void *)record;
    switch (record->kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL: report_kernel((const void *)record, seen); break;
    case CUPTI_ACTIVITY_KIND_MEMCPY:
        report(ACTIVITY_OF(copy, copy_name(copy->copyKind), true));
        break;
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
        report(ACTIVITY_OF((const CUpti_ActivityMemcpyPtoP4 *)record, "Memcpy PtoP", true));
        break;
    case CUPTI_ACTIVITY_KIND_MEMSET:
        report(ACTIVITY_OF((const CUpti_ActivityMemset4 *)record, "Memset", true));
        break;
    default: break;
    }
}

static void buffer_requested(uint8_t **buffer, size_t *bytes, size_t *max_records) {
    *buffer = malloc(BUFFER_BYTES);
    *bytes = *buffer ? BUFFER_BYTES : 0;
    *max_records = 0;
}

static void buffer_completed(CUcontext context, uint32_t stream, uint8_t *buffer,
                             DP_UNUSED size_t bytes, size_t used) {
    last_kernels seen = {0};
    for (CUpti_Activity *record = NULL;
         used && cupti.ActivityGetNextRecord(buffer, used, &record) == CUPTI_SUCCESS;)
        report_record(record, &seen);
    free(buffer);
    size_t dropped = 0;
    if (cupti.ActivityGetNumDroppedRecords(context, stream, &dropped) == CUPTI_SUCCESS && dropped)
        listener->lost((int64_t)dropped);
}

static void on_call(DP_UNUSED void *user, DP_UNUSED CUpti_CallbackDomain domain,
                    DP_UNUSED CUpti_CallbackId function, const void *data) {
    const CUpti_CallbackData *call = data;
    if (call->callbackSite == CUPTI_API_ENTER) listener->launching(call->correlationId);
}

/* Enables callbacks only for the functions that enqueue work, since a callback slows its
 * function. */
static dp_status watch_launches(CUpti_CallbackDomain domain, CUpti_CallbackId count) {
    for (CUpti_CallbackId function = 1; function < count; function++) {
        const char *name = NULL;
        if (cupti.GetCallbackName(domain, function, &name) == CUPTI_SUCCESS && name &&
            (strstr(name, "Launch") || strstr(name, "Memcpy") || strstr(name, "Memset")))
            DP_TRY(check(cupti.EnableCallback(true, subscriber, domain, function)));
    }
    return DP_OK;
}

static dp_status enable(void) {
    uint64_t cupti_time;
    struct timespec host_time;
    DP_TRY(check(cupti.ActivityRegisterCallbacks(buffer_requested, buffer_completed)));
    DP_TRY(watch_launches(CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_RUNTIME_TRACE_CBID_SIZE));
    DP_TRY(watch_launches(CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_SIZE));
    DP_TRY(check(cupti.GetTimestamp(&cupti_time)));
    clock_gettime(CLOCK_MONOTONIC, &host_time);
    clock_offset = host_time.tv_sec * 1000000000 + host_time.tv_nsec - (int64_t)cupti_time;
    for (int i = 0; i < DP_COUNT(kinds); i++) DP_TRY(check(cupti.ActivityEnable(kinds[i])));
    return DP_OK;
}

/* A process has one subscriber, so this fails while another profiler is at work. */
dp_status dp_cuda_start_observing(const dp_observer *observer) {
    DP_TRY(open_cupti());
    listener = observer;
    DP_TRY(check(cupti.Subscribe(&subscriber, on_call, NULL)));
    const dp_status status = enable();
    if (status != DP_OK) dp_cuda_stop_observing();
    return status;
}

void dp_cuda_stop_observing(void) {
    for (int i = 0; i < DP_COUNT(kinds); i++) cupti.ActivityDisable(kinds[i]);
    cupti.ActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    cupti.Unsubscribe(subscriber);
}

#else

dp_status dp_cuda_start_observing(DP_UNUSED const dp_observer *observer) {
    return DP_FAIL(DP_ERROR_UNSUPPORTED, "the backend was built without CUPTI");
}

void dp_cuda_stop_observing(void) {}

#endif
