#ifndef DP_BASE_OUTPUT_H
#define DP_BASE_OUTPUT_H

#include <libdispatch/error.h>
#include <stdio.h>

typedef dp_status dp_printer(FILE *file, const void *subject);

/* Has `print` write a file anew, or with a NULL `path` write to standard error. */
dp_status dp_print_to(const char *path, dp_printer *print, const void *subject);

dp_status dp_fail_to_write(const char *path);

/* Prints this thread's error on standard error. It is for work that an environment variable asked
 * for, which has no caller to return a status to. */
void dp_warn_about_variable(const char *variable);

/* A quantity in the unit that suits it, with a point whatever the locale: 1.25 ms, 3.00 MiB. */
typedef struct dp_quantity {
    char text[32];
} dp_quantity;

dp_quantity dp_time_text(int64_t nanoseconds);
dp_quantity dp_bytes_text(int64_t bytes);

#endif
