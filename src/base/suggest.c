#include "base/suggest.h"

#include <stdio.h>
#include <string.h>

enum { LONGEST = 96 };

static bool is_same_letter(char a, char b) {
    return a == b || ((a ^ b) == 'a' - 'A' && (a | b) >= 'a' && (a | b) <= 'z');
}

/* Insertions, deletions, changes and swaps of neighbours, whatever the case. */
static int edits_between(const char *a, int a_length, const char *b, int b_length) {
    int64_t rows[3][LONGEST + 1];
    for (int i = 0; i <= a_length; i++) {
        int64_t *row = rows[i % 3];
        const int64_t *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];
        for (int j = 0; j <= b_length; j++) {
            row[j] = i + j;
            if (i == 0 || j == 0) continue;
            row[j] = dp_min_i64(dp_min_i64(above[j], row[j - 1]) + 1,
                                above[j - 1] + !is_same_letter(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                row[j] = dp_min_i64(row[j], two_above[j - 2] + 1);
        }
    }
    return (int)rows[a_length % 3][b_length];
}

void dp_consider_name(dp_suggestion *suggestion, const char *name) {
    const size_t length = name ? strlen(name) : 0;
    if (length == 0 || length > LONGEST || suggestion->length > LONGEST) return;
    const int distance =
        edits_between(suggestion->word, (int)suggestion->length, name, (int)length);
    const int most = suggestion->length < 6 ? 1 : 2;
    if (distance > most || (suggestion->best && distance >= suggestion->distance)) return;
    suggestion->best = name;
    suggestion->distance = distance;
}

dp_text dp_suggestion_text(const dp_suggestion *suggestion) {
    dp_text words = {""};
    if (suggestion->best)
        snprintf(words.text, sizeof words.text, "; did you mean '%s'?", suggestion->best);
    return words;
}
