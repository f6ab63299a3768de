/* The safetensors format: the header's length in 8 bytes, the header, which is JSON, and the data.
 */
#ifndef DP_IO_SAFETENSORS_FORMAT_H
#define DP_IO_SAFETENSORS_FORMAT_H

#include "base/arena.h"
#include "io/file.h"
#include <libdispatch/kernel/tensor.h>

enum { DP_LENGTH_BYTES = 8, DP_LONGEST_HEADER = 100000000 };

#define DP_METADATA_KEY "__metadata__"

/* A header needs a depth of 3, and lists as long as a shape. The rest is for fields that we skip.
 */
#define DP_HEADER_FORMAT ((dp_json_format){JSON_OBJECT, .deepest = 32, .longest_list = 4096})

static inline const char *dp_stored_dtype_name(dp_dtype dtype) {
    static const char *const names[] = {
        [DP_BOOL] = "BOOL", [DP_U8] = "U8",   [DP_I8] = "I8",   [DP_I16] = "I16",
        [DP_I32] = "I32",   [DP_I64] = "I64", [DP_F16] = "F16", [DP_BF16] = "BF16",
        [DP_F32] = "F32",   [DP_F64] = "F64",
    };
    return (int)dtype < DP_COUNT(names) ? names[dtype] : NULL;
}

typedef struct dp_stored_tensor {
    const char *name;
    const char
        *refusal; /* why libdispatch cannot hold it, or NULL; only then are the next two set */
    dp_dtype dtype;
    dp_geometry geometry;
    int64_t begin, end; /* bytes from the start of the data */
} dp_stored_tensor;

typedef struct dp_header {
    int count;
    int64_t data_start;        /* in the file */
    dp_stored_tensor *entries; /* in the order of their data, which they cover exactly */
    const char **metadata;     /* as dp_safetensors_metadata gives it */
} dp_header;

/* Parses the header of a file with `data_bytes` after it, into memory from `arena`. */
dp_status dp_parse_header(dp_header *header, dp_arena *arena, const char *text, size_t length,
                          int64_t data_bytes);

#endif
