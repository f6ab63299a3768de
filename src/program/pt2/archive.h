/* A zip archive, in a file or in memory. */
#ifndef DP_PROGRAM_PT2_ARCHIVE_H
#define DP_PROGRAM_PT2_ARCHIVE_H

#include "base/arena.h"
#include "io/source.h"

typedef struct dp_entry {
    const char *name;
    int64_t bytes, packed_bytes, header_offset;
    bool is_stored; /* and not deflated */
    uint32_t crc;
} dp_entry;

typedef struct dp_archive {
    dp_source file; /* whose descriptor is -1 if the archive is in `memory` */
    const char *memory;
    int64_t bytes;

    dp_arena arena;
    dp_entry *entries; /* in the order of their names, without folders */
    int count;
} dp_archive;

/* Lists the archive that the first three members give. dp_close_archive is due even if this fails,
 * and closes the file too. */
dp_status dp_open_archive(dp_archive *archive);
void dp_close_archive(dp_archive *archive);

#define DP_FAIL_AS_DAMAGED(...) DP_FAIL(DP_ERROR_FILE, "the archive is damaged: " __VA_ARGS__)

/* The number of `width` bytes at an offset in a record. */
static inline uint64_t dp_number_at(const char *record, int offset, size_t width) {
    uint64_t number = 0;
    memcpy(&number, record + offset, width);
    return number;
}

/* Some of the archive's own bytes. */
dp_status dp_read_archive(const dp_archive *archive, int64_t offset, void *data, int64_t bytes);

/* NULL if there is none. */
const dp_entry *dp_entry_named(const dp_archive *archive, const char *name);

/* Where a stored entry's bytes are in the archive. */
dp_status dp_locate_entry(const dp_archive *archive, const dp_entry *entry, int64_t *offset);

/* Reads all its bytes, and checks them against their CRC. */
dp_status dp_read_entry(const dp_archive *archive, const dp_entry *entry, void *data);

/* The same, with a null after them. */
char *dp_read_entry_text(const dp_archive *archive, const dp_entry *entry, dp_arena *arena);

#endif
