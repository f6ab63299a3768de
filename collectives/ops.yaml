# The collectives. Their gradients are those of the sum of all ranks' losses.
- namespace: dp_comm

- func: all_reduce(Tensor self, str op, int group) -> Tensor
  doc: >
    Combines the ranks' tensors, element by element, and gives each rank the result. `op` is "sum",
    "avg", "prod", "min" or "max".
  autogen: all_reduce_
  dispatch:
    CPU: all_reduce_cpu
    CUDA: all_reduce_nccl
    Meta: all_reduce_meta
  derivative:
    self: all_reduce_backward(grad, op, group)

- func: broadcast(Tensor self, int root, int group) -> Tensor
  doc: Gives each rank the tensor of rank `root`. Other ranks supply only a shape and a dtype.
  autogen: broadcast_
  dispatch:
    CPU: broadcast_cpu
    CUDA: broadcast_nccl
    Meta: broadcast_meta
  derivative:
    self: broadcast_backward(grad, root, group)

- func: all_gather(Tensor self, int group) -> Tensor
  doc: >
    Concatenates the ranks' tensors along the first dimension, in rank order. Zero-dimensional
    tensors give a vector.
  dispatch:
    CPU: all_gather_cpu
    CUDA: all_gather_nccl
    Meta: all_gather_meta
  derivative:
    self: all_gather_backward(grad, group)

- func: reduce_scatter(Tensor self, str op, int group) -> Tensor
  doc: >
    Reduces as all_reduce does, splits the result into equal shards along the first dimension, and
    gives each rank its own shard.
  dispatch:
    CPU: reduce_scatter_cpu
    CUDA: reduce_scatter_nccl
    Meta: reduce_scatter_meta
  derivative:
    self: reduce_scatter_backward(grad, op, group)

- func: all_reduce_backward(Tensor grad, str op, int group) -> Tensor
  internal: true

- func: broadcast_backward(Tensor grad, int root, int group) -> Tensor
  internal: true

- func: all_gather_backward(Tensor grad, int group) -> Tensor
  internal: true

- func: reduce_scatter_backward(Tensor grad, str op, int group) -> Tensor
  internal: true
