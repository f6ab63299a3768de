# A sample of PyTorch's own composites, and of the functions that models build from them.
- namespace: like

- func: linear_gelu(Tensor x, Tensor w, Tensor? b=None) -> Tensor
  composite: gelu(linear(x, w, b))

- func: smoothed_cross_entropy(Tensor logits, Tensor target, float smoothing=0.1) -> Tensor
  composite: |
    scores = log_softmax(logits, -1)
    (1 - smoothing) * nll_loss(scores, target) - smoothing * scores.mean()

- func: unflatten(Tensor(a) self, int dim, int[] sizes) -> Tensor(a)
  composite: |
    d = wrap_dim(dim, self.dim())
    check(len(sizes) > 0, "sizes is empty")
    known = prod([size for size in sizes if size != -1])
    full = [self.size(d) // known if size == -1 else size for size in sizes]
    check_shape(prod(full) == self.size(d),
                f"sizes {sizes} do not multiply to dimension {d} of shape {self.shape}")
    self.view(self.shape[:d] + full + self.shape[d + 1:])

- func: movedim(Tensor(a) self, int[] source, int[] destination) -> Tensor(a)
  composite: |
    n = self.dim()
    source = [wrap_dim(d, n) for d in source]
    destination = [wrap_dim(d, n) for d in destination]
    check(len(source) == len(destination), "source and destination differ in length")
    rest = [d for d in range(n) if d not in source]
    free = [d for d in range(n) if d not in destination]
    self.permute([(source + rest)[(destination + free).index(d)] for d in range(n)])

- func: pixel_shuffle(Tensor self, int upscale_factor) -> Tensor
  composite: |
    r = upscale_factor
    batch, n = self.shape[:-3], self.dim() - 3
    c, h, w = self.shape[-3:]
    check_shape(c % r**2 == 0, f"{c} channels are not a multiple of {r**2}")
    blocks = self.reshape(*batch, c // r**2, r, r, h, w)
    moved = blocks.permute([*range(n), n, n + 3, n + 1, n + 4, n + 2])
    moved.reshape(batch + [c // r**2, h * r, w * r])

- func: channel_shuffle(Tensor self, int groups) -> Tensor
  composite: self.reshape(self.size(0), groups, self.size(1) // groups, -1).transpose(1, 2).reshape(self.shape)

- func: outer(Tensor self, Tensor vec2) -> Tensor
  composite: self[:, None] * vec2
  autogen: outer.out

- func: tensordot(Tensor self, Tensor other, int[] dims_self, int[] dims_other) -> Tensor
  composite: |
    a = [wrap_dim(d, self.dim()) for d in dims_self]
    b = [wrap_dim(d, other.dim()) for d in dims_other]
    check_shape(all(self.size(i) == other.size(j) for i, j in zip(a, b)), "contracted sizes differ")
    free_a = [d for d in range(self.dim()) if d not in a]
    free_b = [d for d in range(other.dim()) if d not in b]
    rows, columns = [self.size(d) for d in free_a], [other.size(d) for d in free_b]
    depth = prod(self.size(d) for d in a)
    left = self.permute(free_a + a).reshape(prod(rows), depth)
    right = other.permute(b + free_b).reshape(depth, prod(columns))
    (left @ right).reshape(rows + columns)

- func: cosine_similarity(Tensor x1, Tensor x2, int dim=1, float eps=1e-08) -> Tensor
  composite: |
    shape = broadcast_shapes(x1.shape, x2.shape)
    a, b = [x / maximum((x * x).sum(dim, true).sqrt(), eps) for x in (x1.expand(shape), x2.expand(shape))]
    (a * b).sum(dim)

- func: reduce_loss(Tensor self, int reduction) -> Tensor
  internal: true
  composite: self.mean() if reduction == Mean else self.sum() if reduction == Sum else self

- func: l1_loss(Tensor self, Tensor target, int reduction=Mean) -> Tensor
  composite: reduce_loss(abs(self - target), reduction)

- func: kl_div(Tensor self, Tensor target, int reduction=Mean, *, bool log_target=False) -> Tensor
  composite: |
    terms = (target.exp() * (target - self) if log_target
             else where(target == 0, 0, target * target.log()) - target * self)
    reduce_loss(terms, reduction)

- func: chunk(Tensor(a -> *) self, int chunks, int dim=0) -> Tensor(a)[]
  composite: self.split((self.size(dim) + chunks - 1) // chunks, dim)

- func: unbind(Tensor(a -> *) self, int dim=0) -> Tensor(a)[]
  composite: |
    [self.select(dim, i) for i in range(self.size(dim))]

- func: meshgrid(Tensor[] tensors) -> Tensor[]
  composite: |
    n, shape = len(tensors), [len(t) for t in tensors]
    [t.view([1] * i + [-1] + [1] * (n - i - 1)).expand(shape) for i, t in enumerate(tensors)]

- func: lstm_cell(Tensor input, Tensor[] hx, Tensor w_ih, Tensor w_hh, Tensor? b_ih=None, Tensor? b_hh=None) -> (Tensor, Tensor)
  composite: |
    h, c = hx
    i, f, g, o = chunk(linear(input, w_ih, b_ih) + linear(h, w_hh, b_hh), 4, -1)
    c = f.sigmoid() * c + i.sigmoid() * g.tanh()
    o.sigmoid() * c.tanh(), c

- func: glu(Tensor self, int dim=-1) -> Tensor
  composite: |
    check_shape(self.size(dim) % 2 == 0, f"dimension {dim} of shape {self.shape} is odd")
    a, b = self.chunk(2, dim)
    a * b.sigmoid()

- func: diff(Tensor self, int n=1, int dim=-1, Tensor? prepend=None, Tensor? append=None) -> Tensor
  composite: |
    parts = ([] if prepend is None else [prepend]) + [self] + ([] if append is None else [append])
    x = cat(parts, dim) if len(parts) > 1 else self
    x if n == 0 else diff(x.slice(dim, 1) - x.slice(dim, 0, -1), n - 1, dim)

- func: hstack(Tensor[] tensors) -> Tensor
  composite: |
    parts = [t if t.dim() > 0 else t[None] for t in tensors]
    cat(parts, 0 if parts[0].dim() == 1 else 1)

- func: tile(Tensor self, int[] dims) -> Tensor
  composite: self.repeat([1] * (self.dim() - len(dims)) + dims)

- func: type_as(Tensor self, Tensor other) -> Tensor
  composite: self.to(other.dtype)

- func: new_zeros(Tensor self, int[] size, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  composite: |
    zeros(size, dtype=self.dtype if dtype is None else dtype, layout=layout,
          device=self.device if device is None else device, pin_memory=pin_memory)

- func: std(Tensor self, int[1]? dim=None, *, Scalar? correction=None, bool keepdim=False) -> Tensor
  composite: self.var(dim, correction=correction, keepdim=keepdim).sqrt()

- func: aminmax(Tensor self, *, int? dim=None, bool keepdim=False) -> (Tensor min, Tensor max)
  composite: |
    dims = [] if dim is None else [dim]
    min = self.amin(dims, keepdim)
    max = self.amax(dims, keepdim)

- func: kthvalue(Tensor self, int k, int dim=-1) -> (Tensor values, Tensor indices)
  composite: |
    ordered = self.sort(dim)
    values, indices = ordered.values.select(dim, k - 1), ordered[1].select(dim, k - 1)

- func: group_norm(Tensor input, int num_groups, Tensor? weight=None, Tensor? bias=None, float eps=1e-05) -> Tensor
  composite: |
    x = input.reshape(input.size(0), num_groups, -1)
    y = layer_norm(x, x.shape[-1:], eps=eps).view(input.shape)
    channels = [-1] + [1] * (input.ndim - 2)
    y = y if weight is None else y * weight.view(channels)
    y if bias is None else y + bias.view(channels)

- func: roll(Tensor self, int shift, int dim) -> Tensor
  composite: |
    cut = -shift % max(self.size(dim), 1)
    cat((self.slice(dim, cut), self.slice(dim, 0, cut)), dim)

- func: rope(Tensor x, Tensor cos, Tensor sin) -> Tensor
  composite: |
    half = x.size(-1) >> 1
    x * cos + cat([-x[..., half:], x[..., :half]], -1) * sin

- func: attention(Tensor q, Tensor k, Tensor v, float? scale=None) -> Tensor
  composite: softmax(q @ k.mT * (1 / math.sqrt(q.size(-1)) if scale is None else scale), -1) @ v

- func: corners(Tensor x) -> Tensor
  composite: x[0, ..., None, -1] + x[-1, ::2, 1:].sum()

- func: numbers_first(Tensor x) -> Tensor[]
  composite: |
    [2 - x, 3 / x, 2**x, 7 % x, 7 // x, x % 3, x // 2, 0.5 - x, 1 < x, x if x > 2 else 0]

- func: bits(Tensor x, Tensor y) -> Tensor[]
  composite: |
    [x & y, x | 8, 5 ^ x, ~x, (x > 1) & (y > 1), not (x > 1), x.float(), int16(y)]

- func: shifted(Tensor x, Scalar by) -> Tensor
  composite: x + (-by * 2 + 1)
