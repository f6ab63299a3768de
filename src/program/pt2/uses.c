/* Arguments and results, which are constants, names of values, and lists of either. */
#include "program/pt2/reader.h"

#include <math.h>

typedef enum item_type { TENSOR, OPTIONAL_TENSOR, INT, FLOAT, BOOL } item_type;

/* Each has a list too, whose kind ends in "s". */
static const struct item_kind {
    const char *name;
    item_type type;
    bool is_symbolic; /* either a name or a constant */
} item_kinds[] = {
    {"as_tensor", TENSOR, false}, {"as_optional_tensor", OPTIONAL_TENSOR, false},
    {"as_int", INT, false},       {"as_sym_int", INT, true},
    {"as_float", FLOAT, false},   {"as_sym_float", FLOAT, true},
    {"as_bool", BOOL, false},     {"as_sym_bool", BOOL, true},
};

static const struct item_kind *find_kind(const char *name, bool *is_list) {
    for (const struct item_kind *each = item_kinds; each < item_kinds + DP_COUNT(item_kinds);
         each++) {
        const size_t length = strlen(each->name);
        if (strncmp(name, each->name, length) != 0) continue;
        *is_list = strcmp(name + length, "s") == 0;
        if (*is_list || !name[length]) return each;
    }
    return NULL;
}

static const char *name_of_item(const struct item_kind *kind, const json_t *item) {
    if (kind->type == OPTIONAL_TENSOR) item = json_object_get(item, "as_tensor");
    return json_string_value(json_object_get(item, kind->type >= INT ? "as_name" : "name"));
}

const char *dp_name_in(const json_t *argument) {
    for (const struct item_kind *each = item_kinds; each < item_kinds + DP_COUNT(item_kinds);
         each++) {
        const json_t *item = json_object_get(argument, each->name);
        if (item) return name_of_item(each, item);
    }
    return NULL;
}

/* JSON has no infinities and no NaN, so those are strings. */
static dp_status read_number(dp_value *number, item_type type, const json_t *json) {
    const char *text = type == FLOAT && json_is_string(json) ? json_string_value(json) : "";
    if (type == BOOL && json_is_boolean(json)) *number = dp_bool(json_is_true(json));
    else if (type == INT && json_is_boolean(json)) *number = dp_int(json_is_true(json));
    else if (type == INT && json_is_integer(json)) *number = dp_int(json_integer_value(json));
    else if (type == FLOAT && json_is_number(json)) *number = dp_float(json_number_value(json));
    else if (strcmp(text, "Infinity") == 0) *number = dp_float(INFINITY);
    else if (strcmp(text, "-Infinity") == 0) *number = dp_float(-INFINITY);
    else if (strcmp(text, "NaN") == 0) *number = dp_float(NAN);
    else return DP_FAIL(DP_ERROR_FILE, "a value is not of the type that it claims");
    return DP_OK;
}

/* The lowest bit says whether it is a tensor. */
dp_status dp_name_value(dp_graph_reader *scope, const char *name, int value, bool is_tensor) {
    return dp_set_number(scope->values, name, 2L * value + is_tensor);
}

dp_use dp_value_named(const dp_graph_reader *scope, const char *name) {
    const int number = dp_number_of(scope->values, name);
    return (dp_use){.value = number < 0 ? DP_NO_VALUE : number / 2, .is_tensor = number % 2 == 1};
}

static dp_status read_name(dp_graph_reader *scope, dp_use *use, const char *name, bool defines) {
    if (defines) {
        use->value = scope->reader->model->value_count++;
        return dp_name_value(scope, name, use->value, use->is_tensor);
    }
    const dp_use known = dp_value_named(scope, name);
    use->value = known.value;
    if (known.value < 0)
        return DP_FAIL(DP_ERROR_FILE, "it uses " DP_QUOTED ", which nothing before it has made",
                       name);
    if (known.is_tensor == use->is_tensor) return DP_OK;
    return DP_FAIL(DP_ERROR_FILE, "it takes " DP_QUOTED " for a %s, which it is not", name,
                   use->is_tensor ? "tensor" : "number");
}

static dp_status read_item(dp_graph_reader *scope, dp_use *use, const struct item_kind *kind,
                           const json_t *item, bool defines) {
    const char *name = name_of_item(kind, item);
    *use = (dp_use){.value = DP_NO_VALUE, .is_tensor = name && kind->type < INT};
    if (name) return read_name(scope, use, name, defines);
    if (kind->type == OPTIONAL_TENSOR && json_object_get(item, "as_none")) return DP_OK;
    dp_variant constant = {.value = (json_t *)item};
    if (kind->is_symbolic) DP_TRY(dp_read_variant(&constant, item));
    return read_number(&use->constant, kind->type, constant.value);
}

