/* The functions that rows name, through libtorch's C++ API. libdispatch/calls.c has the same. */
#ifndef BENCH_LIBTORCH_CALLS_H
#define BENCH_LIBTORCH_CALLS_H

#include "fused.h"
#include "gpt2.h"
#include "layers.h"
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/add.h>
#include <ATen/ops/cross_entropy_loss.h>
#include <ATen/ops/mish.h>
#include <ATen/ops/softplus.h>
#include <ATen/ops/sparse_coo_tensor.h>
#include <string_view>

constexpr int CHAIN_LENGTH = 128;

inline Tensor add_out(job &t) {
    at::add_out(t[2], t[0], t[1]);
    return {};
}

inline Tensor backward(job &t) {
    Tensor loss = t[0].mul(t[1]).add(t[2]).sum();
    loss.backward();
    return loss;
}

inline Tensor add_boxed(job &t) {
    static const auto op = c10::Dispatcher::singleton().findSchemaOrThrow("aten::add", "Tensor");
    thread_local torch::jit::Stack stack; /* reused, so that it allocates once */
    torch::jit::push(stack, t[0], t[1], 1);
    op.callBoxed(stack);
    return torch::jit::pop(stack).toTensor();
}

inline Tensor mlp_step(job &t) {
    const Tensor scores = at::linear(at::linear(t[4], t[0], t[1]).relu(), t[2], t[3]);
    Tensor loss = at::cross_entropy_loss(scores, t[5]);
    loss.backward();
    const at::NoGradGuard no_grad;
    for (int i = 0; i < 4; i++) {
        t[i].sub_(t[i].grad(), 0.01);
        t[i].mutable_grad().reset();
    }
    return loss;
}

inline Tensor mish_in_three(const Tensor &x) {
    return x.mul(at::softplus(x).tanh());
}

/* The gradient of the first operand, where the second is that of `result`. */
inline Tensor gradient(job &t, const Tensor &result) {
    result.backward(t[1]);
    return std::exchange(t[0].mutable_grad(), Tensor());
}

/* It is made once, as in training. */
inline const Tensor &sparse_matrix(job &t, at::Layout layout) {
    if (t.matrix.defined()) return t.matrix;
    const int64_t side = t[2].size(0);
    t.matrix = at::sparse_coo_tensor(t[0], t[1], {side, side}, t[1].options().layout(at::kSparse));
    t.matrix = layout == at::kSparse ? t.matrix.coalesce() : t.matrix.coalesce().to_sparse_csr();
    return t.matrix;
}

/* C++ frees each link as the next replaces it, so this is the peer of both kinds of chain. */
inline Tensor chain(job &t) {
    Tensor link = t[0];
    for (int i = 0; i < CHAIN_LENGTH; i++) link = link.add(t[1]);
    return link;
}

constexpr struct {
    std::string_view name;
    job_function *function;
} functions[] = {
    {"add", [](job &t) { return t[0].add(t[1]); }},
    {"add_out", add_out},
    {"add_boxed", add_boxed},
    {"mul", [](job &t) { return t[0].mul(t[1]); }},
    {"mm", [](job &t) { return t[0].mm(t[1]); }},
    {"linear", [](job &t) { return at::linear(t[0], t[1]); }},
    {"addmm", [](job &t) { return t[0].addmm(t[1], t[2]); }},
    {"transpose", [](job &t) { return t[0].transpose(0, 1); }},
    {"contiguous", [](job &t) { return t[0].contiguous(); }},
    {"exp", [](job &t) { return t[0].exp(); }},
    {"gelu", [](job &t) { return at::gelu(t[0]); }},
    {"mish", [](job &t) { return at::mish(t[0]); }},
    {"mish_backward", [](job &t) { return gradient(t, at::mish(t[0])); }},
    {"mish_in_three", [](job &t) { return mish_in_three(t[0]); }},
    {"mish_backward_in_three", [](job &t) { return gradient(t, mish_in_three(t[0])); }},
    {"sum", [](job &t) { return t[0].sum(); }},
    {"sum_dim0", [](job &t) { return t[0].sum(0); }},
    {"row_sums", [](job &t) { return t[0].sum(-1); }},
    {"row_maxima", [](job &t) { return t[0].amax(-1); }},
    {"softmax", [](job &t) { return t[0].softmax(-1); }},
    {"layer_norm", [](job &t) { return at::layer_norm(t[0], t[1].sizes(), t[1], t[2]); }},
    {"backward", backward},
    {"mlp_step", mlp_step},
    {"sparse_product", [](job &t) { return sparse_matrix(t, at::kSparse).mm(t[2]); }},
    {"csr_product", [](job &t) { return sparse_matrix(t, at::kSparseCsr).mm(t[2]); }},
    {"chain_in_scope", chain},
    {"chain_released", chain},
    {"add_rms_norm", fused::add_rms_norm},
    {"add_rms_norm_backward", fused::add_rms_norm_backward},
    {"rope", fused::rope},
    {"rope_backward", fused::rope_backward},
    {"softcap_log_softmax", fused::softcap_log_softmax},
    {"softcap_log_softmax_backward", fused::softcap_log_softmax_backward},
    {"quantize_rows", fused::quantize_rows},
    {"adamw_", fused::adamw},
    {"convolutions", layers::convolutions<false>},
    {"convolutions_backward", layers::convolutions<true>},
    {"batch_norm", layers::batch_norm},
    {"group_norm", layers::group_norm},
    {"max_pool", layers::max_pool},
    {"avg_pool", layers::avg_pool},
    {"nearest", layers::nearest},
    {"bilinear", layers::bilinear},
    {"causal_attention", layers::causal_attention},
    {"causal_attention_backward", layers::with_backward<layers::causal_attention>},
    {"masked_attention", layers::masked_attention},
    {"lstm", layers::lstm},
    {"batch_norm_backward", layers::with_backward<layers::batch_norm>},
    {"group_norm_backward", layers::with_backward<layers::group_norm>},
    {"max_pool_backward", layers::with_backward<layers::max_pool>},
    {"avg_pool_backward", layers::with_backward<layers::avg_pool>},
    {"bilinear_backward", layers::with_backward<layers::bilinear>},
    {"index", layers::index},
    {"index_put_", layers::index_put},
    {"gru_cell", [](job &t) { return at::gru_cell(t[0], t[1], t[2], t[3], t[4], t[5]); }},
    {"gpt2", [](job &t) { return gpt2::step(t, false); }},
    {"gpt2_fixed", [](job &t) { return gpt2::step(t, true); }},
};

#endif
