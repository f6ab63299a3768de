#include "dispatch/schema/parameter.h"

#include "base/suggest.h"
#include <libdispatch/kernel/dtype.h>
#include <libdispatch/tensor.h>
#include <stdlib.h>

#define TAG(name) DP_TAG_BIT(DP_TAG_##name)

/* With no tags, it is valid in ATen but has no C type. */
typedef struct base_type {
    const char *name;
    uint32_t tags, list_tags;
} base_type;

static const base_type base_types[] = {
    {"Tensor", TAG(TENSOR), TAG(TENSORS)},
    {"Scalar", DP_SCALAR_TAGS, TAG(SCALARS)},
    {"number", DP_SCALAR_TAGS, TAG(SCALARS)},
    {"int", TAG(INT), TAG(INTS)},
    {"SymInt", TAG(INT), TAG(INTS)},
    {"DeviceIndex", TAG(INT), TAG(INTS)},
    {"float", TAG(FLOAT), TAG(SCALARS)},
    {"SymFloat", TAG(FLOAT), TAG(SCALARS)},
    {"bool", TAG(BOOL), TAG(INTS)},
    {"SymBool", TAG(BOOL), TAG(INTS)},
    {"str", TAG(STRING), 0},
    {"ScalarType", TAG(DTYPE), 0},
    {"Layout", TAG(LAYOUT), 0},
    {"Device", TAG(DEVICE), 0},
    {"MemoryFormat", TAG(MEMORY_FORMAT), 0},
    {"Generator", TAG(GENERATOR), 0},
    {"Storage", 0, 0},
    {"Stream", 0, 0},
    {"QScheme", 0, 0},
    {"complex", 0, 0},
    {"Dimname", 0, 0},
    {"Any", 0, 0},
    {"None", 0, 0},
    {"NoneType", 0, 0},
};

/* The dtypes have their own names as well. */
static const struct {
    const char *name;
    dp_tag tag;
    int value;
} constants[] = {
    {"True", DP_TAG_BOOL, true},
    {"False", DP_TAG_BOOL, false},
    {"Mean", DP_TAG_INT, DP_REDUCTION_MEAN},
    {"Sum", DP_TAG_INT, DP_REDUCTION_SUM},
    {"short", DP_TAG_DTYPE, DP_I16},
    {"int", DP_TAG_DTYPE, DP_I32},
    {"long", DP_TAG_DTYPE, DP_I64},
    {"half", DP_TAG_DTYPE, DP_F16},
    {"float", DP_TAG_DTYPE, DP_F32},
    {"double", DP_TAG_DTYPE, DP_F64},
    {"strided", DP_TAG_LAYOUT, DP_STRIDED},
    {"sparse_coo", DP_TAG_LAYOUT, DP_SPARSE_COO},
    {"contiguous_format", DP_TAG_MEMORY_FORMAT, DP_CONTIGUOUS_FORMAT},
    {"preserve_format", DP_TAG_MEMORY_FORMAT, DP_PRESERVE_FORMAT},
    {"channels_last", DP_TAG_MEMORY_FORMAT, DP_CHANNELS_LAST},
    {"channels_last_3d", DP_TAG_MEMORY_FORMAT, DP_CHANNELS_LAST_3D},
};

/* By PyTorch's numbers for them, which it prints as a schema's defaults. */
static const dp_dtype numbered_dtypes[] = {DP_U8,  DP_I8,  DP_I16, DP_I32,         DP_I64,
                                           DP_F16, DP_F32, DP_F64, [11] = DP_BOOL, [15] = DP_BF16};

typedef struct type {
    uint32_t item_tags; /* of the base type */
    int list_depth;
    int64_t size;
    bool is_optional, has_optional_items, has_alias, is_written;
} type;

static const base_type *read_base_type(dp_tokens *tokens) {
    const dp_token name = dp_take(tokens, DP_TOKEN_NAME, "a type");
    dp_suggestion suggestion = {.word = name.text, .length = (size_t)name.length};
    for (int i = 0; i < DP_COUNT(base_types); i++)
        if (dp_spells(name, base_types[i].name)) return &base_types[i];
    for (int i = 0; i < DP_COUNT(base_types); i++)
        dp_consider_name(&suggestion, base_types[i].name);
    dp_fault(tokens, name.text, "unknown type '%.*s'%s", DP_SPELLING(name),
             dp_suggestion_text(&suggestion).text);
    return base_types;
}

