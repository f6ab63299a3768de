/* From a file to its tensors. Loading reads no byte through the mapping, so a file that shrinks
 * meanwhile is an error, and not a signal. */
#include <libdispatch/safetensors.h>

#include "core/error.h"
#include "core/guess.h"
#include "core/memory.h"
#include "core/tensor.h"
#include "io/file.h"
#include "io/safetensors/format.h"
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

struct dp_safetensors {
    dp_arena arena; /* holds this, and all but the tensors */
    const char *path;
    int count;
    const char **names, **metadata;
    dp_tensor **tensors;
};

/* Each tensor over it holds a reference. */
typedef struct mapping {
    int32_t refs;
    char *start;
    size_t bytes;
} mapping;

typedef struct source {
    int descriptor;
    int64_t bytes, data_start;
    mapping *mapped; /* NULL if all is to be read */
} source;

static void release_mapping(void *context) {
    mapping *mapped = context;
    if (!dp_drop_reference(&mapped->refs)) return;
    munmap(mapped->start, mapped->bytes);
    free(mapped);
}

/* A private mapping copies each page at the first write to it. Few ever are, so no memory is set
 * aside for that, and the file may be larger than memory. A file that cannot be mapped is read. */
static dp_status map_source(source *from) {
    char *start = mmap(NULL, (size_t)from->bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_NORESERVE, from->descriptor, 0);
    if (start == MAP_FAILED) return DP_OK;
    from->mapped = dp_alloc_record(sizeof *from->mapped);
    if (from->mapped) *from->mapped = (mapping){1, start, (size_t)from->bytes};
    else munmap(start, (size_t)from->bytes);
    return dp_status_of(from->mapped);
}

static dp_status open_source(source *from, const char *path) {
    /* Without O_NONBLOCK, a pipe would wait for a writer before it could be refused. */
    from->descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    struct stat status;
    if (from->descriptor < 0 || fstat(from->descriptor, &status) != 0) return dp_fail_to("open it");
    from->bytes = status.st_size;
    return dp_check_regular_file(status.st_mode);
}

static void close_source(const source *from) {
    if (from->mapped) release_mapping(from->mapped);
    if (from->descriptor >= 0) close(from->descriptor);
}

static dp_status read_header(dp_header *header, dp_arena *arena, source *from) {
    if (from->bytes < DP_LENGTH_BYTES)
        return DP_FAIL(DP_ERROR_FILE, "the file has %" PRId64 " bytes, too few for a header",
                       from->bytes);
    uint64_t length;
    DP_TRY(dp_read_at(from->descriptor, 0, &length, DP_LENGTH_BYTES));
    if (length > DP_LONGEST_HEADER)
        return DP_FAIL(DP_ERROR_FILE,
                       "it is not in the safetensors format: it claims a header of %" PRIu64
                       " bytes, and the most is %d",
                       length, DP_LONGEST_HEADER);
    from->data_start = DP_LENGTH_BYTES + (int64_t)length;
    if (from->data_start > from->bytes)
        return DP_FAIL(DP_ERROR_FILE,
                       "the file is truncated: it has %" PRId64
                       " bytes, but its header ends at %" PRId64,
                       from->bytes, from->data_start);
    DP_ARENA(scratch);
    char *text = dp_arena_alloc(&scratch, length);
    DP_TRY(dp_status_of(text));
    DP_TRY(dp_read_at(from->descriptor, DP_LENGTH_BYTES, text, (int64_t)length));
    return dp_parse_header(header, arena, text, length, from->bytes - from->data_start);
}

/* Kernels take it that a bool is 0 or 1. */
static dp_status check_bools(const source *from, const dp_stored_tensor *entry) {
    uint8_t chunk[8192];
    for (int64_t at = entry->begin; at < entry->end; at += DP_COUNT(chunk)) {
        const int64_t count = dp_lesser(entry->end - at, DP_COUNT(chunk));
        DP_TRY(dp_read_at(from->descriptor, from->data_start + at, chunk, count));
        for (int64_t i = 0; i < count; i++)
            if (chunk[i] > 1)
                return DP_FAIL(DP_ERROR_FILE,
                               "tensor " DP_QUOTED ": element %" PRId64
                               " is %d, but a BOOL is 0 or 1",
                               entry->name, at - entry->begin + i, chunk[i]);
    }
    return DP_OK;
}

