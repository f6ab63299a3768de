/* From a file, or an index and its shards, to their tensors. Every header is checked before any
 * tensor is read. */
#include <libdispatch/safetensors.h>

#include "base/error.h"
#include "base/host_memory.h"
#include "base/suggest.h"
#include "io/file.h"
#include "io/safetensors/index.h"
#include "io/signature.h"
#include <stdlib.h>

struct dp_safetensors {
    dp_arena arena; /* holds this, and all but the tensors */
    const char *path;
    int count;
    const char **names, **metadata;
    dp_tensor **tensors;   /* NULL for one that libdispatch cannot hold */
    const char **refusals; /* and why not */
    int first_refused;     /* `count` if none is */
};

static int by_text(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* The place of a name in the lists, or -1. */
static int find(const dp_safetensors *file, const char *name) {
    const char **found = bsearch(&name, file->names, (size_t)file->count, sizeof name, by_text);
    return found ? (int)(found - file->names) : -1;
}

static dp_status list_names(dp_safetensors *file, dp_shards shards) {
    size_t count = 0; /* which fits an int, since one header or one index lists them all */
    for (int i = 0; i < shards.count; i++) count += (size_t)shards.items[i].header.count;
    const size_t bytes = (count + 1) * sizeof(void *);
    DP_TRY(dp_status_of(file->names = dp_arena_alloc(&file->arena, bytes)));
    DP_TRY(dp_status_of(file->tensors = dp_arena_alloc(&file->arena, bytes)));
    DP_TRY(dp_status_of(file->refusals = dp_arena_alloc(&file->arena, bytes)));
    for (const dp_shard *shard = shards.items; shard < shards.items + shards.count; shard++)
        for (int i = 0; i < shard->header.count; i++)
            file->names[file->count++] = shard->header.entries[i].name;
    qsort(file->names, count, sizeof *file->names, by_text);
    file->first_refused = file->count;
    return DP_OK;
}

/* Linux would grant the tensors one by one, and then kill the process that fills them. */
static dp_status check_memory(dp_shards shards) {
    double wanted = 0;
    for (const dp_shard *shard = shards.items; shard < shards.items + shards.count; shard++)
        for (int i = 0; i < shard->header.count; i++) {
            const dp_stored_tensor *entry = &shard->header.entries[i];
            if (!entry->refusal) wanted += (double)(entry->end - entry->begin);
        }
    const double memory = dp_machine_bytes();
    if (wanted <= memory) return DP_OK;
    return DP_FAIL(DP_ERROR_MEMORY,
                   "its tensors take %.0f bytes, and this machine has %.0f of memory and swap; "
                   "DP_SAFETENSORS_MMAP loads them without reading them",
                   wanted, memory);
}

static dp_status load_tensors(dp_safetensors *file, dp_source *from, const dp_header *header,
                              bool maps) {
    if (maps) DP_TRY(dp_map_source(from));
    for (int i = 0; i < header->count; i++) {
        const dp_stored_tensor *entry = &header->entries[i];
        const int place = find(file, entry->name);
        file->refusals[place] = entry->refusal;
        if (entry->refusal) file->first_refused = (int)dp_min_i64(file->first_refused, place);
        else DP_TRY(dp_load_tensor(&file->tensors[place], from, header, entry));
    }
    return dp_check_unchanged(from);
}

static dp_status load_shard(dp_safetensors *file, const dp_shard *shard, bool maps) {
    __attribute__((cleanup(dp_close_source))) dp_source from = shard->source;
    DP_TRY(dp_reopen_source(&from, shard->path));
    return load_tensors(file, &from, &shard->header, maps);
}

static dp_status prepare(dp_safetensors *file, dp_shards shards, bool maps) {
    if (!maps) DP_TRY(check_memory(shards));
    DP_TRY(dp_status_of(file->metadata = dp_merge_metadata(shards, &file->arena)));
    return list_names(file, shards);
}

static dp_status load(dp_safetensors *file, const char *path, bool maps) {
    DP_TRY(dp_status_of(file->path = dp_arena_text(&file->arena, path, strlen(path))));
    __attribute__((cleanup(dp_close_source))) dp_source from = {.descriptor = -1};
    dp_signature start;
    DP_TRY(dp_open_source(&from, path));
    DP_TRY(dp_read_signature(&start, from.descriptor, from.status.st_size));
    const int json_start = dp_start_of_json(&start);
    if (json_start < 0) {
        dp_shard only = {0};
        DP_TRY(dp_read_header(&only.header, &file->arena, &from));
        DP_TRY(prepare(file, (dp_shards){1, &only}, maps));
        return load_tensors(file, &from, &only.header, maps);
    }
    dp_shards shards;
    DP_TRY(dp_read_index(&shards, &file->arena, path, &from, json_start));
    DP_TRY(prepare(file, shards, maps));
    for (int i = 0; i < shards.count; i++)
        if (load_shard(file, &shards.items[i], maps) != DP_OK)
            return dp_fail_in_shard(&shards.items[i]);
    return DP_OK;
}

dp_safetensors *dp_safetensors_load(const char *path, unsigned flags) {
    if (!path) return DP_FAIL_NULL_IN(__func__, DP_ERROR_ARGUMENT, "path is NULL");
    if (flags && flags != DP_SAFETENSORS_NO_MMAP && flags != DP_SAFETENSORS_MMAP)
        return DP_FAIL_NULL_IN(
            __func__, DP_ERROR_ARGUMENT,
            "flags is %#x, but must be 0, DP_SAFETENSORS_MMAP or DP_SAFETENSORS_NO_MMAP", flags);
    dp_arena arena = {NULL};
    dp_safetensors *file = dp_arena_alloc(&arena, sizeof *file);
    if (file) file->arena = arena;
    if (file && load(file, path, flags == DP_SAFETENSORS_MMAP) == DP_OK) return file;
    dp_safetensors_destroy(file);
    dp_fail_in_file(__func__, path);
    return NULL;
}

void dp_safetensors_destroy(dp_safetensors *file) {
    if (!file) return;
    for (int i = 0; i < file->count; i++) dp_release(file->tensors[i]);
    dp_arena_free(&file->arena);
}

static bool expect_file(const char *caller, const dp_safetensors *file) {
    if (!file) dp_fail_on_null(caller, "file");
    return file;
}

static DP_COLD void *refuse(const char *caller, const dp_safetensors *file, int place) {
    dp_set_error(DP_ERROR_UNSUPPORTED, "tensor " DP_QUOTED ": %s", file->names[place],
                 file->refusals[place]);
    dp_fail_in_file(caller, file->path);
    return NULL;
}

dp_tensor *dp_safetensors_get(const dp_safetensors *file, const char *name) {
    if (!expect_file(__func__, file)) return NULL;
    if (!name) return DP_FAIL_NULL_IN(__func__, DP_ERROR_ARGUMENT, "name is NULL");
    const int place = find(file, name);
    if (place >= 0 && file->refusals[place]) return refuse(__func__, file, place);
    if (place >= 0) return dp_result_from(__func__, dp_ref(file->tensors[place]));

    dp_suggestion suggestion = {.word = name, .length = strlen(name)};
    for (int i = 0; i < file->count; i++) dp_consider_name(&suggestion, file->names[i]);
    dp_set_error(DP_ERROR_NOT_FOUND, "there is no tensor " DP_QUOTED "%s", name,
                 dp_suggestion_text(&suggestion).text);
    dp_fail_in_file(__func__, file->path);
    return NULL;
}

bool dp_safetensors_has(const dp_safetensors *file, const char *name) {
    return expect_file(__func__, file) && name && find(file, name) >= 0;
}

const char *const *dp_safetensors_names(const dp_safetensors *file) {
    return expect_file(__func__, file) ? file->names : NULL;
}

dp_tensors dp_safetensors_tensors(const dp_safetensors *file) {
    if (!expect_file(__func__, file)) return dp_failed_list();
    if (file->first_refused < file->count) {
        refuse(__func__, file, file->first_refused); /* a shorter list, once saved, would lose it */
        return dp_failed_list();
    }
    return dp_tensor_list((const dp_tensor *const *)file->tensors, file->count);
}

const char *const *dp_safetensors_metadata(const dp_safetensors *file) {
    return expect_file(__func__, file) ? file->metadata : NULL;
}
