/* cuSPARSE is ten times the size of this backend, and so is loaded by the first SpMM. A handle
 * holds a stream as state, and little else, so there is one handle for each device, and threads
 * take turns with it. */
#include "cuda/sparse/cusparse.h"

#include "base/symbols.h"
#include "device/stream.h"
#include <cusparse.h>
#include <libdispatch/kernel/cuda.h>

#define CUSPARSE_FUNCTIONS(EACH)                                                                   \
    EACH(GetErrorName)                                                                             \
    EACH(GetErrorString)                                                                           \
    EACH(Create)                                                                                   \
    EACH(SetStream)                                                                                \
    EACH(CreateCsr)                                                                                \
    EACH(CreateDnMat)                                                                              \
    EACH(DestroySpMat)                                                                             \
    EACH(DestroyDnMat)                                                                             \
    EACH(SpMM_bufferSize)                                                                          \
    EACH(SpMM)

#define SPELT(number) #number
#define SONAME(version) "libcusparse.so." SPELT(version)
#define AS_MEMBER(name) __typeof__(cusparse##name) *(name);
#define AS_SYMBOL(name) {"cusparse" #name, &cusparse.name},

static struct { CUSPARSE_FUNCTIONS(AS_MEMBER) } cusparse;
static const dp_symbol symbols[] = {CUSPARSE_FUNCTIONS(AS_SYMBOL)};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER; /* guards `library` and `handles` */
static dp_optional_library library = {.title = "cuSPARSE",
                                      .path = DP_CUSPARSE_LIBRARY,
                                      .soname = SONAME(CUSPARSE_VER_MAJOR),
                                      .symbols = symbols,
                                      .symbol_count = DP_COUNT(symbols)};
static cusparseHandle_t handles[DP_MAX_DEVICES];

static dp_status check(cusparseStatus_t status, int line) {
    if (status == CUSPARSE_STATUS_SUCCESS) return DP_OK;
    return dp_cuda_fail(status == CUSPARSE_STATUS_ALLOC_FAILED, cusparse.GetErrorName(status),
                        cusparse.GetErrorString(status), __FILE__, line);
}

#define CHECK(...) check((__VA_ARGS__), __LINE__)

/* cuSPARSE allocates outside the caching allocator, so the cache may have to be emptied first. */
static DP_COLD dp_status create_handle(dp_device device) {
    if (dp_is_capturing())
        return DP_FAIL(DP_ERROR_UNSUPPORTED, "a device's first sparse product cannot be captured "
                                             "in a graph; run one before the capture");
    DP_TRY(dp_open_library(&library));
    cusparseHandle_t created = NULL;
    if (cusparse.Create(&created) != CUSPARSE_STATUS_SUCCESS) {
        (void)cudaGetLastError();
        DP_TRY(dp_empty_cache(device));
        DP_TRY(CHECK(cusparse.Create(&created)));
    }
    handles[device.index] = created;
    return DP_OK;
}

typedef struct descriptors {
    cusparseSpMatDescr_t sparse;
    cusparseDnMatDescr_t dense, out;
} descriptors;

static void destroy_descriptors(const descriptors *made) {
    if (made->sparse) (void)cusparse.DestroySpMat(made->sparse);
    if (made->dense) (void)cusparse.DestroyDnMat(made->dense);
    if (made->out) (void)cusparse.DestroyDnMat(made->out);
}

static cudaDataType type_of(const dp_tensor *tensor) {
    return tensor->impl->dtype == DP_F32 ? CUDA_R_32F : CUDA_R_64F;
}

/* cuSPARSE spreads columns along a grid axis that ends at 65535, and past that limit it computes
 * nothing and reports success. A panel of this many columns fits, however few columns a block
 * takes. */
enum { PANEL_COLUMNS = 65280 };

static dp_status describe_panel(cusparseDnMatDescr_t *descriptor, const dp_tensor *matrix,
                                int64_t first) {
    const int64_t *sizes = matrix->impl->sizes;
    char *data = matrix->impl->data + first * dp_element_size(matrix->impl->dtype);
    return CHECK(cusparse.CreateDnMat(descriptor, sizes[0],
                                      dp_min_i64(sizes[1] - first, PANEL_COLUMNS), sizes[1], data,
                                      type_of(matrix), CUSPARSE_ORDER_ROW));
}

static dp_status describe_csr(cusparseSpMatDescr_t *descriptor, const dp_csr *csr, int64_t width) {
    const dp_impl *starts = csr->starts->impl, *values = csr->values->impl;
    const cusparseIndexType_t index =
        starts->dtype == DP_I32 ? CUSPARSE_INDEX_32I : CUSPARSE_INDEX_64I;
    return CHECK(cusparse.CreateCsr(descriptor, starts->numel - 1, width, values->numel,
                                    starts->data, csr->columns->impl->data, values->data, index,
                                    index, CUSPARSE_INDEX_BASE_ZERO, type_of(csr->values)));
}

static dp_status spmm_panel(cusparseHandle_t handle, int64_t first, dp_tensor *out,
                            const dp_csr *csr, const dp_tensor *dense, dp_scalar beta,
                            dp_scalar alpha) {
    DP_SCOPE;
    __attribute__((cleanup(destroy_descriptors))) descriptors made = {0};
    DP_TRY(describe_csr(&made.sparse, csr, dense->impl->sizes[0]));
    DP_TRY(describe_panel(&made.dense, dense, first));
    DP_TRY(describe_panel(&made.out, out, first));
    dp_number own_alpha, own_beta;
    dp_store_scalar(&own_alpha, out->impl->dtype, alpha);
    dp_store_scalar(&own_beta, out->impl->dtype, beta);

    const cusparseOperation_t as_is = CUSPARSE_OPERATION_NON_TRANSPOSE;
    const cusparseSpMMAlg_t for_row_major = CUSPARSE_SPMM_CSR_ALG2;
    size_t bytes = 0;
    DP_TRY(
        CHECK(cusparse.SpMM_bufferSize(handle, as_is, as_is, &own_alpha, made.sparse, made.dense,
                                       &own_beta, made.out, type_of(out), for_row_major, &bytes)));
    const dp_tensor *workspace = dp_new_workspace((int64_t)bytes, out->impl->device);
    DP_TRY(dp_status_of(workspace));
    return CHECK(cusparse.SpMM(handle, as_is, as_is, &own_alpha, made.sparse, made.dense, &own_beta,
                               made.out, type_of(out), for_row_major, workspace->impl->data));
}

dp_status dp_cusparse_spmm(dp_tensor *out, const dp_csr *csr, const dp_tensor *dense,
                           dp_scalar beta, dp_scalar alpha) {
    const dp_device device = out->impl->device;
    __attribute__((cleanup(dp_unlock_mutex))) pthread_mutex_t *const held = &mutex;
    pthread_mutex_lock(held);
    if (!handles[device.index]) DP_TRY(create_handle(device));
    cusparseHandle_t handle = handles[device.index];
    DP_TRY(CHECK(cusparse.SetStream(handle, dp_cuda_stream(device))));
    for (int64_t first = 0; first < out->impl->sizes[1]; first += PANEL_COLUMNS)
        DP_TRY(spmm_panel(handle, first, out, csr, dense, beta, alpha));
    return DP_OK;
}
