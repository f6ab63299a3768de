/* Text is cut at special tokens, and then into words. Each word starts as a token for each of its
 * bytes, and neighbours merge in the order in which training learnt them. */
#include "tokenizer.h"

#include "utf8.h"
#include <string.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

/* Unicode's White_Space. PCRE2's own \s also has U+180E, which that property has dropped. */
#define SPACE "\\t-\\r\\x{85}\\p{Z}"

static const char WORD[] = "'(?:s|t|re|ve|m|ll|d)"
                           "| ?(?:\\p{L}+|\\p{N}+|[^\\p{L}\\p{N}" SPACE "]+)"
                           "|[" SPACE "]+(?![^" SPACE "])" /* leaves a space for the next word */
                           "|[" SPACE "]";

/* The same for text that has first been cut on both sides of each digit. */
static const char WORD_OR_DIGIT[] = "'(?:s|t|re|ve|m|ll|d)"
                                    "| ?(?:\\p{L}+|[^\\p{L}\\p{N}" SPACE "]+)"
                                    "|[" SPACE "]+(?![^\\p{N}" SPACE "])"
                                    "|[\\p{N}" SPACE "]";

typedef struct encoder {
    const vocabulary *words;
    pcre2_code *pattern;
    pcre2_match_data *match;
    const merge **merges; /* of each token of the word at hand with the next */
    tokens result;
} encoder;

static const merge *earliest(const merge *const *merges, size_t count) {
    const merge *best = NULL;
    for (size_t i = 0; i < count; i++)
        if (merges[i] && (!best || merges[i]->rank < best->rank)) best = merges[i];
    return best;
}

/* Applies a merge wherever it fits, from the left. Returns the number of tokens that remain. */
static size_t apply(const encoder *job, const merge *rule, int64_t *ids, size_t count) {
    const merge **merges = job->merges;
    size_t kept = 0;
    for (size_t i = 0; i < count; i++, kept++) {
        const bool fits = i + 1 < count && merges[i] == rule;
        ids[kept] = fits ? rule->result : ids[i];
        merges[kept] = merges[i];
        i += fits;
        if (kept && (fits || ids[kept - 1] == rule->result))
            merges[kept - 1] = vocabulary_merge(job->words, ids[kept - 1], ids[kept]);
    }
    return kept;
}

static void encode_word(encoder *job, text word) {
    int64_t *ids = job->result.ids + job->result.count;
    size_t count = 0;
    for (size_t i = 0; i < word.length; i++) {
        const int64_t id = job->words->id_of_byte[(unsigned char)word.bytes[i]];
        if (id < 0) continue;
        if (count) job->merges[count - 1] = vocabulary_merge(job->words, ids[count - 1], id);
        ids[count++] = id;
    }
    if (!count) return;
    for (const merge *rule; (rule = earliest(job->merges, count - 1));)
        count = apply(job, rule, ids, count);
    job->result.count += (int64_t)count;
}

static text take(text *from, size_t length) {
    const text taken = {from->bytes, length};
    *from = (text){from->bytes + length, from->length - length};
    return taken;
}

static void encode_utf8(encoder *job, text rest) {
    while (rest.length) {
        const int status = pcre2_match(job->pattern, (PCRE2_SPTR)rest.bytes, rest.length, 0,
                                       PCRE2_NO_UTF_CHECK, job->match, NULL);
        if (status < 0) FAIL("PCRE2 could not find the next word: error %d", status);
        encode_word(job, take(&rest, pcre2_get_ovector_pointer(job->match)[1]));
    }
}

static void encode_bytes(encoder *job, text rest) {
    while (rest.length) {
        encode_utf8(job, take(&rest, utf8_valid_length(rest)));
        if (rest.length) encode_word(job, take(&rest, 1));
    }
}

/* The longest special token that the text starts with, or -1. */
static int64_t special_at(const vocabulary *words, text rest) {
    int64_t found = -1;
    for (size_t i = 0; i < words->special_count; i++) {
        const text special = words->spellings[words->specials[i]];
        if (special.length <= rest.length &&
            memcmp(rest.bytes, special.bytes, special.length) == 0 &&
            (found < 0 || special.length > words->spellings[found].length))
            found = words->specials[i];
    }
    return found;
}

tokens tokenize(const vocabulary *words, text input) {
    int error;
    PCRE2_SIZE place;
    encoder job = {
        .words = words,
        .pattern =
            pcre2_compile((PCRE2_SPTR)(words->splits_digits ? WORD_OR_DIGIT : WORD),
                          PCRE2_ZERO_TERMINATED, PCRE2_UTF | PCRE2_ANCHORED, &error, &place, NULL),
        .match = pcre2_match_data_create(1, NULL),
        .merges = allocate(input.length, sizeof(merge *)),
        .result = {allocate(input.length, sizeof(int64_t)), 0},
    };
    if (!job.pattern) FAIL("PCRE2 refuses the pattern of a word: error %d", error);
    if (!job.match) FAIL("out of memory");

    for (size_t at = 0; at < input.length;) {
        const int64_t special = special_at(words, (text){input.bytes + at, input.length - at});
        if (special < 0) {
            at++;
            continue;
        }
        encode_bytes(&job, take(&input, at));
        take(&input, words->spellings[special].length);
        job.result.ids[job.result.count++] = special;
        at = 0;
    }
    encode_bytes(&job, input);

    free(job.merges);
    pcre2_match_data_free(job.match);
    pcre2_code_free(job.pattern);
    return job.result;
}
