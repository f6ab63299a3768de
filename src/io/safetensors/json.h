/* A header or an index as a tree, with limits that Jansson lacks and in words that fit them. */
#ifndef DP_IO_SAFETENSORS_JSON_H
#define DP_IO_SAFETENSORS_JSON_H

#include <jansson.h>
#include <libdispatch/kernel/error.h>

/* An object with no key twice at any depth, and no null character in any string. Messages call
 * the text `what`. */
json_t *dp_parse_json(const char *what, const char *text, size_t length);

static inline dp_status dp_fail_for_json_memory(void) {
    return DP_FAIL(DP_ERROR_MEMORY, "out of memory for the header");
}

#endif
