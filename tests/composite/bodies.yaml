- func: sliced(int[] list, int? start, int? stop, int? step) -> Tensor
  composite: as_tensor(list[start:stop:step])

- func: as_tensor(int[] list) -> Tensor
  internal: true
  composite: cat([zeros([0], dtype=int64)] + [full([1], each) for each in list])

- func: ranged(int start, int stop, int step) -> Tensor
  composite: as_tensor(range(start, stop, step))

- func: arithmetic(int a, str symbol, int b) -> int
  composite: |
    check(symbol in ["+", "-", "*", "//", "%", "**", "<<", ">>"], f"symbol is '{symbol}'")
    (a + b if symbol == "+" else a - b if symbol == "-" else a * b if symbol == "*" else
     a // b if symbol == "//" else a % b if symbol == "%" else a**b if symbol == "**" else
     a << b if symbol == "<<" else a >> b)

- func: facts(int[] list) -> (int total, int product, int least, int middle, bool has_zero, float mean)
  composite: |
    mean = sum(list) / len(list)
    total, product, least = sum(list), math.prod(list), min(list)
    middle = sorted(list)[len(list) // 2]
    has_zero = not all(list) and any(each == 0 for each in reversed(list))

- func: scaled_sizes(Tensor x, float[] factors) -> Tensor
  composite: as_tensor([math.floor(size * by) for size, by in zip(x.shape, factors)])

- func: pairs(int n) -> int
  composite: sum(i * j for i in range(n) for j in range(i) if j % 2 == 1)

- func: repeated(int times) -> int
  composite: len([1, 2] * times)

- func: pick(Tensor[] tensors, int index, int dim) -> int
  composite: tensors[index].size(dim=dim)

- func: product_size(Tensor a, Tensor b) -> int
  composite: (a @ b).size(0) // (b @ a).shape[7]

- func: first_stride(Tensor x) -> int
  composite: x.stride(0) + x.storage_offset()

- func: lazy(Tensor x, Tensor? w, bool multiplies) -> Tensor
  composite: x @ w if w is not None and multiplies and (x @ w).numel() > 0 else x + 1

- func: shape_by_branch(Tensor x, bool is_flat) -> Tensor
  composite: |
    shape, gain = ([(x + 1).numel()], 2) if is_flat else ([1, (x + 1).numel()], 0.5)
    x.reshape(shape) * gain

- func: halves(Tensor x) -> (Tensor first, Tensor second)
  composite: first, second = x.split(2)

- func: twice(Tensor x) -> (Tensor, Tensor, int)
  composite: |
    y = x + 1
    y, y, x.numel()

- func: require(Tensor x, Tensor? w, float p) -> ()
  composite: |
    check(w is not None, "w is needed")
    check_shape(w.shape == x.shape, f"w has shape {w.shape}, and x has {x.sizes()}")
    check_dtype(x.dtype in (float32, float64), f"x is {x.dtype}, which is 100% {{wrong}}")
    check_index(p >= 0 and p <= 1, f"p is {p}")

- func: step_(Tensor(a!) self, Tensor(b!) velocity, Tensor g, float rate) -> Tensor(a!)
  composite: |
    velocity.mul_(0.5).add_(g)
    self -= rate * velocity

- func: swap_(Tensor(a!) a, Tensor(b!) b) -> ()
  composite: a, b = b, a

- func: track(Tensor x, Tensor(a!)? total) -> Tensor y
  composite: |
    y = x * 2
    total.add_(x.sum()) if total is not None else None

- func: scale_all_(Tensor(a!)[] tensors, Scalar by) -> ()
  composite: |
    [each.mul_(by) for each in tensors]

- func: bordered(Tensor x) -> Tensor
  composite: |
    shape = x.shape
    y = zeros([len(x) + 2], x.options())
    y[1:-1].copy_(x)
    before = y.shape
    y.unsqueeze_(0)
    y + len(before) * len(shape)

- func: summed.out(Tensor a, Tensor b, *, Tensor(a!) out) -> Tensor(a!)
  composite: add(a, b, out=out)

- func: negated.out(Tensor a, *, Tensor(a!) out) -> Tensor(a!)
  composite: out = -a

- func: cube(Tensor self) -> Tensor
  composite: self * self * self
  autogen: cube_, cube.out
  autocast: float32
  replaces: [self * self * self, self**3]

- func: routed(Tensor x) -> Tensor
  composite: x + 1
  dispatch:
    Meta: routed_meta

- func: straight_through(Tensor x) -> Tensor
  composite: x.round()
  derivative:
    x: grad

- func: constant(Tensor x) -> Tensor
  composite: x * 2
  derivative: none

- func: product(Tensor self, Tensor mat2, Tensor offset) -> Tensor
  composite: (self @ mat2).sum(0) + offset
  derivative:
    self: grad.unsqueeze(0).expand_symint({self.size(0), mat2.sym_size(-1)}).mm(mat2.t().conj())
    mat2: self.t().sum({1}, true).mm(at::unsqueeze(grad, 0)).view(mat2.sym_sizes())
    offset: non_differentiable

- func: bad_formula(Tensor x, int dim) -> Tensor
  composite: x * 2
  derivative:
    x: grad if x.size(dim) > 0 else grad * 2

- func: gate(Tensor x, bool true) -> Tensor
  pointwise: x.sigmoid() if true or false else x.neg()
