#include "program/expression.h"

#include "base/locale.h"
#include <errno.h>
#include <libdispatch/kernel/compiler.h>
#include <stdlib.h>
#include <string.h>

enum { DEEPEST = 32, LONGEST = 1 << 16, MOST_PENDING = 2 * DEEPEST };

#define DIGITS "0123456789"
#define NAME_CHARACTERS DIGITS "_.abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

/* Its functions return false for what they do not understand. */
typedef struct parser {
    const char *rest;
    dp_variable_finder variables;
    dp_term *terms; /* with room for one for each character */
    int count, depth, pending;
} parser;

enum { OR = 1, AND, NOT, COMPARISON, BIT_OR, BIT_XOR, BIT_AND, SHIFT, SUM, PRODUCT, SIGN, POWER };

/* A spelling comes before any that it starts with. */
static const struct infix {
    const char *spelling;
    int precedence;
    dp_arithmetic function;
} infixes[] = {
    {"or ", OR, DP_PY_OR},         {"and ", AND, DP_PY_AND},     {"<<", SHIFT, DP_PY_LSHIFT},
    {">>", SHIFT, DP_PY_RSHIFT},   {"==", COMPARISON, DP_PY_EQ}, {"!=", COMPARISON, DP_PY_NE},
    {"<=", COMPARISON, DP_PY_LE},  {">=", COMPARISON, DP_PY_GE}, {"<", COMPARISON, DP_PY_LT},
    {">", COMPARISON, DP_PY_GT},   {"|", BIT_OR, DP_PY_OR},      {"^", BIT_XOR, DP_PY_XOR},
    {"&", BIT_AND, DP_PY_AND},     {"+", SUM, DP_PY_ADD},        {"-", SUM, DP_PY_SUB},
    {"**", POWER, DP_PY_POW},      {"*", PRODUCT, DP_PY_MUL},    {"//", PRODUCT, DP_PY_FLOORDIV},
    {"/", PRODUCT, DP_PY_TRUEDIV}, {"%", PRODUCT, DP_PY_MOD},
};

static bool is_next(parser *p, const char *word) {
    p->rest += strspn(p->rest, " ");
    return strncmp(p->rest, word, strlen(word)) == 0;
}

static bool take(parser *p, const char *word) {
    if (!is_next(p, word)) return false;
    p->rest += strlen(word);
    return true;
}

static bool emit(parser *p, dp_term term) {
    p->terms[p->count++] = term;
    p->pending += 1 - (term.function ? dp_arity(term.function) : 0);
    return p->pending <= MOST_PENDING;
}

static bool emit_function(parser *p, dp_arithmetic function) {
    return emit(p, (dp_term){.function = function, .variable = -1});
}

static bool emit_number(parser *p, dp_scalar number) {
    return emit(p, (dp_term){.variable = -1, .number = number});
}

static bool read_variable(parser *p, size_t length) {
    const int variable = length ? p->variables.find(p->variables.context, p->rest, length) : -1;
    p->rest += length;
    return variable >= 0 && emit(p, (dp_term){.variable = variable});
}

static bool read_number(parser *p) {
    DP_IN_C_LOCALE;
    const char after = p->rest[strspn(p->rest, DIGITS)];
    char *end;
    errno = 0;
    const dp_scalar number = after == '.' || after == 'e' ? dp_float(strtod(p->rest, &end))
                                                          : dp_int(strtoll(p->rest, &end, 10));
    p->rest = end;
    return errno == 0 && emit_number(p, number);
}

/* Such as L['x'][0].size()[1]. */
static size_t length_of_reference(const char *start) {
    const char *end = start + 1;
    for (;;) {
        const char *bracket = *end == '[' ? strchr(end, ']') : NULL;
        if (bracket) end = bracket + 1;
        else if (*end == '.') end += strspn(end, NAME_CHARACTERS);
        else if (end[0] == '(' && end[1] == ')') end += 2;
        else return (size_t)(end - start);
    }
}

/* Past SymPy's assumptions, such as `integer=True`, and the parenthesis after them. */
static bool skip_keywords(parser *p) {
    p->rest += strcspn(p->rest, ")");
    return take(p, ")");
}

