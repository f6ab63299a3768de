- func: norm(Tensor x, Tensor residual, Tensor weight) -> (Tensor out, Tensor h, Tensor power)
  rowwise: |
    h = x + residual
    power = mean(h * h)
    out = h * rsqrt(power) * weight

- func: shift(Tensor self, Tensor weight) -> Tensor
  rowwise: roll(self, 1) * weight - amax(self)
  autogen: shift_, shift.out

- func: step_(Tensor(a!) p, Tensor(b!) m, Tensor g, Tensor? parts=None) -> ()
  pointwise: |
    m = 2 * m + g
    p = p * m if parts is None else p // parts

- func: tag(Tensor x, Tensor bits) -> Tensor
  pointwise: (x << bits) | index(-2)

- func: noisy(Tensor x, Tensor w, Generator? generator=None) -> (Tensor first, Tensor second)
  pointwise: |
    first = x * w * uniform()
    second = x * uniform()

- func: jitter(Tensor x) -> Tensor
  rowwise: |
    u = uniform()
    x * roll(u, 1) if u < amax(u) else 0
