/* One open file, which tensors are taken from. Messages leave its path to the caller. */
#ifndef DP_IO_SAFETENSORS_SOURCE_H
#define DP_IO_SAFETENSORS_SOURCE_H

#include "io/safetensors/format.h"
#include <sys/stat.h>

typedef struct dp_source {
    int descriptor;     /* or -1 */
    struct stat status; /* when it was first opened */
    int64_t data_start;
    struct dp_mapping *mapped; /* NULL if all is to be read */
} dp_source;

/* dp_close_source is due even if these fail. Opening again fails unless it is the same file. */
dp_status dp_open_source(dp_source *from, const char *path);
dp_status dp_reopen_source(dp_source *from, const char *path);
void dp_close_source(dp_source *from);

/* Fails if the file has been written to since it was first opened. */
dp_status dp_check_unchanged(const dp_source *from);

dp_status dp_read_header(dp_header *header, dp_arena *arena, dp_source *from);

/* Has dp_load_tensor map what it can. A file that cannot be mapped is still read. */
dp_status dp_map_source(dp_source *from);

/* Sets `tensor` to a handle that no scope owns, which is the caller's even if this then fails. */
dp_status dp_load_tensor(dp_tensor **tensor, const dp_source *from, const dp_stored_tensor *entry);

#endif
