- stub: add_row(Tensor(a!) self, Tensor row, float scale)
  dispatch:
    CPU, CUDA: add_row

- func: add_rows_(Tensor(a!) self, Tensor?[] rows, float scale=1) -> Tensor(a!)
  meta: add_rows_meta
  impl: add_rows_impl(add_row)
  autogen: add_rows, add_rows.out
  autocast: widest
  derivative:
    self: grad
    rows: none

- func: bump_(Tensor(a!) self) -> Tensor(a!)
  meta: bump_meta
  autogen: bump
  dispatch:
    CPU, CUDA, SparseCPU, SparseCUDA: bump
  derivative: none

- stub: repeat_fill(struct fill_job)
  dispatch:
    CPU, CUDA: repeat_fill

# Without a meta function, the shared implementation has the operator's own signature.
- func: sevens(Tensor self) -> Tensor
  impl: sevens_impl(repeat_fill)
  derivative: none

- func: in_order(Tensor self, int[] order) -> Tensor
  meta: in_order_meta
  autogen: in_order.out
  dispatch:
    CPU, CUDA: in_order

- func: same_order(Tensor self) -> Tensor
  meta: same_order_meta
  dispatch:
    CPU, CUDA: same_order

# self times the product of the factors that are there.
- func: scaled_by(Tensor self, Tensor?[] factors) -> Tensor
  dispatch:
    CompositeExplicitAutograd: scaled_by
  derivative:
    self: scaled_by(grad, factors)
    factors: none

# self times `mean`, which then becomes the mean of self. `count` gains 1.
- func: running(Tensor self, Tensor(a!) mean, Tensor(b!)? count) -> (Tensor out, Tensor before)
  meta: running_meta
  dispatch:
    CPU, CUDA: running
  derivative:
    self: grad * mean if count is None else grad * mean + count * 0
    mean, count, before: none
