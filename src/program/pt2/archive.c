/* A zip archive's directory. It is read here, since the minizip of Debian 12 ignores zip64's sizes
 * and offsets, and so cannot read a model of over 4 GB. The offsets of fields are those of PKWARE's
 * APPNOTE. */
#include "program/pt2/archive.h"

#include "io/file.h"
#include <inttypes.h>
#include <stdlib.h>

enum {
    END_BYTES = 22,
    LONGEST_COMMENT = UINT16_MAX,
    LOCATOR_BYTES = 20,
    END64_BYTES = 56,
    RECORD_BYTES = 46, /* of an entry, before its name */
    LONGEST_DIRECTORY = 256 << 20,
    ZIP64_FIELD = 1,
    IS_ENCRYPTED = 1,
    DEFLATED = 8,
    BEST_RATIO = 1032, /* that deflate can reach */
};

typedef struct directory {
    uint64_t count, bytes, offset;
    uint64_t end; /* where the records that describe it start */
} directory;

/* `record` is an end record at `offset`, with as much of the archive before it as a locator takes.
 */
static dp_status read_end(directory *found, const dp_archive *archive, const char *record,
                          int64_t offset) {
    *found = (directory){dp_number_at(record, 10, 2), dp_number_at(record, 12, 4),
                         dp_number_at(record, 16, 4), (uint64_t)offset};
    const char *locator = record - LOCATOR_BYTES;
    const uint64_t start = dp_number_at(locator, 8, 8);
    if (memcmp(locator, "PK\6\7", 4) != 0 || offset < END64_BYTES ||
        start > (uint64_t)offset - END64_BYTES)
        return DP_OK;
    char end[END64_BYTES];
    DP_TRY(dp_read_archive(archive, (int64_t)start, end, sizeof end));
    if (memcmp(end, "PK\6\6", 4) == 0)
        *found = (directory){dp_number_at(end, 32, 8), dp_number_at(end, 40, 8),
                             dp_number_at(end, 48, 8), start};
    return DP_OK;
}

/* An entry may be an archive too, so an end record counts only if its directory is just before it.
 */
static dp_status find_directory(directory *found, const dp_archive *archive) {
    DP_ARENA(scratch);
    const int64_t length = dp_min_i64(archive->bytes, LOCATOR_BYTES + END_BYTES + LONGEST_COMMENT),
                  start = archive->bytes - length;
    char *tail = dp_arena_alloc(&scratch, (size_t)length);
    DP_TRY(dp_status_of(tail));
    DP_TRY(dp_read_archive(archive, start, tail, length));
    for (int64_t at = length - END_BYTES; at >= LOCATOR_BYTES; at--) {
        if (memcmp(tail + at, "PK\5\6", 4) != 0) continue;
        DP_TRY(read_end(found, archive, tail + at, start + at));
        if (found->bytes <= found->end && found->offset == found->end - found->bytes) return DP_OK;
    }
    return DP_FAIL(DP_ERROR_FILE,
                   "it is truncated or damaged: its %" PRId64
                   " bytes start as a zip archive does, but do not end with a directory",
                   archive->bytes);
}

/* A number that does not fit in 32 bits is all ones there, and has 64 bits in an extra field. */
static void widen(uint64_t numbers[3], const char *extra, size_t length) {
    for (size_t size; length >= 4 && (size = dp_number_at(extra, 2, 2)) <= length - 4;
         extra += 4 + size, length -= 4 + size) {
        size_t used = 0;
        for (int i = 0; i < 3 && dp_number_at(extra, 0, 2) == ZIP64_FIELD && used + 8 <= size;
             i++) {
            if (numbers[i] != UINT32_MAX) continue;
            numbers[i] = dp_number_at(extra + used, 4, 8);
            used += 8;
        }
    }
}

/* `room` is what the entries before it have left of the archive. So none can overlap another to
 * claim more than the archive could hold. */
