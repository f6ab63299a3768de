#include "base/arena.h"

#include "base/host_memory.h"
#include <stdlib.h>
#include <string.h>

union dp_piece {
    union dp_piece *older;
    max_align_t alignment;
};

void *dp_arena_alloc(dp_arena *arena, size_t bytes) {
    union dp_piece *piece = dp_alloc_record(sizeof *piece + bytes);
    if (!piece) return NULL;
    piece->older = arena->newest;
    arena->newest = piece;
    return piece + 1;
}

char *dp_arena_text(dp_arena *arena, const char *text, size_t length) {
    char *copy = dp_arena_alloc(arena, length + 1);
    return copy ? memcpy(copy, text, length) : NULL;
}

void dp_arena_free(dp_arena *arena) {
    /* The arena may itself be in one of its pieces. */
    union dp_piece *piece = arena->newest;
    arena->newest = NULL;
    while (piece) {
        union dp_piece *older = piece->older;
        free(piece);
        piece = older;
    }
}
