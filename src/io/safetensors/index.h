/* The index of a model that is in several files: JSON whose "weight_map" gives each tensor's. */
#ifndef DP_IO_SAFETENSORS_INDEX_H
#define DP_IO_SAFETENSORS_INDEX_H

#include "io/safetensors/contents.h"

typedef struct dp_shard {
    const char *name; /* as the index has it */
    const char *path;
    dp_source source;
    dp_header header;
} dp_shard;

typedef struct dp_shards {
    int count;
    dp_shard *items;
} dp_shards;

/* Reads the index at `path`, whose JSON starts at byte `start`, and the header of each shard, which
 * must have just the tensors that the index gives it. The shards are left closed, since there may
 * be more than a process can have open. */
dp_status dp_read_index(dp_shards *shards, dp_arena *arena, const char *path, const dp_source *from,
                        int start);

/* The pairs of all the headers, and for each key the first shard's value. */
const char **dp_merge_metadata(dp_shards shards, dp_arena *arena);

/* Puts the shard's name in front of the current failure. */
DP_COLD dp_status dp_fail_in_shard(const dp_shard *shard);

#endif
