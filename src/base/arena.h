/* Many small allocations with one lifetime, for parsers. */
#ifndef DP_BASE_ARENA_H
#define DP_BASE_ARENA_H

#include <stddef.h>

/* A zeroed dp_arena is empty. */
typedef struct dp_arena {
    union dp_arena_chunk *newest;
} dp_arena;

/* These return zeroed memory, and a null-terminated copy of some text. Both set the error on
 * failure. */
void *dp_arena_alloc(dp_arena *arena, size_t bytes);
char *dp_arena_text(dp_arena *arena, const char *text, size_t length);

void dp_arena_free(dp_arena *arena);

#define DP_ARENA(name) __attribute__((cleanup(dp_arena_free))) dp_arena name = {NULL}

#endif
