/* Reading the values of the tools' environment variables. */
#ifndef DP_DEBUG_VARIABLES_H
#define DP_DEBUG_VARIABLES_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

/* NULL if it is unset, empty or 0. They name files to write, so a setuid program does not heed
 * them. */
const char *dp_getenv(const char *variable);

/* Says on the standard error that the value is ignored. */
void dp_warn_invalid_variable(const char *variable, const char *value, const char *valid);

typedef struct dp_path {
    char text[PATH_MAX]; /* empty for none */
} dp_path;

/* A relative path is kept with its folder, which the host may have left by the time it is used.
 * Both say whether there was one. */
bool dp_read_path(dp_path *to, const char *value, size_t length);
bool dp_read_path_from(dp_path *to, const char *variable);

/* Moves to the next item of a list that commas separate, and gives its length; 0 at the end. */
size_t dp_next_item(const char **item, size_t length);

/* The index of the item among some words, or -1. */
int dp_index_among(const char *item, size_t length, const char *const *words);

#define DP_INDEX_AMONG(item, length, ...)                                                          \
    dp_index_among(item, length, (const char *const[]){__VA_ARGS__, NULL})

#endif