static int64_t read_list_size(dp_tokens *tokens) {
    if (dp_accept(tokens, "]")) return 0;
    const dp_token token = tokens->next;
    if (strspn(token.text, DP_DIGITS) != (size_t)token.length ||
        strspn(token.text, "0") == (size_t)token.length)
        dp_unexpected(tokens, "a positive size or ']'");
    char *echo = tokens->echo;
    const dp_scalar size = dp_take_number(tokens);
    tokens->echo = echo; /* to write it without leading zeros */
    dp_echo(tokens, dp_value_text(size).text);
    dp_expect(tokens, "]");
    return size.integer;
}

static void read_alias_sets(dp_tokens *tokens) {
    do
        if (!dp_accept(tokens, "*")) dp_take(tokens, DP_TOKEN_NAME, "an alias set, such as 'a'");
    while (dp_accept(tokens, "|"));
}

/* Returns whether the tensor is written. */
static bool read_alias(dp_tokens *tokens) {
    read_alias_sets(tokens);
    const bool is_written = dp_accept(tokens, "!");
    if (dp_spells(tokens->next, "->")) {
        dp_echo(tokens, " ");
        dp_expect(tokens, "->");
        dp_echo(tokens, " ");
        read_alias_sets(tokens);
    }
    dp_expect(tokens, ")");
    return is_written;
}

static type read_suffixes(dp_tokens *tokens, const base_type *base) {
    type found = {.item_tags = base->tags};
    for (;;) {
        if (!found.is_optional && dp_accept(tokens, "?")) {
            found.is_optional = true;
        } else if (dp_accept(tokens, "[")) {
            found.size = read_list_size(tokens);
            found.list_depth++;
            found.has_optional_items |= found.is_optional;
            found.is_optional = false;
        } else if (!found.has_alias && dp_accept(tokens, "(")) {
            found.has_alias = true;
            found.is_written = read_alias(tokens);
        } else if (!found.has_alias && dp_accept(tokens, "!")) {
            found.has_alias = found.is_written = true;
        } else {
            return found;
        }
    }
}

/* The tags that a value of the type may have; none if C cannot pass it. */
static uint32_t tags_of(type its, const base_type *base) {
    const bool is_tensor = base->tags == TAG(TENSOR);
    const uint32_t tags = its.list_depth ? base->list_tags : base->tags;
    if (!tags || its.list_depth > 1) return 0;
    if (its.list_depth && !is_tensor && (its.has_optional_items || its.is_written)) return 0;
    return tags | (its.is_optional ? TAG(ABSENT) : 0);
}

static dp_parameter read_type(dp_tokens *tokens, dp_arena *arena, type *its) {
    const char *echo = tokens->echo;
    const base_type *base = read_base_type(tokens);
    *its = read_suffixes(tokens, base);
    const char *text =
        dp_or_stop(tokens, dp_arena_text(arena, echo, (size_t)(tokens->echo - echo)));
    return (dp_parameter){
        .name = "",
        .type = text ? text : "",
        .tags = tags_of(*its, base),
        .repeat = base->tags == TAG(INT) ? (int32_t)dp_min_i64(its->size, DP_MAX_DIMS) : 0,
        .written = its->is_written && base->tags == TAG(TENSOR), /* a number is passed by value */
        .has_optional_items = its->has_optional_items};
}

static const char *read_name(dp_tokens *tokens, dp_arena *arena) {
    dp_echo(tokens, " ");
    const dp_token name = dp_take(tokens, DP_TOKEN_NAME, "the argument's name");
    const char *text = dp_or_stop(tokens, dp_arena_text(arena, name.text, (size_t)name.length));
    return text ? text : "";
}

/* Each of the next six gives DP_DEFAULT for what is not a value of the type. */

