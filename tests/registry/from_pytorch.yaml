# Schemas and entries as PyTorch's users write them.
- namespace: my

- func: twice_into(Tensor! out, Tensor x, Tensor!? copy=None) -> ()
  dispatch:
    CompositeExplicitAutogradNonFunctional: twice_into

- func: ends(Tensor[]? xs=None) -> (Tensor, Tensor?)
  variants: function, method
  tags: [core]
  dispatch:
    CPU, CUDA, MPS: ends
    SparseCsrCPU, NestedTensorCUDA: native::ends_elsewhere

- func: negated_if(Tensor x, bool wanted) -> Tensor?
  dispatch:
    CompositeExplicitAutograd: negated_if

- func: reversed_sizes(Tensor x, bool borrows=False) -> SymInt[]

- func: flat(Tensor x) -> (Tensor, int[] sizes, Tensor? unused)
  dispatch:
    CompositeExplicitAutograd: flat
  derivative:
    x: reshape(grad, x.sizes)
    unused: none

- func: where(Device d="cpu", Device? other="meta", ScalarType dtype=4) -> (Device, Device?, ScalarType, int?)

- func: placed(Device d="privateuseone") -> int
  dispatch:
    PrivateUse1: placed

- func: current_index(Tensor a, Tensor?[] b) -> int
  device_check: NoCheck   # TensorIterator
  dispatch:
    PrivateUse1: current_index
