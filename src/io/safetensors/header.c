/* What a header says, and whether that can be so. */
#include "io/safetensors/format.h"

#include "io/json.h"
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static bool find_dtype(dp_dtype *dtype, const char *name) {
    for (*dtype = DP_BOOL; dp_stored_dtype_name(*dtype); ++*dtype)
        if (strcmp(name, dp_stored_dtype_name(*dtype)) == 0) return true;
    return false;
}

static bool is_list_of_counts(const json_t *list) {
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *item = json_array_get(list, i);
        if (!json_is_integer(item) || json_integer_value(item) < 0) return false;
    }
    return json_is_array(list);
}

static int64_t count_at(const json_t *list, int index) {
    return json_integer_value(json_array_get(list, (size_t)index));
}

static dp_status parse_offsets(dp_stored_tensor *entry, const json_t *list) {
    if (json_array_size(list) != 2 || !is_list_of_counts(list))
        return DP_FAIL(DP_ERROR_FILE, "data_offsets is missing, or is not two integers from 0 up");
    entry->begin = count_at(list, 0);
    entry->end = count_at(list, 1);
    if (entry->begin <= entry->end) return DP_OK;
    return DP_FAIL(DP_ERROR_FILE, "data_offsets is %s, which ends before it begins",
                   dp_value_text(DP_INTS(entry->begin, entry->end)).text);
}

static dp_status parse_shape(dp_stored_tensor *entry, const json_t *list, int ndim) {
    int64_t sizes[DP_MAX_DIMS], numel;
    for (int dim = 0; dim < ndim; dim++) sizes[dim] = count_at(list, dim);
    const dp_ints shape = dp_int_list(sizes, ndim);
    DP_TRY(dp_check_sizes(shape, &numel));
    entry->geometry = dp_row_major(shape);
    const int64_t bytes = numel * dp_element_size(entry->dtype);
    if (entry->end - entry->begin == bytes) return DP_OK;
    return DP_FAIL(DP_ERROR_FILE,
                   "shape %s of %s takes %" PRId64 " bytes, but data_offsets gives it %" PRId64,
                   dp_shape_text(shape).text, dp_stored_dtype_name(entry->dtype), bytes,
                   entry->end - entry->begin);
}

static const char *copy_of(dp_arena *arena, const char *text) {
    return dp_arena_text(arena, text, strlen(text));
}

/* Other fields are skipped, as the reference library skips them. The format keeps gaining dtypes,
 * so any name may be one. */
static dp_status parse_entry(dp_stored_tensor *entry, dp_arena *arena, const json_t *fields) {
    if (!json_is_object(fields)) return DP_FAIL(DP_ERROR_FILE, "its entry is not a JSON object");
    const char *dtype = json_string_value(json_object_get(fields, "dtype"));
    const json_t *shape = json_object_get(fields, "shape");
    if (!dtype) return DP_FAIL(DP_ERROR_FILE, "dtype is missing, or is not a string");
    if (!is_list_of_counts(shape))
        return DP_FAIL(DP_ERROR_FILE, "shape is missing, or is not a list of integers from 0 up");
    DP_TRY(parse_offsets(entry, json_object_get(fields, "data_offsets")));

    const int ndim = (int)json_array_size(shape);
    dp_text why;
    if (!find_dtype(&entry->dtype, dtype))
        snprintf(why.text, sizeof why.text,
                 "dtype is " DP_QUOTED ", which libdispatch does not have", dtype);
    else if (ndim > DP_MAX_DIMS)
        snprintf(why.text, sizeof why.text, "shape has %d dimensions; the most is %d", ndim,
                 DP_MAX_DIMS);
    else return parse_shape(entry, shape, ndim);
    return dp_status_of(entry->refusal = copy_of(arena, why.text));
}

static dp_status parse_entries(dp_header *header, dp_arena *arena, json_t *root) {
    header->entries = dp_arena_alloc(arena, json_object_size(root) * sizeof *header->entries);
    DP_TRY(dp_status_of(header->entries));
    const char *name;
    const json_t *fields;
    json_object_foreach(root, name, fields) {
        if (strcmp(name, DP_METADATA_KEY) == 0) continue;
        dp_stored_tensor *entry = &header->entries[header->count++];
        DP_TRY(dp_status_of(entry->name = copy_of(arena, name)));
        const dp_status status = parse_entry(entry, arena, fields);
        if (status != DP_OK)
            return DP_FAIL(status == DP_ERROR_MEMORY ? status : DP_ERROR_FILE,
                           "tensor " DP_QUOTED ": %s", name, dp_error_message());
    }
    return DP_OK;
}

static dp_status parse_metadata(dp_header *header, dp_arena *arena, json_t *pairs) {
    if (pairs && !json_is_null(pairs) && !json_is_object(pairs))
        return DP_FAIL(DP_ERROR_FILE, DP_METADATA_KEY " is not a JSON object");
    const char **next = dp_arena_alloc(arena, (2 * json_object_size(pairs) + 1) * sizeof *next);
    DP_TRY(dp_status_of(header->metadata = next));
    const char *key;
    const json_t *value;
    json_object_foreach(pairs, key, value) {
        if (!json_is_string(value))
            return DP_FAIL(DP_ERROR_FILE, "metadata " DP_QUOTED " is not a string", key);
        DP_TRY(dp_status_of(*next++ = copy_of(arena, key)));
        DP_TRY(dp_status_of(*next++ = copy_of(arena, json_string_value(value))));
    }
    return DP_OK;
}

static int by_offsets(const void *first, const void *second) {
    const dp_stored_tensor *a = first, *b = second;
    if (a->begin != b->begin) return a->begin < b->begin ? -1 : 1;
    return (a->end > b->end) - (a->end < b->end);
}

/* Each byte of the data belongs to one tensor, so that a file can hide nothing. */
static dp_status check_coverage(const dp_header *header, int64_t data_bytes) {
    int64_t covered = 0;
    for (int i = 0; i < header->count; i++) {
        const dp_stored_tensor *entry = &header->entries[i];
        if (entry->begin < covered)
            return DP_FAIL(DP_ERROR_FILE, "tensors " DP_QUOTED " and " DP_QUOTED " overlap",
                           entry[-1].name, entry->name);
        if (entry->begin > covered)
            return DP_FAIL(DP_ERROR_FILE,
                           "the data has a hole of %" PRId64 " bytes before tensor " DP_QUOTED,
                           entry->begin - covered, entry->name);
        covered = entry->end;
    }
    if (covered > data_bytes)
        return DP_FAIL(DP_ERROR_FILE,
                       "the file is truncated: its tensors take %" PRId64
                       " bytes, but it has %" PRId64 " after the header",
                       covered, data_bytes);
    if (covered < data_bytes)
        return DP_FAIL(DP_ERROR_FILE,
                       "the file has %" PRId64 " trailing bytes that are no tensor's",
                       data_bytes - covered);
    return DP_OK;
}

dp_status dp_parse_header(dp_header *header, dp_arena *arena, const char *text, size_t length,
                          int64_t data_bytes) {
    json_auto_t *root = dp_parse_json("the header", text, length, DP_HEADER_FORMAT);
    DP_TRY(dp_status_of(root));
    *header = (dp_header){0};
    DP_TRY(parse_metadata(header, arena, json_object_get(root, DP_METADATA_KEY)));
    DP_TRY(parse_entries(header, arena, root));
    qsort(header->entries, (size_t)header->count, sizeof *header->entries, by_offsets);
    return check_coverage(header, data_bytes);
}
