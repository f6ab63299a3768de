/* What the first bytes of a file say that it is. */
#ifndef DP_IO_SIGNATURE_H
#define DP_IO_SIGNATURE_H

#include <libdispatch/kernel/error.h>

typedef struct dp_signature {
    char bytes[128]; /* with zeros after them, of which there is at least one */
    int count;
} dp_signature;

dp_status dp_read_signature(dp_signature *start, int descriptor, int64_t file_bytes);

/* Where the brace is that starts a file of JSON, or -1 if it is no such file. */
int dp_start_of_json(const dp_signature *start);

/* Words such as "it is a GGUF file"; empty if the format is unknown. A file from torch.save, and
 * one of UTF-16, get the caller's advice after them. */
DP_COLD dp_text dp_describe_format(const dp_signature *start, const char *for_torch,
                                   const char *for_utf_16);

#endif
