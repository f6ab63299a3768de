#include "io/json.h"

#include <errno.h>

/* Jansson recurses 2,048 deep, which a small stack cannot take, and spends 40 bytes on each "0," of
 * a list. Faults of syntax are left to it. */
static dp_status check_limits(const char *what, const char *text, size_t length,
                              dp_json_format format) {
    int depth = 0, open_lists = 0, items = 0;
    bool in_string = false;
    for (size_t at = 0; at < length && depth >= 0; at++) {
        const char c = text[at];
        if (c == '\0')
            return DP_FAIL(DP_ERROR_FILE, "%s is not JSON: its byte %zu is zero", what, at);
        if (c == '"') in_string = !in_string;
        if (in_string) {
            at += c == '\\';
            continue;
        }
        depth += (c == '{' || c == '[') - (c == '}' || c == ']');
        open_lists += (c == '[') - (c == ']');
        items = open_lists > 0 ? items + (c == ',') : 0;
        if (depth > format.deepest)
            return DP_FAIL(DP_ERROR_FILE, "%s is nested more than %d deep", what, format.deepest);
        if (items >= format.longest_list)
            return DP_FAIL(DP_ERROR_FILE, "%s has a list of more than %d items", what,
                           format.longest_list);
    }
    return DP_OK;
}

/* Jansson quotes only short keys, but it stops just after the one at fault. */
static void fail_over_duplicate(const char *what, const char *text, int end) {
    int start = end - 2;
    while (start > 0 && (text[start] != '"' || text[start - 1] == '\\')) start--;
    dp_set_error(DP_ERROR_FILE, "%s has the key '%.*s' twice", what,
                 (int)dp_min_i64(end - start - 2, 120), text + start + 1);
}

static void fail_as(const char *what, const json_error_t *error, const char *text) {
    const enum json_error_code code = json_error_code(error);
    if (errno == ENOMEM || !error->text[0] || code == json_error_out_of_memory)
        dp_fail_for_json_memory();
    else if (code == json_error_duplicate_key) fail_over_duplicate(what, text, error->position);
    else if (code == json_error_null_character || code == json_error_null_byte_in_key)
        dp_set_error(DP_ERROR_FILE, "%s has a string with \\u0000 in it, before byte %d", what,
                     error->position);
    else if (code == json_error_numeric_overflow)
        dp_set_error(DP_ERROR_FILE, "%s has a number that is too large, before byte %d", what,
                     error->position);
    else
        dp_set_error(DP_ERROR_FILE, "%s is not %s, at byte %d: %s", what,
                     code == json_error_invalid_utf8 ? "UTF-8" : "JSON", error->position,
                     error->text);
}

json_t *dp_parse_json(const char *what, const char *text, size_t length, dp_json_format format) {
    if (check_limits(what, text, length, format) != DP_OK) return NULL;
    json_error_t error = {0};
    errno = 0; /* Jansson reports some failures to allocate as faults of syntax */
    json_t *root = json_loadb(text, length, JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, &error);
    if (root && json_typeof(root) == format.root) return root;
    if (root)
        dp_set_error(DP_ERROR_FILE, "%s is not a JSON %s", what,
                     format.root == JSON_OBJECT ? "object" : "list");
    else fail_as(what, &error, text);
    json_decref(root);
    return NULL;
}
