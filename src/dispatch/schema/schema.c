/* ATen's schema language. The generator reads the same, and tests/codegen/schemas.txt holds both to
 * it.
 *
 * Tokens are echoed as they are taken, with regular spacing, which gives the schema's canonical
 * text. Two schemas are the same if those are. */
#include "dispatch/schema/schema.h"

#include "base/error.h"
#include "base/hooks.h"
#include "dispatch/library.h"
#include "dispatch/schema/parameter.h"
#include <libdispatch/kernel/node.h>
#include <libdispatch/kernel/registry.h>

enum { MOST_BYTES = 1 << 16 };

typedef struct parser {
    dp_tokens tokens;
    dp_arena *arena;
    dp_op *op;
    const char *start; /* of the name */
} parser;

/* Returns whether it is the name of an in-place variant. */
static bool read_name(parser *reader, const char *namespace) {
    dp_tokens *tokens = &reader->tokens;
    char *echo = tokens->echo;
    dp_token name = dp_take(tokens, DP_TOKEN_NAME, "the operator's name");
    if (dp_accept(tokens, "::")) {
        name = dp_take(tokens, DP_TOKEN_NAME, "the operator's name");
    } else if (namespace) {
        tokens->echo =
            mempcpy(stpcpy(stpcpy(echo, namespace), "::"), name.text, (size_t)name.length);
    } else {
        dp_fault(tokens, name.text, "the name needs a namespace, as in 'my::%.*s'",
                 DP_SPELLING(name));
    }
    if (dp_accept(tokens, ".")) dp_take(tokens, DP_TOKEN_NAME, "the overload's name");
    reader->op->name =
        dp_or_stop(tokens, dp_arena_text(reader->arena, echo, (size_t)(tokens->echo - echo)));
    const char *end = name.text + name.length;
    return name.length > 0 && end[-1] == '_' && (name.length == 1 || end[-2] != '_');
}

static void check_distinct(dp_tokens *tokens, const char *where, const char *what,
                           const dp_parameter *list, int last) {
    for (int i = 0; i < last && *list[last].name; i++)
        if (strcmp(list[i].name, list[last].name) == 0)
            dp_fault(tokens, where, "a second %s is named '%.100s'", what, list[last].name);
}

static void read_arguments(parser *reader, dp_parameter *arguments) {
    dp_tokens *tokens = &reader->tokens;
    const char *star = NULL;
    int count = 0;
    for (int items = 0; dp_has_item(tokens, items, ")"); items++) {
        const char *start = tokens->next.text;
        if (items > 0) dp_echo(tokens, " ");
        if (dp_accept(tokens, "*")) {
            if (star) dp_fault(tokens, start, "'*' is given twice");
            star = start;
        } else if (count == DP_MAX_ARGUMENTS) {
            dp_fault(tokens, reader->start, "an operator takes at most %d arguments", count);
        } else {
            arguments[count] = dp_read_argument(tokens, reader->arena);
            arguments[count].keyword = star != NULL;
            check_distinct(tokens, start, "argument", arguments, count++);
        }
    }
    if (star && !(count && arguments[count - 1].keyword))
        dp_fault(tokens, star, "an argument must follow '*'");
    reader->op->argument_count = count;
}

static void add_result(parser *reader, dp_parameter *results) {
    dp_tokens *tokens = &reader->tokens;
    dp_op *op = reader->op;
    const char *start = tokens->next.text;
    if (op->result_count == DP_MAX_RESULTS) {
        dp_fault(tokens, reader->start, "an operator has at most %d results", DP_MAX_RESULTS);
        return;
    }
    const dp_parameter result = results[op->result_count] = dp_read_result(tokens, reader->arena);
    check_distinct(tokens, start, "result", results, op->result_count++);
    bool is_argument = false;
    for (int i = 0; i < op->argument_count; i++)
        is_argument |= strcmp(op->arguments[i].type, result.type) == 0;
    if (result.written && !is_argument)
        dp_fault(tokens, start, "no argument is of type %.100s", result.type);
}

static void read_results(parser *reader, dp_parameter *results) {
    dp_tokens *tokens = &reader->tokens;
    char *echo = tokens->echo;
    if (!dp_accept(tokens, "(")) {
        add_result(reader, results);
        return;
    }
    while (dp_has_item(tokens, reader->op->result_count, ")")) {
        if (reader->op->result_count > 0) dp_echo(tokens, " ");
        add_result(reader, results);
    }
    if (tokens->fault || reader->op->result_count != 1) return;
    tokens->echo[-1] = '\0'; /* one result is written without its parentheses */
    memmove(echo, echo + 1, strlen(echo));
}

