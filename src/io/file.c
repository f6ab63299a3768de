#include "io/file.h"

#include <errno.h>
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
    return dp_blame(caller);
}

dp_status dp_check_regular_file(unsigned mode) {
    if (S_ISREG(mode)) return DP_OK;
    return DP_FAIL(DP_ERROR_FILE, "it is a %s, not a regular file",
                   S_ISDIR(mode)    ? "folder"
                   : S_ISFIFO(mode) ? "pipe"
                   : S_ISSOCK(mode) ? "socket"
                                    : "device");
}

dp_status dp_read_at(int descriptor, int64_t offset, void *data, int64_t bytes) {
    for (int64_t done = 0; done < bytes;) {
        const ssize_t count =
            pread(descriptor, (char *)data + done, (size_t)(bytes - done), offset + done);
        if (count == 0) return DP_FAIL(DP_ERROR_FILE, "the file was truncated as it was read");
        if (count > 0) done += count;
        else if (errno != EINTR) return dp_fail_to("read it");
    }
    return DP_OK;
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
