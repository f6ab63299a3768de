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

- func: spin_(Tensor! a, Tensor(b!) b, Tensor! c) -> (Tensor(b!), Tensor total)
  rowwise: |
    total = sum(a)
    a, b, c = 2 * b, 3 * c, 5 * a
  derivative: none
  dtypes: floating

- func: drain_(Tensor(a!) x) -> Tensor
  rowwise: |
    total = sum(x)
    x = exp(x - 2)
    total
  derivative: none
  dtypes: floating

- func: count(Tensor x) -> (Tensor positions, Tensor bytes, Tensor least)
  rowwise: |
    positions = sum(index(-1))
    bytes = sum(int8(x))
    least = amin(int16(x))

- func: flip(Tensor x, Tensor y) -> (Tensor inverse, Tensor neither)
  pointwise: ~x, ~(x + y)

- func: unless(Tensor x, Tensor mask) -> Tensor
  pointwise: x * x if ~mask else 0

- func: unless_both(Tensor x, Tensor a, Tensor b) -> Tensor
  pointwise: unless(x, a | b)

- func: at_least(Tensor x, Tensor y) -> Tensor
  rowwise: clamp(x, maximum(sum(x), y))
  dtypes: floating
