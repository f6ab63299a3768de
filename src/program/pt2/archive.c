/* minizip reads the directory, and inflates. Stored entries are read here, since minizip would copy
 * them a byte at a time, on one thread. */
#include "program/pt2/archive.h"

#include "io/file.h"
#include <inttypes.h>
#include <libdispatch/kernel/cpu.h>
#include <stdlib.h>

enum {
    LONGEST_NAME = 1024,
    DIRECTORY_BYTES = 46, /* the least for an entry */
    BEST_RATIO = 1032,    /* that deflate can reach */
    CHUNK_BYTES = 2 << 20,
    IS_ENCRYPTED = 1,
};

#define FAIL_AS_DAMAGED(...) DP_FAIL(DP_ERROR_FILE, "the archive is damaged: " __VA_ARGS__)

static voidpf open_stream(voidpf stream, DP_UNUSED const void *name, DP_UNUSED int mode) {
    return stream;
}

static int leave_stream_open(DP_UNUSED voidpf opaque, DP_UNUSED voidpf stream) {
    return 0;
}

static dp_status open_zip(dp_archive *archive) {
    archive->stream = archive->memory
                          ? fmemopen((void *)archive->memory, (size_t)archive->bytes, "r")
                          : fdopen(archive->file.descriptor, "r");
    if (!archive->stream) return dp_fail_to("read it");
    zlib_filefunc64_def functions;
    fill_fopen64_filefunc(&functions);
    functions.zopen64_file = open_stream;
    functions.zclose_file = leave_stream_open;
    functions.opaque = archive->stream;
    archive->zip = unzOpen2_64("", &functions);
    if (archive->zip) return DP_OK;
    return DP_FAIL(DP_ERROR_FILE,
                   "it is truncated or damaged: its %" PRId64
                   " bytes start as a zip archive does, but do not end with a directory",
                   archive->bytes);
}

/* `room` is what the entries before it have left of the archive. So none can overlap another to
 * claim more than the archive could hold. */
static dp_status check_entry(const char *name, const unz_file_info64 *info, uint64_t *room) {
    const bool is_stored = info->compression_method == 0;
    if (info->flag & IS_ENCRYPTED)
        return DP_FAIL(DP_ERROR_FILE, "its entry " DP_QUOTED " is encrypted", name);
    if (!is_stored && info->compression_method != Z_DEFLATED)
        return DP_FAIL(DP_ERROR_FILE,
                       "its entry " DP_QUOTED
                       " is compressed by method %lu; zip it with deflate, or with no compression",
                       name, info->compression_method);
    if (info->compressed_size > *room ||
        (is_stored ? info->uncompressed_size != info->compressed_size
                   : info->uncompressed_size / BEST_RATIO > info->compressed_size))
        return FAIL_AS_DAMAGED(DP_QUOTED " claims more bytes than are there", name);
    *room -= info->compressed_size;
    return DP_OK;
}

static dp_status list_entry(dp_archive *archive, uint64_t *room) {
    char name[LONGEST_NAME + 1] = "";
    unz_file_info64 info;
    if (unzGetCurrentFileInfo64(archive->zip, &info, name, LONGEST_NAME, NULL, 0, NULL, 0) !=
        UNZ_OK)
        return FAIL_AS_DAMAGED("its directory cannot be read");
    for (char *each = name; (each = strchr(each, '\\'));) *each = '/'; /* as Windows may zip it */
    if (!*name || name[strlen(name) - 1] == '/') return DP_OK;
    DP_TRY(check_entry(name, &info, room));
    dp_entry *entry = &archive->entries[archive->count++];
    *entry = (dp_entry){.name = dp_arena_text(&archive->arena, name, strlen(name)),
                        .bytes = (int64_t)info.uncompressed_size,
                        .is_stored = info.compression_method == 0,
                        .crc = (uint32_t)info.crc};
    unzGetFilePos64(archive->zip, &entry->place);
    return dp_status_of(entry->name);
}

static int by_name(const void *a, const void *b) {
    return strcmp(((const dp_entry *)a)->name, ((const dp_entry *)b)->name);
}

