/* The layers of image, text and recurrent models. libdispatch/layers.c has the same. */
#ifndef BENCH_LIBTORCH_LAYERS_H
#define BENCH_LIBTORCH_LAYERS_H

#include "fused.h"
#include <ATen/ops/_cudnn_rnn_flatten_weight.h>
#include <ATen/ops/avg_pool2d.h>
#include <ATen/ops/batch_norm.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/convolution_backward.h>
#include <ATen/ops/group_norm.h>
#include <ATen/ops/gru_cell.h>
#include <ATen/ops/lstm.h>
#include <ATen/ops/max_pool2d.h>
#include <ATen/ops/scaled_dot_product_attention.h>
#include <ATen/ops/upsample_bilinear2d.h>
#include <ATen/ops/upsample_nearest2d.h>

namespace layers {

constexpr int64_t GROUPS = 32, LONG_SUM = 200000;

template <bool with_backward> Tensor convolutions(job &t) {
    const auto take = [&](const Tensor &result) {
        if (t.is_reporting) t.further.push_back(result);
    };
    for (size_t i = 0; i < t.operands.size(); i += 3) {
        const Tensor &x = t[i], &weight = t[i + 1], &grad = t[i + 2];
        const int64_t stride = x.size(2) / grad.size(2), padding = weight.size(2) / 2;
        const int64_t groups = x.size(1) / weight.size(1);
        take(at::conv2d(x, weight, {}, stride, padding, 1, groups));
        if (!with_backward) continue;
        const bool is_hidden = x.size(1) > 3;
        const auto backward = [&](const Tensor &dy, const Tensor &input, const Tensor &filters,
                                  bool for_input) {
            return at::convolution_backward(dy, input, filters, {}, {stride, stride},
                                            {padding, padding}, {1, 1}, false, {0, 0}, groups,
                                            {for_input, true, false});
        };
        const auto gradients = backward(grad, x, weight, is_hidden);
        if (is_hidden) take(std::get<0>(gradients));
        /* On the CPU libtorch adds a whole batch's terms one after another. So over this many
         * pixels, the gradient that libdispatch's is compared with is computed in float64. */
        const bool is_long = x.is_cpu() && grad.numel() / grad.size(1) > LONG_SUM;
        if (!t.is_reporting || !is_long) take(std::get<1>(gradients));
        else
            take(std::get<1>(backward(grad.to(at::kDouble).contiguous(),
                                      x.to(at::kDouble).contiguous(),
                                      weight.to(at::kDouble).contiguous(), false))
                     .to(x.dtype()));
    }
    return {};
}

inline Tensor batch_norm(job &t) {
    const bool trains = t.operands.size() < 5;
    return at::batch_norm(t[0], t[1], t[2], trains ? Tensor() : t[3], trains ? Tensor() : t[4],
                          trains, 0.1, 1e-2, true);
}

inline Tensor group_norm(job &t) {
    return at::group_norm(t[0], GROUPS, t[1], t[2]);
}

inline Tensor max_pool(job &t) {
    return at::max_pool2d(t[0], 3, 2, 1);
}

inline Tensor avg_pool(job &t) {
    return at::avg_pool2d(t[0], 2);
}

inline Tensor nearest(job &t) {
    return at::upsample_nearest2d(t[0], {56, 56});
}

inline Tensor bilinear(job &t) {
    return at::upsample_bilinear2d(t[0], {56, 56}, false);
}

inline Tensor causal_attention(job &t) {
    return at::scaled_dot_product_attention(t[0], t[1], t[2], {}, 0, true);
}

inline Tensor masked_attention(job &t) {
    if (!t.matrix.defined()) t.matrix = t[3].to(at::kBool);
    return at::scaled_dot_product_attention(t[0], t[1], t[2], t.matrix);
}

template <job_function *layer> Tensor with_backward(job &t) {
    return fused::gradients(t, {layer(t)}, {t.operands.back()},
                            {t.operands.begin(), t.operands.end() - 1});
}

inline c10::List<std::optional<Tensor>> indices_before(job &t, size_t end) {
    c10::List<std::optional<Tensor>> indices;
    for (size_t i = 1; i < end; i++) indices.push_back(t[i]);
    return indices;
}

inline Tensor index(job &t) {
    return t[0].index(indices_before(t, t.operands.size()));
}

inline Tensor index_put(job &t) {
    return t[0].index_put_(indices_before(t, t.operands.size() - 1), t.operands.back(), true);
}

inline Tensor lstm(job &t) {
    const at::TensorList all = t.operands;
    if (t[0].is_cuda() && !t.matrix.defined()) { /* once, as torch.nn.LSTM does */
        constexpr int64_t cudnn_lstm = 2;
        t.matrix = at::_cudnn_rnn_flatten_weight(all.slice(3), 4, t[0].size(2), cudnn_lstm,
                                                 t[1].size(2), 0, 2, false, false);
    }
    const auto [output, hidden, cell] =
        at::lstm(t[0], all.slice(1, 2), all.slice(3), true, 2, 0, false, false, false);
    t.further = {hidden, cell};
    return output;
}

} // namespace layers

#endif