static bool read_expression(parser *p, int least_precedence);

/* A function of two operands takes any number, as SymPy's Add does. */
static bool read_call(parser *p, size_t length) {
    const dp_arithmetic function = dp_arithmetic_named(p->rest, length);
    p->rest += length + 1;
    if (!function) return false;
    const int arity = dp_arity(function);
    int count = 0;
    do {
        if (!read_expression(p, OR) || (++count > arity && arity != 2)) return false;
        if (count >= arity && !emit_function(p, function)) return false;
    } while (take(p, ","));
    return count >= arity && take(p, ")");
}

static bool read_operand(parser *p) {
    if (take(p, "(")) return read_expression(p, OR) && take(p, ")");
    if (take(p, "-")) return read_expression(p, SIGN) && emit_function(p, DP_PY_NEG);
    if (take(p, "not ")) return read_expression(p, NOT) && emit_function(p, DP_PY_NOT);
    if (take(p, "Symbol('")) return read_variable(p, strcspn(p->rest, "'")) && skip_keywords(p);
    if (take(p, "Float('"))
        return read_operand(p) && emit_function(p, DP_PY_FLOAT) && skip_keywords(p);
    if (take(p, "True")) return emit_number(p, dp_bool(true));
    if (take(p, "False")) return emit_number(p, dp_bool(false));
    if (is_next(p, "L[")) return read_variable(p, length_of_reference(p->rest));
    if (strspn(p->rest, DIGITS)) return read_number(p);
    const size_t length = strspn(p->rest, NAME_CHARACTERS);
    return p->rest[length] == '(' ? read_call(p, length) : read_variable(p, length);
}

static const struct infix *next_infix(parser *p) {
    for (const struct infix *each = infixes; each < infixes + DP_COUNT(infixes); each++)
        if (is_next(p, each->spelling)) return each;
    return NULL;
}

static bool read_infixes(parser *p, int least_precedence) {
    int previous = 0;
    for (const struct infix *infix;
         (infix = next_infix(p)) && infix->precedence >= least_precedence;) {
        if (infix->precedence == COMPARISON && previous == COMPARISON) return false; /* a chain */
        previous = infix->precedence;
        p->rest += strlen(infix->spelling);
        if (!read_expression(p, previous == POWER ? SIGN : previous + 1) ||
            !emit_function(p, infix->function))
            return false;
    }
    return true;
}

static bool read_expression(parser *p, int least_precedence) {
    const bool is_read =
        ++p->depth <= DEEPEST && read_operand(p) && read_infixes(p, least_precedence);
    p->depth--;
    return is_read;
}

dp_status dp_parse_expression(dp_expression *expression, dp_arena *arena, const char *text,
                              dp_variable_finder variables) {
    *expression = (dp_expression){NULL, 0};
    const size_t length = strlen(text);
    if (length > LONGEST) return DP_OK;
    DP_ARENA(scratch);
    parser p = {.rest = text,
                .variables = variables,
                .terms = dp_arena_alloc(&scratch, length * sizeof(dp_term))};
    DP_TRY(dp_status_of(p.terms));
    if (!read_expression(&p, OR) || *p.rest) return DP_OK;
    dp_term *terms = dp_arena_alloc(arena, (size_t)p.count * sizeof *terms);
    DP_TRY(dp_status_of(terms));
    *expression = (dp_expression){memcpy(terms, p.terms, (size_t)p.count * sizeof *terms), p.count};
    return DP_OK;
}

dp_scalar dp_evaluate(dp_expression expression, const dp_scalar *variables) {
    dp_scalar stack[MOST_PENDING];
    stack[0] = DP_ABSENT;
    int count = 0;
    for (int i = 0; i < expression.count; i++) {
        const dp_term *term = &expression.terms[i];
        if (term->function) {
            count -= dp_arity(term->function);
            stack[count] = dp_compute(term->function, stack + count);
        } else {
            stack[count] = term->variable < 0 ? term->number : variables[term->variable];
        }
        count++;
    }
    return stack[0];
}
