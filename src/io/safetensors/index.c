#include "io/safetensors/index.h"

#include "io/file.h"
#include "io/json.h"
#include <inttypes.h>
#include <stdlib.h>

/* One pair of the weight map. */
typedef struct placement {
    const char *tensor, *shard;
    bool is_found;
} placement;

dp_status dp_fail_in_shard(const dp_shard *shard) {
    return DP_FAIL(dp_error_code(), "shard " DP_QUOTED ": %s", shard->name, dp_error_message());
}

static dp_status fail_as_other_json(void) {
    return DP_FAIL(DP_ERROR_FILE, "it is not in the safetensors format: it is JSON, and has no "
                                  "\"weight_map\" object, as an index of shards would");
}

static dp_status parse_index(json_t **root, const dp_source *from, int start) {
    const int64_t bytes = from->status.st_size;
    if (bytes > DP_LONGEST_HEADER)
        return DP_FAIL(DP_ERROR_FILE,
                       "it is JSON of %" PRId64 " bytes, and the most for an index of shards is %d",
                       bytes, DP_LONGEST_HEADER);
    DP_ARENA(scratch);
    char *text = dp_arena_alloc(&scratch, (size_t)bytes + 1);
    DP_TRY(dp_status_of(text));
    DP_TRY(dp_read_at(from->descriptor, 0, text, bytes));
    DP_TRY(dp_check_unchanged(from));
    /* Other JSON, such as a tokenizer's, would break some limit, which is not what is wrong. */
    if (!strstr(text, "\"weight_map\"")) return fail_as_other_json();
    memset(text, ' ', (size_t)start); /* over any byte order mark */
    return dp_status_of(*root = dp_parse_json("the index", text, (size_t)bytes, DP_HEADER_FORMAT));
}

/* An index comes with a download, and is not to name whichever of the user's files it likes. Links
 * are followed all the same: Hugging Face's cache is made of links to a folder beside it. */
static bool stays_in_folder(const char *path) {
    if (*path == '/') return false;
    for (size_t length; *path; path += length + (path[length] == '/')) {
        length = strcspn(path, "/");
        if (length == 2 && path[0] == '.' && path[1] == '.') return false;
    }
    return true;
}

static dp_status list_placements(placement *next, json_t *map) {
    const char *tensor;
    const json_t *value;
    json_object_foreach(map, tensor, value) {
        const char *shard = json_string_value(value);
        if (!shard || !*shard)
            return DP_FAIL(DP_ERROR_FILE, "the index gives tensor " DP_QUOTED " no file's name",
                           tensor);
        if (!stays_in_folder(shard))
            return DP_FAIL(DP_ERROR_FILE,
                           "the index puts tensor " DP_QUOTED " in " DP_QUOTED
                           ", but a shard's path must stay within the index's folder",
                           tensor, shard);
        *next++ = (placement){tensor, shard, false};
    }
    return DP_OK;
}

static int by_shard_and_tensor(const void *first, const void *second) {
    const placement *a = first, *b = second;
    const int order = strcmp(a->shard, b->shard);
    return order ? order : strcmp(a->tensor, b->tensor);
}

/* `placed` is all that the index puts in this shard, in order. */
static dp_status check_names(const dp_shard *shard, placement *placed, size_t count) {
    const char *unlisted = NULL;
    for (int i = 0; i < shard->header.count; i++) {
        const placement key = {shard->header.entries[i].name, shard->name, false};
        placement *found = bsearch(&key, placed, count, sizeof key, by_shard_and_tensor);
        if (found) found->is_found = true;
        else unlisted = key.tensor;
    }
    for (size_t i = 0; i < count; i++)
        if (!placed[i].is_found)
            return DP_FAIL(DP_ERROR_FILE,
                           "it has no tensor " DP_QUOTED ", which the index puts in it",
                           placed[i].tensor);
    if (!unlisted) return DP_OK;
    return DP_FAIL(DP_ERROR_FILE,
                   "it has a tensor " DP_QUOTED ", which the index does not put in it", unlisted);
}

static dp_status name_shard(dp_shard *shard, dp_arena *arena, const char *index_path,
                            const char *name) {
    const char *slash = strrchr(index_path, '/');
    const size_t folder_length = slash ? (size_t)(slash + 1 - index_path) : 0;
    char *path = dp_arena_alloc(arena, folder_length + strlen(name) + 1);
    DP_TRY(dp_status_of(path));
    stpcpy(mempcpy(path, index_path, folder_length), name);
    shard->path = path;
    shard->name = path + folder_length;
    return DP_OK;
}

static dp_status read_shard(dp_shard *shard, dp_arena *arena, placement *placed, size_t count) {
    dp_status status = dp_open_source(&shard->source, shard->path);
    if (status == DP_OK) status = dp_read_header(&shard->header, arena, &shard->source);
    dp_close_source(&shard->source);
    if (status == DP_OK) status = check_names(shard, placed, count);
    return status == DP_OK ? DP_OK : dp_fail_in_shard(shard);
}

/* Where the placements end that share a shard with the one at `begin`. */
static size_t end_of_shard(const placement *all, size_t begin, size_t count) {
    size_t end = begin + 1;
    while (end < count && strcmp(all[end].shard, all[begin].shard) == 0) end++;
    return end;
}

dp_status dp_read_index(dp_shards *shards, dp_arena *arena, const char *path, const dp_source *from,
                        int start) {
    json_auto_t *root = NULL;
    DP_TRY(parse_index(&root, from, start));
    json_t *map = json_object_get(root, "weight_map");
    if (!json_is_object(map)) return fail_as_other_json();
    const size_t count = json_object_size(map);
    DP_ARENA(scratch);
    placement *all = dp_arena_alloc(&scratch, count * sizeof *all);
    DP_TRY(dp_status_of(all));
    DP_TRY(list_placements(all, map));
    qsort(all, count, sizeof *all, by_shard_and_tensor);

    *shards = (dp_shards){0};
    for (size_t at = 0; at < count; at = end_of_shard(all, at, count)) shards->count++;
    dp_shard *shard = shards->items = dp_arena_alloc(arena, (size_t)shards->count * sizeof *shard);
    DP_TRY(dp_status_of(shard));
    for (size_t begin = 0, end; begin < count; begin = end, shard++) {
        end = end_of_shard(all, begin, count);
        DP_TRY(name_shard(shard, arena, path, all[begin].shard));
        DP_TRY(read_shard(shard, arena, all + begin, end - begin));
    }
    return DP_OK;
}

const char **dp_merge_metadata(dp_shards shards, dp_arena *arena) {
    if (shards.count == 1) return shards.items->header.metadata;
    size_t count = 0;
    for (int i = 0; i < shards.count; i++)
        for (const char **text = shards.items[i].header.metadata; *text; text++) count++;
    const char **merged = dp_arena_alloc(arena, (count + 1) * sizeof *merged), **next = merged;
    json_auto_t *keys = json_object();
    for (int i = 0; merged && i < shards.count; i++) {
        for (const char **pair = shards.items[i].header.metadata; *pair; pair += 2) {
            if (json_object_get(keys, pair[0])) continue;
            if (json_object_set_new(keys, pair[0], json_null()) != 0) {
                dp_fail_for_json_memory();
                return NULL;
            }
            *next++ = pair[0];
            *next++ = pair[1];
        }
    }
    return merged;
}
