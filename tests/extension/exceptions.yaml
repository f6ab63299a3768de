# An operator whose kernel can throw, beneath a generated Autograd kernel.

- func: square(Tensor self) -> Tensor
  dispatch:
    CompositeExplicitAutograd: square
  derivative:
    self: 2 * grad * self
