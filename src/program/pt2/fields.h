/* The fields of PyTorch's schema of exported programs. A function here that is given NULL fails,
 * and keeps the error that made the NULL. */
#ifndef DP_PROGRAM_PT2_FIELDS_H
#define DP_PROGRAM_PT2_FIELDS_H

#include "io/file.h"
#include "io/json.h"
#include <string.h>

/* A field that must be there, with this type. */
json_t *dp_field(const json_t *object, const char *key, json_type type);
const char *dp_text_field(const json_t *object, const char *key);

/* An object with one key, which says what its value is. */
typedef struct dp_variant {
    const char *kind;
    json_t *value;
} dp_variant;

dp_status dp_read_variant(dp_variant *variant, const json_t *object);

static inline bool dp_is_kind(dp_variant variant, const char *kind) {
    return strcmp(variant.kind, kind) == 0;
}

/* From the schema's numbers, which are not those of c10. */
dp_status dp_read_dtype(dp_dtype *dtype, const json_t *number);
dp_status dp_read_layout(dp_layout *layout, const json_t *number);
dp_status dp_read_memory_format(dp_memory_format *format, const json_t *number);

/* Names and their numbers, in a JSON object. dp_number_of gives -1 for a name that is not there. */
dp_status dp_set_number(json_t *table, const char *name, int64_t number);
int dp_number_of(const json_t *table, const char *name);

/* Puts words such as "node 'add'" in front of the current failure. */
DP_COLD dp_status dp_fail_within(const char *kind, const char *name);

#endif
