/* From text to tokens. */
#ifndef GPT2_TOKENIZER_H
#define GPT2_TOKENIZER_H

#include "vocabulary.h"

typedef struct tokens {
    int64_t *ids; /* for `free` */
    int64_t count;
} tokens;

/* Their spellings, joined, are `input` again. A byte that is not UTF-8 is a token of its own.
 * A byte that has no token is left out, as Hugging Face's tokenizer leaves it. */
tokens tokenize(const vocabulary *words, text input);

#endif
