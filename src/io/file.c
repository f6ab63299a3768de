#include "io/file.h"

#include <errno.h>
#include <libdispatch/kernel/cpu.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

dp_status dp_fail_to(const char *action) {
    const int cause = errno;
    const dp_status code = cause == ENOMEM ? DP_ERROR_MEMORY : DP_ERROR_FILE;
    return DP_FAIL(code, "cannot %s: %s", action, strerror(cause));
}

dp_status dp_fail_in_file(const char *caller, const char *path) {
    enum { LONGEST_SHOWN = 300 }; /* leaves room in the message for the fault */
    const size_t length = strlen(path), cut = length > LONGEST_SHOWN ? length - LONGEST_SHOWN : 0;
    dp_set_error(dp_error_code(), "%s%s: %s", cut ? "..." : "", path + cut, dp_error_message());
    return dp_annotate_error(caller);
}

dp_status dp_check_regular_file(unsigned mode) {
    if (S_ISREG(mode)) return DP_OK;
    return DP_FAIL(DP_ERROR_FILE, "it is a %s, not a regular file",
                   S_ISDIR(mode)    ? "folder"
                   : S_ISFIFO(mode) ? "pipe"
                   : S_ISSOCK(mode) ? "socket"
                                    : "device");
}

enum {
    CHUNK_BYTES = 2 << 20, /* a huge page, so that no two threads fault on the same one */
    CUT_SHORT = -1,
};

typedef struct reading {
    int descriptor;
    int64_t offset, bytes;
    char *data;
    int failure; /* an errno, CUT_SHORT or 0 */
} reading;

static void read_chunks(int64_t first, int64_t last, void *context) {
    reading *job = context;
    const int64_t end = dp_min_i64(last * CHUNK_BYTES, job->bytes);
    for (int64_t at = first * CHUNK_BYTES; at < end;) {
        if (__atomic_load_n(&job->failure, __ATOMIC_RELAXED)) return;
        const ssize_t count =
            pread(job->descriptor, job->data + at, (size_t)(end - at), job->offset + at);
        if (count > 0) at += count;
        else if (count == 0 || errno != EINTR)
            __atomic_store_n(&job->failure, count == 0 ? CUT_SHORT : errno, __ATOMIC_RELAXED);
    }
}

/* In parallel, since a file in the page cache is read only as fast as a processor copies. */
dp_status dp_read_at(int descriptor, int64_t offset, void *data, int64_t bytes) {
    reading job = {descriptor, offset, bytes, data, 0};
    dp_parallel_for(dp_divide_up(bytes, CHUNK_BYTES), 1, read_chunks, &job);
    if (!job.failure) return DP_OK;
    if (job.failure == CUT_SHORT)
        return DP_FAIL(DP_ERROR_FILE, "the file was truncated as it was read");
    errno = job.failure;
    return dp_fail_to("read it");
}

dp_status dp_write_all(int descriptor, const void *data, int64_t bytes) {
    for (int64_t done = 0; done < bytes;) {
        const ssize_t count = write(descriptor, (const char *)data + done, (size_t)(bytes - done));
        if (count == 0) return DP_FAIL(DP_ERROR_FILE, "cannot write it: it takes no more bytes");
        if (count > 0) done += count;
        else if (errno != EINTR) return dp_fail_to("write it");
    }
    return DP_OK;
}
