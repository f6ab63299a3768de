/* A schema is refused at a place within it, or has a canonical text that parses to itself. */
#include "input.h"

#include "dispatch/schema/schema.h"
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *text = strndup((const char *)data, size);
    int column = -1;
    dp_error_clear();
    dp_definition *parsed = dp_parse_schema(text, "my", &column);
    if (parsed) {
        dp_definition *again = dp_parse_schema(parsed->op.schema, NULL, &column);
        require(again && strcmp(again->op.schema, parsed->op.schema) == 0);
        dp_arena_free(&again->arena);
        dp_arena_free(&parsed->arena);
    } else {
        require(dp_error_code() != DP_OK && column >= 0 && (size_t)column <= size);
    }
    free(text);
    return 0;
}
