#include "nccl_calls.h"

#include "base/symbols.h"
#include <nccl.h>
#include <pthread.h>

#define NCCL_FUNCTIONS(EACH)                                                                       \
    EACH(GetErrorString)                                                                           \
    EACH(GetLastError)                                                                             \
    EACH(GetUniqueId)                                                                              \
    EACH(CommInitRankConfig)                                                                       \
    EACH(CommGetAsyncError)                                                                        \
    EACH(CommDestroy)                                                                              \
    EACH(CommAbort)                                                                                \
    EACH(AllReduce)                                                                                \
    EACH(ReduceScatter)                                                                            \
    EACH(Broadcast)                                                                                \
    EACH(AllGather)

#define AS_MEMBER(name) __typeof__(nccl##name) *(name);
#define AS_SYMBOL(name) {"nccl" #name, &nccl.name},

static struct { NCCL_FUNCTIONS(AS_MEMBER) } nccl;

_Static_assert(sizeof(dp_nccl_address) == sizeof(ncclUniqueId), "an address is a unique id");

dp_status dp_nccl_load(void) {
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static const dp_symbol symbols[] = {NCCL_FUNCTIONS(AS_SYMBOL)};
    static dp_optional_library library = {.title = "NCCL",
                                          .path = DP_NCCL_LIBRARY,
                                          .soname = "libnccl.so.2",
                                          .symbols = symbols,
                                          .symbol_count = DP_COUNT(symbols)};
    pthread_mutex_lock(&mutex);
    const dp_status status = dp_open_library(&library);
    pthread_mutex_unlock(&mutex);
    return status;
}

static dp_status check(ncclResult_t result) {
    if (result == ncclSuccess || result == ncclInProgress) return DP_OK;
    return DP_FAIL(DP_ERROR_BACKEND, "NCCL failed: %s: %s", nccl.GetErrorString(result),
                   nccl.GetLastError(NULL));
}

dp_status dp_nccl_new_address(dp_nccl_address *address) {
    ncclUniqueId id;
    DP_TRY(check(nccl.GetUniqueId(&id)));
    memcpy(address, &id, sizeof id);
    return DP_OK;
}

dp_status dp_nccl_join(dp_nccl_communicator **communicator, const dp_nccl_address *address,
                       int rank, int size) {
    ncclUniqueId id;
    memcpy(&id, address, sizeof id);
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = false;
    return check(nccl.CommInitRankConfig(communicator, size, id, rank, &config));
}

/* Before 2.24, NCCL's header names it only beside CUDA's own bfloat16, which is C++. */
enum { NCCL_BFLOAT16 = 9 };

static ncclDataType_t type_of(dp_dtype dtype) {
    switch (dtype) {
    case DP_I8: return ncclInt8;
    case DP_I32: return ncclInt32;
    case DP_I64: return ncclInt64;
    case DP_F16: return ncclFloat16;
    case DP_BF16: return (ncclDataType_t)NCCL_BFLOAT16;
    case DP_F32: return ncclFloat32;
    case DP_F64: return ncclFloat64;
    default: return ncclUint8;
    }
}

static ncclRedOp_t op_of(dp_comm_reduction reduction, dp_dtype dtype) {
    static const ncclRedOp_t ops[] = {[DP_COMM_SUM] = ncclSum,
                                      [DP_COMM_AVG] = ncclAvg,
                                      [DP_COMM_PROD] = ncclProd,
                                      [DP_COMM_MIN] = ncclMin,
                                      [DP_COMM_MAX] = ncclMax};
    return dtype == DP_BOOL && reduction == DP_COMM_SUM ? ncclMax : ops[reduction];
}

dp_status dp_nccl_enqueue(dp_nccl_communicator *communicator, const dp_comm_transfer *transfer,
                          void *stream) {
    const dp_impl *from = transfer->from->impl, *to = transfer->to->impl;
    const size_t bytes = (size_t)(from->numel * dp_element_size(from->dtype));
    if (transfer->pattern == DP_COMM_BROADCAST)
        return check(nccl.Broadcast(from->data, to->data, bytes, ncclUint8, transfer->root,
                                    communicator, stream));
    if (transfer->pattern == DP_COMM_ALL_GATHER)
        return check(nccl.AllGather(from->data, to->data, bytes, ncclUint8, communicator, stream));
    return check((transfer->pattern == DP_COMM_ALL_REDUCE ? nccl.AllReduce : nccl.ReduceScatter)(
        from->data, to->data, (size_t)to->numel, type_of(to->dtype),
        op_of(transfer->reduction, to->dtype), communicator, stream));
}

void dp_nccl_destroy(dp_nccl_communicator *communicator) {
    (void)nccl.CommDestroy(communicator);
}

dp_status dp_nccl_poll(dp_nccl_communicator *communicator, bool *is_over) {
    ncclResult_t state = ncclSuccess;
    DP_TRY(check(nccl.CommGetAsyncError(communicator, &state)));
    *is_over = state != ncclInProgress;
    return check(state);
}

void dp_nccl_abort(dp_nccl_communicator *communicator) {
    (void)nccl.CommAbort(communicator);
}
