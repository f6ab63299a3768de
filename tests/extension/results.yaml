# Each kind of result, and the in-place and out variants of each kind of entry.

- func: length(Tensor self) -> int
- func: facts(Tensor self) -> (float half, bool is_empty, Scalar first, ScalarType dtype)

- func: rows(Tensor(a -> *) self) -> Tensor(a)[]
- func: first_row(Tensor(a) self) -> Tensor(a)

- func: mixed(Tensor self) -> (Tensor doubled, int count, Tensor[] rows)
  dispatch:
    CompositeExplicitAutograd: mixed

- func: unchanged(Tensor self) -> Tensor

- func: twice(Tensor self) -> Tensor
  autogen: twice_, twice.out

- func: twice.unnamed(Tensor self) -> (Tensor, Tensor)
  c_name: twice_and_sum
  autogen: twice.unnamed_out

- func: scaled(Tensor self, float by=2) -> Tensor
  meta: scaled_meta
  autogen: scaled_, scaled.out
  dispatch:
    CPU, CUDA: scaled_kernel

- func: both_signs(Tensor self) -> (Tensor plus, Tensor minus)
  meta: both_signs_meta
  autogen: both_signs.out
  dispatch:
    CompositeExplicitAutograd: both_signs_kernel

- func: sevens(int count, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  meta: sevens_meta
  dispatch:
    CPU, CUDA: sevens_kernel

- func: total.out(Tensor self, *, Tensor(a!) out) -> Tensor(a!)
  dispatch:
    CompositeExplicitAutograd: total_out
