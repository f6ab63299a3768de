/* Parameters, buffers and constants. The archive has each storage once, as raw bytes, and two files
 * of JSON that say which tensors lie over which storage. */
#include "program/pt2/reader.h"

#include "base/error.h"
#include "base/host_memory.h"
#include "tensor/tensor.h"
#include <inttypes.h>

static const struct folder {
    const char *path, *config;
    bool is_persistent;
} folders[] = {{"data/weights/", "_weights_config.json", true},
               {"data/constants/", "_constants_config.json", false}};

typedef struct describer {
    dp_reader *reader;
    const dp_package *package;
    const dp_entry **entries;
    json_t *storages, *views; /* the numbers of those so far, by texts that identify them */
} describer;

static dp_status read_int(int64_t *number, const json_t *symbolic) {
    const json_t *field = dp_field(symbolic, "as_int", JSON_INTEGER);
    *number = json_integer_value(field);
    return dp_status_of(field);
}

static dp_status read_geometry(dp_geometry *geometry, const json_t *meta) {
    const json_t *sizes = dp_field(meta, "sizes", JSON_ARRAY),
                 *strides = sizes ? dp_field(meta, "strides", JSON_ARRAY) : NULL;
    DP_TRY(dp_status_of(strides));
    const size_t ndim = json_array_size(sizes);
    if (ndim > DP_MAX_DIMS)
        return DP_FAIL(DP_ERROR_UNSUPPORTED, "it has %zu dimensions, and the most is %d", ndim,
                       DP_MAX_DIMS);
    if (json_array_size(strides) != ndim)
        return DP_FAIL(DP_ERROR_FILE, "it has %zu sizes, but %zu strides", ndim,
                       json_array_size(strides));
    geometry->ndim = (int)ndim;
    for (size_t dim = 0; dim < ndim; dim++) {
        DP_TRY(read_int(&geometry->sizes[dim], json_array_get(sizes, dim)));
        DP_TRY(read_int(&geometry->strides[dim], json_array_get(strides, dim)));
    }
    return DP_OK;
}

static dp_status read_view(dp_weight *weight, const json_t *meta, const dp_entry *entry) {
    dp_layout layout;
    int64_t offset, extent;
    DP_TRY(dp_read_dtype(&weight->dtype, dp_field(meta, "dtype", JSON_INTEGER)));
    DP_TRY(dp_read_layout(&layout, dp_field(meta, "layout", JSON_INTEGER)));
    if (layout != DP_STRIDED)
        return DP_FAIL(DP_ERROR_UNSUPPORTED, "it is sparse; export it as a dense tensor");
    DP_TRY(read_geometry(&weight->geometry, meta));
    DP_TRY(dp_check_geometry(&weight->geometry, &extent));
    DP_TRY(read_int(&offset, dp_field(meta, "storage_offset", JSON_OBJECT)));
    if (extent == 0) return DP_OK;
    if (entry->bytes == 0)
        return DP_FAIL(DP_ERROR_FILE, "it has no values; export the model with real weights, and "
                                      "not with fake or meta tensors");
    const int64_t size = dp_element_size(weight->dtype);
    if (offset < 0 || offset > entry->bytes / size - extent)
        return DP_FAIL(DP_ERROR_FILE,
                       "its elements do not lie within the %" PRId64 " bytes of " DP_QUOTED,
                       entry->bytes, entry->name);
    weight->offset = offset * size;
    return DP_OK;
}

/* Tied weights are two names for one view of one storage. A parameter's detached copy is not one.
 */
static dp_status add_view(describer *d, dp_weight weight, dp_weight_name *named) {
    dp_model *model = d->reader->model;
    char key[64 + 48 * DP_MAX_DIMS] = "";
    dp_append(key, sizeof key, "%d %d %d %d %" PRId64, (int)named->role, weight.is_trained,
              weight.storage, (int)weight.dtype, weight.offset);
    for (int dim = 0; dim < weight.geometry.ndim; dim++)
        dp_append(key, sizeof key, " %" PRId64 " %" PRId64, weight.geometry.sizes[dim],
                  weight.geometry.strides[dim]);
    named->weight = dp_number_of(d->views, key);
    if (named->weight >= 0) return DP_OK;
    named->weight = model->weight_count++;
    model->weights[named->weight] = weight;
    return dp_set_number(d->views, key, named->weight);
}

