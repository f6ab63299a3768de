# Names that C, C++ or the generated code would use for something else.

- func: keywords(Tensor int, Tensor class, Scalar default=2) -> Tensor
  pointwise: int * class + default
  autogen: keywords_, keywords.out

- func: loop(Tensor data, Tensor i, Tensor grad, Tensor t0, Scalar count, Scalar result, Scalar expf) -> Tensor
  pointwise: math.exp(data * i) * math.exp(data * i) + grad * t0 * count + result * expf
  autogen: loop.out

- func: glue(Tensor context, Tensor keys, Tensor? node, Tensor inputs, float kernel, int arguments) -> Tensor
  autogen: glue_, glue.out
  dispatch:
    CompositeExplicitAutograd: glue
  derivative:
    context: grad * keys * kernel
    keys: grad * context * kernel
    node: grad
    inputs: grad * arguments

- func: structured(Tensor out, Tensor specs, Tensor dp_add, Tensor my_structured, Tensor describe) -> Tensor
  meta: describe
  autogen: structured_, structured.out
  dispatch:
    CPU, CUDA: structured
  derivative:
    out, specs: grad
    dp_add: grad * my_structured + 0 * add(dp_add, describe)
    my_structured: grad * dp_add
    describe: -grad

- func: outputs(int result, int results) -> (int result, int union)

- func: fields(Tensor unboxed) -> (Tensor new, Tensor result0, Tensor)
  autogen: fields.out
