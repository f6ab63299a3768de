/* Operators that are defined at run time. */
#ifndef DP_DISPATCH_SCHEMA_SCHEMA_H
#define DP_DISPATCH_SCHEMA_SCHEMA_H

#include "base/arena.h"
#include <libdispatch/internal/table.h>
#include <libdispatch/kernel/op.h>

/* An operator, and a library that has only that operator. */
typedef struct dp_definition {
    dp_arena arena; /* holds all of it */
    dp_op op, *ops[1];
    dp_library library;
    int line; /* of its entry, if it has one */
    dp_kernel autograd;
} dp_definition;

/* Reads a schema, whose name is in `namespace` unless it states its own; with NULL it must. Nothing
 * is registered. On failure, `column` counts the characters before the fault. */
dp_definition *dp_parse_schema(const char *text, const char *namespace, int *column);

/* Registers the operator for the life of the process. On failure it frees the definition. */
dp_status dp_register_definition(dp_definition *definition);

#endif
