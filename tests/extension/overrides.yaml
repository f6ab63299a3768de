# One operator for each way in which a C function returns.

- func: shift(Tensor self, Scalar by=1) -> Tensor
  pointwise: self + by
  autogen: shift_
  aliases: nudge

- func: count(Tensor self) -> int
  aliases: tally
  dispatch:
    CompositeExplicitAutograd: count

- func: pair(Tensor self) -> (Tensor same, Tensor opposite)
  dispatch:
    CompositeExplicitAutograd: pair

- func: copies(Tensor self) -> Tensor[]
  aliases: {copies: __copies__.two}
  dispatch:
    CompositeExplicitAutograd: copies
