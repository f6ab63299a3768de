/* Greedy decoding by the operators of examples/gpt2/model.c, for one token at a time. */
#ifndef BENCH_LIBTORCH_GPT2_H
#define BENCH_LIBTORCH_GPT2_H

#include "job.h"
#include <ATen/ops/arange.h>
#include <ATen/ops/embedding.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/layer_norm.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/scaled_dot_product_attention.h>

namespace gpt2 {

constexpr int64_t HEAD_WIDTH = 64, ROOM = 128, TENSORS_PER_BLOCK = 12;

/* `layer` is a weight, and then a bias. */
inline Tensor affine(const Tensor *layer, const Tensor &x) {
    return layer[1].addmm(x, layer[0]);
}

inline Tensor normalize(const Tensor *layer, const Tensor &x) {
    return at::layer_norm(x, layer[0].sizes(), layer[0], layer[1]);
}

/* Writes new keys and values into a layer's cache, and returns what to attend to. */
inline Tensor remember(const job &t, const Tensor &seen, const Tensor &fresh) {
    if (t.position.defined()) return seen.scatter_(2, t.position.expand(fresh.sizes()), fresh);
    seen.narrow(2, t.length, 1).copy_(fresh);
    return seen.narrow(2, 0, t.length + 1);
}

/* Its operands keep four dimensions, without which libtorch would not fuse attention. */
inline Tensor attend(const job &t, const Tensor &projected, const Tensor &cache,
                     const std::optional<Tensor> &mask) {
    const Tensor qkv = projected.view({1, 3, -1, HEAD_WIDTH}).permute({1, 2, 0, 3});
    const Tensor seen = remember(t, cache, qkv.narrow(0, 1, 2));
    const Tensor mixed = at::scaled_dot_product_attention(qkv.narrow(0, 0, 1), seen.narrow(0, 0, 1),
                                                          seen.narrow(0, 1, 1), mask);
    return mixed.transpose(1, 2).reshape({1, -1});
}

/* A text starts anew whenever the cache is full. */
inline Tensor step(job &t, bool has_fixed_shapes) {
    const c10::InferenceMode inference;
    const Tensor &token = t[0], &token_vectors = t[1], &position_vectors = t[2];
    const auto layers = static_cast<int64_t>(t.operands.size()) / TENSORS_PER_BLOCK;
    if (!t.cache.defined()) {
        const int64_t heads = token_vectors.size(1) / HEAD_WIDTH;
        t.cache = token_vectors.new_zeros({layers, 2, heads, ROOM, HEAD_WIDTH});
        if (has_fixed_shapes) t.position = token.new_zeros({1});
    }

    std::optional<Tensor> mask;
    if (has_fixed_shapes) mask = at::arange(ROOM, token.options()).le(t.position).view({1, ROOM});
    const Tensor x = at::embedding(token_vectors, token)
                         .add(has_fixed_shapes ? at::embedding(position_vectors, t.position)
                                               : position_vectors.narrow(0, t.length, 1));
    const Tensor *block = &t[3];
    for (int64_t i = 0; i < layers; i++, block += TENSORS_PER_BLOCK) {
        const Tensor projected = affine(block + 2, normalize(block, x));
        x.add_(affine(block + 4, attend(t, projected, t.cache.select(0, i), mask)));
        x.add_(affine(block + 10, at::gelu(affine(block + 8, normalize(block + 6, x)), "tanh")));
    }
    if (has_fixed_shapes) t.position.add_(1).remainder_(ROOM);
    else t.length = (t.length + 1) % ROOM;

    Tensor logits = at::linear(normalize(block, x.select(0, -1)), token_vectors);
    token.copy_(logits.argmax(0, true));
    return logits;
}

} // namespace gpt2

#endif
