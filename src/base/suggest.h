/* "Did you mean", for a name that was not found. */
#ifndef DP_BASE_SUGGEST_H
#define DP_BASE_SUGGEST_H

#include <libdispatch/kernel/error.h>

typedef struct dp_suggestion {
    const char *word; /* need not end in a null */
    size_t length;
    const char *best; /* NULL until some name is near enough */
    int distance;
} dp_suggestion;

void dp_consider_name(dp_suggestion *suggestion, const char *name);

/* "; did you mean 'name'?", or nothing. */
dp_text dp_suggestion_text(const dp_suggestion *suggestion);

#endif