static dp_value read_string(dp_tokens *tokens, dp_arena *arena) {
    static const char escapes[] = "abfnrtv", meanings[] = "\a\b\f\n\r\t\v";
    const dp_token quoted = dp_take(tokens, DP_TOKEN_STRING, "a string");
    char *text = dp_or_stop(tokens, dp_arena_alloc(arena, (size_t)quoted.length));
    if (!text) return DP_DEFAULT;
    char *to = text;
    for (const char *from = quoted.text + 1; from < quoted.text + quoted.length - 1; from++) {
        const char *escape = *from == '\\' ? strchr(escapes, *++from) : NULL;
        *to++ = *(escape ? &meanings[escape - escapes] : from);
    }
    return dp_string_value(text);
}

static dp_value read_constant(dp_tokens *tokens, uint32_t tags) {
    const dp_token name = dp_take(tokens, DP_TOKEN_NAME, "a default value");
    if (dp_spells(name, "None")) return DP_ABSENT;
    if (tags == DP_SCALAR_TAGS) tags = TAG(BOOL);
    for (int i = 0; i < DP_COUNT(constants); i++)
        if (DP_TAG_BIT(constants[i].tag) == tags && dp_spells(name, constants[i].name))
            return dp_tagged(constants[i].tag, constants[i].value);
    for (dp_dtype dtype = DP_BOOL; dp_is_dtype(dtype); dtype++)
        if (dp_spells(name, dp_dtype_name(dtype))) return dp_dtype_value(dtype);
    return DP_DEFAULT;
}

/* Without an index it is the calling thread's current device, which is held as -1. */
static dp_value device_named(const char *name) {
    const size_t length = strcspn(name, ":");
    const char *index = name + length + (name[length] == ':');
    const size_t digits = strspn(index, DP_DIGITS);
    if (name[length] && (!digits || digits > (*index == '0' ? 1 : 3) || index[digits]))
        return DP_DEFAULT;
    for (dp_device device = dp_cpu(); device.type <= DP_PRIVATE_USE_1; device.type++) {
        const dp_text known = dp_device_text(device);
        if (strcspn(known.text, ":") != length || strncmp(known.text, name, length) != 0) continue;
        device.index = digits ? (int32_t)strtol(index, NULL, 10) : -1;
        return dp_device_value(device);
    }
    return DP_DEFAULT;
}

static dp_value member_numbered(int64_t number, uint32_t tags) {
    if (tags == TAG(DTYPE))
        return number >= 0 && number < DP_COUNT(numbered_dtypes) && numbered_dtypes[number]
                   ? dp_dtype_value(numbered_dtypes[number])
                   : DP_DEFAULT;
    if (tags == TAG(LAYOUT))
        return number == 0 || number == 1 ? dp_layout_value(number ? DP_SPARSE_COO : DP_STRIDED)
                                          : DP_DEFAULT;
    return number >= 0 && number <= DP_CHANNELS_LAST_3D - DP_CONTIGUOUS_FORMAT
               ? dp_memory_format_value((dp_memory_format)(DP_CONTIGUOUS_FORMAT + number))
               : DP_DEFAULT;
}

static dp_value read_item(dp_tokens *tokens, dp_arena *arena, uint32_t tags) {
    dp_value item;
    const bool is_negative = dp_accept(tokens, "-");
    if (is_negative || tokens->next.kind == DP_TOKEN_NUMBER) {
        item = dp_take_number(tokens);
        if (is_negative)
            item = item.tag == DP_TAG_INT ? dp_int(-item.integer) : dp_float(-item.real);
        if (tags == TAG(FLOAT)) item = dp_float(dp_as_double(item));
        if (item.tag == DP_TAG_INT && tags & (TAG(DTYPE) | TAG(LAYOUT) | TAG(MEMORY_FORMAT)))
            item = member_numbered(item.integer, tags);
    } else {
        item = tokens->next.kind == DP_TOKEN_STRING ? read_string(tokens, arena)
                                                    : read_constant(tokens, tags);
        if (item.tag == DP_TAG_STRING && tags == TAG(DEVICE)) item = device_named(item.string);
    }
    return DP_TAG_BIT(item.tag) & (tags | TAG(ABSENT)) ? item : DP_DEFAULT;
}

