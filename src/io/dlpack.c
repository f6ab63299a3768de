/* DLPack, in and out. */
#include "base/error.h"
#include "device/device.h"
#include "io/dlpack_abi.h"
#include "tensor/record_stream.h"
#include "tensor/tensor.h"
#include <inttypes.h>
#include <libdispatch/autograd.h>
#include <libdispatch/dlpack.h>

static const uint8_t type_codes[] = {
    [DP_BOOL] = DL_BOOL, [DP_U8] = DL_UINT,   [DP_I8] = DL_INT,    [DP_I16] = DL_INT,
    [DP_I32] = DL_INT,   [DP_I64] = DL_INT,   [DP_F16] = DL_FLOAT, [DP_BF16] = DL_BFLOAT,
    [DP_F32] = DL_FLOAT, [DP_F64] = DL_FLOAT,
};

/* An export takes the first that fits. */
static const struct {
    int32_t theirs;
    dp_device_type ours;
} device_types[] = {
    {DL_CPU, DP_CPU},       {DL_CUDA, DP_CUDA},         {DL_EXTENSION, DP_PRIVATE_USE_1},
    {DL_CUDA_HOST, DP_CPU}, {DL_CUDA_MANAGED, DP_CUDA},
};

static dp_status read_dtype(const dl_tensor *from, dp_dtype *dtype) {
    static const char *const kinds[] = {
        [DL_INT] = "int",       [DL_UINT] = "uint",       [DL_FLOAT] = "float",
        [DL_BFLOAT] = "bfloat", [DL_COMPLEX] = "complex", [DL_BOOL] = "bool"};
    if (from->lanes != 1)
        return DP_FAIL(DP_ERROR_DTYPE, "each element has %d lanes; it must have 1", from->lanes);
    for (*dtype = DP_BOOL; *dtype < DP_COUNT(type_codes); ++*dtype)
        if (type_codes[*dtype] == from->code && dp_element_size(*dtype) * 8 == from->bits)
            return DP_OK;
    if (from->code < DP_COUNT(kinds) && kinds[from->code])
        return DP_FAIL(DP_ERROR_DTYPE, "the dtype %s%d is not supported", kinds[from->code],
                       from->bits);
    return DP_FAIL(DP_ERROR_DTYPE, "the dtype with code %d and %d bits is not supported",
                   from->code, from->bits);
}

static dp_status read_device(const dl_tensor *from, dp_device *device) {
    for (int i = 0; i < DP_COUNT(device_types); i++) {
        if (device_types[i].theirs != from->device_type) continue;
        const dp_device_type type = device_types[i].ours;
        *device = (dp_device){type, type == DP_CPU ? 0 : from->device_index};
        return dp_check_device(*device);
    }
    return DP_FAIL(DP_ERROR_DEVICE, "DLPack's device type %d is not supported", from->device_type);
}

static dp_status read_geometry(const dl_tensor *from, dp_geometry *geometry, int64_t *numel) {
    if (from->ndim < 0 || (from->ndim && !from->sizes))
        return DP_FAIL(DP_ERROR_SHAPE, "ndim is %d%s", from->ndim,
                       from->ndim < 0 ? "" : ", but shape is NULL");
    const dp_ints sizes = dp_int_list(from->sizes, from->ndim);
    DP_TRY(dp_check_sizes(sizes, numel));
    *geometry = dp_row_major(sizes);
    for (int dim = 0; from->strides && dim < from->ndim; dim++) {
        /* A reversed array of one element has a negative stride, but never takes a step. */
        const bool is_stepped = *numel && from->sizes[dim] > 1;
        if (is_stepped || from->strides[dim] >= 0) geometry->strides[dim] = from->strides[dim];
    }
    return DP_OK;
}

static dp_tensor *import_tensor(const dl_tensor *from, dp_deleter *deleter, void *managed) {
    dp_dtype dtype;
    dp_device device;
    dp_geometry geometry;
    int64_t numel;
    if (read_dtype(from, &dtype) != DP_OK || read_device(from, &device) != DP_OK ||
        read_geometry(from, &geometry, &numel) != DP_OK)
        return NULL;
    if (from->byte_offset > UINTPTR_MAX - (uintptr_t)from->data)
        return DP_FAIL_NULL(DP_ERROR_ARGUMENT,
                            "byte_offset is %" PRIu64 ", which is past all memory",
                            from->byte_offset);
    char *data = numel && from->data ? (char *)from->data + from->byte_offset : NULL;
    return dp_new_external(data, &geometry, dtype, device, deleter, managed);
}

static void call_deleter(void *context) {
    dl_versioned *managed = context;
    if (managed->deleter) managed->deleter(managed);
}

static void call_legacy_deleter(void *context) {
    dl_legacy *managed = context;
    if (managed->deleter) managed->deleter(managed);
}

/* Ends an import that has failed. The producer's deleter may itself call the library. */
static dp_tensor *refuse(const char *caller, dp_deleter *deleter, void *managed) {
    if (!managed) {
        dp_fail_on_null(caller, "managed");
        return NULL;
    }
    dp_saved_error error;
    dp_annotate_error(caller);
    dp_save_error(&error);
    deleter(managed);
    dp_restore_error(&error);
    return NULL;
}

static dp_tensor *import_versioned(dl_versioned *managed) {
    if (managed->major != DL_MAJOR)
        return DP_FAIL_NULL(DP_ERROR_UNSUPPORTED,
                            "the struct is of DLPack %u.%u; only %d.x is known", managed->major,
                            managed->minor, DL_MAJOR);
    dp_tensor *tensor = import_tensor(&managed->tensor, call_deleter, managed);
    if (tensor && managed->flags & DL_READ_ONLY) dp_make_read_only(tensor->impl);
    return tensor;
}

