/* Arguments at random, for any parameter of a schema. Most suit each other, so that many calls get
 * past the checks with just one thing wrong. They belong to the current scope. */
#ifndef DP_TESTS_EMBEDDING_ARGUMENTS_H
#define DP_TESTS_EMBEDDING_ARGUMENTS_H

#include "support/tensors.h"

/* Starts a call, whose arguments depend on `seed` and the operator alone. */
void begin_arguments(const dp_op *op, uint64_t seed);

/* From 0 to below `count`. */
int draw_below(int count);

dp_value draw_argument(const dp_parameter *parameter);

/* Of any kind at all. */
dp_value draw_stranger(void);

#endif