static dp_status list_entry(dp_archive *archive, const char *record, uint64_t *room) {
    const size_t length = dp_number_at(record, 28, 2);
    char *name = dp_arena_text(&archive->arena, record + RECORD_BYTES, length);
    DP_TRY(dp_status_of(name));
    for (char *each = name; (each = strchr(each, '\\'));) *each = '/'; /* as Windows may zip it */
    if (!length || name[length - 1] == '/') return DP_OK;

    const int method = (int)dp_number_at(record, 10, 2);
    if (dp_number_at(record, 8, 2) & IS_ENCRYPTED)
        return DP_FAIL(DP_ERROR_FILE, "its entry " DP_QUOTED " is encrypted", name);
    if (method && method != DEFLATED)
        return DP_FAIL(DP_ERROR_FILE,
                       "its entry " DP_QUOTED
                       " is compressed by method %d; zip it with deflate, or with no compression",
                       name, method);
    uint64_t numbers[] = {dp_number_at(record, 24, 4), dp_number_at(record, 20, 4),
                          dp_number_at(record, 42, 4)};
    widen(numbers, record + RECORD_BYTES + length, dp_number_at(record, 30, 2));
    const uint64_t bytes = numbers[0], packed = numbers[1], offset = numbers[2];
    if (packed > *room || offset > (uint64_t)archive->bytes ||
        (method ? bytes / BEST_RATIO > packed : bytes != packed))
        return DP_FAIL_AS_DAMAGED(DP_QUOTED " claims more bytes than are there", name);
    *room -= packed;
    archive->entries[archive->count++] = (dp_entry){name,
                                                    (int64_t)bytes,
                                                    (int64_t)packed,
                                                    (int64_t)offset,
                                                    !method,
                                                    (uint32_t)dp_number_at(record, 16, 4)};
    return DP_OK;
}

static dp_status list_entries(dp_archive *archive, directory all) {
    DP_ARENA(scratch);
    char *record = dp_arena_alloc(&scratch, all.bytes);
    DP_TRY(dp_status_of(record));
    DP_TRY(dp_status_of(archive->entries =
                            dp_arena_alloc(&archive->arena, all.count * sizeof(dp_entry))));
    DP_TRY(dp_read_archive(archive, (int64_t)all.offset, record, (int64_t)all.bytes));
    for (uint64_t i = 0, room = all.offset; i < all.count; i++) {
        uint64_t size = RECORD_BYTES; /* and then its name, its extra fields and its comment */
        for (int field = 28; all.bytes >= RECORD_BYTES && field <= 32; field += 2)
            size += dp_number_at(record, field, 2);
        if (size > all.bytes || memcmp(record, "PK\1\2", 4) != 0)
            return DP_FAIL_AS_DAMAGED("its directory cannot be read");
        DP_TRY(list_entry(archive, record, &room));
        record += size;
        all.bytes -= size;
    }
    return DP_OK;
}

static int by_name(const void *a, const void *b) {
    return strcmp(((const dp_entry *)a)->name, ((const dp_entry *)b)->name);
}

dp_status dp_open_archive(dp_archive *archive) {
    directory all;
    DP_TRY(find_directory(&all, archive));
    if (all.bytes > LONGEST_DIRECTORY || all.count > all.bytes / RECORD_BYTES)
        return DP_FAIL_AS_DAMAGED("its directory claims %" PRIu64 " entries in %" PRIu64 " bytes",
                                  all.count, all.bytes);
    DP_TRY(list_entries(archive, all));
    qsort(archive->entries, (size_t)archive->count, sizeof(dp_entry), by_name);
    for (int i = 1; i < archive->count; i++)
        if (by_name(&archive->entries[i - 1], &archive->entries[i]) == 0)
            return DP_FAIL_AS_DAMAGED("it has " DP_QUOTED " twice", archive->entries[i].name);
    return DP_OK;
}

void dp_close_archive(dp_archive *archive) {
    dp_close_source(&archive->file);
    dp_arena_free(&archive->arena);
}

dp_status dp_read_archive(const dp_archive *archive, int64_t offset, void *data, int64_t bytes) {
    if (!archive->memory) return dp_read_at(archive->file.descriptor, offset, data, bytes);
    if (bytes) memcpy(data, archive->memory + offset, (size_t)bytes);
    return DP_OK;
}

const dp_entry *dp_entry_named(const dp_archive *archive, const char *name) {
    return bsearch(&(dp_entry){.name = name}, archive->entries, (size_t)archive->count,
                   sizeof(dp_entry), by_name);
}
