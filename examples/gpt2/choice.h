/* From scores to the next token. */
#ifndef GPT2_CHOICE_H
#define GPT2_CHOICE_H

#include <libdispatch/libdispatch.h>

/* Draws from softmax(logits / temperature), among the `top_k` best; at temperature 0, the best.
 * The result is an int64 tensor with one element, on the logits' device. */
dp_tensor *choose_token(const dp_tensor *logits, double temperature, int64_t top_k);

#endif