static dp_value read_list(dp_tokens *tokens, dp_arena *arena, uint32_t item_tags) {
    size_t room = 1;
    for (const char *at = tokens->next.text; *at && *at != ']'; at++) room += *at == ',';
    dp_value *scalars = dp_or_stop(tokens, dp_arena_alloc(arena, room * sizeof *scalars));
    int64_t *ints = dp_or_stop(tokens, dp_arena_alloc(arena, room * sizeof *ints));
    int count = 0;
    bool fits = true;
    for (; dp_has_item(tokens, count, "]"); count++) {
        const dp_value item = read_item(tokens, arena, item_tags);
        fits = fits && scalars && ints && DP_TAG_BIT(item.tag) & item_tags & DP_SCALAR_TAGS;
        if (!fits) continue;
        scalars[count] = item;
        ints[count] = item.integer;
    }
    if (!fits) return DP_DEFAULT;
    if (item_tags == TAG(TENSOR)) return dp_tensor_list(NULL, 0);
    return item_tags & TAG(FLOAT) ? dp_scalar_list(scalars, count) : dp_int_list(ints, count);
}

/* The default of `float[2] x=0.5` is a list of two. */
static dp_value repeat_item(dp_tokens *tokens, dp_arena *arena, dp_scalar item, type its) {
    dp_value *scalars = dp_or_stop(tokens, dp_arena_alloc(arena, DP_MAX_DIMS * sizeof *scalars));
    int64_t *ints = dp_or_stop(tokens, dp_arena_alloc(arena, DP_MAX_DIMS * sizeof *ints));
    if (!scalars || !ints) return DP_DEFAULT;
    const int count = (int)dp_min_i64(its.size, DP_MAX_DIMS);
    for (int i = 0; i < count; i++) {
        scalars[i] = item;
        ints[i] = item.integer;
    }
    return its.item_tags & TAG(FLOAT) ? dp_scalar_list(scalars, count) : dp_int_list(ints, count);
}

static void read_default(dp_tokens *tokens, dp_arena *arena, dp_parameter *argument, type its) {
    const char *start = tokens->next.text, *echo = tokens->echo;
    dp_value value = dp_accept(tokens, "[") ? read_list(tokens, arena, its.item_tags)
                                            : read_item(tokens, arena, its.item_tags);
    if (its.size && DP_TAG_BIT(value.tag) & DP_SCALAR_TAGS)
        value = repeat_item(tokens, arena, value, its);
    if (!(DP_TAG_BIT(value.tag) & argument->tags))
        dp_fault(tokens, start, "%.100s is of type %.100s, so cannot default to %.100s",
                 argument->name, argument->type, echo);
    argument->has_default = true;
    argument->default_value = value;
}

dp_parameter dp_read_argument(dp_tokens *tokens, dp_arena *arena) {
    const char *start = tokens->next.text;
    type its;
    dp_parameter argument = read_type(tokens, arena, &its);
    argument.name = read_name(tokens, arena);
    if (!argument.tags)
        dp_fault(tokens, start, "an argument cannot be of type %.100s", argument.type);
    if (its.size > DP_MAX_DIMS)
        dp_fault(tokens, start, "a list's stated size is at most %d", DP_MAX_DIMS);
    if (dp_accept(tokens, "=")) read_default(tokens, arena, &argument, its);
    return argument;
}

dp_parameter dp_read_result(dp_tokens *tokens, dp_arena *arena) {
    const char *start = tokens->next.text;
    type its;
    dp_parameter result = read_type(tokens, arena, &its);
    if (tokens->next.kind == DP_TOKEN_NAME) result.name = read_name(tokens, arena);
    const bool is_ownerless = result.tags & (TAG(STRING) | TAG(SCALARS) | TAG(GENERATOR));
    if (!result.tags || is_ownerless ||
        (its.list_depth && (its.is_optional || its.has_optional_items)))
        dp_fault(tokens, start, "a result cannot be of type %.100s", result.type);
    if (result.written && !strchr(result.type, '('))
        dp_fault(tokens, start,
                 "this does not say which argument it is; declare both as Tensor(a!)");
    return result;
}