/* A list of numbers that are all constants is made once. */
static dp_status fold_list(dp_arena *arena, dp_use *list) {
    const int count = list->constant.count;
    for (int i = 0; i < count; i++)
        if (list->items[i].value >= 0) return DP_OK;
    int64_t *ints;
    dp_scalar *scalars;
    if (list->constant.tag == DP_TAG_INTS) {
        DP_TRY(DP_NEW_ITEMS(arena, ints, count));
        for (int i = 0; i < count; i++) ints[i] = list->items[i].constant.integer;
        list->constant.ints = ints;
    } else {
        DP_TRY(DP_NEW_ITEMS(arena, scalars, count));
        for (int i = 0; i < count; i++) scalars[i] = list->items[i].constant;
        list->constant.scalars = scalars;
    }
    list->items = NULL;
    return DP_OK;
}

static dp_tag list_tag(item_type type, size_t count, uint32_t tags) {
    const dp_tag own = type < INT ? DP_TAG_TENSORS : type == FLOAT ? DP_TAG_SCALARS : DP_TAG_INTS;
    if (tags & DP_TAG_BIT(DP_TAG_SCALARS) && (own == DP_TAG_INTS || count == 0))
        return DP_TAG_SCALARS;
    if (count == 0 && tags & DP_TAG_BIT(DP_TAG_INTS)) return DP_TAG_INTS;
    return count == 0 && tags & DP_TAG_BIT(DP_TAG_TENSORS) ? DP_TAG_TENSORS : own;
}

static dp_status read_list(dp_graph_reader *scope, dp_use *use, const struct item_kind *kind,
                           const json_t *list, uint32_t tags, bool defines) {
    if (!json_is_array(list)) return DP_FAIL(DP_ERROR_FILE, "its '%ss' is not a list", kind->name);
    const size_t count = json_array_size(list);
    use->constant = (dp_value){.tag = list_tag(kind->type, count, tags), .count = (int32_t)count};
    DP_TRY(DP_NEW_ITEMS(dp_arena_of(scope), use->items, count));
    for (size_t i = 0; i < count; i++)
        DP_TRY(read_item(scope, &use->items[i], kind, json_array_get(list, i), defines));
    return defines || !tags || use->constant.tag == DP_TAG_TENSORS
               ? DP_OK
               : fold_list(dp_arena_of(scope), use);
}

/* The device that a program was exported from is of no concern here. */
static dp_status read_constant(dp_model *model, dp_value *constant, dp_variant argument) {
    dp_dtype dtype;
    dp_layout layout;
    dp_memory_format format;
    if (dp_is_kind(argument, "as_device")) {
        *constant = dp_device_value(model->device);
    } else if (dp_is_kind(argument, "as_string") && json_is_string(argument.value)) {
        *constant = dp_string_value(dp_keep_text(model, json_string_value(argument.value)));
        return dp_status_of(constant->string);
    } else if (dp_is_kind(argument, "as_scalar_type")) {
        DP_TRY(dp_read_dtype(&dtype, argument.value));
        *constant = dp_dtype_value(dtype);
    } else if (dp_is_kind(argument, "as_layout")) {
        DP_TRY(dp_read_layout(&layout, argument.value));
        *constant = dp_layout_value(layout);
    } else if (dp_is_kind(argument, "as_memory_format")) {
        DP_TRY(dp_read_memory_format(&format, argument.value));
        *constant = dp_memory_format_value(format);
    } else if (!dp_is_kind(argument, "as_none")) {
        return DP_FAIL(DP_ERROR_UNSUPPORTED,
                       "it has a value of the kind " DP_QUOTED ", which libdispatch lacks",
                       argument.kind);
    }
    return DP_OK;
}

static dp_status read_argument(dp_graph_reader *scope, dp_use *use, const json_t *json,
                               uint32_t tags, bool defines) {
    *use = (dp_use){.value = DP_NO_VALUE};
    dp_variant argument;
    bool is_list;
    DP_TRY(dp_read_variant(&argument, json));
    const struct item_kind *kind = find_kind(argument.kind, &is_list);
    if (!kind) return read_constant(scope->reader->model, &use->constant, argument);
    if (is_list) return read_list(scope, use, kind, argument.value, tags, defines);
    return read_item(scope, use, kind, argument.value, defines);
}

dp_status dp_read_use(dp_graph_reader *scope, dp_use *use, const json_t *argument, uint32_t tags) {
    return read_argument(scope, use, argument, tags, false);
}

dp_status dp_read_definition(dp_graph_reader *scope, dp_use *use, const json_t *argument) {
    return read_argument(scope, use, argument, 0, true);
}
