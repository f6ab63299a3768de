# Operators that real models use. tests/python/test_fused.py holds them to PyTorch.
- namespace: models

- func: adamw_(Tensor(a!) p, Tensor(b!) m, Tensor(c!) v, Tensor g, int step, float lr=1e-3, float b1=0.9, float b2=0.999, float eps=1e-8, float decay=1e-2) -> ()
  pointwise: |
    m = b1 * m + (1 - b1) * g
    v = b2 * v + (1 - b2) * g * g
    p = p * (1 - lr * decay) - lr / (1 - b1 ** step) * m / (sqrt(v / (1 - b2 ** step)) + eps)

- func: bias_gelu_dropout(Tensor x, Tensor bias, float p) -> Tensor
  pointwise: gelu(x + bias) * (uniform() >= p) / (1 - p)

- func: alibi(Tensor scores, float slope) -> Tensor
  pointwise: |
    d = index(-1) - index(-2)
    scores + slope * d if d <= 0 else -math.inf

- func: add_rms_norm(Tensor x, Tensor residual, Tensor weight, float eps=1e-6) -> (Tensor out, Tensor h)
  rowwise: |
    h = x + residual
    out = h * rsqrt(mean(h * h) + eps) * weight

- func: l2_normalize(Tensor x, float eps=1e-12) -> Tensor
  rowwise: x * rsqrt(maximum(sum(x * x), eps * eps))

- func: cosine(Tensor a, Tensor b, float eps=1e-8) -> Tensor
  rowwise: sum(a * b) * rsqrt(maximum(sum(a * a), eps * eps) * maximum(sum(b * b), eps * eps))

- func: softcap_log_softmax(Tensor x, float cap=30.0) -> Tensor
  rowwise: |
    z = cap * tanh(x / cap)
    s = z - amax(z)
    s - log(sum(exp(s)))

- func: focal_loss(Tensor x, Tensor target, float gamma=2.0) -> Tensor   # target is [rows, 1]
  rowwise: |
    s = x - amax(x)
    ce = log(sum(exp(s))) - sum(s if index(-1) == target else 0)
    (-expm1(-ce)) ** gamma * ce

- func: quantize_rows(Tensor x) -> (Tensor q, Tensor scale)
  derivative: none
  rowwise: |
    scale = maximum(amax(abs(x)) / 127, 1e-30)
    q = int8(round(x / scale))

- func: rope(Tensor x, Tensor cos, Tensor sin) -> Tensor
  rowwise: x * cos + roll(x, size(-1) // 2) * (-sin if index(-1) < size(-1) // 2 else sin)

- func: swiglu(Tensor gate, Tensor up) -> Tensor
  pointwise: silu(gate) * up

- func: sigmoid_focal_loss(Tensor x, Tensor t, float alpha=0.25, float gamma=2.0) -> Tensor
  pointwise: |
    ce = softplus(x, threshold=40) - x * t
    miss = sigmoid(-x) * t + sigmoid(x) * (1 - t)
    (alpha * t + (1 - alpha) * (1 - t)) * ce * miss ** gamma

- func: dequantize(Tensor q, Tensor scale) -> Tensor
  pointwise: q * scale

- func: asinh(Tensor self) -> Tensor
  pointwise: math.asinh(self)

- func: lgamma(Tensor self) -> Tensor
  pointwise: math.lgamma(self)

- func: exp2(Tensor self) -> Tensor
  pointwise: math.exp2(self)

- func: copysign(Tensor self, Tensor other) -> Tensor
  pointwise: math.copysign(self, other)
