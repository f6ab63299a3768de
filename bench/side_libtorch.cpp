/* The rows, through libtorch's C++ API. side_libdispatch.c has the same ones. */
#include "side.h"

#include <ATen/ATen.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <cstdio>
#include <cstdlib>
#include <err.h>
#include <string_view>
#include <torch/version.h>
#include <vector>

namespace {

using at::Tensor;

constexpr int CHAIN_LENGTH = 128;

/* One call of a row. Returns its result, which is undefined if it has none. */
using row_function = Tensor(Tensor *t);

Tensor add(Tensor *t) {
    return at::add(t[0], t[1]);
}

Tensor add_out(Tensor *t) {
    at::add_out(t[2], t[0], t[1]);
    return {};
}

Tensor transpose(Tensor *t) {
    return at::transpose(t[0], 0, 1);
}

Tensor addmm(Tensor *t) {
    return at::addmm(t[0], t[1], t[2]);
}

Tensor mul(Tensor *t) {
    return at::mul(t[0], t[1]);
}

Tensor backward(Tensor *t) {
    Tensor loss = (t[0] * t[1] + t[2]).sum();
    loss.backward();
    return loss;
}

Tensor add_boxed(Tensor *t) {
    static const auto op = c10::Dispatcher::singleton().findSchemaOrThrow("aten::add", "Tensor");
    static torch::jit::Stack stack; /* reused, so that it allocates once */
    torch::jit::push(stack, t[0], t[1], 1);
    op.callBoxed(stack);
    return torch::jit::pop(stack).toTensor();
}

Tensor mlp_step(Tensor *t) {
    const Tensor scores = at::linear(at::relu(at::linear(t[4], t[0], t[1])), t[2], t[3]);
    Tensor loss = at::cross_entropy_loss(scores, t[5]);
    loss.backward();
    const at::NoGradGuard no_grad;
    for (int i = 0; i < 4; i++) {
        t[i].sub_(t[i].grad(), 0.01);
        t[i].mutable_grad().reset();
    }
    return loss;
}

Tensor coalesced(Tensor *t) {
    return at::sparse_coo_tensor(t[0], t[1], {SPARSE_SIDE, SPARSE_SIDE}).coalesce();
}

Tensor sparse_coo(Tensor *t) {
    static const Tensor matrix = coalesced(t);
    return at::mm(matrix, t[2]);
}

Tensor sparse_csr(Tensor *t) {
    static const Tensor matrix = coalesced(t).to_sparse_csr();
    return at::mm(matrix, t[2]);
}

/* C++ frees each link as the next replaces it, so this is the peer of both kinds of chain. */
Tensor chain(Tensor *t) {
    Tensor link = t[0];
    for (int i = 0; i < CHAIN_LENGTH; i++) link = at::add(link, t[1]);
    return link;
}

constexpr struct {
    std::string_view name;
    row_function *function;
} rows[] = {
    {"add", add},
    {"add_out", add_out},
    {"add_broadcast", add},
    {"transpose", transpose},
    {"addmm", addmm},
    {"mul_recorded", mul},
    {"backward", backward},
    {"add_boxed", add_boxed},
    {"mlp_step", mlp_step},
    {"sparse_coo", sparse_coo},
    {"sparse_csr", sparse_csr},
    {"chain_in_scope", chain},
    {"chain_released", chain},
};

row_function *chosen;
std::vector<Tensor> tensors;

void report(const Tensor &tensor) {
    const Tensor floats = tensor.to(at::kFloat).contiguous();
    report_tensor(floats.sizes().data(), static_cast<int>(floats.dim()), floats.data_ptr<float>());
}

} // namespace

void side_describe(void) {
    std::printf("libtorch %s, %s MKL\n", TORCH_VERSION, at::hasMKL() ? "with" : "without");
}

void side_prepare(const char *row, const operand *operands, int count) {
    for (const auto &[name, function] : rows)
        if (name == row) chosen = function;
    if (!chosen) errx(EXIT_FAILURE, "there is no row named '%s'", row);

    for (const operand &given : at::ArrayRef<operand>(operands, count)) {
        Tensor tensor =
            at::from_blob(given.values, at::IntArrayRef(given.sizes, given.ndim)).clone();
        if (given.kind == PARAMETER) tensor.requires_grad_();
        if (given.kind >= LABELS) tensor = tensor.to(at::kLong);
        tensors.push_back(tensor);
    }
}

void side_repeat(int64_t count) {
    for (int64_t i = 0; i < count; i++) chosen(tensors.data());
}

void side_report(void) {
    if (const Tensor result = chosen(tensors.data()); result.defined()) report(result);
    for (const Tensor &tensor : tensors) {
        report(tensor);
        if (tensor.grad().defined()) report(tensor.grad());
    }
}
