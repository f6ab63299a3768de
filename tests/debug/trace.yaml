# The trace gives this entry's line.
- func: cube(Tensor self, float scale=2.0) -> Tensor
  pointwise: scale * self * self * self
