#include "common.h"

#include <stdio.h>
#include <string.h>
#include <time.h>

void check(dp_status status) {
    if (status != DP_OK) FAIL("%s", dp_error_message());
}

void *allocate(size_t count, size_t size) {
    void *memory = calloc(count ? count : 1, size);
    if (!memory) FAIL("out of memory");
    return memory;
}

char *path_in(const char *folder, const char *name) {
    const size_t size = strlen(folder) + strlen(name) + 2;
    char *path = allocate(size, 1);
    snprintf(path, size, "%s/%s", folder, name);
    return path;
}

json_t *read_json(const char *path) {
    FILE *file = fopen(path, "rb");
    if (!file) err(EXIT_FAILURE, "%s", path);
    json_error_t error;
    json_t *root = json_loadf(file, 0, &error);
    if (ferror(file)) err(EXIT_FAILURE, "%s", path);
    fclose(file);
    if (!root) FAIL("%s:%d:%d: it is not JSON: %s", path, error.line, error.column, error.text);
    if (!json_is_object(root)) FAIL("%s: it is not a JSON object", path);
    return root;
}

double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

void flush_output(void) {
    if (fflush(stdout) != 0 || ferror(stdout)) err(EXIT_FAILURE, "standard output");
}
