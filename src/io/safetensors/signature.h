/* What the first bytes of a file say that it is. */
#ifndef DP_IO_SAFETENSORS_SIGNATURE_H
#define DP_IO_SAFETENSORS_SIGNATURE_H

#include <libdispatch/kernel/error.h>

typedef struct dp_signature {
    char bytes[128]; /* with zeros after them, of which there is at least one */
    int count;
} dp_signature;

dp_status dp_read_signature(dp_signature *start, int descriptor, int64_t file_bytes);

/* Of the header, if this is a safetensors file. */
uint64_t dp_claimed_length(const dp_signature *start);

/* Where the brace is that starts a file of JSON, or -1 if it is no such file. */
int dp_start_of_json(const dp_signature *start);

/* Fails over a file whose claimed length is too great, and says what it is instead. */
DP_COLD dp_status dp_fail_as_other_format(const dp_signature *start);

#endif
