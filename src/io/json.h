/* JSON as a tree, with limits that Jansson lacks and in words that fit them.
 *
 * Note [Jansson's memory]
 * Jansson's allocator is set for the whole process, so it is the host's to set. Nothing here sets
 * it, or takes memory from Jansson that json_decref would not give back. */
#ifndef DP_IO_JSON_H
#define DP_IO_JSON_H

#include <jansson.h>
#include <libdispatch/kernel/error.h>

typedef struct dp_json_format {
    json_type root; /* JSON_OBJECT or JSON_ARRAY */
    int deepest, longest_list;
} dp_json_format;

/* A tree with no key twice at any depth, and no null character in any string. Messages call the
 * text `what`. */
json_t *dp_parse_json(const char *what, const char *text, size_t length, dp_json_format format);

static inline dp_status dp_fail_for_json_memory(void) {
    return DP_FAIL(DP_ERROR_MEMORY, "out of memory for the JSON");
}

#endif