static bool writes(const dp_op *op, bool only_outs) {
    for (int i = 0; i < op->argument_count; i++)
        if (op->arguments[i].written && (op->arguments[i].keyword || !only_outs)) return true;
    return false;
}

static void read_schema(parser *reader, const char *namespace) {
    dp_tokens *tokens = &reader->tokens;
    const size_t bytes = (DP_MAX_ARGUMENTS + DP_MAX_RESULTS) * sizeof(dp_parameter);
    dp_parameter *parameters = dp_or_stop(tokens, dp_arena_alloc(reader->arena, bytes));
    if (!parameters) return;
    reader->start = tokens->next.text;
    const bool is_in_place = read_name(reader, namespace);
    dp_expect(tokens, "(");
    reader->op->arguments = parameters;
    read_arguments(reader, parameters);
    dp_echo(tokens, " ");
    dp_expect(tokens, "->");
    dp_echo(tokens, " ");
    reader->op->results = parameters + DP_MAX_ARGUMENTS;
    read_results(reader, parameters + DP_MAX_ARGUMENTS);
    if (tokens->next.kind != DP_TOKEN_END) dp_unexpected(tokens, "the end of the schema");
    if (is_in_place && !writes(reader->op, false))
        dp_fault(tokens, reader->start,
                 "a name that ends in '_' works in place; declare its target as Tensor(a!)");
}

static void complete(dp_definition *made) {
    const bool has_outs = writes(&made->op, true);
    made->autograd =
        (dp_kernel){.name = "no_derivative",
                    .key = DP_KEY_AUTOGRAD,
                    .boxed = has_outs ? dp_hooks.autograd_out : dp_hooks.autograd_missing,
                    .precedence = has_outs ? DP_PRECEDENCE_OWN : DP_PRECEDENCE_NOT_IMPLEMENTED};
    made->op.table = &dp_unresolved_table;
    made->op.doc = "";
    made->op.kernels = &made->autograd;
    made->op.kernel_count = 1;
    made->op.library = &made->library;
    made->ops[0] = &made->op;
    made->library = (dp_library){.abi_version = DP_ABI_VERSION, .ops = made->ops, .op_count = 1};
}

dp_definition *dp_parse_schema(const char *text, const char *namespace, int *column) {
    *column = 0;
    const size_t length = strnlen(text, MOST_BYTES + 1);
    if (length > MOST_BYTES)
        return DP_FAIL_NULL(DP_ERROR_ARGUMENT, "the schema is over %d bytes", MOST_BYTES);
    DP_ARENA(arena);
    dp_definition *made = dp_arena_alloc(&arena, sizeof *made);
    /* No token brings more spaces than it has characters. */
    char *canonical =
        dp_arena_alloc(&arena, (namespace ? strlen(namespace) : 0) + sizeof "::  " + 2 * length);
    if (!made || !canonical) return NULL;

    parser reader = {.tokens = dp_tokens_of(text, canonical), .arena = &arena, .op = &made->op};
    read_schema(&reader, namespace);
    if (reader.tokens.fault) {
        for (; text < reader.tokens.fault; text++) *column += (*text & 0xc0) != 0x80;
        return NULL;
    }
    made->op.schema = canonical;
    complete(made);
    made->arena = arena;
    arena.newest = NULL;
    return made;
}

dp_status dp_register_definition(dp_definition *definition) {
    const char *name = definition->op.name;
    dp_status status;
    /* A later release may have an operator of any name there. */
    if (dp_is_built_in_name(name) && !dp_op_named(name))
        status =
            DP_FAIL(DP_ERROR_ARGUMENT,
                    "%.200s cannot be defined: its namespace is the built-in operators'", name);
    else status = dp_register_library(&definition->library);
    if (status != DP_OK) dp_arena_free(&definition->arena);
    return status;
}

const dp_op *dp_define(const char *schema) {
    if (!schema) return DP_FAIL_NULL_IN(__func__, DP_ERROR_ARGUMENT, "schema is NULL");
    int column;
    dp_definition *made = dp_parse_schema(schema, NULL, &column);
    if (!made && dp_error_code() == DP_ERROR_ARGUMENT)
        dp_set_error(DP_ERROR_ARGUMENT, "column %d: %s", column + 1, dp_error_message());
    return dp_result_from(__func__,
                          made && dp_register_definition(made) == DP_OK ? &made->op : NULL);
}
