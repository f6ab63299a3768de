# The fused operators of fused_rows.py, as a user writes them.

- func: add_rms_norm(Tensor x, Tensor residual, Tensor weight, float eps=1e-6) -> (Tensor out, Tensor h)
  rowwise: |
    h = x + residual
    out = h * rsqrt(mean(h * h) + eps) * weight

- func: rope(Tensor x, Tensor cos, Tensor sin) -> Tensor
  rowwise: x * cos + roll(x, size(-1) // 2) * (-sin if index(-1) < size(-1) // 2 else sin)

- func: softcap_log_softmax(Tensor x, float cap=30.0) -> Tensor
  rowwise: |
    z = cap * tanh(x / cap)
    s = z - amax(z)
    s - log(sum(exp(s)))

- func: quantize_rows(Tensor x) -> (Tensor q, Tensor scale)
  derivative: none
  rowwise: |
    scale = maximum(amax(abs(x)) / 127, 1e-30)
    q = int8(round(x / scale))

- func: adamw_(Tensor(a!) p, Tensor(b!) m, Tensor(c!) v, Tensor g, int step, float lr=1e-3, float b1=0.9, float b2=0.999, float eps=1e-8, float decay=1e-2) -> ()
  pointwise: |
    m = b1 * m + (1 - b1) * g
    v = b2 * v + (1 - b2) * g * g
    p = p * (1 - lr * decay) - lr / (1 - b1 ** step) * m / (sqrt(v / (1 - b2 ** step)) + eps)
