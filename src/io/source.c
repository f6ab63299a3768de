/* No byte is read through the mapping, so a file that shrinks as it is loaded is an error, and not
 * a signal. */
#include "io/source.h"

#include "base/host_memory.h"
#include "io/file.h"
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

dp_status dp_check_bools(const char *name, const uint8_t *bools, int64_t count) {
    uint8_t bits = 0;
    for (int64_t i = 0; i < count; i++) bits |= bools[i];
    if (bits <= 1) return DP_OK;
    int64_t bad = 0;
    while (bools[bad] <= 1) bad++;
    return DP_FAIL(DP_ERROR_FILE,
                   "tensor " DP_QUOTED ": element %" PRId64 " is %d, but a BOOL is 0 or 1", name,
                   bad, bools[bad]);
}

dp_tensor *dp_mapped_tensor(const dp_source *from, int64_t offset, const dp_geometry *geometry,
                            dp_dtype dtype) {
    dp_tensor *tensor = dp_from_blob(from->mapped->start + offset, geometry, dtype, dp_cpu(),
                                     release_mapping, from->mapped);
    if (tensor) dp_incref(&from->mapped->refcount);
    return tensor;
}
