/* The operators of libdispatch/fused.yaml, as unfused calls. Like the fused ones, they compute
 * bfloat16 in float32 and round once. With backward, the results are the gradients of the leaves.
 */
#ifndef BENCH_LIBTORCH_FUSED_H
#define BENCH_LIBTORCH_FUSED_H

#include "job.h"
#include <ATen/ops/cat.h>
#include <cmath>
#include <torch/csrc/autograd/autograd.h>

namespace fused {

inline Tensor wide(const Tensor &x) {
    return x.to(at::kFloat);
}

inline Tensor gradients(job &t, const std::vector<Tensor> &outputs,
                        const std::vector<Tensor> &grads, const std::vector<Tensor> &leaves) {
    const std::vector<Tensor> found = torch::autograd::grad(outputs, leaves, grads);
    t.further.assign(found.begin() + 1, found.end());
    return found[0];
}

inline Tensor add_rms_norm(job &t) {
    const Tensor h = wide(t[0]).add(wide(t[1]));
    const Tensor scale = h.square().mean(-1, true).add(1e-6).rsqrt();
    t.further.push_back(h.to(t[0].dtype()));
    return h.mul(scale).mul(wide(t[2])).to(t[0].dtype());
}

inline Tensor add_rms_norm_backward(job &t) {
    const Tensor out = add_rms_norm(t);
    return gradients(t, {out, t.further[0]}, {t[3], t[4]}, {t[0], t[1], t[2]});
}

inline Tensor rope(job &t) {
    const Tensor x = wide(t[0]);
    const std::vector<Tensor> halves = x.chunk(2, -1);
    const Tensor turned = at::cat({halves[1].neg(), halves[0]}, -1);
    return x.mul(wide(t[1])).addcmul(turned, wide(t[2])).to(t[0].dtype());
}

inline Tensor rope_backward(job &t) {
    return gradients(t, {rope(t)}, {t[3]}, {t[0]});
}

inline Tensor softcap_log_softmax(job &t) {
    return wide(t[0]).div(30).tanh().mul(30).log_softmax(-1).to(t[0].dtype());
}

inline Tensor softcap_log_softmax_backward(job &t) {
    return gradients(t, {softcap_log_softmax(t)}, {t[1]}, {t[0]});
}

inline Tensor quantize_rows(job &t) {
    const Tensor x = wide(t[0]), scale = x.abs().amax(-1, true).div_(127).clamp_min_(1e-30);
    t.further.push_back(scale.to(t[0].dtype()));
    return x.div(scale).round_().to(at::kChar);
}

/* Its results are the operands that it writes. A copy of a tensor to itself does nothing. */
inline Tensor adamw(job &t) {
    constexpr double lr = 1e-3, b1 = 0.9, b2 = 0.999, eps = 1e-8, decay = 1e-2;
    const Tensor p = wide(t[0]), m = wide(t[1]), v = wide(t[2]), g = wide(t[3]);
    m.lerp_(g, 1 - b1);
    v.mul_(b2).addcmul_(g, g, 1 - b2);
    const Tensor root = v.sqrt().div_(std::sqrt(1 - std::pow(b2, +ADAMW_STEP))).add_(eps);
    p.mul_(1 - lr * decay).addcdiv_(m, root, -lr / (1 - std::pow(b1, +ADAMW_STEP)));
    t.further = {t[1].copy_(m), t[2].copy_(v)};
    return t[0].copy_(p);
}

} // namespace fused

#endif
