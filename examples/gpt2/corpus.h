/* The text that a language model learns from. */
#ifndef GPT2_CORPUS_H
#define GPT2_CORPUS_H

#include "vocabulary.h"

/* The tokens of a UTF-8 file, as a tensor on the CPU. */
dp_tensor *corpus_read(const char *path, const vocabulary *words);

/* The step's `batch` windows of `length` tokens. They follow from the step's number alone, so a
 * resumed run gets the same, and are spread evenly over the text. */
dp_tensor *corpus_batch(const dp_tensor *corpus, int64_t step, int64_t batch, int64_t length);

#endif
