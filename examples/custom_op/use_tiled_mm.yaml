# Sends the matrix products of a program to this example's kernels, with no rebuild:
#
#     DISPATCH_OPS=build/use_tiled_mm.yaml DISPATCH_TRACE=1 some_program
- plugin: libmy_plugin.so

- func: aten::mm(Tensor self, Tensor mat2) -> Tensor
  dispatch:
    CPU: tiled_mm_cpu
    CUDA: tiled_mm_cuda