static dp_status load_tensor(dp_tensor **tensor, const source *from,
                             const dp_stored_tensor *entry) {
    if (entry->dtype == DP_BOOL) DP_TRY(check_bools(from, entry));
    const int64_t offset = from->data_start + entry->begin, bytes = entry->end - entry->begin;
    if (from->mapped && bytes && offset % dp_element_size(entry->dtype) == 0) {
        *tensor = dp_keep(dp_new_borrowed(from->mapped->start + offset, &entry->geometry,
                                          entry->dtype, dp_cpu(), release_mapping, from->mapped));
        if (*tensor) dp_add_reference(&from->mapped->refs);
        return dp_status_of(*tensor);
    }
    *tensor = dp_keep(dp_new_strided(&entry->geometry, entry->dtype, dp_cpu()));
    DP_TRY(dp_status_of(*tensor));
    return dp_read_at(from->descriptor, offset, (*tensor)->impl->data, bytes);
}

static int by_text(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* The place of a name in the lists, or -1. */
static int find(const dp_safetensors *file, const char *name) {
    const char **found = bsearch(&name, file->names, (size_t)file->count, sizeof name, by_text);
    return found ? (int)(found - file->names) : -1;
}

static dp_status list_names(dp_safetensors *file, const dp_header *header) {
    const size_t bytes = ((size_t)header->count + 1) * sizeof(void *);
    DP_TRY(dp_status_of(file->names = dp_arena_alloc(&file->arena, bytes)));
    DP_TRY(dp_status_of(file->tensors = dp_arena_alloc(&file->arena, bytes)));
    file->count = header->count;
    file->metadata = header->metadata;
    for (int i = 0; i < file->count; i++) file->names[i] = header->entries[i].name;
    qsort(file->names, (size_t)file->count, sizeof *file->names, by_text);
    return DP_OK;
}

static dp_status load(dp_safetensors *file, const char *path, unsigned flags) {
    DP_TRY(dp_status_of(file->path = dp_arena_text(&file->arena, path, strlen(path))));
    __attribute__((cleanup(close_source))) source from = {.descriptor = -1};
    dp_header header;
    DP_TRY(open_source(&from, path));
    DP_TRY(read_header(&header, &file->arena, &from));
    DP_TRY(list_names(file, &header));
    if (!(flags & DP_SAFETENSORS_NO_MMAP)) DP_TRY(map_source(&from));
    for (const dp_stored_tensor *entry = header.entries; header.count--; entry++)
        DP_TRY(load_tensor(&file->tensors[find(file, entry->name)], &from, entry));
    return DP_OK;
}

dp_safetensors *dp_safetensors_load(const char *path, unsigned flags) {
    if (!path) return DP_FAIL_NULL(DP_ERROR_ARGUMENT, "%s: path is NULL", __func__);
    if (flags & ~(unsigned)DP_SAFETENSORS_NO_MMAP)
        return DP_FAIL_NULL(DP_ERROR_ARGUMENT, "%s: flags is %#x, which has unknown bits", __func__,
                            flags);
    dp_arena arena = {NULL};
    dp_safetensors *file = dp_arena_alloc(&arena, sizeof *file);
    if (file) file->arena = arena;
    if (file && load(file, path, flags) == DP_OK) return file;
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

dp_tensor *dp_safetensors_get(const dp_safetensors *file, const char *name) {
    if (!expect_file(__func__, file)) return NULL;
    if (!name) return DP_FAIL_NULL(DP_ERROR_ARGUMENT, "%s: name is NULL", __func__);
    const int place = find(file, name);
    if (place >= 0) return dp_result_from(__func__, dp_ref(file->tensors[place]));

    dp_guess guess = {.word = name, .length = strlen(name)};
    for (int i = 0; i < file->count; i++) dp_consider(&guess, file->names[i]);
    dp_set_error(DP_ERROR_NOT_FOUND, "there is no tensor " DP_QUOTED "%s", name,
                 dp_guess_text(&guess).text);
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
    return dp_tensor_list((const dp_tensor *const *)file->tensors, file->count);
}

const char *const *dp_safetensors_metadata(const dp_safetensors *file) {
    return expect_file(__func__, file) ? file->metadata : NULL;
}
