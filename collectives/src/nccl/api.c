#include "nccl/api.h"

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

_Static_assert(sizeof(dp_nccl_unique_id) == sizeof(ncclUniqueId), "it holds an ncclUniqueId");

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

static dp_status to_status(ncclResult_t result) {
    if (result == ncclSuccess || result == ncclInProgress) return DP_OK;
    return DP_FAIL(DP_ERROR_BACKEND, "NCCL failed: %s: %s", nccl.GetErrorString(result),
                   nccl.GetLastError(NULL));
}

dp_status dp_nccl_get_unique_id(dp_nccl_unique_id *unique_id) {
    ncclUniqueId id;
    DP_TRY(to_status(nccl.GetUniqueId(&id)));
    memcpy(unique_id, &id, sizeof id);
    return DP_OK;
}

dp_status dp_nccl_init_rank(dp_nccl_handle **handle, const dp_nccl_unique_id *unique_id, int rank,
                            int size) {
    ncclUniqueId id;
    memcpy(&id, unique_id, sizeof id);
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = false;
    return to_status(nccl.CommInitRankConfig(handle, size, id, rank, &config));
}

/* Before 2.24, nccl.h declares ncclBfloat16 only if CUDA's bfloat16 type, which is C++, is
 * defined. */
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

static ncclRedOp_t op_of(dp_comm_reduce_op reduce_op, dp_dtype dtype) {
    static const ncclRedOp_t ops[] = {[DP_COMM_SUM] = ncclSum,
                                      [DP_COMM_AVG] = ncclAvg,
                                      [DP_COMM_PROD] = ncclProd,
                                      [DP_COMM_MIN] = ncclMin,
                                      [DP_COMM_MAX] = ncclMax};
    return dtype == DP_BOOL && reduce_op == DP_COMM_SUM ? ncclMax : ops[reduce_op];
}

dp_status dp_nccl_enqueue(dp_nccl_handle *handle, const dp_nccl_collective *collective,
                          void *stream) {
    const dp_impl *input = collective->input->impl, *output = collective->output->impl;
    const size_t bytes = (size_t)(input->numel * dp_element_size(input->dtype));
    if (collective->kind == DP_NCCL_BROADCAST)
        return to_status(nccl.Broadcast(input->data, output->data, bytes, ncclUint8,
                                        collective->root, handle, stream));
    if (collective->kind == DP_NCCL_ALL_GATHER)
        return to_status(
            nccl.AllGather(input->data, output->data, bytes, ncclUint8, handle, stream));
    return to_status((collective->kind == DP_NCCL_ALL_REDUCE ? nccl.AllReduce : nccl.ReduceScatter)(
        input->data, output->data, (size_t)output->numel, type_of(output->dtype),
        op_of(collective->reduce_op, output->dtype), handle, stream));
}

void dp_nccl_destroy(dp_nccl_handle *handle) {
    (void)nccl.CommDestroy(handle);
}

dp_status dp_nccl_poll(dp_nccl_handle *handle, bool *is_complete) {
    ncclResult_t state = ncclSuccess;
    DP_TRY(to_status(nccl.CommGetAsyncError(handle, &state)));
    *is_complete = state != ncclInProgress;
    return to_status(state);
}

void dp_nccl_abort(dp_nccl_handle *handle) {
    (void)nccl.CommAbort(handle);
}
