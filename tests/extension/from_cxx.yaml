# For a kernel that is written in C++. The names are its keywords.

- func: sum_and_product(Tensor[] this, int[] new, Scalar template=1) -> (Tensor sum, Tensor operator)
  dispatch:
    CompositeExplicitAutograd: sum_and_product
