/* From tensors to a file. All that can be checked is, before the file is touched. */
#include "tensor/handle.h"
#include <libdispatch/safetensors.h>

#include "base/error.h"
#include "io/file.h"
#include "io/json.h"
#include "io/replace.h"
#include "io/safetensors/format.h"
#include <libdispatch/internal/glue.h>
#include <stdlib.h>

/* The most that is gathered at once from a tensor that is strided, or on another device. */
enum { LARGEST_CHUNK = 16 << 20 };

typedef struct named_tensor {
    const char *name;
    const dp_tensor *tensor;
} named_tensor;

typedef struct contents {
    int count;
    named_tensor *entries; /* in the order of their data */
    char *head;            /* the length, the header and its padding */
    int64_t head_bytes, data_bytes;
} contents;

static int64_t bytes_of(const dp_impl *impl) {
    return impl->numel * dp_element_size(impl->dtype);
}

static dp_status check_entry(int index, named_tensor entry) {
    if (!entry.name) return DP_FAIL(DP_ERROR_ARGUMENT, "names[%d] is NULL", index);
    if (strcmp(entry.name, DP_METADATA_KEY) == 0)
        return DP_FAIL(DP_ERROR_ARGUMENT, "no tensor may have the name '" DP_METADATA_KEY "'");
    if (entry.tensor == DP_NONE)
        return DP_FAIL(DP_ERROR_ARGUMENT, "tensor " DP_QUOTED " is DP_NONE", entry.name);
    if (dp_is_sparse(entry.tensor->impl))
        return DP_FAIL(DP_ERROR_UNSUPPORTED,
                       "tensor " DP_QUOTED " is sparse; save its dp_indices and dp_values",
                       entry.name);
    if (entry.tensor->impl->device.type == DP_META)
        return DP_FAIL(DP_ERROR_DEVICE, "tensor " DP_QUOTED " is on meta, and so has no data",
                       entry.name);
    return DP_OK;
}

/* The format allows no gaps. With the widest elements first, each tensor is aligned even so. */
static int by_width_and_name(const void *first, const void *second) {
    const named_tensor *a = first, *b = second;
    const int wider = dp_dtype_size(b->tensor->impl->dtype) - dp_dtype_size(a->tensor->impl->dtype);
    return wider ? wider : strcmp(a->name, b->name);
}

static dp_status list_entries(contents *file, dp_arena *arena, const char *const *names,
                              dp_tensors tensors) {
    file->count = tensors.count;
    file->entries = dp_arena_alloc(arena, (size_t)file->count * sizeof *file->entries);
    DP_TRY(dp_status_of(file->entries));
    for (int i = 0; i < file->count; i++) {
        file->entries[i] = (named_tensor){names[i], tensors.tensors[i]};
        DP_TRY(check_entry(i, file->entries[i]));
    }
    qsort(file->entries, (size_t)file->count, sizeof *file->entries, by_width_and_name);
    return DP_OK;
}

/* Jansson fails alike over bad UTF-8 and for want of memory. Packing tells which. */
static dp_status check_utf8(const char *what, const char *text) {
    json_error_t error = {0};
    json_auto_t *string = json_pack_ex(&error, 0, "s", text);
    if (string) return DP_OK;
    if (json_error_code(&error) != json_error_invalid_utf8) return dp_fail_for_json_memory();
    return DP_FAIL(DP_ERROR_ARGUMENT, "the %s " DP_QUOTED " is not UTF-8", what, text);
}

static dp_status check_new_key(const json_t *object, const char *what, const char *key) {
    if (!json_object_get(object, key)) return check_utf8(what, key);
    return DP_FAIL(DP_ERROR_ARGUMENT, "the %s " DP_QUOTED " is given twice", what, key);
}

/* Takes over `value`, which may be the NULL of a failure. */
static dp_status put(json_t *object, const char *key, json_t *value) {
    return json_object_set_new(object, key, value) == 0 ? DP_OK : dp_fail_for_json_memory();
}

static dp_status put_ints(json_t *object, const char *key, dp_ints ints) {
    json_t *list = json_array();
    DP_TRY(put(object, key, list));
    for (int i = 0; i < ints.count; i++)
        if (json_array_append_new(list, json_integer(ints.ints[i])) != 0)
            return dp_fail_for_json_memory();
    return DP_OK;
}

static dp_status put_metadata(json_t *root, const char *const *metadata) {
    json_t *pairs = json_object();
    DP_TRY(put(root, DP_METADATA_KEY, pairs));
    for (; metadata[0]; metadata += 2) {
        if (!metadata[1])
            return DP_FAIL(DP_ERROR_ARGUMENT, "the metadata key " DP_QUOTED " has no value",
                           metadata[0]);
        DP_TRY(check_new_key(pairs, "metadata key", metadata[0]));
        DP_TRY(check_utf8("metadata value", metadata[1]));
        DP_TRY(put(pairs, metadata[0], json_string(metadata[1])));
    }
    return DP_OK;
}

static dp_status put_entry(json_t *root, named_tensor entry, int64_t *data_bytes) {
    const dp_impl *impl = entry.tensor->impl;
    const int64_t begin = *data_bytes;
    if (bytes_of(impl) > INT64_MAX / 2 - begin)
        return DP_FAIL(DP_ERROR_SHAPE, "the tensors have more bytes than can be counted");
    *data_bytes += bytes_of(impl);
    DP_TRY(check_new_key(root, "name", entry.name));
    json_t *fields = json_object();
    DP_TRY(put(root, entry.name, fields));
    DP_TRY(put(fields, "dtype", json_string(dp_stored_dtype_name(impl->dtype))));
    DP_TRY(put_ints(fields, "shape", dp_shape_of(impl)));
    return put_ints(fields, "data_offsets", DP_INTS(begin, *data_bytes));
}

