#include "program/pt2/fields.h"

json_t *dp_field(const json_t *object, const char *key, json_type type) {
    static const char *const types[] = {[JSON_OBJECT] = "an object",
                                        [JSON_ARRAY] = "a list",
                                        [JSON_STRING] = "a string",
                                        [JSON_INTEGER] = "an integer"};
    json_t *field = json_object_get(object, key);
    if (!object || (field && json_typeof(field) == type)) return field;
    return DP_FAIL_NULL(DP_ERROR_FILE, DP_QUOTED " is %s%s", key, field ? "not " : "missing",
                        field ? types[type] : "");
}

const char *dp_text_field(const json_t *object, const char *key) {
    return json_string_value(dp_field(object, key, JSON_STRING));
}

dp_status dp_read_variant(dp_variant *variant, const json_t *object) {
    DP_TRY(dp_status_of(object));
    if (json_object_size(object) != 1)
        return DP_FAIL(DP_ERROR_FILE, "a value is not an object with one key");
    void *only = json_object_iter((json_t *)object);
    *variant = (dp_variant){json_object_iter_key(only), json_object_iter_value(only)};
    return DP_OK;
}

/* The item of a table at a JSON number; 0 if it has none. */
static int look_up(const int *table, int count, const json_t *number) {
    const json_int_t code = json_integer_value(number);
    return code >= 0 && code < count ? table[code] : 0;
}

static const char *other_dtype_name(json_int_t code) {
    if (code >= 9 && code <= 11) return "a complex dtype";
    if (code >= 29 && code <= 33) return "a float8 dtype";
    return code == 28   ? "uint16"
           : code == 34 ? "uint32"
           : code == 35 ? "uint64"
                        : "an unknown dtype";
}

dp_status dp_read_dtype(dp_dtype *dtype, const json_t *number) {
    static const int dtypes[] = {[1] = DP_U8, DP_I8,  DP_I16, DP_I32,         DP_I64,
                                 DP_F16,      DP_F32, DP_F64, [12] = DP_BOOL, DP_BF16};
    DP_TRY(dp_status_of(number));
    if ((*dtype = look_up(dtypes, DP_COUNT(dtypes), number))) return DP_OK;
    return DP_FAIL(DP_ERROR_UNSUPPORTED, "it has %s, which libdispatch lacks",
                   other_dtype_name(json_integer_value(number)));
}

dp_status dp_read_layout(dp_layout *layout, const json_t *number) {
    static const int layouts[] = {[1] = DP_SPARSE_COO, [7] = DP_STRIDED};
    DP_TRY(dp_status_of(number));
    if ((*layout = look_up(layouts, DP_COUNT(layouts), number))) return DP_OK;
    return DP_FAIL(DP_ERROR_UNSUPPORTED, "its layout is neither strided nor sparse_coo");
}

dp_status dp_read_memory_format(dp_memory_format *format, const json_t *number) {
    static const int formats[] = {
        [1] = DP_CONTIGUOUS_FORMAT, DP_CHANNELS_LAST, DP_CHANNELS_LAST_3D, DP_PRESERVE_FORMAT};
    DP_TRY(dp_status_of(number));
    if ((*format = look_up(formats, DP_COUNT(formats), number))) return DP_OK;
    return DP_FAIL(DP_ERROR_FILE, "its memory format is unknown");
}

dp_status dp_set_number(json_t *table, const char *name, int64_t number) {
    return json_object_set_new_nocheck(table, name, json_integer(number)) == 0
               ? DP_OK
               : dp_fail_for_json_memory();
}

int dp_number_of(const json_t *table, const char *name) {
    const json_t *number = json_object_get(table, name);
    return number ? (int)json_integer_value(number) : -1;
}

dp_status dp_fail_within(const char *kind, const char *name) {
    dp_set_error(dp_error_code(), "%s " DP_QUOTED ": %s", kind, name ? name : "",
                 dp_error_message());
    return dp_status_of(NULL);
}