static dp_status describe(describer *d, const struct folder *folder, const char *name,
                          const json_t *payload) {
    dp_model *model = d->reader->model;
    if (json_is_true(json_object_get(payload, "use_pickle")))
        return DP_FAIL(DP_ERROR_UNSUPPORTED,
                       "it is pickled, as tensor subclasses and custom objects are, and nothing is "
                       "unpickled here. Export the model with plain tensors");
    if (dp_number_of(d->reader->weights, name) >= 0)
        return DP_FAIL(DP_ERROR_FILE, "it is both a weight and a constant");
    const char *path = dp_text_field(payload, "path_name");
    const dp_entry *entry = path ? dp_package_entry(d->package, folder->path, path, "") : NULL;
    DP_TRY(dp_status_of(entry));
    dp_weight weight = {.storage = dp_number_of(d->storages, entry->name)};
    if (weight.storage < 0) {
        weight.storage = model->storage_count++;
        d->entries[weight.storage] = entry;
        DP_TRY(dp_set_number(d->storages, entry->name, weight.storage));
    }
    DP_TRY(read_view(&weight, dp_field(payload, "tensor_meta", JSON_OBJECT), entry));

    /* The signature tells which of the constants are buffers. */
    dp_weight_name *named = &model->names[model->name_count];
    *named = (dp_weight_name){.name = dp_keep_text(model, name),
                              .role = DP_CONSTANT,
                              .is_persistent = folder->is_persistent};
    if (folder->is_persistent)
        named->role = json_is_true(json_object_get(payload, "is_param")) ? DP_PARAMETER : DP_BUFFER;
    DP_TRY(dp_status_of(named->name));
    weight.is_trained =
        named->role == DP_PARAMETER && dp_is_floating(weight.dtype) &&
        !json_is_false(json_object_get(json_object_get(payload, "tensor_meta"), "requires_grad"));
    DP_TRY(add_view(d, weight, named));
    return dp_set_number(d->reader->weights, name, model->name_count++);
}

static json_t *read_config(dp_package *package, const struct folder *folder) {
    json_auto_t *file = dp_read_json_entry(
        package, dp_package_entry(package, folder->path, package->model, folder->config));
    return json_incref(dp_field(file, "config", JSON_OBJECT));
}

dp_status dp_describe_weights(dp_reader *reader, dp_package *package, const dp_entry ***entries) {
    dp_model *model = reader->model;
    json_auto_t *weights = read_config(package, &folders[0]);
    json_auto_t *constants = weights ? read_config(package, &folders[1]) : NULL;
    DP_TRY(dp_status_of(constants));
    const size_t count = json_object_size(weights) + json_object_size(constants);
    DP_TRY(DP_NEW_ITEMS(&model->arena, model->weights, count));
    DP_TRY(DP_NEW_ITEMS(&model->arena, model->names, count));
    DP_TRY(DP_NEW_ITEMS(&package->archive.arena, *entries, count));
    json_auto_t *storages = json_object();
    json_auto_t *views = json_object();
    describer d = {reader, package, *entries, storages, views};
    for (int i = 0; i < DP_COUNT(folders); i++) {
        const char *name;
        const json_t *payload;
        json_object_foreach(i ? constants : weights, name, payload) {
            if (describe(&d, &folders[i], name, payload) != DP_OK)
                return dp_fail_within("tensor", name);
        }
    }
    model->value_count = model->weight_count;
    return DP_OK;
}

/* Linux would grant the storages one by one, and then kill the process that fills them. */
static dp_status check_memory(const dp_model *model, const dp_archive *archive,
                              const dp_entry *const *entries) {
    double wanted = 0;
    for (int i = 0; i < model->storage_count; i++)
        if (!archive->file.mapped || !entries[i]->is_stored) wanted += (double)entries[i]->bytes;
    if (model->device.type != DP_CPU || wanted <= dp_machine_bytes()) return DP_OK;
    return DP_FAIL(DP_ERROR_MEMORY,
                   "its weights take %.0f bytes, and this machine has %.0f of memory and swap; "
                   "DP_PROGRAM_MMAP loads them without reading them",
                   wanted, dp_machine_bytes());
}

/* `bools` names a tensor of bools in it, or is NULL. */
static dp_tensor *read_storage(const dp_archive *archive, const dp_entry *entry,
                               const char *bools) {
    const dp_geometry geometry = dp_row_major(DP_INTS(entry->bytes));
    if (archive->file.mapped && entry->is_stored && entry->bytes && !bools) {
        int64_t offset;
        if (dp_locate_entry(archive, entry, &offset) != DP_OK) return NULL;
        if (offset % (int64_t)sizeof(double) == 0)
            return dp_mapped_tensor(&archive->file, offset, &geometry, DP_U8);
    }
    dp_tensor *storage = dp_new_strided(&geometry, DP_U8, dp_cpu());
    if (!storage || dp_read_entry(archive, entry, storage->impl->data) != DP_OK) return NULL;
    return !bools || dp_check_bools(bools, (const uint8_t *)storage->impl->data, entry->bytes) ==
                         DP_OK
               ? storage
               : NULL;
}

dp_status dp_load_storages(dp_program *program, dp_package *package,
                           const dp_entry *const *entries) {
    const dp_model *model = program->model;
    const char **bools;
    DP_TRY(check_memory(model, &package->archive, entries));
    DP_TRY(DP_NEW_ITEMS(&package->archive.arena, bools, model->storage_count));
    for (int i = 0; i < model->name_count; i++) {
        const dp_weight *weight = &model->weights[model->names[i].weight];
        if (weight->dtype == DP_BOOL) bools[weight->storage] = model->names[i].name;
    }
    for (int i = 0; i < model->storage_count; i++) {
        DP_SCOPE;
        dp_tensor *storage = model->device.type == DP_META
                                 ? dp_new_tensor(DP_INTS(entries[i]->bytes), DP_U8, model->device)
                                 : read_storage(&package->archive, entries[i], bools[i]);
        DP_TRY(dp_status_of(storage));
        if (!dp_same_device(storage->impl->device, model->device))
            storage = dp_to(storage, (dp_options){.device = model->device});
        DP_TRY(dp_status_of(program->storages[i] = dp_keep(storage)));
    }
    return DP_OK;
}
