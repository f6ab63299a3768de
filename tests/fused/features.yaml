# An entry for each feature of pointwise and rowwise bodies, for tests/python/test_fused.py.
- namespace: features

- func: butterfly(Tensor a, Tensor b) -> (Tensor plus, Tensor minus, Tensor above)
  pointwise: |
    t = tanh(b)
    t = t * b
    plus = a + t
    minus = a - t
    above = a > b

- func: affine(Tensor x, Tensor? weight=None, Tensor? bias=None) -> Tensor
  pointwise: |
    scaled = x if weight is None else x * weight
    scaled + bias if bias is not None else scaled

- func: straight_through(Tensor x) -> Tensor
  pointwise: x * (x + detach(floor(x) - x))

- func: ramp(Tensor x) -> Tensor
  pointwise: x * (index(-1) + 1) / size(-1) + index(0) * size(0)

- func: unpack(Tensor packed, Tensor scale) -> Tensor
  pointwise: (((packed >> 4 * (index(-1) % 2)) & 15) - 8) * scale

- func: scramble(Tensor x, Tensor y) -> (Tensor bits, Tensor quotient, Tensor ratio)
  pointwise: |
    bits = ((x << 3) ^ (x >> 2) | 1) & (y ^ -1)
    quotient = x // y + x % y
    ratio = x / y

- func: casts(Tensor x) -> (Tensor low, Tensor lost, Tensor whole, Tensor wide)
  pointwise: |
    low = bfloat16(x)
    lost = x - low
    whole = int32(x * 4)
    wide = float64(x) / 3

- func: branches(Tensor x, Tensor y) -> Tensor
  pointwise: sqrt(x) * y if x > 0 else log(1 - x) + y

- func: accumulate_(Tensor(a!) total, Tensor x) -> Tensor
  pointwise: |
    total = total * 0.5 + x
    total * x

# The written gradient is not the true one, so that a test can tell them apart.
- func: surrogate(Tensor x, Tensor y) -> (Tensor product, Tensor total)
  pointwise: |
    t = y * y
    product = x * y
    total = x + t
  derivative:
    x: grad_product * t + 3 * grad_total * total

- func: small_step(Tensor x, float step) -> Tensor
  pointwise: |
    rounded = (1 + step) - 1
    x * rounded

- func: >-
    widest(Tensor a, Tensor b, Tensor c, Tensor d, Tensor e, Tensor f, Tensor g, Tensor h,
    Tensor i, Tensor j, Tensor k, Tensor l, float s0, float s1, float s2, float s3, float s4,
    float s5, float s6, float s7, int n0, int n1, int n2, int n3, int n4, int n5, int n6, int n7)
    -> (Tensor r0, Tensor r1, Tensor r2, Tensor r3, Tensor r4, Tensor r5, Tensor r6, Tensor r7)
  pointwise: |
    r0 = a * e * s0 + n0
    r1 = b * f * s1 + n1
    r2 = c * g * s2 + n2
    r3 = d * h * s3 + n3
    r4 = e * i * s4 + n4
    r5 = f * j * s5 + n5
    r6 = g * k * s6 + n6
    r7 = h * l * s7 + n7

- func: normalize(Tensor x, Tensor? weight=None, Tensor? bias=None, float eps=1e-5) -> Tensor
  rowwise: |
    centred = x - mean(x)
    y = centred * rsqrt(mean(centred * centred) + eps)
    y = y if weight is None else y * weight
    y if bias is None else y + bias

- func: totals(Tensor x) -> (Tensor total, Tensor average, Tensor positives)
  rowwise: |
    total = sum(x)
    average = mean(x)
    positives = sum(x > 0)

- func: extremes(Tensor x) -> (Tensor high, Tensor low)
  rowwise: |
    high = amax(x)
    low = amin(x)

- func: first_maximum(Tensor x) -> Tensor
  rowwise: amin(index(-1) if x == amax(x) else size(-1))

- func: scaled_total(Tensor x, Tensor w) -> Tensor
  rowwise: sum(x) * w

- func: masked_mean(Tensor x, Tensor mask) -> Tensor
  rowwise: sum(x if mask else 0) / maximum(sum(mask), 1)

- func: rolls(Tensor x, Tensor w, int n) -> Tensor
  rowwise: |
    y = roll(x, 1) * w + index(-1) / size(-1)
    roll(y * mean(roll(y, -2) * x), n) + roll(w, size(-1) // 3 - n)

- func: activate(Tensor x, Scalar scale, str kind="silu") -> Tensor
  rowwise: |
    y = scale * (gelu(x) if kind == "gelu" else silu(x))
    y - mean(y)

# The written gradient is twice the true one.
- func: doubled_softmax(Tensor x) -> Tensor
  rowwise: |
    e = exp(x - amax(x))
    e / sum(e)
  derivative:
    x: 2 * result * (grad - sum(grad * result))

- func: root_and_square(Tensor x) -> (Tensor root, Tensor square)
  rowwise: |
    root = sqrt(x) + sum(log(x))
    square = x * x

- func: signs(Tensor x) -> (Tensor direction, Tensor largest)
  rowwise: |
    direction = sign(x - mean(x))
    largest = amax(x * 0.3 - amax(x * 0.3))
  derivative: none

- func: token_shift(Tensor x, Tensor w) -> Tensor
  rowwise: x * w + roll(x, 1) * (1 - w)

- func: written_total(Tensor x, Tensor w) -> Tensor
  rowwise: sum(x) * w + w * w
  derivative:
    x: sum(grad * w)
