# The functions that no built-in operator has, and shifts.

- func: function(Tensor x, Tensor y, str name="cbrt") -> Tensor
  pointwise: >-
    math.cbrt(x) * y if name == "cbrt" else
    math.tgamma(x) * y if name == "tgamma" else
    math.ldexp(x, y) if name == "ldexp" else
    math.fma(x, y, -1) if name == "fma" else
    math.fmax(x, y) if name == "fmax" else
    math.fmin(x, y) if name == "fmin" else x

- func: swap_nibbles(Tensor x) -> Tensor
  pointwise:
    integer: x << 4 & 240 | x >> 4 & 15
