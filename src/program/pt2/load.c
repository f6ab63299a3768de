/* From an archive to a program. All its JSON is checked before any weight is read. */
#include "program/pt2/reader.h"

#include "base/error.h"
#include "dispatch/startup.h"
#include <inttypes.h>
#include <libdispatch/kernel/backend.h>

enum { SCHEMA_VERSION = 8, MOST_EXTRA_BYTES = 1 << 30 };

static dp_status check_version(const json_t *document) {
    const json_t *major =
        dp_field(dp_field(document, "schema_version", JSON_OBJECT), "major", JSON_INTEGER);
    DP_TRY(dp_status_of(major));
    if (json_integer_value(major) == SCHEMA_VERSION) return DP_OK;
    const char *release = json_string_value(json_object_get(document, "torch_version"));
    return DP_FAIL(
        DP_ERROR_UNSUPPORTED,
        "its schema has version %lld, from PyTorch %.40s, and only version %d can be read",
        json_integer_value(major), release ? release : "of an unknown release", SCHEMA_VERSION);
}

static dp_status read_extra_files(dp_model *model, dp_package *package) {
    dp_archive *archive = &package->archive;
    int64_t bytes = 0;
    int count = 0;
    for (const dp_entry *each = archive->entries; each < archive->entries + archive->count; each++)
        if (dp_path_after(package, each, "extra/")) bytes += each->bytes, count++;
    if (bytes > MOST_EXTRA_BYTES)
        return DP_FAIL(DP_ERROR_FILE, "its extra files have %" PRId64 " bytes, and the most is %d",
                       bytes, MOST_EXTRA_BYTES);
    DP_TRY(DP_NEW_ITEMS(&model->arena, model->extra_files, count));
    for (const dp_entry *each = archive->entries; each < archive->entries + archive->count;
         each++) {
        const char *name = dp_path_after(package, each, "extra/");
        if (!name) continue;
        dp_extra_file *file = &model->extra_files[model->extra_file_count++];
        file->bytes = (size_t)each->bytes;
        DP_TRY(dp_status_of(file->name = dp_keep_text(model, name)));
        DP_TRY(dp_status_of(file->text = dp_read_entry_text(archive, each, &model->arena)));
    }
    return DP_OK;
}

/* It stops early, and succeeds, if operators are missing and that is not allowed. */
static dp_status read_model(dp_model *model, dp_package *package, unsigned flags,
                            const dp_entry ***entries) {
    json_auto_t *document =
        dp_read_json_entry(package, dp_package_entry(package, "models/", package->model, ".json"));
    DP_TRY(check_version(document));
    const json_t *graph =
        dp_field(dp_field(document, "graph_module", JSON_OBJECT), "graph", JSON_OBJECT);
    DP_TRY(dp_list_operators(model, graph));
    if (model->missing_count && !(flags & DP_PROGRAM_ALLOW_MISSING)) return DP_OK;

    json_auto_t *weights = json_object();
    json_auto_t *symbols = json_object();
    json_auto_t *values = json_object();
    const char *dialect =
        json_string_value(json_array_get(json_object_get(document, "verifiers"), 0));
    dp_reader reader = {model, document, weights, symbols,
                        .is_decomposed = dialect && strcmp(dialect, "ATEN") == 0};
    dp_graph_reader scope = {&reader, graph, values, &model->graph};
    DP_TRY(dp_describe_weights(&reader, package, entries));
    DP_TRY(dp_read_inputs(&scope));
    DP_TRY(dp_describe_outputs(&scope));
    if (!model->missing_count) {
        DP_TRY(dp_read_graph(&scope));
        DP_TRY(dp_check_outputs(model));
    }
    DP_TRY(dp_analyze_model(model));
    return read_extra_files(model, package);
}

static dp_status load(dp_program **program, dp_model *model, dp_package *package, unsigned flags) {
    const dp_entry **entries = NULL;
    DP_TRY(dp_open_package(package));
    DP_TRY(read_model(model, package, flags, &entries));
    if (!entries) return DP_OK;
    dp_source *file = &package->archive.file;
    if (flags & DP_PROGRAM_MMAP) DP_TRY(dp_map_source(file));
    DP_TRY(dp_status_of(*program = dp_new_program(model)));
    DP_TRY(dp_load_storages(*program, package, entries));
    if (!package->archive.memory) DP_TRY(dp_check_unchanged(file));
    return dp_finish_program(*program);
}

static dp_model *model_for(dp_options options) {
    if (options.dtype)
        return DP_FAIL_NULL(
            DP_ERROR_ARGUMENT,
            "options.dtype must be 0, since a program has the dtypes that it was exported with; "
            "export it in another, or run it under DP_AUTOCAST");
    if (options.layout || options.pin_memory)
        return DP_FAIL_NULL(DP_ERROR_ARGUMENT, "options may have only a device");
    const dp_device device = options.device.type ? options.device : dp_cpu();
    dp_apply_environment();
    return dp_check_device(device) == DP_OK ? dp_new_model(device) : NULL;
}

/* `path` is NULL if the package is in memory. */
static dp_program *load_from(const char *caller, const char *path, dp_package *package,
                             dp_options options, unsigned flags) {
    if (dp_is_failure(dp_device_value(options.device)))
        return dp_fail_on_null(caller, "options"), NULL;
    dp_model *model = model_for(options);
    if (!model) return dp_result_from(caller, NULL);
    dp_program *program = NULL;
    dp_archive *archive = &package->archive;
    dp_status status = path ? dp_open_source(&archive->file, path) : DP_OK;
    if (path) archive->bytes = archive->file.status.st_size;
    if (status == DP_OK) status = load(&program, model, package, flags);
    dp_close_package(package);
    if (status != DP_OK) {
        dp_program_destroy(program);
        program = NULL;
        dp_fail_in_file(caller, path ? path : "the data");
    } else if (!program) {
        dp_fail_on_missing_operators(path ? path : "the program", model);
        dp_annotate_error(caller);
    }
    dp_release_model(model);
    return program;
}

static dp_program *load_file(const char *caller, const char *path, dp_options options,
                             unsigned flags) {
    if (!path) return DP_FAIL_NULL_IN(caller, DP_ERROR_ARGUMENT, "path is NULL");
    if (flags & ~(unsigned)(DP_PROGRAM_MMAP | DP_PROGRAM_ALLOW_MISSING))
        return DP_FAIL_NULL_IN(caller, DP_ERROR_ARGUMENT, "flags is %#x, which has an unknown bit",
                               flags);
    return load_from(caller, path, &(dp_package){.archive.file.descriptor = -1}, options, flags);
}

dp_program *dp_program_load(const char *path, dp_options options) {
    return load_file(__func__, path, options, 0);
}

dp_program *dp_program_load_ex(const char *path, dp_options options, unsigned flags) {
    return load_file(__func__, path, options, flags);
}

dp_program *dp_program_load_memory(const void *data, size_t bytes, dp_options options) {
    if (!data || bytes > INT64_MAX)
        return DP_FAIL_NULL_IN(__func__, DP_ERROR_ARGUMENT,
                               data ? "bytes is too large" : "data is NULL");
    dp_package package = {
        .archive = {.file.descriptor = -1, .memory = data, .bytes = (int64_t)bytes}};
    return load_from(__func__, NULL, &package, options, 0);
}
