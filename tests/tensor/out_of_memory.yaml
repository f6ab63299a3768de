- func: add_norm_(Tensor(a!) h, Tensor x, Tensor weight) -> Tensor
  rowwise: |
    h = h + x
    roll(h, 1) * rsqrt(mean(h * h) + 1) * weight
