# This entry is complete: its CPU, CUDA and backward kernels all come from the expression.
- func: mish(Tensor self) -> Tensor
  doc: A smooth activation.
  pointwise: self * tanh(softplus(self))

# Written kernels, in vector_add.c and vector_add.cu.
- func: vector_add(Tensor self, Tensor other) -> Tensor
  doc: The sum of two vectors of one length and dtype.
  meta: vector_add_meta
  autogen: vector_add.out
  dispatch:
    CPU: vector_add_cpu
    CUDA: vector_add_cuda
  derivative:
    self: grad
    other: grad

# A written backward, in distance.c.
- func: distance(Tensor self, Tensor other) -> Tensor
  doc: The Euclidean distance between two tensors. Where it is 0, so is its gradient.
  dispatch:
    CompositeExplicitAutograd: distance
    Autograd: distance_autograd

# With the signature of `mm`, so that its kernels can stand in for that operator's.
- func: tiled_mm(Tensor self, Tensor mat2) -> Tensor
  doc: The product of two float32 matrices.
  meta: tiled_mm_meta
  dispatch:
    CPU: tiled_mm_cpu
    CUDA: tiled_mm_cuda
  derivative:
    self: tiled_mm(grad, t(mat2))
    mat2: tiled_mm(t(self), grad)
