/* The tokens of a schema.
 *
 * The first fault sets the error, and from then on the text seems to have ended. So a parser checks
 * for failure once, when it has finished. */
#ifndef DP_DISPATCH_SCHEMA_TOKENS_H
#define DP_DISPATCH_SCHEMA_TOKENS_H

#include <libdispatch/kernel/error.h>

/* Spelt out, since <ctype.h> follows the host's locale. */
#define DP_DIGITS "0123456789"
#define DP_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_"

typedef enum dp_token_kind {
    DP_TOKEN_END,
    DP_TOKEN_NAME,
    DP_TOKEN_NUMBER,
    DP_TOKEN_STRING,
    DP_TOKEN_SYMBOL,
} dp_token_kind;

typedef struct dp_token {
    dp_token_kind kind;
    int length;
    const char *text;
} dp_token;

/* Two arguments, for "%.*s". */
#define DP_SPELLING(token) (int)dp_min_i64((token).length, 100), (token).text

typedef struct dp_tokens {
    dp_token next;
    int count;
    const char *fault; /* where the first is */
    char *echo;        /* each token that is taken is copied here, and the text kept terminated */
} dp_tokens;

dp_tokens dp_tokens_of(const char *text, char *echo);

bool dp_spells(dp_token token, const char *text);

/* Takes the next token if it spells `text`. */
bool dp_accept(dp_tokens *tokens, const char *text);
void dp_expect(dp_tokens *tokens, const char *text);

/* Takes a token of some kind. `wanted` describes it, for the error. */
dp_token dp_take(dp_tokens *tokens, dp_token_kind kind, const char *wanted);

/* An int or a float, without a sign. */
dp_scalar dp_take_number(dp_tokens *tokens);

/* Whether a list that has had `count` items has another. Takes the comma, or else `closer`. */
bool dp_has_item(dp_tokens *tokens, int count, const char *closer);

void dp_echo(dp_tokens *tokens, const char *text);

__attribute__((format(printf, 3, 4))) void dp_fault(dp_tokens *tokens, const char *where,
                                                    const char *format, ...);
void dp_unexpected(dp_tokens *tokens, const char *wanted);

/* Passes on the result of an allocation, and stops at a NULL. */
void *dp_or_stop(dp_tokens *tokens, void *allocated);

#endif
