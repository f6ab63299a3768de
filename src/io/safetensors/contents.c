#include "io/safetensors/contents.h"

#include "io/signature.h"
#include <inttypes.h>

/* The upper four bytes of a header's length are zeros, which no text and no other known format has
 * there. So a safetensors file is never taken for another, whatever byte it starts with. */
static dp_status fail_as_other_format(const dp_signature *start, uint64_t length) {
    const dp_text format =
        dp_describe_format(start, "; convert it with safetensors.torch.save_file",
                           "; if it is an index of shards, save it as UTF-8");
    if (*format.text)
        return DP_FAIL(DP_ERROR_FILE, "it is not in the safetensors format: %s", format.text);
    return DP_FAIL(DP_ERROR_FILE,
                   "it is not in the safetensors format: it claims a header of %" PRIu64
                   " bytes, and the most is %d",
                   length, DP_LONGEST_HEADER);
}

dp_status dp_read_header(dp_header *header, dp_arena *arena, const dp_source *from) {
    const int64_t bytes = from->status.st_size;
    if (bytes < DP_LENGTH_BYTES)
        return DP_FAIL(DP_ERROR_FILE, "the file has %" PRId64 " bytes, too few for a header",
                       bytes);
    dp_signature start;
    DP_TRY(dp_read_signature(&start, from->descriptor, bytes));
    uint64_t length;
    memcpy(&length, start.bytes, DP_LENGTH_BYTES);
    if (length > DP_LONGEST_HEADER) return fail_as_other_format(&start, length);
    const int64_t data_start = DP_LENGTH_BYTES + (int64_t)length;
    if (data_start > bytes)
        return DP_FAIL(DP_ERROR_FILE,
                       "the file is truncated: it has %" PRId64
                       " bytes, but its header ends at %" PRId64,
                       bytes, data_start);
    DP_ARENA(scratch);
    char *text = dp_arena_alloc(&scratch, length);
    DP_TRY(dp_status_of(text));
    DP_TRY(dp_read_at(from->descriptor, DP_LENGTH_BYTES, text, (int64_t)length));
    DP_TRY(dp_parse_header(header, arena, text, length, bytes - data_start));
    header->data_start = data_start;
    return DP_OK;
}

dp_status dp_load_tensor(dp_tensor **tensor, const dp_source *from, const dp_header *header,
                         const dp_stored_tensor *entry) {
    const int64_t offset = header->data_start + entry->begin, bytes = entry->end - entry->begin;
    const bool is_bool = entry->dtype == DP_BOOL;
    if (from->mapped && bytes && !is_bool && offset % dp_element_size(entry->dtype) == 0)
        return dp_status_of(
            *tensor = dp_keep(dp_mapped_tensor(from, offset, &entry->geometry, entry->dtype)));
    *tensor = dp_keep(dp_new_strided(&entry->geometry, entry->dtype, dp_cpu()));
    DP_TRY(dp_status_of(*tensor));
    void *data = (*tensor)->impl->data;
    DP_TRY(dp_read_at(from->descriptor, offset, data, bytes));
    return is_bool ? dp_check_bools(entry->name, data, bytes) : DP_OK;
}
