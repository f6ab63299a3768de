/* A YAML file as a tree of strings. Its limits are those of the generator's reader. */
#ifndef DP_YAML_DOCUMENT_H
#define DP_YAML_DOCUMENT_H

#include "base/arena.h"
#include <libdispatch/kernel/error.h>

typedef struct dp_place {
    const char *path;
    int line, column; /* from 0 */
} dp_place;

typedef enum dp_yaml_kind { DP_YAML_TEXT, DP_YAML_LIST, DP_YAML_MAPPING } dp_yaml_kind;

/* An alias is its anchor's node again, and `<<` has been merged. */
typedef struct dp_yaml {
    dp_yaml_kind kind;
    dp_place place;
    bool is_one_line;
    const char *text; /* "" for a collection */
    struct dp_yaml_item *first;
} dp_yaml;

typedef struct dp_yaml_item {
    const dp_yaml *key; /* NULL in a list */
    const dp_yaml *value;
    struct dp_yaml_item *next;
} dp_yaml_item;

/* The list of the file's documents. */
const dp_yaml *dp_read_yaml(dp_arena *arena, const char *path);

/* The place of the character of some text that `offset` others precede, as near as is known. */
dp_place dp_place_within(const dp_yaml *text, int offset);

/* Fails with "path:line:column: message". dp_place_error does that to the current failure. */
DP_COLD __attribute__((format(printf, 2, 3))) void dp_set_error_at(dp_place place,
                                                                   const char *format, ...);
DP_COLD dp_status dp_place_error(dp_place place);

#define DP_FAIL_AT(place, ...) (dp_set_error_at(place, __VA_ARGS__), DP_ERROR_FILE)

/* NULL if the mapping has no such key. */
const dp_yaml_item *dp_yaml_find(const dp_yaml *mapping, const char *key);

#endif