/* Into memory of our own; see Note [Jansson's memory]. Spaces bring the data to a multiple of 8. */
static dp_status print_head(contents *file, dp_arena *arena, const json_t *root) {
    const size_t length = json_dumpb(root, NULL, 0, JSON_COMPACT);
    if (!length) return dp_fail_for_json_memory();
    const uint64_t padded = (length + 7) / 8 * 8;
    if (padded > DP_LONGEST_HEADER)
        return DP_FAIL(DP_ERROR_ARGUMENT, "the header would have %zu bytes; the most is %d", length,
                       DP_LONGEST_HEADER);
    file->head_bytes = DP_LENGTH_BYTES + (int64_t)padded;
    DP_TRY(dp_status_of(file->head = dp_arena_alloc(arena, (size_t)file->head_bytes)));
    memcpy(file->head, &padded, DP_LENGTH_BYTES);
    char *text = memset(file->head + DP_LENGTH_BYTES, ' ', padded);
    return json_dumpb(root, text, length, JSON_COMPACT) ? DP_OK : dp_fail_for_json_memory();
}

static dp_status make_head(contents *file, dp_arena *arena, const char *const *metadata) {
    json_auto_t *root = json_object();
    if (!root) return dp_fail_for_json_memory();
    if (metadata && metadata[0]) DP_TRY(put_metadata(root, metadata));
    for (int i = 0; i < file->count; i++)
        DP_TRY(put_entry(root, file->entries[i], &file->data_bytes));
    return print_head(file, arena, root);
}

static dp_status write_chunk(int descriptor, const dp_tensor *tensor) {
    const dp_impl *impl = tensor->impl;
    const dp_tensor *chunk = dp_new_tensor(dp_shape_of(impl), impl->dtype, dp_cpu());
    DP_TRY(dp_status_of(chunk));
    char *data = chunk->impl->data;
    DP_TRY(dp_to_data(tensor, data, impl->dtype, impl->numel));
    if (impl->dtype == DP_BOOL) /* a host's memory may hold other bytes, which a file may not */
        for (int64_t i = 0; i < impl->numel; i++) data[i] = (char)(data[i] != 0);
    return dp_write_all(descriptor, data, bytes_of(impl));
}

static dp_status write_tensor(int descriptor, const dp_tensor *tensor) {
    DP_SCOPE;
    DP_TRY(dp_status_of(tensor));
    const dp_impl *impl = tensor->impl;
    if (impl->device.type == DP_CPU && impl->contiguous && impl->dtype != DP_BOOL)
        return dp_write_all(descriptor, impl->data, bytes_of(impl));
    if (bytes_of(impl) <= LARGEST_CHUNK) return write_chunk(descriptor, tensor);

    int dim = 0;
    while (impl->sizes[dim] == 1) dim++;
    dp_geometry first = dp_geometry_of(impl), second = first;
    first.sizes[dim] /= 2;
    second.sizes[dim] -= first.sizes[dim];
    DP_TRY(write_tensor(descriptor, dp_new_view(tensor, &first, 0)));
    return write_tensor(descriptor,
                        dp_new_view(tensor, &second, first.sizes[dim] * impl->strides[dim]));
}

static dp_status write_contents(int descriptor, const void *context) {
    const contents *file = context;
    DP_TRY(dp_write_all(descriptor, file->head, file->head_bytes));
    for (int i = 0; i < file->count; i++) {
        DP_SCOPE;
        DP_TRY(write_tensor(descriptor, dp_new_detached(file->entries[i].tensor)));
    }
    return DP_OK;
}

static dp_status save(const char *path, const char *const *names, dp_tensors tensors,
                      const char *const *metadata, unsigned flags) {
    if (flags) return DP_FAIL(DP_ERROR_ARGUMENT, "flags is %#x, but must be 0", flags);
    if (!dp_is_list(tensors) || tensors.count < 0 || (tensors.count && !tensors.tensors))
        return DP_FAIL(DP_ERROR_ARGUMENT, "tensors must be a list of tensors");
    if (tensors.count && !names) return DP_FAIL(DP_ERROR_ARGUMENT, "names is NULL");
    DP_ARENA(arena);
    contents file = {0};
    DP_TRY(list_entries(&file, &arena, names, tensors));
    DP_TRY(make_head(&file, &arena, metadata));
    return dp_replace_file(path, file.head_bytes + file.data_bytes, write_contents, &file);
}

dp_status dp_safetensors_save(const char *path, const char *const *names, dp_tensors tensors,
                              const char *const *metadata, unsigned flags) {
    if (dp_is_failure(tensors)) return dp_fail_on_null(__func__, "a tensor");
    if (!path) return dp_fail_in(__func__, DP_ERROR_ARGUMENT, "path is NULL");
    if (dp_is_list(tensors) && tensors.tensors)
        DP_TRY(dp_refuse_released(__func__, "a tensor", tensors));
    if (save(path, names, tensors, metadata, flags) == DP_OK) return DP_OK;
    return dp_fail_in_file(__func__, path);
}
