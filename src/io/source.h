/* One open file, which tensors are taken from. Messages leave its path to the caller. */
#ifndef DP_IO_SOURCE_H
#define DP_IO_SOURCE_H

#include <libdispatch/kernel/tensor.h>
#include <sys/stat.h>

typedef struct dp_source {
    int descriptor;            /* or -1 */
    struct stat status;        /* when it was first opened */
    struct dp_mapping *mapped; /* NULL if all is to be read */
} dp_source;

/* dp_close_source is due even if these fail. Opening again fails unless it is the same file. */
dp_status dp_open_source(dp_source *from, const char *path);
dp_status dp_reopen_source(dp_source *from, const char *path);
void dp_close_source(dp_source *from);

/* Fails if the file has been written to since it was first opened. */
dp_status dp_check_unchanged(const dp_source *from);

/* Sets `mapped`, unless the file cannot be mapped, and so is to be read. */
dp_status dp_map_source(dp_source *from);

/* A tensor over bytes of a mapped file. The caller has checked that they are there, and aligned. */
dp_tensor *dp_mapped_tensor(const dp_source *from, int64_t offset, const dp_geometry *geometry,
                            dp_dtype dtype);

/* Kernels take it that a bool is 0 or 1. */
dp_status dp_check_bools(const char *name, const uint8_t *bools, int64_t count);

#endif
