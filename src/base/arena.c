#include "base/arena.h"

#include "base/host_memory.h"
#include <stdlib.h>
#include <string.h>

union dp_arena_chunk {
    union dp_arena_chunk *older;
    max_align_t alignment;
};

void *dp_arena_alloc(dp_arena *arena, size_t bytes) {
    union dp_arena_chunk *chunk = dp_alloc_record(sizeof *chunk + bytes);
    if (!chunk) return NULL;
    chunk->older = arena->newest;
    arena->newest = chunk;
    return chunk + 1;
}

char *dp_arena_text(dp_arena *arena, const char *text, size_t length) {
    char *copy = dp_arena_alloc(arena, length + 1);
    return copy ? memcpy(copy, text, length) : NULL;
}

void dp_arena_free(dp_arena *arena) {
    /* The arena may itself be in one of its chunks. */
    union dp_arena_chunk *chunk = arena->newest;
    arena->newest = NULL;
    while (chunk) {
        union dp_arena_chunk *older = chunk->older;
        free(chunk);
        chunk = older;
    }
}
