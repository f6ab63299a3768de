# The language of pointwise expressions. Entries that are alike share an operator, since each takes
# a while to compile.

- func: mish(Tensor self) -> Tensor
  pointwise: self * tanh(softplus(self))
  autogen: mish_, mish.out

- func: function(Tensor self, Tensor other, int which) -> Tensor
  pointwise: >-
    math.abs(self) * math.sqrt(other) if which == 0 else
    math.exp(self) - math.expm1(other) if which == 1 else
    math.log(other) * math.log1p(other) / math.log2(other + self + 4) if which == 2 else
    math.sin(self) * math.cos(other) + math.tan(self / 2) if which == 3 else
    math.tanh(self) + math.erf(self) * math.erfc(other) if which == 4 else
    other ** self + other ** -1.5 + self ** 2 - self ** 3 if which == 5 else
    math.atan2(self, other) * math.pi + math.e if which == 6 else
    math.floor(self) + 2 * math.ceil(self) + 4 * math.trunc(self) + 8 * math.round(self) * other

- func: precedence(Tensor a, Tensor b, Tensor c) -> Tensor
  pointwise: a - (b - c) * -(a + 1) - -2 ** 2 * (a < b or not b < c and c < 0) - math.abs(c)
  derivative: none

- func: is_nan(Tensor self) -> Tensor
  pointwise: self != self

- func: safe_root(Tensor self) -> Tensor
  pointwise: sqrt(self) if self > 0 else 0

- func: scale(Tensor self, Scalar by=2, *, Scalar shift=0, bool negate=False) -> Tensor
  pointwise: (-self if negate else self) * by + shift
  coefficients: shift
  dtypes: int32, floating

- func: masked(Tensor mask, Tensor self) -> Tensor
  pointwise: where(mask, scale(self, shift=1), scale(3, by=self))

- func: relu(Tensor self) -> Tensor
  doc: It hides the built-in one. Its derivative is not the true one, which shows where it is used.
  pointwise: aten.relu(self)
  derivative:
    self: grad * 10

- func: gated(Tensor self, Tensor gate, Tensor fixed) -> Tensor
  pointwise: relu(self) * gate + fixed
  derivative:
    fixed: none

- func: written(Tensor self) -> Tensor
  doc: The kernels that are written do otherwise than the expression, which shows where they run.
  pointwise: self + 1
  autogen: written_
  dispatch:
    CPU: written_cpu
    Autograd: written_autograd

- func: activate(Tensor self, str kind="gelu", float? cap=None) -> Tensor
  pointwise: >-
    (gelu(self, approximate="tanh") if kind == "gelu" else clamp(self, min=0) if kind == "relu" else self)
    * (1 if cap is None else cap)
  autogen: activate_

- func: halve(Tensor self, Scalar times=1) -> Tensor
  pointwise:
    floating: self / 2 ** times
    integer: self // 2 ** times | self & 1 ^ self % 2
  coefficients: times
  check: halve_check

- func: chain(Tensor start, Tensor pass0, Scalar mode) -> Tensor
  doc: Its CPU loop has a branch for each mode. Its names are those of the loop's own variables.
  pointwise: >-
    start * pass0 if mode == 0 else
    sin(start * 1e7) + pass0 if mode == 1 else
    exp(start * 50) * pass0 if mode == 2 else
    tanh(erf(log1p(exp(tanh(start))) - pass0))
    + (start if not (mode > 3 and start > 1) and (mode > 4 or pass0 > 1) else 0)
  autogen: chain_