dp_status dp_open_archive(dp_archive *archive) {
    DP_TRY(open_zip(archive));
    uint64_t room = (uint64_t)archive->bytes;
    unz_global_info64 all;
    if (unzGetGlobalInfo64(archive->zip, &all) != UNZ_OK ||
        all.number_entry > room / DIRECTORY_BYTES || all.number_entry > INT32_MAX)
        return FAIL_AS_DAMAGED("it claims more entries than it has room for");
    archive->entries = dp_arena_alloc(&archive->arena, all.number_entry * sizeof(dp_entry));
    DP_TRY(dp_status_of(archive->entries));
    for (uint64_t i = 0; i < all.number_entry; i++) {
        if ((i ? unzGoToNextFile : unzGoToFirstFile)(archive->zip) != UNZ_OK)
            return FAIL_AS_DAMAGED("its directory cannot be read");
        DP_TRY(list_entry(archive, &room));
    }
    qsort(archive->entries, (size_t)archive->count, sizeof(dp_entry), by_name);
    for (int i = 1; i < archive->count; i++)
        if (by_name(&archive->entries[i - 1], &archive->entries[i]) == 0)
            return FAIL_AS_DAMAGED("it has " DP_QUOTED " twice", archive->entries[i].name);
    return DP_OK;
}

void dp_close_archive(dp_archive *archive) {
    if (archive->zip) unzClose(archive->zip);
    if (archive->stream) {
        fclose(archive->stream);
        archive->file.descriptor = -1;
    }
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

static dp_status open_entry(dp_archive *archive, const dp_entry *entry) {
    if (unzGoToFilePos64(archive->zip, &entry->place) == UNZ_OK &&
        unzOpenCurrentFile(archive->zip) == UNZ_OK)
        return DP_OK;
    return FAIL_AS_DAMAGED("the header of " DP_QUOTED " does not agree with the directory",
                           entry->name);
}

dp_status dp_locate_entry(dp_archive *archive, const dp_entry *entry, int64_t *offset) {
    DP_TRY(open_entry(archive, entry));
    const uint64_t start = unzGetCurrentFileZStreamPos64(archive->zip);
    unzCloseCurrentFile(archive->zip);
    if (start > (uint64_t)(archive->bytes - entry->bytes))
        return FAIL_AS_DAMAGED(DP_QUOTED " ends after the archive does", entry->name);
    *offset = (int64_t)start;
    return DP_OK;
}

static dp_status inflate_entry(dp_archive *archive, const dp_entry *entry, char *data) {
    DP_TRY(open_entry(archive, entry));
    int64_t done = 0;
    for (int count = 1; count > 0 && done < entry->bytes; done += count)
        count = unzReadCurrentFile(archive->zip, data + done,
                                   (unsigned)dp_min_i64(entry->bytes - done, CHUNK_BYTES));
    const int status = unzCloseCurrentFile(archive->zip);
    if (done != entry->bytes) return FAIL_AS_DAMAGED(DP_QUOTED " cannot be inflated", entry->name);
    return status == UNZ_OK ? DP_OK : FAIL_AS_DAMAGED(DP_QUOTED " fails its CRC", entry->name);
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

dp_status dp_read_entry(dp_archive *archive, const dp_entry *entry, void *data) {
    if (!entry->is_stored) return inflate_entry(archive, entry, data);
    int64_t offset;
    DP_TRY(dp_locate_entry(archive, entry, &offset));
    DP_TRY(dp_read_archive(archive, offset, data, entry->bytes));
    if (entry->crc == 0) return DP_OK; /* PyTorch can be told to write none */
    checksum sum = {data, entry->bytes, 0};
    dp_parallel_for(dp_divide_up(entry->bytes, CHUNK_BYTES), 1, add_chunks, &sum);
    return sum.crc == entry->crc ? DP_OK : FAIL_AS_DAMAGED(DP_QUOTED " fails its CRC", entry->name);
}

char *dp_read_entry_text(dp_archive *archive, const dp_entry *entry, dp_arena *arena) {
    char *text = dp_arena_alloc(arena, (size_t)entry->bytes + 1);
    return text && dp_read_entry(archive, entry, text) == DP_OK ? text : NULL;
}
