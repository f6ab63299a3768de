# Integers among floats. Entries that are alike share an operator, since each takes a while to
# compile.

- func: causal(Tensor x, Tensor i, Tensor j) -> Tensor
  pointwise: x if j <= i else -math.inf
  derivative:
    i, j: none

- func: test(Tensor x, Tensor i, Tensor j, int which) -> Tensor
  pointwise: >-
    x * x if (
      (i - j) % 2 == 1 if which == 0 else
      i + 1 > j if which == 1 else
      i // 3 == j if which == 2 else
      eq(maximum(i, j) - floor(j), 1) if which == 3 else
      div(i, j, rounding_mode="trunc") == 1 if which == 4 else
      pow(i, 2) - i * j == i
    ) else 0
  derivative:
    i, j: none

- func: wave(Tensor x, Tensor i, Scalar s, int n) -> Tensor
  pointwise: x ** 2 * ((i - s) % n)
  autogen: wave_
  derivative:
    i: none

- func: power(Tensor x, Tensor n) -> Tensor
  pointwise: x ** n
  derivative:
    n: none

- func: product(Tensor x, Tensor i) -> Tensor
  pointwise: x * i
  derivative:
    i: none

- func: below(Tensor i, Scalar limit) -> Tensor
  pointwise: i < limit

- func: soft(Tensor i) -> Tensor
  pointwise: gelu(i, approximate="tanh")
  derivative: none

- func: divide(Tensor a, Tensor b, str how) -> Tensor
  pointwise: >-
    a // b if how == "//" else a % b if how == "%" else math.fmod(a, b) if how == "fmod" else
    remainder(a, b) + fmod(a, b) if how == "calls" else
    div(a, b, rounding_mode="trunc") if how == "trunc" else a
  autogen: divide_
  derivative: none

- func: guarded(Tensor x, Tensor a, Tensor b) -> Tensor
  pointwise: x * x * (a // b if b != 0 else 0) + (b != 0 and a % b == 0) + (b == 0 or a % b == 0)
  derivative:
    a, b: none

- func: shares(Tensor x, int whole, int parts) -> Tensor
  pointwise: x * (whole // parts)
  derivative:
    x: grad * x * (whole // (parts - 1))

- func: portion(Tensor self, int parts) -> Tensor
  dispatch:
    CompositeExplicitAutograd: portion
  derivative:
    self: grad * (self.numel // parts + (self.numel % (parts - 1) if parts > 1 else 0))
