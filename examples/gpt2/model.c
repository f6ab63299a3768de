/* Each operator runs where its tensors are, and in their dtype. A failed call returns NULL, and so
 * does each call that is given that NULL, so only the logits need a check. `x` is [tokens, width].
 */
#include "model.h"

static dp_tensor *affine(layer with, const dp_tensor *x) {
    return dp_addmm(with.bias, x, with.weight);
}

static dp_tensor *normalize(const model *net, layer with, const dp_tensor *x) {
    return dp_layer_norm_ex(x, DP_INTS(net->shape.width), with.weight, with.bias,
                            net->shape.epsilon, false);
}

/* Where the new tokens go in the text. */
typedef struct place {
    int64_t past;              /* after this many, */
    const dp_tensor *position; /* or, with fixed shapes, at this index; */
    const dp_tensor *mask;     /* and then, the entries of the cache that count; or else DP_NONE */
} place;

/* Writes new keys and values into a layer's cache, and returns what to attend to. */
static dp_tensor *remember(dp_tensor *seen, const dp_tensor *fresh, const place *at) {
    if (at->position) return dp_scatter_(seen, 2, dp_expand(at->position, dp_sizes(fresh)), fresh);
    const int64_t count = dp_size(fresh, 2);
    if (!dp_copy_(dp_narrow(seen, 2, at->past, count), fresh)) return NULL;
    return dp_narrow(seen, 2, 0, at->past + count);
}

/* `seen` is the keys and values of the earlier tokens, and has room for those of `x`. */
static dp_tensor *attention(const block *part, const dp_tensor *x, dp_tensor *seen,
                            const place *at) {
    DP_SCOPE;
    const int64_t count = dp_size(x, 0), heads = dp_size(seen, 1);
    dp_tensor *qkv = dp_view(affine(part->query_key_value, x), DP_INTS(count, 3, heads, -1));
    qkv = dp_permute(qkv, DP_INTS(1, 2, 0, 3)); /* [3, heads, tokens, head's width] */
    seen = remember(seen, dp_narrow(qkv, 0, 1, 2), at);

    const bool is_causal = count > 1; /* the newest token alone may see them all */
    dp_tensor *mixed = dp_scaled_dot_product_attention_ex(
        dp_select(qkv, 0, 0), dp_select(seen, 0, 0), dp_select(seen, 0, 1), at->mask, 0, is_causal,
        DP_ABSENT, false);
    mixed = dp_reshape(dp_transpose(mixed, 0, 1), dp_sizes(x));
    return dp_escape(affine(part->attention_out, mixed));
}

static dp_tensor *perceptron(const block *part, const dp_tensor *x) {
    DP_SCOPE;
    dp_tensor *hidden = dp_gelu_ex(affine(part->perceptron_in, x), "tanh");
    return dp_escape(affine(part->perceptron_out, hidden));
}

kv_cache model_new_cache(const model *net, int64_t room) {
    const config *shape = &net->shape;
    return (kv_cache){.entries = dp_empty_ex(DP_INTS(shape->layers, 2, shape->heads, room,
                                                     shape->width / shape->heads),
                                             dp_options_of(net->token_vectors), DP_ANY_FORMAT)};
}

dp_status model_fix_shapes(kv_cache *cache) {
    /* What the mask hides is still multiplied by its weight of 0, and so must not be NaN. */
    if (!dp_zero_(dp_slice(cache->entries, 3, dp_int(cache->length), DP_ABSENT)))
        return dp_error_code();
    const dp_options as_index = {.dtype = DP_I64, .device = dp_device_of(cache->entries)};
    cache->position = dp_full_ex(DP_INTS(1), dp_int(cache->length), as_index);
    return cache->position ? DP_OK : dp_error_code();
}

static dp_tensor *mask_of(const kv_cache *cache) {
    const dp_scalar room = dp_int(dp_size(cache->entries, 3));
    return dp_le(dp_arange_ex(room, dp_options_of(cache->position)), cache->position);
}

dp_tensor *model_next_logits(const model *net, kv_cache *cache, const dp_tensor *ids) {
    DP_SCOPE;
    const place at = {cache->length, cache->position, cache->position ? mask_of(cache) : DP_NONE};
    dp_tensor *x =
        dp_add(dp_embedding(net->token_vectors, ids),
               at.position ? dp_embedding(net->position_vectors, at.position)
                           : dp_narrow(net->position_vectors, 0, at.past, dp_numel(ids)));
    for (int64_t i = 0; i < net->shape.layers; i++) {
        DP_SCOPE;
        const block *part = &net->blocks[i];
        dp_tensor *seen = dp_select(cache->entries, 0, i);
        x = dp_add_(x, attention(part, normalize(net, part->attention_norm, x), seen, &at));
        x = dp_add_(x, perceptron(part, normalize(net, part->perceptron_norm, x)));
    }
    if (!at.position) cache->length += dp_numel(ids);
    else if (!dp_add_scalar_(cache->position, dp_int(1))) return NULL;

    dp_tensor *last = normalize(net, net->final_norm, dp_select(x, 0, -1));
    return dp_escape(dp_linear(last, net->token_vectors, DP_NONE));
}

/* `x` is the tokens of several windows, one after another. */
static dp_tensor *attention_in_windows(const model *net, const block *part, const dp_tensor *x,
                                       int64_t windows, double dropout) {
    DP_SCOPE;
    const dp_ints sizes = DP_INTS(windows, dp_size(x, 0) / windows, 3, net->shape.heads, -1);
    const dp_tensors qkv = dp_unbind(dp_view(affine(part->query_key_value, x), sizes), 2);
    if (qkv.count < 0) return NULL;
    dp_tensor *mixed = dp_scaled_dot_product_attention_ex(
        dp_transpose(qkv.tensors[0], 1, 2), dp_transpose(qkv.tensors[1], 1, 2),
        dp_transpose(qkv.tensors[2], 1, 2), DP_NONE, dropout, true, DP_ABSENT, false);
    return dp_escape(affine(part->attention_out, dp_view(dp_transpose(mixed, 1, 2), dp_sizes(x))));
}

dp_tensor *model_loss(const model *net, const dp_tensor *ids, double dropout) {
    DP_SCOPE;
    const int64_t windows = dp_size(ids, 0), length = dp_size(ids, 1) - 1;
    dp_tensor *x = dp_add(dp_embedding(net->token_vectors, dp_narrow(ids, 1, 0, length)),
                          dp_narrow(net->position_vectors, 0, 0, length));
    x = dp_dropout(dp_flatten_ex(x, 0, 1), dropout, true);
    for (int64_t i = 0; i < net->shape.layers; i++) {
        DP_SCOPE;
        const block *part = &net->blocks[i];
        const dp_tensor *change = attention_in_windows(
            net, part, normalize(net, part->attention_norm, x), windows, dropout);
        const dp_tensor *mixed = dp_add(x, dp_dropout(change, dropout, true));
        change = perceptron(part, normalize(net, part->perceptron_norm, mixed));
        x = dp_carry(x, dp_add(mixed, dp_dropout(change, dropout, true)));
    }
    dp_tensor *logits = dp_linear(normalize(net, net->final_norm, x), net->token_vectors, DP_NONE);
    return dp_escape(dp_cross_entropy_loss(logits, dp_flatten(dp_narrow(ids, 1, 1, length))));
}
