/* Greedy decoding and training, by the model of examples/gpt2. ../common_rows.py gives the
 * operands' order. */
#include "job.h"

#include "../../examples/gpt2/model.h"
#include <err.h>
#include <stdlib.h>

enum { HEAD_WIDTH = 64, ROOM = 128, TENSORS_PER_BLOCK = 12 };

typedef struct gpt2 {
    model net;
    kv_cache cache;
    dp_tensor *room; /* with fixed shapes: ROOM, on the device */
    dp_optimizer *optimizer;
    block blocks[];
} gpt2;

static layer layer_at(dp_tensor *const *t) {
    return (layer){t[0], t[1]};
}

static gpt2 *new_gpt2(dp_tensor *const *t, int count) {
    const int64_t layers = count / TENSORS_PER_BLOCK, width = dp_size(t[1], 1);
    gpt2 *made = calloc(1, sizeof *made + (size_t)layers * sizeof(block));
    if (!made) err(EXIT_FAILURE, "GPT-2");
    made->net = (model){
        .shape = {.layers = layers, .heads = width / HEAD_WIDTH, .width = width, .epsilon = 1e-5},
        .token_vectors = t[1],
        .position_vectors = t[2],
        .blocks = made->blocks,
        .final_norm = layer_at(t + count - 2)};
    t += 3;
    for (int64_t i = 0; i < layers; i++, t += TENSORS_PER_BLOCK)
        made->blocks[i] = (block){layer_at(t),     layer_at(t + 2), layer_at(t + 4),
                                  layer_at(t + 6), layer_at(t + 8), layer_at(t + 10)};
    return made;
}

static gpt2 *new_decoder(dp_tensor *const *t, int count, bool has_fixed_shapes) {
    DP_SCOPE;
    gpt2 *made = new_gpt2(t, count);
    made->cache = model_new_cache(&made->net, ROOM);
    made->cache.entries = dp_keep(made->cache.entries);
    if (!has_fixed_shapes) return made;
    if (model_fix_shapes(&made->cache) != DP_OK) errx(EXIT_FAILURE, "%s", dp_error_message());
    made->cache.position = dp_keep(made->cache.position);
    made->room = dp_keep(dp_full_ex(DP_INTS(1), dp_int(ROOM), dp_options_of(made->cache.position)));
    return made;
}

/* A text starts anew whenever the cache is full. */
dp_tensor *gpt2_step(job *work, bool has_fixed_shapes) {
    if (!work->gpt2) work->gpt2 = new_decoder(work->operands, work->count, has_fixed_shapes);
    DP_SCOPE;
    gpt2 *state = work->gpt2;
    dp_tensor *token = work->operands[0];
    dp_tensor *logits = model_next_logits(&state->net, &state->cache, token);
    state->cache.length %= ROOM;
    if (has_fixed_shapes && !dp_remainder_(state->cache.position, state->room)) return NULL;
    return dp_copy_(token, dp_argmax_ex(logits, dp_int(0), true)) ? dp_escape(logits) : NULL;
}

static dp_tensor *loss_of(const model *net, const dp_tensor *ids) {
    DP_AUTOCAST(dp_device_of(ids).type, DP_BF16);
    return model_loss(net, ids, 0);
}

dp_tensor *gpt2_train(job *work) {
    if (!work->gpt2) {
        work->gpt2 = new_gpt2(work->operands, work->count);
        const parameter_list all = {.tensors = work->operands + 1, .count = work->count - 1};
        for (int i = 0; i < all.count; i++) dp_require_grad(all.tensors[i]);
        work->gpt2->optimizer =
            dp_optimizer_create(parameter_tensors(&all), NULL, dp_adamw_options(1e-4));
    }
    DP_SCOPE;
    const dp_tensor *loss = loss_of(&work->gpt2->net, work->operands[0]);
    if (dp_backward(loss) != DP_OK || dp_optimizer_step(work->gpt2->optimizer) != DP_OK ||
        dp_optimizer_zero_grad(work->gpt2->optimizer) != DP_OK)
        return NULL;
    return dp_escape(dp_to(dp_detach(loss), (dp_options){.dtype = DP_BF16}));
}

void gpt2_end(job *work) {
    if (!work->gpt2) return;
    dp_optimizer_destroy(work->gpt2->optimizer);
    dp_release(work->gpt2->cache.entries);
    dp_release(work->gpt2->cache.position);
    dp_release(work->gpt2->room);
    free(work->gpt2);
}
