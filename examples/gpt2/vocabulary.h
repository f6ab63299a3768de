/* The tokens of a byte-level BPE tokenizer, and the merges that make them. */
#ifndef GPT2_VOCABULARY_H
#define GPT2_VOCABULARY_H

#include "common.h"

typedef struct merge {
    int64_t left, right, result;
    int64_t rank; /* the lowest is applied first */
} merge;

typedef struct vocabulary {
    int64_t size;
    text *spellings;         /* of each id; empty for one that is not used */
    int64_t id_of_byte[256]; /* -1 for one that has no token */
    bool splits_digits;      /* each is a word of its own */
    size_t merge_count, special_count;
    merge *merges;
    int64_t *specials; /* tokens such as <|endoftext|>, which are recognised whole */
} vocabulary;

/* Reads tokenizer.json, or else vocab.json and merges.txt, for a model with `size` tokens. */
vocabulary vocabulary_read(const char *folder, int64_t size);

/* The same, from the text of a tokenizer.json. This one need not have a token for every byte. */
vocabulary vocabulary_parse(const char *json, int64_t size);

void vocabulary_free(vocabulary *words);

/* NULL if the two tokens do not merge. */
const merge *vocabulary_merge(const vocabulary *words, int64_t left, int64_t right);

#endif
