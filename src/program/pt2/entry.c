/* Reading one entry of a zip archive. */
#include "program/pt2/archive.h"

#include "io/file.h"
#include <libdispatch/kernel/cpu.h>
#include <zlib.h>

enum { HEADER_BYTES = 30, CHUNK_BYTES = 2 << 20 };

/* The header's own name and extra fields need not be as long as the directory's. */
dp_status dp_locate_entry(const dp_archive *archive, const dp_entry *entry, int64_t *offset) {
    char header[HEADER_BYTES] = "";
    if (entry->header_offset <= archive->bytes - HEADER_BYTES)
        DP_TRY(dp_read_archive(archive, entry->header_offset, header, sizeof header));
    if (memcmp(header, "PK\3\4", 4) != 0)
        return DP_FAIL_AS_DAMAGED(DP_QUOTED " is not where the directory says", entry->name);
    *offset = entry->header_offset + HEADER_BYTES +
              (int64_t)(dp_number_at(header, 26, 2) + dp_number_at(header, 28, 2));
    if (*offset <= archive->bytes - entry->packed_bytes) return DP_OK;
    return DP_FAIL_AS_DAMAGED(DP_QUOTED " ends after the archive does", entry->name);
}

static void end_inflating(z_stream *stream) {
    inflateEnd(stream);
}

static dp_status inflate_entry(const dp_archive *archive, const dp_entry *entry, int64_t offset,
                               void *data) {
    DP_ARENA(scratch);
    const int64_t end = offset + entry->packed_bytes,
                  room = dp_min_i64(entry->packed_bytes, CHUNK_BYTES);
    unsigned char *packed = dp_arena_alloc(&scratch, (size_t)room);
    DP_TRY(dp_status_of(packed));
    __attribute__((cleanup(end_inflating))) z_stream stream = {.next_out = data};
    int status = inflateInit2(&stream, -MAX_WBITS);
    while (status == Z_OK) {
        if (stream.avail_in == 0) {
            stream.next_in = packed;
            stream.avail_in = (uInt)dp_min_i64(end - offset, room);
            DP_TRY(dp_read_archive(archive, offset, packed, stream.avail_in));
            offset += stream.avail_in;
        }
        stream.avail_out = (uInt)dp_min_i64(entry->bytes - (int64_t)stream.total_out, INT32_MAX);
        status = inflate(&stream, Z_NO_FLUSH);
    }
    if (status == Z_MEM_ERROR)
        return DP_FAIL(DP_ERROR_MEMORY, "out of host memory: cannot inflate " DP_QUOTED,
                       entry->name);
    if (status == Z_STREAM_END && (int64_t)stream.total_out == entry->bytes) return DP_OK;
    return DP_FAIL_AS_DAMAGED(DP_QUOTED " cannot be inflated", entry->name);
}

typedef struct checksum {
    const unsigned char *data;
    int64_t bytes;
    uint32_t crc;
} checksum;

/* A CRC is linear, so each part's is moved past the bytes after it, and the parts are then added.
 */
static void add_chunks(int64_t first, int64_t last, void *context) {
    checksum *sum = context;
    const int64_t begin = first * CHUNK_BYTES, end = dp_min_i64(last * CHUNK_BYTES, sum->bytes);
    const uLong part = crc32_z(0, sum->data + begin, (size_t)(end - begin));
    __atomic_fetch_xor(&sum->crc, (uint32_t)crc32_combine(part, 0, sum->bytes - end),
                       __ATOMIC_RELAXED);
}

dp_status dp_read_entry(const dp_archive *archive, const dp_entry *entry, void *data) {
    int64_t offset;
    DP_TRY(dp_locate_entry(archive, entry, &offset));
    DP_TRY(entry->is_stored ? dp_read_archive(archive, offset, data, entry->bytes)
                            : inflate_entry(archive, entry, offset, data));
    if (entry->crc == 0) return DP_OK; /* PyTorch can be told to write none */
    checksum sum = {data, entry->bytes, 0};
    dp_parallel_for(dp_divide_up(entry->bytes, CHUNK_BYTES), 1, add_chunks, &sum);
    return sum.crc == entry->crc ? DP_OK
                                 : DP_FAIL_AS_DAMAGED(DP_QUOTED " fails its CRC", entry->name);
}

char *dp_read_entry_text(const dp_archive *archive, const dp_entry *entry, dp_arena *arena) {
    char *text = dp_arena_alloc(arena, (size_t)entry->bytes + 1);
    return text && dp_read_entry(archive, entry, text) == DP_OK ? text : NULL;
}