dp_tensor *dp_from_dlpack(dl_versioned *managed) {
    dp_tensor *tensor = managed ? import_versioned(managed) : NULL;
    return tensor ? tensor : refuse(__func__, call_deleter, managed);
}

dp_tensor *dp_from_dlpack_legacy(dl_legacy *managed) {
    dp_tensor *tensor =
        managed ? import_tensor(&managed->tensor, call_legacy_deleter, managed) : NULL;
    return tensor ? tensor : refuse(__func__, call_legacy_deleter, managed);
}

void *dp_dlpack_stream(dp_device device) {
    if (device.type == DP_CPU) return NULL;
    const dp_stream *stream = dp_current_stream(device);
    return stream ? dp_handle_of(stream) : NULL;
}

/* Orders a consumer's native stream after the work now on this thread's current one. */
static dp_status order(dp_stream *producer, void *consumer) {
    if (consumer == dp_handle_of(producer)) return DP_OK;
    DP_TRY(dp_refuse_capture(producer, "lending a tensor to another stream"));
    DP_DEVICE_GUARD(guard);
    DP_TRY(dp_enter_stream(&guard, producer));
    const dp_backend *backend = producer->state->backend;
    if (backend->is_capturing && backend->is_capturing(consumer))
        return DP_FAIL(DP_ERROR_UNSUPPORTED, "the consumer's stream is in a capture, which cannot "
                                             "wait for other work; export the tensor before that");
    return dp_order_handles(backend, consumer, dp_handle_of(producer));
}

/* The consumer may call the deleter with its work still queued. Where its stream is not one that
 * the library has, see Note [Streams out of reach]. */
static dp_status wait_and_record_stream(const dp_impl *tensor, void *consumer) {
    if (tensor->device.type == DP_CPU || consumer == DP_NO_STREAM) return DP_OK;
    dp_stream *producer = dp_current_stream(tensor->device);
    DP_TRY(order(producer, consumer));
    return dp_record_on(tensor, dp_stream_behind(producer->state, consumer));
}

typedef struct dlpack_export {
    union {
        dl_versioned versioned;
        dl_legacy legacy;
    };
    dp_tensor *alias; /* holds the memory, and sizes and strides that nobody else can change */
} dlpack_export;

static void free_export(dlpack_export *exported) {
    dp_release(exported->alias);
    dp_free(exported, sizeof *exported);
}

static void delete_versioned(dl_versioned *managed) {
    free_export(managed->context);
}

static void delete_legacy(dl_legacy *managed) {
    free_export(managed->context);
}

/* 0 if DLPack has no name for it. */
static int32_t their_device_type(dp_device device) {
    for (int i = 0; i < DP_COUNT(device_types); i++)
        if (device_types[i].ours == device.type) return device_types[i].theirs;
    return 0;
}

static dlpack_export *export_tensor(const dp_tensor *tensor, void *stream) {
    const dp_device device = tensor->impl->device;
    if (dp_check_strided("the tensor", tensor->impl) != DP_OK) return NULL;
    if (!their_device_type(device))
        return DP_FAIL_NULL(DP_ERROR_DEVICE, "a tensor on %s has no memory to share",
                            dp_device_text(device).text);
    if (dp_requires_grad(tensor))
        return DP_FAIL_NULL(DP_ERROR_AUTOGRAD, "the tensor needs gradients, which its consumer "
                                               "would not record; detach it first");
    dlpack_export *exported =
        wait_and_record_stream(tensor->impl, stream) == DP_OK ? dp_alloc(sizeof *exported) : NULL;
    if (!exported) return NULL;
    exported->alias = dp_keep(dp_new_detached(tensor));
    if (exported->alias) return exported;
    free_export(exported);
    return NULL;
}

static dl_tensor describe(dp_impl *impl) {
    return (dl_tensor){.data = impl->numel ? impl->data : NULL,
                       .device_type = their_device_type(impl->device),
                       .device_index = impl->device.index,
                       .ndim = impl->ndim,
                       .code = type_codes[impl->dtype],
                       .bits = (uint8_t)(dp_element_size(impl->dtype) * 8),
                       .lanes = 1,
                       .sizes = impl->sizes,
                       .strides = impl->strides};
}

dl_versioned *dp_to_dlpack(const dp_tensor *tensor, void *stream) {
    if (!dp_expect_tensor(__func__, tensor)) return NULL;
    dlpack_export *exported = dp_result_from(__func__, export_tensor(tensor, stream));
    if (!exported) return NULL;
    exported->versioned = (dl_versioned){.major = DL_MAJOR,
                                         .minor = DL_MINOR,
                                         .context = exported,
                                         .deleter = delete_versioned,
                                         .flags = dp_is_read_only(tensor) ? DL_READ_ONLY : 0,
                                         .tensor = describe(exported->alias->impl)};
    return &exported->versioned;
}

dl_legacy *dp_to_dlpack_legacy(const dp_tensor *tensor, void *stream) {
    if (!dp_expect_tensor(__func__, tensor)) return NULL;
    if (dp_is_read_only(tensor))
        return DP_FAIL_NULL_IN(__func__, DP_ERROR_ARGUMENT,
                               "the tensor is read-only, which only DLPack 1.x can say");
    dlpack_export *exported = dp_result_from(__func__, export_tensor(tensor, stream));
    if (!exported) return NULL;
    exported->legacy = (dl_legacy){describe(exported->alias->impl), exported, delete_legacy};
    return &exported->legacy;
}
