/* The folder that gpt2-train writes: a model as Hugging Face has it, and a checkpoint. */
#ifndef GPT2_OUTPUT_H
#define GPT2_OUTPUT_H

#include "weights.h"

/* Makes the folder, or takes an empty one. No other run may then use it. */
void output_create(const char *folder);

/* Saves the checkpoint after `steps` steps, the weights, and the configuration and the tokenizer of
 * the model in `source`. */
void output_save(const char *folder, const char *source, const model *net,
                 const dp_optimizer *optimizer, int64_t steps);

/* Loads the checkpoint into the optimiser and its parameters, and returns its count of steps. */
int64_t output_resume(const char *folder, dp_optimizer *optimizer);

#endif
