/* The sizes and strides that a graph states for its values: numbers, or formulas over symbols. */
#include "program/pt2/reader.h"

#include "base/error.h"
#include <inttypes.h>

/* Many nodes may refer to one formula, so a longer one counts as not understood. */
enum { LONGEST_FORMULA = 1024 };

/* The symbols of one formula. */
typedef struct symbol_finder {
    dp_reader *reader;
    char latest[32];
} symbol_finder;

static int find_symbol(void *context, const char *name, size_t length) {
    symbol_finder *finder = context;
    dp_reader *reader = finder->reader;
    if (length >= sizeof finder->latest) return -1;
    snprintf(finder->latest, sizeof finder->latest, "%.*s", (int)length, name);
    const int known = dp_number_of(reader->symbols, finder->latest);
    if (known >= 0) return known;
    return dp_set_number(reader->symbols, finder->latest, reader->model->variable_count) == DP_OK
               ? reader->model->variable_count++
               : -1;
}

static dp_status read_formula(dp_expression *formula, symbol_finder *finder, dp_arena *arena,
                              const json_t *symbolic) {
    const json_t *number = json_object_get(symbolic, "as_int");
    char digits[24];
    snprintf(digits, sizeof digits, "%lld", json_integer_value(number));
    const char *text =
        number ? digits : dp_text_field(dp_field(symbolic, "as_expr", JSON_OBJECT), "expr_str");
    DP_TRY(dp_status_of(text));
    if (strnlen(text, LONGEST_FORMULA) == LONGEST_FORMULA) text = "";
    return dp_parse_expression(formula, arena, text, (dp_variable_finder){find_symbol, finder});
}

/* The formula's value where its one symbol has this one. */
static dp_scalar value_at(dp_expression formula, int64_t symbol) {
    dp_term terms[8];
    if (formula.count > DP_COUNT(terms)) return DP_ABSENT;
    for (int i = 0; i < formula.count; i++)
        terms[i] = formula.terms[i].variable < 0
                       ? formula.terms[i]
                       : (dp_term){.variable = -1, .number = dp_int(symbol)};
    return dp_evaluate((dp_expression){terms, formula.count}, NULL);
}

/* An input's size is a symbol, or is derived from one by a positive factor and an offset. A guard
 * states any other relation. */
static bool is_linear(dp_expression formula, dp_dimension *dimension) {
    int uses = 0, symbol = -1;
    for (int i = 0; i < formula.count; i++) {
        const dp_term *term = &formula.terms[i];
        if (term->function && term->function != DP_PY_POS && term->function != DP_PY_NEG &&
            term->function != DP_PY_ADD && term->function != DP_PY_MUL)
            return false;
        if (term->variable >= 0) uses++, symbol = term->variable;
    }
    const dp_scalar ends[] = {value_at(formula, 1), value_at(formula, 0)},
                    scale = dp_compute(DP_PY_SUB, ends);
    if (uses != 1 || scale.tag != DP_TAG_INT || scale.integer < 1) return false;
    dimension->symbol = symbol;
    dimension->scale = scale.integer;
    dimension->offset = ends[1].integer;
    return true;
}

/* As in PyTorch, a least size of 2 is not enforced: the export assumes it of every size. */
static void read_bounds(dp_dimension *dimension, dp_expression formula, const json_t *range,
                        bool is_size) {
    const json_t *least = json_object_get(range, "min_val"),
                 *most = json_object_get(range, "max_val");
    const dp_scalar low =
        json_is_integer(least) ? value_at(formula, json_integer_value(least)) : DP_ABSENT;
    const dp_scalar high =
        json_is_integer(most) ? value_at(formula, json_integer_value(most)) : DP_ABSENT;
    if (low.tag == DP_TAG_INT && (low.integer > 2 || !is_size)) dimension->least = low.integer;
    if (high.tag == DP_TAG_INT && high.integer < INT64_MAX - 1) dimension->most = high.integer;
}

/* Such as "3", "8 <= 4*s0 <= 64", or "*" for a size that is none of those. */
static dp_text text_of(const dp_dimension *dimension, const char *symbol) {
    dp_text words = {""};
#define APPEND(...) dp_append(words.text, sizeof words.text, __VA_ARGS__)
    if (dimension->symbol < 0) {
        if (dimension->least == dimension->most) APPEND("%" PRId64, dimension->least);
        else APPEND("*");
        return words;
    }
    if (dimension->least > INT64_MIN) APPEND("%" PRId64 " <= ", dimension->least);
    if (dimension->scale != 1) APPEND("%" PRId64 "*", dimension->scale);
    APPEND("%s", symbol);
    if (dimension->offset) APPEND("%+" PRId64, dimension->offset);
    if (dimension->most < INT64_MAX) APPEND(" <= %" PRId64, dimension->most);
#undef APPEND
    return words;
}

static dp_status read_dimension(dp_reader *reader, dp_dimension *dimension, const json_t *symbolic,
                                bool is_size) {
    DP_ARENA(scratch);
    symbol_finder finder = {.reader = reader};
    dp_expression formula;
    DP_TRY(read_formula(&formula, &finder, &scratch, symbolic));
    const json_t *number = json_object_get(symbolic, "as_int");
    if (number) dimension->least = dimension->most = json_integer_value(number);
    else if (is_linear(formula, dimension))
        read_bounds(
            dimension, formula,
            json_object_get(json_object_get(reader->document, "range_constraints"), finder.latest),
            is_size);
    return dp_status_of(dimension->text =
                            dp_keep_text(reader->model, text_of(dimension, finder.latest).text));
}

