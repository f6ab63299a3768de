#include "decoder.h"

#include "choice.h"

decoder decoder_start(const settings *chosen, const model *net, const dp_tensor *prompt,
                      int64_t steps) {
    return (decoder){.chosen = chosen,
                     .net = net,
                     .cache = model_new_cache(net, dp_numel(prompt) + steps - 1),
                     .ids = dp_keep(dp_to(prompt, (dp_options){.device = chosen->options.device}))};
}

/* Sets the logits, and returns the token that is chosen from them. */
static dp_tensor *next_token(decoder *state) {
    dp_release(state->logits);
    state->logits = dp_keep(model_next_logits(state->net, &state->cache, state->ids));
    return choose_token(state->logits, state->chosen->temperature, state->chosen->top_k);
}

/* The graph leaves its token where it reads one, and advances its own position, so that a replay
 * needs nothing from the host. It holds the position's memory once this scope has ended. */
static void capture(decoder *state) {
    DP_SCOPE;
    check(model_fix_shapes(&state->cache));
    state->graph = dp_graph_begin(state->chosen->options.device);
    if (!state->graph || !dp_copy_(state->ids, next_token(state))) FAIL("%s", dp_error_message());
    check(dp_graph_end(state->graph));
}

void decoder_step(decoder *state) {
    const bool is_prompt = state->cache.length == 0;
    if (state->chosen->uses_graph && !is_prompt) {
        if (!state->graph) capture(state);
        check(dp_graph_replay(state->graph));
        return;
    }
    DP_SCOPE;
    dp_tensor *token = dp_keep(next_token(state));
    dp_release(state->ids);
    state->ids = token;
}

void decoder_free(decoder *state) {
    dp_graph_destroy(state->graph);
    dp_release(state->ids);
    dp_release(state->logits);
}
