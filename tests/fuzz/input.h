/* What libFuzzer's targets share. */
#ifndef DP_TESTS_FUZZ_INPUT_H
#define DP_TESTS_FUZZ_INPUT_H

#include <err.h>
#include <libdispatch/libdispatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* libFuzzer saves the input of a run that aborts. */
#define require(...)                                                                               \
    ((__VA_ARGS__) ? (void)0                                                                       \
                   : (warnx("%s is false; %s", #__VA_ARGS__, dp_error_message()), abort()))

/* The path of a file in memory, which holds the input until the next call. */
static inline const char *file_with(const uint8_t *data, size_t size) {
    static int descriptor = -1;
    static char path[32];
    if (descriptor < 0) descriptor = memfd_create("input", 0);
    require(ftruncate(descriptor, 0) == 0 && pwrite(descriptor, data, size, 0) == (ssize_t)size);
    snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    return path;
}

#endif