static int64_t example_of(const json_t *symbolic) {
    const json_t *hint = json_object_get(json_object_get(symbolic, "as_expr"), "hint");
    const json_t *number = json_object_get(hint ? hint : symbolic, "as_int");
    return number ? json_integer_value(number) : -1;
}

static const json_t *meta_of(const dp_graph_reader *scope, const char *name) {
    return dp_field(dp_field(scope->graph, "tensor_values", JSON_OBJECT), name, JSON_OBJECT);
}

static dp_status describe_tensor(const dp_graph_reader *scope, dp_program_value *described,
                                 dp_dimension *dimensions, const char *name) {
    dp_model *model = scope->reader->model;
    const json_t *meta = meta_of(scope, name), *sizes = dp_field(meta, "sizes", JSON_ARRAY);
    DP_TRY(dp_status_of(sizes));
    DP_TRY(dp_read_dtype(&described->dtype, dp_field(meta, "dtype", JSON_INTEGER)));
    const int ndim = (int)json_array_size(sizes);
    if (ndim > DP_MAX_DIMS)
        return DP_FAIL(DP_ERROR_UNSUPPORTED, "it has %d dimensions, and the most is %d", ndim,
                       DP_MAX_DIMS);
    int64_t *numbers;
    DP_TRY(DP_NEW_ITEMS(&model->arena, numbers, 2 * ndim));
    described->sizes = dp_int_list(numbers, ndim);
    described->example_sizes = dp_int_list(numbers + ndim, ndim);
    char shape[256] = "[";
    for (int dim = 0; dim < ndim; dim++) {
        const json_t *size = json_array_get(sizes, (size_t)dim);
        dp_dimension *dimension = &dimensions[dim];
        DP_TRY(read_dimension(scope->reader, dimension, size, true));
        numbers[dim] = dimension->least == dimension->most ? dimension->least : -1;
        numbers[ndim + dim] = example_of(size);
        dp_append(shape, sizeof shape, "%s%s", dim ? ", " : "", dimension->text);
    }
    dp_append(shape, sizeof shape, "]");
    return dp_status_of(described->shape = dp_keep_text(model, shape));
}

dp_status dp_describe_value(const dp_graph_reader *scope, dp_program_value *described,
                            dp_dimension *dimensions, const json_t *argument) {
    *described = (dp_program_value){
        .sizes = dp_int_list(NULL, 0), .example_sizes = dp_int_list(NULL, 0), .shape = "[]"};
    for (int dim = 0; dim < DP_MAX_DIMS; dim++)
        dimensions[dim] = (dp_dimension){
            .symbol = -1, .scale = 1, .least = INT64_MIN, .most = INT64_MAX, .text = "*"};
    dp_variant value;
    DP_TRY(dp_read_variant(&value, argument));
    const char *name = dp_name_in(argument);
    if (name && dp_is_kind(value, "as_tensor"))
        return describe_tensor(scope, described, dimensions, name);
    if (dp_is_kind(value, "as_int") || dp_is_kind(value, "as_sym_int")) described->dtype = DP_I64;
    else if (dp_is_kind(value, "as_float") || dp_is_kind(value, "as_sym_float"))
        described->dtype = DP_F64;
    else if (dp_is_kind(value, "as_bool") || dp_is_kind(value, "as_sym_bool"))
        described->dtype = DP_BOOL;
    else if (!dp_is_kind(value, "as_none"))
        return DP_FAIL(DP_ERROR_UNSUPPORTED,
                       "it is of the kind " DP_QUOTED ", and not a tensor, a number or None",
                       value.kind);
    const json_t *symbolic =
        name && described->dtype == DP_I64
            ? json_object_get(json_object_get(scope->graph, "sym_int_values"), name)
            : NULL;
    described->is_number = described->dtype != DP_ANY_DTYPE;
    if (!symbolic) return DP_OK;
    described->example = example_of(symbolic);
    return read_dimension(scope->reader, &dimensions[0], symbolic, false);
}

dp_status dp_read_exported_layout(const dp_graph_reader *scope, const dp_exported_layout **layout,
                                  const char *name) {
    const json_t *meta = meta_of(scope, name), *strides = dp_field(meta, "strides", JSON_ARRAY);
    DP_TRY(dp_status_of(strides));
    const size_t ndim = json_array_size(strides);
    if (ndim > DP_MAX_DIMS)
        return DP_FAIL(DP_ERROR_UNSUPPORTED, "it has %zu dimensions, and the most is %d", ndim,
                       DP_MAX_DIMS);
    dp_exported_layout *made =
        dp_arena_alloc(dp_arena_of(scope), sizeof *made + (ndim + 1) * sizeof(dp_expression));
    DP_TRY(dp_status_of(*layout = made));
    made->ndim = (int)ndim;
    symbol_finder finder = {.reader = scope->reader};
    for (size_t i = 0; i <= ndim; i++)
        DP_TRY(read_formula(&made->numbers[i], &finder, dp_arena_of(scope),
                            i < ndim ? json_array_get(strides, i)
                                     : dp_field(meta, "storage_offset", JSON_OBJECT)));
    return DP_OK;
}
