/* One token after another, eagerly or by replaying a graph. */
#ifndef GPT2_DECODER_H
#define GPT2_DECODER_H

#include "model.h"
#include "settings.h"

typedef struct decoder {
    const settings *chosen;
    const model *net;
    kv_cache cache;
    dp_tensor *ids;    /* what the next step reads: the prompt, and then the latest choice */
    dp_tensor *logits; /* behind that choice */
    dp_graph *graph;   /* with --graph, from the second step on */
} decoder;

/* It has room for `steps` steps, and lasts no longer than the current scope. */
decoder decoder_start(const settings *chosen, const model *net, const dp_tensor *prompt,
                      int64_t steps);

/* Enqueues the work that gives `ids` and `logits` their next values. */
void decoder_step(decoder *state);

void decoder_free(decoder *state);

#endif
