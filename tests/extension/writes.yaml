# Operators with no derivative, and what they may write.

- func: unknown(Tensor self) -> Tensor
  autogen: unknown_, unknown.out
  dispatch:
    CompositeExplicitAutograd: negated

- func: constant(Tensor self) -> Tensor
  autogen: constant_
  dispatch:
    CompositeExplicitAutograd: negated
  derivative: none

- func: pieces(Tensor self) -> Tensor[]
  dispatch:
    CompositeExplicitAutograd: pieces

- func: add_to_(Tensor(a!) self, Tensor other) -> ()
  dispatch:
    CompositeExplicitAutograd: add_to

- func: add_to_all_(Tensor(a!)[] self, Tensor other) -> ()
  dispatch:
    CompositeExplicitAutograd: add_to_all

- func: add_to_both_(Tensor(a!) first, Tensor(b!) second, Tensor other) -> (Tensor(a!), Tensor(b!))
  dispatch:
    CompositeExplicitAutograd: add_to_both

- func: track(Tensor(a!)? running, Tensor other) -> Tensor
  dispatch:
    CompositeExplicitAutograd: track

- func: reset_both_(Tensor(a!) first, Tensor(b!) second, Tensor other) -> ()
  dispatch:
    CompositeExplicitAutograd: reset_both
  derivative: none

- func: poke_(Tensor(a!) self) -> Tensor(a!)
  dispatch:
    CompositeExplicitAutograd: poke
