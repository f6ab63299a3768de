- func: unguarded(Tensor self) -> Tensor
  dispatch:
    CompositeExplicitAutograd: same
    Autograd: unguarded_autograd

- func: half_described(Tensor self) -> (Tensor, Tensor)
  meta: half_described_meta
  dispatch:
    CompositeExplicitAutograd: fill_neither

- func: deepened(Tensor self) -> (Tensor, Tensor)
  meta: deepened_meta
  dispatch:
    CompositeExplicitAutograd: fill_neither
