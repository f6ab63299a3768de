/* No byte is read through the mapping, so a file that shrinks as it is loaded is an error, and not
 * a signal. */
#include "io/safetensors/source.h"

#include "base/host_memory.h"
#include "io/file.h"
#include "io/safetensors/signature.h"
#include "tensor/tensor.h"
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* Each tensor over it holds a reference. */
typedef struct dp_mapping {
    int32_t refcount;
    char *start;
    size_t bytes;
} dp_mapping;

static void release_mapping(void *context) {
    dp_mapping *mapped = context;
    if (!dp_decref(&mapped->refcount)) return;
    munmap(mapped->start, mapped->bytes);
    free(mapped);
}

/* A private mapping copies each page at the first write to it. Few ever are, so no memory is set
 * aside for that, and the file may be larger than memory. */
dp_status dp_map_source(dp_source *from) {
    const size_t bytes = (size_t)from->status.st_size;
    char *start =
        mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, from->descriptor, 0);
    if (start == MAP_FAILED) return DP_OK;
    from->mapped = dp_alloc_record(sizeof *from->mapped);
    if (from->mapped) *from->mapped = (dp_mapping){1, start, bytes};
    else munmap(start, bytes);
    return dp_status_of(from->mapped);
}

static int open_to_read(const char *path) {
    /* Without O_NONBLOCK, a pipe would wait for a writer before it could be refused. */
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

dp_status dp_open_source(dp_source *from, const char *path) {
    *from = (dp_source){.descriptor = open_to_read(path)};
    if (from->descriptor < 0 || fstat(from->descriptor, &from->status) != 0)
        return dp_fail_to("open it");
    return dp_check_regular_file(from->status.st_mode);
}

dp_status dp_reopen_source(dp_source *from, const char *path) {
    from->descriptor = open_to_read(path);
    return from->descriptor < 0 ? dp_fail_to("open it") : dp_check_unchanged(from);
}

void dp_close_source(dp_source *from) {
    if (from->mapped) release_mapping(from->mapped);
    if (from->descriptor >= 0) close(from->descriptor);
    from->mapped = NULL;
    from->descriptor = -1;
}

/* Not by st_ctim, which also moves when the file is deleted or replaced. Neither does any harm. */
dp_status dp_check_unchanged(const dp_source *from) {
    const struct stat *then = &from->status;
    struct stat now;
    if (fstat(from->descriptor, &now) != 0) return dp_fail_to("read it");
    if (now.st_dev == then->st_dev && now.st_ino == then->st_ino && now.st_size == then->st_size &&
        now.st_mtim.tv_sec == then->st_mtim.tv_sec && now.st_mtim.tv_nsec == then->st_mtim.tv_nsec)
        return DP_OK;
    return DP_FAIL(DP_ERROR_FILE, "the file changed as it was read");
}

dp_status dp_read_header(dp_header *header, dp_arena *arena, dp_source *from) {
    const int64_t bytes = from->status.st_size;
    if (bytes < DP_LENGTH_BYTES)
        return DP_FAIL(DP_ERROR_FILE, "the file has %" PRId64 " bytes, too few for a header",
                       bytes);
    dp_signature start;
    DP_TRY(dp_read_signature(&start, from->descriptor, bytes));
    const uint64_t length = dp_claimed_length(&start);
    if (length > DP_LONGEST_HEADER) return dp_fail_as_other_format(&start);
    from->data_start = DP_LENGTH_BYTES + (int64_t)length;
    if (from->data_start > bytes)
        return DP_FAIL(DP_ERROR_FILE,
                       "the file is truncated: it has %" PRId64
                       " bytes, but its header ends at %" PRId64,
                       bytes, from->data_start);
    DP_ARENA(scratch);
    char *text = dp_arena_alloc(&scratch, length);
    DP_TRY(dp_status_of(text));
    DP_TRY(dp_read_at(from->descriptor, DP_LENGTH_BYTES, text, (int64_t)length));
    return dp_parse_header(header, arena, text, length, bytes - from->data_start);
}

/* Kernels take it that a bool is 0 or 1. */
static dp_status check_bools(const char *name, const uint8_t *bools, int64_t count) {
    uint8_t bits = 0;
    for (int64_t i = 0; i < count; i++) bits |= bools[i];
    if (bits <= 1) return DP_OK;
    int64_t bad = 0;
    while (bools[bad] <= 1) bad++;
    return DP_FAIL(DP_ERROR_FILE,
                   "tensor " DP_QUOTED ": element %" PRId64 " is %d, but a BOOL is 0 or 1", name,
                   bad, bools[bad]);
}

dp_status dp_load_tensor(dp_tensor **tensor, const dp_source *from, const dp_stored_tensor *entry) {
    const int64_t offset = from->data_start + entry->begin, bytes = entry->end - entry->begin;
    const bool is_bool = entry->dtype == DP_BOOL;
    if (from->mapped && bytes && !is_bool && offset % dp_element_size(entry->dtype) == 0) {
        *tensor = dp_keep(dp_from_blob(from->mapped->start + offset, &entry->geometry, entry->dtype,
                                       dp_cpu(), release_mapping, from->mapped));
        if (*tensor) dp_incref(&from->mapped->refcount);
        return dp_status_of(*tensor);
    }
    *tensor = dp_keep(dp_new_strided(&entry->geometry, entry->dtype, dp_cpu()));
    DP_TRY(dp_status_of(*tensor));
    void *data = (*tensor)->impl->data;
    DP_TRY(dp_read_at(from->descriptor, offset, data, bytes));
    return is_bool ? check_bools(entry->name, data, bytes) : DP_OK;
}
