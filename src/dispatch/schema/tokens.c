#include "dispatch/schema/tokens.h"

#include "base/error.h"
#include "base/locale.h"
#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SPACES " \t\n\v\f\r"
#define NO_BREAK_SPACE "\xc2\xa0" /* which comes with text from a web page */

enum { MOST_TOKENS = 1000 };

static void stop(dp_tokens *tokens, const char *where) {
    tokens->fault = where;
    tokens->next = (dp_token){DP_TOKEN_END, 0, where};
}

void dp_fault(dp_tokens *tokens, const char *where, const char *format, ...) {
    if (tokens->fault) return;
    va_list arguments;
    va_start(arguments, format);
    dp_set_error_v(DP_ERROR_ARGUMENT, format, arguments);
    va_end(arguments);
    stop(tokens, where);
}

void *dp_or_stop(dp_tokens *tokens, void *allocated) {
    if (!allocated) stop(tokens, tokens->next.text);
    return allocated;
}

void dp_unexpected(dp_tokens *tokens, const char *wanted) {
    const dp_token found = tokens->next;
    if (found.kind == DP_TOKEN_END)
        dp_fault(tokens, found.text, "expected %s, but the schema ends", wanted);
    else dp_fault(tokens, found.text, "expected %s, but found '%.*s'", wanted, DP_SPELLING(found));
}

/* Each of these gives the length of such a token at `text`, or 0. */

static size_t measure_name(const char *text) {
    return strchr(DP_LETTERS, *text) ? strspn(text, DP_LETTERS DP_DIGITS) : 0;
}

static size_t measure_number(const char *text) {
    size_t length = strspn(text, DP_DIGITS);
    const size_t fraction = text[length] == '.' ? strspn(text + length + 1, DP_DIGITS) : 0;
    if (length + fraction == 0) return 0;
    length += (text[length] == '.') + fraction;
    if (text[length] != 'e' && text[length] != 'E') return length;
    const size_t before_exponent =
        length + 1 + (text[length + 1] == '-' || text[length + 1] == '+');
    const size_t exponent = strspn(text + before_exponent, DP_DIGITS);
    return exponent ? before_exponent + exponent : length;
}

static size_t measure_string(const char *text) {
    if (*text != '"' && *text != '\'') return 0;
    for (size_t at = 1; text[at]; at += text[at] == '\\' && text[at + 1] ? 2 : 1)
        if (text[at] == *text) return at + 1;
    return 0;
}

static size_t measure_symbol(const char *text) {
    if (strncmp(text, "->", 2) == 0 || strncmp(text, "::", 2) == 0) return 2;
    return strchr("-+*/()[],.?!=|<>", *text) != NULL;
}

/* With its code point, since it may not show. */
static void reject_character(dp_tokens *tokens, const char *text) {
    int length = 1;
    while ((text[length] & 0xc0) == 0x80 && length < 4) length++; /* the rest of its UTF-8 */
    unsigned code = (uint8_t)*text & (length == 1 ? 0xff : 0x7f >> length);
    for (int i = 1; i < length; i++) code = code << 6 | (text[i] & 0x3f);
    if (*text == '"' || *text == '\'') dp_fault(tokens, text, "unclosed string");
    else
        dp_fault(tokens, text, "unexpected character '%.*s' (U+%04X) in the schema", length, text,
                 code);
}

static void scan(dp_tokens *tokens, const char *after) {
    static size_t (*const measures[])(const char *) = {
        [DP_TOKEN_NAME] = measure_name,
        [DP_TOKEN_NUMBER] = measure_number,
        [DP_TOKEN_STRING] = measure_string,
        [DP_TOKEN_SYMBOL] = measure_symbol,
    };
    const char *text = after + strspn(after, SPACES);
    while (strncmp(text, NO_BREAK_SPACE, 2) == 0) text += 2 + strspn(text + 2, SPACES);
    tokens->next = (dp_token){DP_TOKEN_END, 0, after};
    if (!*text) return;
    for (dp_token_kind kind = DP_TOKEN_NAME; kind <= DP_TOKEN_SYMBOL && !tokens->next.length;
         kind++)
        tokens->next = (dp_token){kind, (int)measures[kind](text), text};
    if (!tokens->next.length) reject_character(tokens, text);
    else if (++tokens->count > MOST_TOKENS)
        dp_fault(tokens, text, "the schema has more than %d tokens", MOST_TOKENS);
}

// NOLINTNEXTLINE(readability-non-const-parameter): it is written through the result
dp_tokens dp_tokens_of(const char *text, char *echo) {
    dp_tokens tokens = {.echo = echo};
    scan(&tokens, text);
    return tokens;
}

void dp_echo(dp_tokens *tokens, const char *text) {
    if (!tokens->fault) tokens->echo = stpcpy(tokens->echo, text);
}

dp_token dp_take(dp_tokens *tokens, dp_token_kind kind, const char *wanted) {
    if (tokens->next.kind != kind) dp_unexpected(tokens, wanted);
    const dp_token token = tokens->next;
    if (tokens->fault) return token;
    tokens->echo = mempcpy(tokens->echo, token.text, (size_t)token.length);
    *tokens->echo = '\0';
    scan(tokens, token.text + token.length);
    return token;
}

bool dp_spells(dp_token token, const char *text) {
    return strlen(text) == (size_t)token.length &&
           memcmp(token.text, text, (size_t)token.length) == 0;
}

bool dp_accept(dp_tokens *tokens, const char *text) {
    if (!dp_spells(tokens->next, text)) return false;
    dp_take(tokens, tokens->next.kind, text);
    return true;
}

void dp_expect(dp_tokens *tokens, const char *text) {
    char wanted[8];
    snprintf(wanted, sizeof wanted, "'%s'", text);
    if (!dp_accept(tokens, text)) dp_unexpected(tokens, wanted);
}

bool dp_has_item(dp_tokens *tokens, int count, const char *closer) {
    if (dp_accept(tokens, closer)) return false;
    char wanted[16];
    snprintf(wanted, sizeof wanted, "',' or '%s'", closer);
    if (count > 0 && !dp_accept(tokens, ",")) dp_unexpected(tokens, wanted);
    return !tokens->fault;
}

static double read_real(const char *text) {
    DP_IN_C_LOCALE;
    return strtod(text, NULL);
}

dp_scalar dp_take_number(dp_tokens *tokens) {
    const dp_token token = dp_take(tokens, DP_TOKEN_NUMBER, "a number");
    if (tokens->fault) return dp_int(0);
    errno = 0;
    const bool is_int = strspn(token.text, DP_DIGITS) == (size_t)token.length;
    const dp_scalar number =
        is_int ? dp_int(strtoll(token.text, NULL, 10)) : dp_float(read_real(token.text));
    if (is_int ? errno == ERANGE : isinf(number.real))
        dp_fault(tokens, token.text, "this number does not fit in 64 bits");
    return number;
}
