/* Files and figures, for what the tools report. */
#include "base/output.h"

#include <errno.h>
#include <inttypes.h>
#include <libdispatch/kernel/error.h>
#include <string.h>

dp_status dp_fail_to_write(const char *path) {
    return DP_FAIL(DP_ERROR_FILE, "cannot write %s: %s", path, strerror(errno));
}

void dp_warn_about_variable(const char *variable) {
    fprintf(stderr, "libdispatch: %s: %s\n", variable, dp_error_message());
}

dp_status dp_print_to(const char *path, dp_printer *print, const void *subject) {
    FILE *file = path ? fopen(path, "we") : stderr;
    if (!file) return dp_fail_to_write(path);
    const dp_status status = print(file, subject);
    if (!path) return status;
    const bool has_failed = ferror(file);
    return fclose(file) != 0 || has_failed ? dp_fail_to_write(path) : status;
}

static dp_quantity in_units(int64_t amount, int64_t step, const char *const units[4]) {
    int unit = 0;
    int64_t size = 1;
    for (; unit < 3 && amount >= size * step; unit++) size *= step;
    dp_quantity words;
    if (unit == 0) snprintf(words.text, sizeof words.text, "%" PRId64 " %s", amount, units[0]);
    else
        snprintf(words.text, sizeof words.text, "%" PRId64 ".%02d %s", amount / size,
                 (int)(amount % size * 100 / size), units[unit]);
    return words;
}

dp_quantity dp_time_text(int64_t nanoseconds) {
    return in_units(nanoseconds, 1000, (const char *const[]){"ns", "us", "ms", "s"});
}

dp_quantity dp_bytes_text(int64_t bytes) {
    return in_units(bytes, 1024, (const char *const[]){"B", "KiB", "MiB", "GiB"});
}
