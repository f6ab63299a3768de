# Derivatives that are written as formulas over whole tensors.

- func: affine(Tensor self, Tensor? weight=None, Tensor? bias=None) -> Tensor
  autogen: affine_
  dispatch:
    CompositeExplicitAutograd: affine
  derivative:
    self: grad if weight is None else grad * weight
    weight: grad * self
    bias: expand(grad, grad.sizes) * (bias.dim >= 0)

- func: scale(Tensor self, float? rate=None, int? count=None, bool? doubles=None, str mode="plain") -> Tensor
  dispatch:
    CompositeExplicitAutograd: scale
  derivative:
    self: >-
      grad * (1 if rate is None else rate ** 2)
           / (count if count is not None and count > 0 else 1)
           * (1 if doubles is None else 1 + doubles * 1)
           * (-1 if mode == "negative" else 1)

- func: ratio(Tensor self, Tensor other) -> Tensor
  autogen: ratio_
  dispatch:
    CompositeExplicitAutograd: ratio
  derivative:
    self: grad * (1 / other)
    other: 0 - grad * ratio(result, other)

- func: positive(Tensor self) -> Tensor
  meta: positive_meta
  autogen: positive_
  dispatch:
    CPU, CUDA: positive
  derivative:
    self: grad if self > 0 else zeros(self.sizes, dtype=result.dtype, device=self.device)

- func: average(Tensor self, int dim, int reduction=Mean) -> Tensor
  dispatch:
    CompositeExplicitAutograd: average
  derivative:
    self: >-
      expand(unsqueeze(grad, dim), self.sizes)
      / (self.numel / result.numel if reduction == Mean else 1)

- func: moments(Tensor self, Tensor other) -> (Tensor square, Tensor sum, Tensor is_positive, int count)
  dispatch:
    CompositeExplicitAutograd: moments
  derivative:
    self: 2 * grad * self + grad_sum * (count / self.numel)
    other: grad_sum
    is_positive: none

- func: add_twice_(Tensor(a!) self, Tensor first, Tensor second) -> Tensor(a!)
  dispatch:
    CompositeExplicitAutograd: add_twice
  derivative:
    self: grad
    first, second: aten.add(grad, grad, alpha=1)

- func: partial(Tensor self, Tensor forgotten, Tensor fixed) -> Tensor
  dispatch:
    CompositeExplicitAutograd: partial
  derivative:
    self: grad
    fixed: none

- func: mean_product(Tensor self, Tensor other) -> Tensor
  dispatch:
    CompositeExplicitAutograd: mean_product
  derivative:
    other, self: product_backward(grad / (self.sizes[-1] * 5 // 2 % 100 // 2), other, self, grad_input_mask)

- func: product_backward(Tensor grad, Tensor a, Tensor b, bool[2] wanted) -> (Tensor, Tensor)
  internal: true
