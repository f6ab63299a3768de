# The built-in operators, in namespace `aten`. docs/ops-yaml.md describes the fields.
#
# Each heading starts with the name of a family, which its files in src/ and tests/ have too.

# == factory: new tensors ==

- func: empty.memory_format(int[] size, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None, MemoryFormat? memory_format=None) -> Tensor
  doc: A tensor whose elements are not set. The default is float32 on the CPU.
  c_name: empty
  autogen: empty.out
  dispatch:
    CompositeExplicitAutograd: empty

- func: empty_strided(int[] size, int[] stride, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  doc: As `empty`, with these strides. Strides count elements, and cannot be negative.
  autogen: empty_strided.out
  dispatch:
    CompositeExplicitAutograd: empty_strided

- func: empty_permuted(int[] size, int[] physical_layout, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  doc: As `empty`, with the dimensions in this order in memory, from the outermost in.
  autogen: empty_permuted.out
  composite: |
    check(sorted(physical_layout) == range(len(size)),
          f"physical_layout is {physical_layout}; it must have each of {len(size)} dimensions once")
    extents = [max(size[d], 1) for d in physical_layout]
    strides = [prod(extents[physical_layout.index(d) + 1:]) for d in range(len(size))]
    empty_strided(size, strides, dtype=dtype, layout=layout, device=device, pin_memory=pin_memory)

- func: zeros(int[] size, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  doc: A tensor of zeros.
  autogen: zeros.out
  dispatch:
    CompositeExplicitAutograd: zeros

- func: ones(int[] size, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  doc: A tensor of ones.
  autogen: ones.out
  dispatch:
    CompositeExplicitAutograd: ones

- func: full(int[] size, Scalar fill_value, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  doc: >-
    A tensor filled with one value. The default dtype is bool, int64 or float32, by the type of the
    value.
  autogen: full.out
  dispatch:
    CompositeExplicitAutograd: full

- func: scalar_tensor(Scalar s, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  doc: A tensor without dimensions. The default dtype is float32, whatever the type of the value.
  autogen: scalar_tensor.out
  dispatch:
    CompositeExplicitAutograd: scalar_tensor

- func: empty_like(Tensor self, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None, MemoryFormat? memory_format=None) -> Tensor
  doc: As `empty`, with the shape of self and by default its dtype, device and order of strides.
  device_check: NoCheck
  autogen: empty_like.out
  dispatch:
    CompositeExplicitAutograd: empty_like
  derivative: none

- func: zeros_like(Tensor self, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None, MemoryFormat? memory_format=None) -> Tensor
  doc: As `empty_like`, filled with zeros.
  device_check: NoCheck
  autogen: zeros_like.out
  dispatch:
    CompositeExplicitAutograd: zeros_like
  derivative: none

- func: ones_like(Tensor self, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None, MemoryFormat? memory_format=None) -> Tensor
  doc: As `empty_like`, filled with ones.
  device_check: NoCheck
  autogen: ones_like.out
  dispatch:
    CompositeExplicitAutograd: ones_like
  derivative: none

- func: full_like(Tensor self, Scalar fill_value, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None, MemoryFormat? memory_format=None) -> Tensor
  doc: As `empty_like`, filled with one value.
  device_check: NoCheck
  autogen: full_like.out
  dispatch:
    CompositeExplicitAutograd: full_like
  derivative: none

- func: new_empty(Tensor self, int[] size, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  doc: As `empty`, by default with the dtype and device of self.
  device_check: NoCheck
  autogen: new_empty.out
  dispatch:
    CompositeExplicitAutograd: new_empty
  derivative: none

- func: new_zeros(Tensor self, int[] size, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  doc: As `zeros`, by default with the dtype and device of self.
  device_check: NoCheck
  autogen: new_zeros.out
  dispatch:
    CompositeExplicitAutograd: new_zeros
  derivative: none

- func: new_ones(Tensor self, int[] size, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  doc: As `ones`, by default with the dtype and device of self.
  device_check: NoCheck
  autogen: new_ones.out
  dispatch:
    CompositeExplicitAutograd: new_ones
  derivative: none

- func: new_full(Tensor self, int[] size, Scalar fill_value, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  doc: As `full`, by default with the dtype and device of self.
  device_check: NoCheck
  autogen: new_full.out
  dispatch:
    CompositeExplicitAutograd: new_full
  derivative: none

- func: arange(Scalar end, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  doc: The whole numbers from 0 to below end. The default dtype is int64, or float32 if end is a float.
  autogen: arange.out
  dispatch:
    CompositeExplicitAutograd: arange

- func: arange.start(Scalar start, Scalar end, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  doc: As `arange.start_step`, with a step of 1.
  dispatch:
    CompositeExplicitAutograd: arange_start

- func: arange.start_step(Scalar start, Scalar end, Scalar step=1, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  doc: >-
    The numbers `start + i * step` that come before end. The default dtype is int64, or float32 if
    any of the three is a float.
  c_keep: step
  meta: arange_meta
  dispatch:
    CPU: arange_cpu
    CUDA: arange_cuda

- func: arange.start_out(Scalar start, Scalar end, Scalar step=1, *, Tensor(a!) out) -> Tensor(a!)
  doc: As `arange.start_step`, with the dtype and device of out.
  c_name: arange_start_step_out
  c_keep: step
  dispatch:
    CompositeExplicitAutograd: arange_start_out

- func: linspace(Scalar start, Scalar end, int steps, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  doc: >-
    As many evenly spaced numbers as `steps` says, of which start is the first and end the last. The
    default dtype is float32. For an integer dtype, the bounds and then each number are truncated.
  meta: linspace_meta
  dispatch:
    CPU: linspace_cpu
    CUDA: linspace_cuda

- func: linspace.out(Scalar start, Scalar end, int steps, *, Tensor(a!) out) -> Tensor(a!)
  doc: As `linspace`, with the dtype and device of out.
  composite: out = linspace(start, end, steps, out.options())

- func: logspace(Scalar start, Scalar end, int steps, float base=10.0, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  doc: The base to the power of each number that `linspace` gives. The dtype is floating, and by default float32.
  autocast: none
  composite: |
    wanted = float32 if dtype is None else dtype
    check_dtype(wanted in (float16, bfloat16, float32, float64), f"dtype is {wanted}, and must be floating")
    powers = base ** linspace(float(start), float(end), steps, dtype=float64, device=device)
    empty([steps], dtype=wanted, layout=layout, device=device, pin_memory=pin_memory).copy_(powers)

- func: logspace.out(Scalar start, Scalar end, int steps, float base=10.0, *, Tensor(a!) out) -> Tensor(a!)
  doc: As `logspace`, with the dtype and device of out.
  composite: out = logspace(start, end, steps, base, out.options())

- func: eye(int n, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  doc: The identity matrix with n rows.
  autogen: eye.out
  dispatch:
    CompositeExplicitAutograd: eye

- func: eye.m(int n, int m, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  doc: A matrix with n rows and m columns, which has ones on its diagonal and zeros elsewhere.
  autogen: eye.m_out
  dispatch:
    CompositeExplicitAutograd: eye_m

- func: tril_indices(int row, int col, int offset=0, *, ScalarType? dtype=long, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  doc: >-
    The rows, and below them the columns, of the elements that `tril` keeps of a matrix of this
    size, in row-major order. The dtype is int64 or int32.
  autogen: tril_indices.out
  composite: _band_indices(row, col, -row, offset, dtype=dtype, layout=layout, device=device, pin_memory=pin_memory)

- func: triu_indices(int row, int col, int offset=0, *, ScalarType? dtype=long, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  doc: As `tril_indices`, for `triu`.
  autogen: triu_indices.out
  composite: _band_indices(row, col, offset, col, dtype=dtype, layout=layout, device=device, pin_memory=pin_memory)

# The elements whose column minus their row is from `first` to `last`.
- func: _band_indices(int row, int col, int first, int last, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  c_name: band_indices
  internal: true
  composite: |
    check(row >= 0 and col >= 0, f"row is {row} and col is {col}; neither can be negative")
    wanted = int64 if dtype is None else dtype
    check_dtype(wanted == int64 or wanted == int32, f"dtype is {wanted}; it must be int32 or int64")
    low, high = min(max(first, -row), col), min(max(last, -row), col) + 1
    total = sum(max(min(i + high, col) - max(i + low, 0), 0) for i in range(row))
    result = empty([2, total], dtype=wanted, layout=layout, device=device, pin_memory=pin_memory)
    ends = (arange(row, device=device) + high).clamp(0, col)
    counts = (ends - (arange(row, device=device) + low).clamp(0, col)).clamp_min(0)
    rows = repeat_interleave(counts, output_size=total)
    columns = arange(total, device=device) + (ends - counts.cumsum(0)).index_select(0, rows)
    result.copy_(stack([rows, columns]))

- func: one_hot(Tensor self, int num_classes=-1) -> Tensor
  doc: >-
    For each int64 class index, a vector that is 1 at that index and 0 elsewhere. With a num_classes of
    -1, it waits for the device to find the greatest index.
  c_keep: num_classes
  composite: |
    check_dtype(self.dtype == int64, f"self is {self.dtype}; it must be int64")
    check(num_classes > 0 or (num_classes == -1 and self.numel() > 0),
          f"num_classes is {num_classes}; it must be above 0, or -1 if self has elements")
    classes = max(int(_local_scalar_dense(self.max())), 0) + 1 if num_classes == -1 else num_classes
    self.new_zeros(self.shape + [classes]).scatter_(-1, self.unsqueeze(-1), 1)

# == random: random numbers and dropout ==

- func: rand(int[] size, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  doc: Samples from the uniform distribution, from 0 to below 1.
  autogen: rand.out
  dispatch:
    CompositeExplicitAutograd: rand_default

- func: rand.generator(int[] size, *, Generator? generator, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  doc: As `rand`, from a given generator.
  autogen: rand.generator_out
  dispatch:
    CompositeExplicitAutograd: rand_generator

- func: randn(int[] size, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  doc: Samples from the normal distribution with mean 0 and standard deviation 1.
  autogen: randn.out
  dispatch:
    CompositeExplicitAutograd: randn_default

- func: randn.generator(int[] size, *, Generator? generator, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  doc: As `randn`, from a given generator.
  autogen: randn.generator_out
  dispatch:
    CompositeExplicitAutograd: randn_generator

- func: rand_like(Tensor self, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None, MemoryFormat? memory_format=None) -> Tensor
  doc: As `rand`, in a tensor that `empty_like` gives.
  device_check: NoCheck
  autogen: rand_like.out
  dispatch:
    CompositeExplicitAutograd: rand_like
  derivative: none

- func: randn_like(Tensor self, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None, MemoryFormat? memory_format=None) -> Tensor
  doc: As `randn`, in a tensor that `empty_like` gives.
  device_check: NoCheck
  autogen: randn_like.out
  dispatch:
    CompositeExplicitAutograd: randn_like
  derivative: none

- func: randint(int high, int[] size, *, ScalarType? dtype=long, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  doc: As `randint.low`, from 0.
  c_name: randint_below
  autogen: randint.out
  dispatch:
    CompositeExplicitAutograd: randint_below

- func: randint.low(int low, int high, int[] size, *, ScalarType? dtype=long, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  doc: Uniform integers from low to below high. The default dtype is int64.
  c_name: randint
  autogen: randint.low_out
  dispatch:
    CompositeExplicitAutograd: randint_default

- func: randint.low_generator(int low, int high, int[] size, *, Generator? generator, ScalarType? dtype=long, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  doc: As `randint`, from a given generator.
  c_name: randint_generator
  autogen: randint.low_generator_out
  dispatch:
    CompositeExplicitAutograd: randint_generator

- func: randint_like(Tensor self, int high, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None, MemoryFormat? memory_format=None) -> Tensor
  doc: As `randint_like.low_dtype`, from 0.
  c_name: randint_like_below
  device_check: NoCheck
  autogen: randint_like.out
  composite: randint_like(self, 0, high, dtype=dtype, layout=layout, device=device, pin_memory=pin_memory, memory_format=memory_format)
  derivative: none

- func: randint_like.low_dtype(Tensor self, int low, int high, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None, MemoryFormat? memory_format=None) -> Tensor
  doc: As `randint.low`, in a tensor that `empty_like` gives.
  c_name: randint_like
  device_check: NoCheck
  autogen: randint_like.low_dtype_out
  composite: |
    result = empty_like(self, dtype=dtype, layout=layout, device=device, pin_memory=pin_memory, memory_format=memory_format)
    _integers_(result, low, high, None)
  derivative: none

- func: randperm(int n, *, ScalarType? dtype=long, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  doc: The integers below n, in random order. The default dtype is int64.
  autogen: randperm.out
  dispatch:
    CompositeExplicitAutograd: randperm_default

- func: randperm.generator(int n, *, Generator? generator, ScalarType? dtype=long, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  doc: As `randperm`, from a given generator.
  autogen: randperm.generator_out
  dispatch:
    CompositeExplicitAutograd: randperm_generator

- stub: random_fill(struct dp_random_job)
  dispatch:
    CPU: random_fill_cpu
    CUDA: random_fill_cuda

- func: uniform_(Tensor(a!) self, float from=0, float to=1, *, Generator? generator=None) -> Tensor(a!)
  doc: >-
    Sets each element to a uniform sample that is at least `from` and, even after rounding, less
    than `to`. If the dtype has no such value, each element is `from`.
  c_keep: from, to
  meta: uniform_meta
  impl: uniform_impl(random_fill)
  derivative:
    self: zeros_like(grad)

- func: uniform(Tensor self, float from=0, float to=1, *, Generator? generator=None) -> Tensor
  doc: As `uniform_`, in a new tensor like self.
  c_keep: from, to
  autogen: uniform.out
  dispatch:
    CompositeExplicitAutograd: uniform
  derivative:
    self: zeros_like(grad)

- func: normal_(Tensor(a!) self, float mean=0, float std=1, *, Generator? generator=None) -> Tensor(a!)
  doc: Sets each element to a sample from a normal distribution.
  c_keep: mean, std
  meta: normal_meta
  impl: normal_impl(random_fill)
  derivative:
    self: zeros_like(grad)

- func: normal_functional(Tensor self, float mean=0, float std=1, *, Generator? generator=None) -> Tensor
  doc: As `normal_`, in a new tensor like self.
  c_keep: mean, std
  dispatch:
    CompositeExplicitAutograd: normal_functional
  derivative:
    self: zeros_like(grad)

- func: normal.out(Tensor self, float mean=0, float std=1, *, Generator? generator=None, Tensor(a!) out) -> Tensor(a!)
  doc: As `normal_functional`, written to out.
  c_keep: mean, std
  dispatch:
    CompositeExplicitAutograd: normal_out

- func: normal.Tensor_Tensor(Tensor mean, Tensor std, *, Generator? generator=None) -> Tensor
  doc: A sample from the normal distribution of each mean and standard deviation, which broadcast.
  c_name: normal_tensors
  autogen: normal.Tensor_Tensor_out
  composite: |
    check_dtype(std.dtype == mean.dtype, f"mean is {mean.dtype} and std is {std.dtype}; their dtypes must agree")
    _assert_async((std >= 0).all(), "a standard deviation is negative or NaN")
    noise = mean.new_empty(broadcast_shapes(mean.shape, std.shape)).normal_(generator=generator)
    addcmul(mean, noise, std)
  derivative:
    mean, std: zeros_like(grad)

- func: normal.Tensor_float(Tensor mean, float std=1, *, Generator? generator=None) -> Tensor
  doc: As `normal.Tensor_Tensor`, with one standard deviation.
  c_name: normal_about
  c_keep: std
  autogen: normal.Tensor_float_out
  composite: mean + empty_like(mean).normal_(0, std, generator=generator)
  derivative:
    mean: zeros_like(grad)

- func: normal.float_float(float mean, float std, int[] size, *, Generator? generator=None, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  doc: As `randn`, with this mean and standard deviation.
  c_name: normal_of_size
  autogen: normal.float_float_out
  composite: empty(size, dtype=dtype, layout=layout, device=device, pin_memory=pin_memory).normal_(mean, std, generator=generator)

- func: exponential_(Tensor(a!) self, float lambd=1, *, Generator? generator=None) -> Tensor(a!)
  doc: >-
    Sets each element to a sample from the exponential distribution with mean `1 / lambd`. With a
    finite lambd, no sample is 0.
  c_keep: lambd
  meta: exponential_meta
  impl: exponential_impl(random_fill)
  derivative:
    self: zeros_like(grad)

- func: exponential(Tensor self, float lambd=1, *, Generator? generator=None) -> Tensor
  doc: As `exponential_`, in a new tensor like self.
  c_keep: lambd
  autogen: exponential.out
  composite: empty_like(self).exponential_(lambd, generator=generator)
  derivative:
    self: zeros_like(grad)

- func: multinomial(Tensor self, int num_samples, bool replacement=False, *, Generator? generator=None) -> Tensor
  doc: >-
    Draws indices into a vector of weights, or into each row of a matrix, in proportion to the
    weights. These must be finite and not negative, and not all 0. Without replacement, an index
    whose weight is 0 is drawn only when no other is left.
  autogen: multinomial.out
  dispatch:
    CompositeExplicitAutograd: multinomial
  derivative: none

- func: _integers_(Tensor(a!) self, int low, int high, Generator? generator) -> Tensor(a!)
  c_name: integers_
  internal: true
  meta: integers_meta
  impl: integers_impl(random_fill)

- func: bernoulli(Tensor self, *, Generator? generator=None) -> Tensor
  doc: >-
    For each element, 1 with that probability, and otherwise 0. An element that is not from 0 to 1 is
    an error.
  autogen: bernoulli.out
  dispatch:
    CompositeExplicitAutograd: bernoulli
  derivative:
    self: zeros_like(grad)

- func: bernoulli_.float(Tensor(a!) self, float p=0.5, *, Generator? generator=None) -> Tensor(a!)
  doc: Sets each element to 1 with probability p, and otherwise to 0.
  c_name: bernoulli_p_
  c_keep: p
  meta: bernoulli_meta
  impl: bernoulli_impl(random_fill)
  derivative:
    self: zeros_like(grad)

- func: bernoulli.p(Tensor self, float p, *, Generator? generator=None) -> Tensor
  doc: As `bernoulli_.float`, in a new tensor like self.
  composite: empty_like(self).bernoulli_(p, generator=generator)
  derivative:
    self: zeros_like(grad)

- func: bernoulli.float_out(Tensor self, float p=0.5, *, Generator? generator=None, Tensor(a!) out) -> Tensor(a!)
  doc: As `bernoulli.p`, written to out.
  c_name: bernoulli_p_out
  c_keep: p
  composite: out = bernoulli(self, p, generator=generator)
  derivative: none

- func: _apply_dropout_mask(Tensor self, Tensor mask, float scale) -> Tensor
  c_name: apply_dropout_mask
  internal: true
  pointwise: self * (scale if mask else 0)
  dtypes: floating
  derivative:
    self: _apply_dropout_mask(grad, mask, scale)

- func: native_dropout(Tensor input, float p, bool? train) -> (Tensor, Tensor)
  doc: >-
    The result of `dropout`, and a mask of the elements that were kept. An absent train counts as
    true.
  autogen: native_dropout.out

- func: dropout(Tensor input, float p, bool train) -> Tensor
  doc: >-
    In training, multiplies each element by 0 with probability p, and otherwise by `1 / (1 - p)`. If
    train is false, returns input itself.

- func: dropout_(Tensor(a!) self, float p, bool train) -> Tensor(a!)
  doc: As `dropout`, in place.

- func: feature_dropout(Tensor input, float p, bool train) -> Tensor
  doc: As `dropout`, but keeps or drops each channel of each sample as a whole. Input has shape (N, C, ...).

- func: feature_dropout_(Tensor(a!) self, float p, bool train) -> Tensor(a!)
  doc: As `feature_dropout`, in place.

- func: alpha_dropout(Tensor input, float p, bool train) -> Tensor
  doc: >-
    In training, sets each element with probability p to the least value of `selu`, and then restores
    a mean of 0 and a variance of 1. If train is false, returns input itself.
  composite: |
    check(p >= 0 and p <= 1, f"p is {p}; it must be from 0 to 1")
    _saturate_at_random(input, input.shape, p) if train and p > 0 and input.numel() > 0 else input

- func: alpha_dropout_(Tensor(a!) self, float p, bool train) -> Tensor(a!)
  doc: As `alpha_dropout`, in place.
  composite: |
    dropped = alpha_dropout(self, p, train)
    self.copy_(dropped) if train and p > 0 else self

- func: feature_alpha_dropout(Tensor input, float p, bool train) -> Tensor
  doc: As `alpha_dropout`, but keeps or drops each channel of each sample as a whole. Input has shape (N, C, ...).
  composite: |
    check(p >= 0 and p <= 1, f"p is {p}; it must be from 0 to 1")
    drops = train and p > 0 and input.numel() > 0
    check_shape(not drops or p == 1 or input.dim() >= 2, f"input has shape {input.shape}; it must be (N, C, ...)")
    _saturate_at_random(input, input.shape[:2] + [1] * (input.dim() - 2), p) if drops else input

- func: feature_alpha_dropout_(Tensor(a!) self, float p, bool train) -> Tensor(a!)
  doc: As `feature_alpha_dropout`, in place.
  composite: |
    dropped = feature_alpha_dropout(self, p, train)
    self.copy_(dropped) if train and p > 0 else self

- func: _saturate_at_random(Tensor input, int[] mask_size, float p) -> Tensor
  c_name: saturate_at_random
  internal: true
  composite: |
    check_dtype(input.is_floating_point(), f"input is {input.dtype}, and must be floating")
    least = -1.7580993408473766
    scale = 0.0 if p == 1 else 1 / math.sqrt((least * least * p + 1) * (1 - p))
    kept = input.new_empty(mask_size, dtype=promote_types(input.dtype, float32)).bernoulli_(1 - p)
    addcmul((1 - p - kept) * (least * scale), input, kept * scale).to(input.dtype)

- func: rrelu(Tensor self, Scalar lower=0.125, Scalar upper=0.3333333333333333, bool training=False, Generator? generator=None) -> Tensor
  doc: >-
    As `leaky_relu`. In training, each element's slope is drawn uniformly from lower to upper.
    Otherwise the slope is their mean.
  autogen: rrelu_
  composite: |
    check(lower <= upper, f"lower is {lower}, which is above upper, {upper}")
    check_dtype(self.is_floating_point(), f"self is {self.dtype}, and must be floating")
    (self * where(self > 0, 1, empty_like(self).uniform_(float(lower), float(upper), generator=generator))
     if training else leaky_relu(self, (lower + upper) / 2))

# == copy: copies, fills and conversions ==

- stub: copy(struct dp_iter)
  dispatch:
    CPU: copy_cpu
    CUDA: copy_cuda
    Meta: copy_meta

- func: copy_(Tensor(a!) self, Tensor src, bool non_blocking=False) -> Tensor(a!)
  doc: >-
    Copies src from any device, with broadcasting and dtype conversion. A copy to or from the CPU
    blocks, unless non_blocking is true and the CPU tensor is pinned and contiguous.
  device_check: NoCheck
  impl: copy_impl(copy)
  derivative:
    self: zeros_like(grad)
    src: grad

- func: copy(Tensor self, Tensor src, bool non_blocking=False) -> Tensor
  doc: As `copy_`, in a new tensor like self.
  device_check: NoCheck
  autogen: copy.out
  dispatch:
    CompositeExplicitAutograd: overwritten_copy
  derivative:
    self: zeros_like(grad)
    src: grad

- func: clone(Tensor self, *, MemoryFormat? memory_format=None) -> Tensor
  doc: A copy, by default with the same order of strides.
  autogen: clone.out
  dispatch:
    CompositeExplicitAutograd: clone_tensor
    SparseCPU, SparseCUDA: clone_sparse
  derivative:
    self: grad

- func: contiguous(Tensor(a) self, *, MemoryFormat memory_format=contiguous_format) -> Tensor(a)
  doc: Self if it is dense in that memory format, which is row-major by default, or else such a copy.

- func: _to_copy(Tensor self, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None, bool non_blocking=False, MemoryFormat? memory_format=None) -> Tensor
  doc: A copy with another dtype or on another device. `dp_to` copies only when it must.
  c_name: to_copy
  device_check: NoCheck
  autogen: _to_copy.out
  dispatch:
    CompositeExplicitAutograd: to_copy
    SparseCPU, SparseCUDA: to_copy_sparse
  derivative:
    self: grad

- func: to.dtype(Tensor(a) self, ScalarType dtype, bool non_blocking=False, bool copy=False, MemoryFormat? memory_format=None) -> Tensor(a)
  doc: Self if it has the dtype and `copy` is false, or else a copy in that dtype.

- func: to.dtype_layout(Tensor(a) self, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None, bool non_blocking=False, bool copy=False, MemoryFormat? memory_format=None) -> Tensor(a)
  doc: Self if it already is all that the options ask for and `copy` is false, or else such a copy.

- func: to.device(Tensor(a) self, Device device, ScalarType dtype, bool non_blocking=False, bool copy=False, MemoryFormat? memory_format=None) -> Tensor(a)
  doc: As `to.dtype`, on that device.
  composite: self.to(dtype=dtype, device=device, non_blocking=non_blocking, copy=copy, memory_format=memory_format)

- func: to.other(Tensor(a) self, Tensor other, bool non_blocking=False, bool copy=False, MemoryFormat? memory_format=None) -> Tensor(a)
  doc: As `to.dtype_layout`, with the dtype, the layout and the device of other.
  composite: self.to(other.options(), non_blocking=non_blocking, copy=copy, memory_format=memory_format)

- func: type_as(Tensor self, Tensor other) -> Tensor
  doc: Self if it has the dtype and the device of other, or else such a copy.
  composite: self.to(other.options())

- func: lift_fresh(Tensor(a) self) -> Tensor(a)
  doc: Self. Exported programs mark their constants with it.
  composite: self

- func: lift_fresh_copy(Tensor self) -> Tensor
  doc: A row-major copy. Exported programs read their constants through it.
  autogen: lift_fresh_copy.out
  composite: self.clone(memory_format=contiguous_format)

- func: item(Tensor self) -> Scalar
  doc: The exact value of a tensor with one element, which may be sparse.
  c_name: item_scalar
  composite: |
    check_shape(self.numel() == 1, f"self has shape {self.shape}; it must have one element")
    _local_scalar_dense(self.to_dense())

- func: _local_scalar_dense(Tensor self) -> Scalar
  doc: >-
    The exact value of a tensor with one element. `dp_item` rounds the value to a double instead.
  c_name: local_scalar_dense
  dispatch:
    CompositeExplicitAutograd: local_scalar_dense

- func: cat(Tensor[] tensors, int dim=0) -> Tensor
  doc: >-
    Concatenates tensors along a dimension, in their promoted dtype. The result is channels-last if
    they all are.
  c_keep: dim
  meta: cat_meta
  autogen: cat.out
  aliases: concat, concatenate
  dispatch:
    CompositeExplicitAutograd: cat_into
    Autograd: cat_autograd

- func: stack(Tensor[] tensors, int dim=0) -> Tensor
  doc: Tensors of one shape, joined along a new dimension.
  c_keep: dim
  autogen: stack.out

- func: hstack(Tensor[] tensors) -> Tensor
  doc: Concatenates vectors and numbers end to end, and other tensors along dimension 1.
  autogen: hstack.out
  composite: |
    check(len(tensors) > 0, "tensors is an empty list")
    cat([each if each.dim() > 0 else each[None] for each in tensors], int(tensors[0].dim() > 1))

- func: vstack(Tensor[] tensors) -> Tensor
  doc: Concatenates along dimension 0. A vector or a number counts as one row.
  autogen: vstack.out
  aliases: row_stack
  composite: cat([each if each.dim() > 1 else each.view(1, each.numel()) for each in tensors], 0)

- func: column_stack(Tensor[] tensors) -> Tensor
  doc: Concatenates along dimension 1. A vector or a number counts as one column.
  autogen: column_stack.out
  composite: cat([each if each.dim() > 1 else each.reshape(each.numel(), 1) for each in tensors], 1)

- func: block_diag(Tensor[] tensors) -> Tensor
  doc: A matrix with these matrices along its diagonal, and zeros elsewhere. A vector or a number counts as one row.
  autogen: block_diag.out
  composite: |
    check(len(tensors) > 0, "tensors is an empty list")
    check_shape(all(each.dim() <= 2 for each in tensors), "a tensor has more than 2 dimensions")
    blocks = [atleast_2d(each) for each in tensors]
    widths = [each.size(1) for each in blocks]
    cat([constant_pad_nd(each, [sum(widths[:i]), sum(widths[i + 1:])]) for i, each in enumerate(blocks)], 0)

- func: cartesian_prod(Tensor[] tensors) -> Tensor
  doc: A row for each way to take one element from each vector. One vector is returned as it is.
  composite: |
    check_shape(all(each.dim() == 1 for each in tensors), "each tensor must be a vector")
    tensors[0] if len(tensors) == 1 else stack(meshgrid(tensors), -1).flatten(0, -2)

- func: pad_sequence(Tensor[] sequences, bool batch_first=False, float padding_value=0.0, str padding_side="right") -> Tensor
  doc: >-
    Pads tensors along dimension 0 to the length of the longest, on the "right" or the "left", and
    stacks them along dimension 1, or with batch_first along dimension 0. The result has the dtype of
    the first.
  composite: |
    check(len(sequences) > 0, "sequences is an empty list")
    check(padding_side in ("left", "right"), f"padding_side is '{padding_side}'; it must be 'left' or 'right'")
    longest, first = max([each.size(0) for each in sequences]), sequences[0]
    inner, step = [0, 0] * (first.dim() - 1), int(padding_side == "left")
    gaps = [longest - each.size(0) for each in sequences]
    stack([constant_pad_nd(each.to(first.dtype), inner + [gap * step, gap * (1 - step)], padding_value)
           for each, gap in zip(sequences, gaps)], int(not batch_first))

- func: roll(Tensor self, int[1] shifts, int[1] dims=[]) -> Tensor
  doc: >-
    A copy that is rotated by `shifts[i]` along each `dims[i]`: what passes the end comes back at the
    start. With no dims, it rotates the elements in row-major order.
  c_keep: dims
  autogen: roll.out
  dispatch:
    CompositeExplicitAutograd: roll
  derivative:
    self: _roll_backward(grad, shifts, dims)

- func: _roll_backward(Tensor grad, int[] shifts, int[] dims) -> Tensor
  c_name: roll_backward
  internal: true
  composite: grad.roll([-each for each in shifts], dims)

- func: flip(Tensor self, int[] dims) -> Tensor
  doc: A copy with these dimensions in reverse order.
  autogen: flip.out
  dispatch:
    CompositeExplicitAutograd: flip
  derivative:
    self: flip(grad, dims)

- func: fliplr(Tensor self) -> Tensor
  doc: A copy with dimension 1 in reverse order.
  composite: |
    check_shape(self.dim() >= 2, f"self has shape {self.shape}; it must have 2 dimensions or more")
    self.flip([1])

- func: flipud(Tensor self) -> Tensor
  doc: A copy with dimension 0 in reverse order.
  composite: |
    check_shape(self.dim() >= 1, "self has no dimensions")
    self.flip([0])

- func: rot90(Tensor self, int k=1, int[] dims=[0,1]) -> Tensor
  doc: A copy that is turned by k right angles, from the first of two dimensions toward the second.
  c_keep: k
  autogen: rot90.out
  composite: |
    check(len(dims) == 2, f"dims is {dims}; it must have 2 items")
    a, b = wrap_dim(dims[0], self.dim()), wrap_dim(dims[1], self.dim())
    check(a != b, f"dims is {dims}, which names a dimension twice")
    turns = k % 4
    flipped = self.flip(([a] if turns >= 2 else []) + ([b] if turns in (1, 2) else []))
    flipped.transpose(a, b) if turns % 2 == 1 else flipped

- func: repeat(Tensor self, int[] repeats) -> Tensor
  doc: >-
    Tiles self `repeats[i]` times along each dimension `i`. Extra items of repeats add dimensions in
    front.
  autogen: repeat.out

- func: tile(Tensor self, int[] dims) -> Tensor
  doc: As `repeat`, but dims may be too short, and then counts for the last dimensions.
  composite: self.repeat([1] * (self.dim() - len(dims)) + dims)

- func: repeat_interleave.self_int(Tensor self, int repeats, int? dim=None, *, int? output_size=None) -> Tensor
  doc: >-
    Repeats each slice along a dimension before the next one. With no dim, it repeats the elements in
    row-major order.
  c_name: repeat_interleave_int
  c_keep: dim
  composite: |
    check(repeats >= 0, f"repeats is {repeats}; it cannot be negative")
    shape = [self.numel()] if dim is None else self.shape
    check_index(len(shape) > 0, "self has no dimensions")
    d = 0 if dim is None else wrap_dim(dim, len(shape))
    size = shape[d] * repeats
    check_shape(output_size is None or output_size == size, f"output_size is {output_size}, but the size is {size}")
    slices = self.reshape(prod(shape[:d + 1]), 1, prod(shape[d + 1:])).expand(-1, repeats, -1)
    slices.clone(memory_format=contiguous_format).view(*shape[:d], size, *shape[d + 1:])

- func: pixel_shuffle(Tensor self, int upscale_factor) -> Tensor
  doc: >-
    Spreads each r * r channels of an image over blocks of r x r pixels, where r is the factor. The
    last three dimensions are C, H and W.
  autogen: pixel_shuffle.out
  composite: |
    r = upscale_factor
    check(r > 0, f"upscale_factor is {r}; it must be positive")
    check_shape(self.dim() >= 3 and self.size(-3) % r**2 == 0,
                f"self has shape {self.shape}; it must end with C, H and W, and C be a multiple of {r**2}")
    n, c, h, w = prod(self.shape[:-3]), self.size(-3) // r**2, self.size(-2), self.size(-1)
    out = _empty_images(self, [c, h * r, w * r])
    out.view(n, c, h, r, w, r).copy_(self.reshape(n, c, r, r, h, w).permute(0, 1, 4, 2, 5, 3))
    out
  derivative:
    self: pixel_unshuffle(grad, upscale_factor)

- func: pixel_unshuffle(Tensor self, int downscale_factor) -> Tensor
  doc: The inverse of `pixel_shuffle`.
  autogen: pixel_unshuffle.out
  composite: |
    r = downscale_factor
    check(r > 0, f"downscale_factor is {r}; it must be positive")
    check_shape(self.dim() >= 3 and self.size(-2) % r == 0 and self.size(-1) % r == 0,
                f"self has shape {self.shape}; it must end with C, H and W, and H and W be multiples of {r}")
    n, c, h, w = prod(self.shape[:-3]), self.size(-3), self.size(-2) // r, self.size(-1) // r
    out = _empty_images(self, [c * r**2, h, w])
    out.view(n, c, r, r, h, w).copy_(self.reshape(n, c, h, r, w, r).permute(0, 1, 3, 5, 2, 4))
    out
  derivative:
    self: pixel_shuffle(grad, downscale_factor)

# Images with the batch of self, and the sizes `chw`.
- func: _empty_images(Tensor self, int[] chw) -> Tensor
  c_name: empty_images
  internal: true
  composite: |
    format = self.suggest_memory_format() if self.dim() == 4 else contiguous_format
    empty(self.shape[:-3] + chw, self.options(), memory_format=format)

- func: channel_shuffle(Tensor self, int groups) -> Tensor
  doc: Cuts dimension 1 into groups, and interleaves them.
  autogen: channel_shuffle.out
  composite: |
    check(groups > 0, f"groups is {groups}; it must be positive")
    check_shape(self.dim() >= 3 and self.size(1) % groups == 0,
                f"self has shape {self.shape}; it must be N, C and more, and C a multiple of {groups}")
    n, width, pixels = self.size(0), self.size(1) // groups, prod(self.shape[2:])
    out = empty_like(self, memory_format=self.suggest_memory_format())
    out.view(n, width, groups, pixels).copy_(self.reshape(n, groups, width, pixels).transpose(1, 2))
    out
  derivative:
    self: channel_shuffle(grad, max(self.sizes[1] // groups, 1))

- func: diag_embed(Tensor self, int offset=0, int dim1=-2, int dim2=-1) -> Tensor
  doc: Square matrices in dim1 and dim2, which are 0 but for a diagonal that holds the last dimension of self.
  autogen: diag_embed.out
  composite: |
    dims = [wrap_dim(dim1, self.dim() + 1), wrap_dim(dim2, self.dim() + 1)]
    check(dims[0] != dims[1], f"dim1 and dim2 are both dimension {dims[0]} of the result")
    batch, side, first, last = self.shape[:-1], self.size(-1) + abs(offset), min(dims), max(dims) - 1
    out = zeros([*batch[:first], side, *batch[first:last], side, *batch[last:]], self.options())
    out.diagonal(offset, dim1, dim2).copy_(self)
    out
  derivative:
    self: diagonal(grad, offset, dim1, dim2)

- func: diag(Tensor self, int diagonal=0) -> Tensor
  doc: A matrix with a vector on one diagonal, or a copy of one diagonal of a matrix.
  autogen: diag.out
  composite: |
    check_shape(self.dim() in (1, 2), f"self has shape {self.shape}; it must be a vector or a matrix")
    diag_embed(self, diagonal) if self.dim() == 1 else self.diagonal(diagonal).clone()

- func: select_scatter(Tensor self, Tensor src, int dim, int index) -> Tensor
  doc: A copy of self, with src in the place that `select` would view.
  autogen: select_scatter.out
  composite: |
    out = self.clone()
    _replace_part(out.select(dim, index), src)
    out
  derivative:
    self: select_scatter(grad, zeros(src.sizes, grad.options()), dim, index)
    src: select(grad, dim, index)

- func: slice_scatter(Tensor self, Tensor src, int dim=0, int? start=None, int? end=None, int step=1) -> Tensor
  doc: A copy of self, with src in the place that `slice` would view.
  c_keep: dim, start, end
  autogen: slice_scatter.out
  composite: |
    out = self.clone()
    _replace_part(out.slice(dim, start, end, step), src)
    out
  derivative:
    self: slice_scatter(grad, zeros(src.sizes, grad.options()), dim, start, end, step)
    src: slice(grad, dim, start, end, step)

- func: diagonal_scatter(Tensor self, Tensor src, int offset=0, int dim1=0, int dim2=1) -> Tensor
  doc: A copy of self, with src in the place that `diagonal` would view.
  autogen: diagonal_scatter.out
  composite: |
    out = self.clone()
    _replace_part(out.diagonal(offset, dim1, dim2), src)
    out
  derivative:
    self: diagonal_scatter(grad, zeros(src.sizes, grad.options()), offset, dim1, dim2)
    src: diagonal(grad, offset, dim1, dim2)

- func: as_strided_scatter(Tensor self, Tensor src, int[] size, int[] stride, int? storage_offset=None) -> Tensor
  doc: >-
    A copy of self, with src in the place that `as_strided` would view. The copy keeps the strides and
    the offset of self, unless self is expanded.
  autogen: as_strided_scatter.out
  composite: |
    x = self.clone() if any(n > 1 and s == 0 for n, s in zip(self.shape, self.stride())) else self
    part = x.as_strided(size, stride, storage_offset)
    ends = [each.storage_offset() + 1 + sum((n - 1) * s for n, s in zip(each.shape, each.stride()))
            for each in (x, part) if each.numel() > 0]
    storage = x.as_strided([max([0] + ends)], [1], 0).clone()
    _replace_part(storage.as_strided(size, stride, part.storage_offset()), src)
    storage.as_strided(x.shape, x.stride(), x.storage_offset())

# As `copy_`, without broadcasting.
- func: _replace_part(Tensor(a!) part, Tensor src) -> ()
  c_name: replace_part
  internal: true
  composite: |
    check_shape(src.shape == part.shape, f"src has shape {src.shape}, but the part that it replaces has shape {part.shape}")
    part.copy_(src)

- func: constant_pad_nd(Tensor self, int[] pad, Scalar value=0) -> Tensor
  doc: >-
    A copy padded with a constant. `pad` has the widths before and after each dimension, from the
    last dimension backward. A negative width crops.
  autogen: constant_pad_nd.out

- func: fill.Scalar(Tensor self, Scalar value) -> Tensor
  doc: As `fill_`, in a new tensor like self.
  c_name: fill
  autogen: fill.Scalar_out
  dispatch:
    CompositeExplicitAutograd: filled_copy
  derivative:
    self: zeros_like(grad)

- stub: fill(struct dp_fill_job)
  dispatch:
    CPU: fill_cpu
    CUDA: fill_cuda
    Meta: fill_meta

- func: fill_.Scalar(Tensor(a!) self, Scalar value) -> Tensor(a!)
  doc: Sets every element to a value that the dtype can hold.
  c_name: fill_
  impl: fill_impl(fill)
  derivative:
    self: zeros_like(grad)

- func: fill.Tensor(Tensor self, Tensor value) -> Tensor
  doc: As `fill_.Tensor`, in a new tensor like self.
  c_name: fill_tensor
  autogen: fill.Tensor_out
  composite: |
    check_shape(value.dim() == 0, f"value has shape {value.shape}; it must have no dimensions")
    copy(self, value)

- func: fill_.Tensor(Tensor(a!) self, Tensor value) -> Tensor(a!)
  doc: Sets every element to that of a tensor without dimensions, as `copy_` does.
  c_name: fill_tensor_
  composite: |
    check_shape(value.dim() == 0, f"value has shape {value.shape}; it must have no dimensions")
    self.copy_(value)

- func: zero(Tensor self) -> Tensor
  doc: As `zero_`, in a new tensor like self.
  autogen: zero.out
  composite: fill(self, 0)

- func: zero_(Tensor(a!) self) -> Tensor(a!)
  doc: Sets every element to zero.
  composite: self.fill_(0)

- func: fill_diagonal_(Tensor(a!) self, Scalar fill_value, bool wrap=False) -> Tensor(a!)
  doc: >-
    Fills the elements whose indices are all equal. With wrap, the diagonal of a tall matrix starts
    again, one row after each of its ends.
  composite: |
    check_shape(self.dim() == 2 or (self.dim() > 2 and min(self.shape) == max(self.shape)),
                f"self has shape {self.shape}; it must be a matrix, or have more dimensions of one size")
    step = sum(self.stride(d) for d in range(self.dim()))
    (self.diagonal() if self.dim() == 2 else self.as_strided([len(self)], [step])).fill_(fill_value)
    period = self.size(1) + 1
    _again = [self[row:].diagonal().fill_(fill_value) for row in range(period, len(self) if wrap else 0, period)]
    self

# == view: other sizes and strides over the same memory ==

- func: alias(Tensor(a) self) -> Tensor(a)
  doc: A view of all of self.
  view: true
  dispatch:
    CompositeExplicitAutograd: alias_view
  derivative:
    self: grad

- func: detach(Tensor(a) self) -> Tensor(a)
  doc: A view of the same elements that has no autograd history and does not require gradients.
  view: true
  dispatch:
    CompositeExplicitAutograd: detach_view
  derivative: none

- func: detach_(Tensor(a!) self) -> Tensor(a!)
  doc: Drops the history of a tensor that is not a view, or makes a leaf an ordinary tensor again.

- func: as_strided(Tensor(a) self, int[] size, int[] stride, int? storage_offset=None) -> Tensor(a)
  doc: Any view that lies within the storage of self. By default it starts where self does.
  view: true
  dispatch:
    CompositeExplicitAutograd: as_strided_view
  derivative:
    self: _as_strided_backward(grad, self.sizes, self.strides, stride, result.storage_offset - self.storage_offset)

- func: as_strided_(Tensor(a!) self, int[] size, int[] stride, int? storage_offset=None) -> Tensor(a!)
  doc: As `as_strided`, but changes the sizes, strides and offset of self.

- func: _as_strided_backward(Tensor grad, int[] input_sizes, int[] input_strides, int[] strides, int offset) -> Tensor
  c_name: as_strided_backward
  internal: true

- func: view(Tensor(a) self, int[] size) -> Tensor(a)
  doc: >-
    A view with another shape, in which one size may be -1. It is an error if the strides allow no
    such view.
  view: true
  dispatch:
    CompositeExplicitAutograd: reshaped_view
  derivative:
    self: reshape(grad, self.sizes)

- func: view.dtype(Tensor(a) self, ScalarType dtype) -> Tensor(a)
  doc: >-
    The same bytes as another dtype, without autograd history. If the elements change size, the last
    dimension must be dense, and its size changes to match.
  view: true
  dispatch:
    CompositeExplicitAutograd: reinterpreted_view
  derivative: none

- func: view_as(Tensor(a) self, Tensor other) -> Tensor(a)
  doc: As `view`, with the shape of other.
  composite: self.view(other.shape)

- func: reshape(Tensor(a) self, int[] shape) -> Tensor(a)
  doc: As `view` where the strides allow, or else a copy.

- func: reshape_as(Tensor(a) self, Tensor other) -> Tensor(a)
  doc: As `reshape`, with the shape of other.
  composite: self.reshape(other.shape)

- func: flatten.using_ints(Tensor(a) self, int start_dim=0, int end_dim=-1) -> Tensor(a)
  doc: As `reshape`, with the dimensions from start_dim through end_dim merged into one dimension.
  c_name: flatten

- func: ravel(Tensor(a) self) -> Tensor(a)
  doc: The elements as a contiguous vector, which is a view if self is contiguous.
  composite: self.contiguous().view(-1)

- func: _unsafe_view(Tensor self, int[] size) -> Tensor
  doc: As `view`. Exported programs have it where PyTorch has reshaped a temporary.
  c_name: unsafe_view
  autogen: _unsafe_view.out
  composite: self.view(size)

- func: atleast_1d(Tensor self) -> Tensor
  doc: Self, or a view of a number as a vector.
  composite: self if self.dim() >= 1 else self[None]

- func: atleast_2d(Tensor self) -> Tensor
  doc: Self, or a view of a vector or a number as one row.
  composite: self if self.dim() >= 2 else atleast_1d(self)[None]

- func: atleast_3d(Tensor self) -> Tensor
  doc: Self, or a view of the result of `atleast_2d` with a last dimension of size 1.
  composite: self if self.dim() >= 3 else atleast_2d(self)[..., None]

- func: unflatten.int(Tensor(a) self, int dim, int[] sizes) -> Tensor(a)
  doc: A view with one dimension divided into several. One of the sizes may be -1.
  c_name: unflatten
  composite: |
    size, d = self.size(dim), wrap_dim(dim, self.dim())
    known = prod(each for each in sizes if each != -1)
    full = [size // known if each == -1 and known > 0 else each for each in sizes]
    check_shape(len(sizes) > 0 and sizes.count(-1) < 2 and min(full) >= 0 and prod(full) == size,
                f"sizes is {sizes}, which does not fill dimension {d} of shape {self.shape}")
    self.view(self.shape[:d] + full + self.shape[d + 1:])

- func: resize_(Tensor(a!) self, int[] size, *, MemoryFormat? memory_format=None) -> Tensor(a!)
  doc: >-
    Gives self another shape, dense over its storage from the same offset. If the storage is too
    small, self moves to a larger copy, whose new elements are not set. That is an error if the memory
    is external, or if a view, another handle, a saved tensor or a CUDA graph shares it.

- func: resize(Tensor self, int[] size, *, MemoryFormat? memory_format=None) -> Tensor
  doc: As `resize_`, of a copy.
  autogen: resize.out
  composite: self.clone().resize_(size, memory_format=memory_format)

- func: t(Tensor(a) self) -> Tensor(a)
  doc: The transpose of a tensor with at most two dimensions.
  view: true
  dispatch:
    CompositeExplicitAutograd: t_view
    SparseCPU, SparseCUDA: t_sparse
  derivative:
    self: t(grad)

- func: t_(Tensor(a!) self) -> Tensor(a!)
  doc: Makes self its transpose. No element moves.

- func: transpose.int(Tensor(a) self, int dim0, int dim1) -> Tensor(a)
  doc: A view with two dimensions swapped.
  c_name: transpose
  view: true
  dispatch:
    CompositeExplicitAutograd: transpose_view
  derivative:
    self: transpose(grad, dim0, dim1)
  aliases: {transpose.int: swapdims}

- func: transpose_(Tensor(a!) self, int dim0, int dim1) -> Tensor(a!)
  doc: Swaps two dimensions of self. No element moves.
  aliases: swapdims

- func: swapaxes(Tensor(a) self, int axis0, int axis1) -> Tensor(a)
  doc: The same as `transpose`.
  composite: transpose(self, axis0, axis1)

- func: swapaxes_(Tensor(a!) self, int axis0, int axis1) -> Tensor(a!)
  doc: The same as `transpose_`.
  composite: self.transpose_(axis0, axis1)

- func: mT(Tensor(a) self) -> Tensor(a)
  doc: A view with the last two dimensions swapped.
  c_name: matrix_transpose
  aliases: mH, adjoint
  composite: |
    check_shape(self.dim() != 1, f"self has shape {self.shape}; it must be a matrix, or a batch of them")
    self if self.dim() == 0 else self.transpose(-2, -1)

- func: numpy_T(Tensor(a) self) -> Tensor(a)
  doc: A view with the dimensions in reverse order.
  c_name: numpy_t
  composite: self.permute(range(self.dim() - 1, -1, -1))

- func: movedim.intlist(Tensor(a) self, int[] source, int[] destination) -> Tensor(a)
  doc: A view with each dimension `source[i]` at `destination[i]`. The others keep their order.
  c_name: movedims
  composite: |
    n = self.dim()
    check(len(source) == len(destination) and len(source) <= max(n, 1),
          f"source is {source} and destination is {destination}; they must be as long, and self has {n} dimensions")
    old, new = [wrap_dim(d, n) for d in source], [wrap_dim(d, n) for d in destination]
    check(all(old.count(a) == 1 and new.count(b) == 1 for a, b in zip(old, new)),
          f"source is {source} and destination is {destination}; neither may name a dimension twice")
    order = old + [d for d in range(n) if d not in old]
    places = new + [d for d in range(n) if d not in new]
    self.permute([order[places.index(d)] for d in range(n)])
  aliases: moveaxis

- func: movedim.int(Tensor(a) self, int source, int destination) -> Tensor(a)
  doc: A view with one dimension at another place.
  c_name: movedim
  composite: self.movedim([source], [destination])
  aliases: moveaxis

- func: permute(Tensor(a) self, int[] dims) -> Tensor(a)
  doc: A view whose dimension `i` is dimension `dims[i]` of self.
  view: true
  dispatch:
    CompositeExplicitAutograd: permute_view
  derivative:
    self: _permute_backward(grad, dims)

- func: _permute_backward(Tensor(a) self, int[] dims) -> Tensor(a)
  c_name: permute_backward
  internal: true

- func: expand(Tensor(a) self, int[] size, *, bool implicit=False) -> Tensor(a)
  doc: A view that repeats dimensions of size 1, and may add some in front. -1 keeps a size.
  view: true
  dispatch:
    CompositeExplicitAutograd: expand_view
  derivative:
    self: grad

- func: expand_as(Tensor(a) self, Tensor other) -> Tensor(a)
  doc: As `expand`, to the shape of other.
  composite: self.expand(other.shape)

- func: broadcast_to(Tensor(a) self, int[] size) -> Tensor(a)
  doc: As `expand`.
  composite: self.expand(size)

- func: broadcast_tensors(Tensor[] tensors) -> Tensor[]
  doc: Views of the tensors, expanded to the shape that they all broadcast to.

- func: meshgrid.indexing(Tensor[] tensors, *, str indexing) -> Tensor[]
  doc: >-
    Views of vectors, expanded to a grid that has a dimension for each. With "ij" the dimensions are in
    the order of the vectors, and "xy" swaps the first two.
  composite: |
    check(indexing in ("ij", "xy"), f"indexing is '{indexing}'; it must be 'ij' or 'xy'")
    check(len(tensors) > 0, "tensors is an empty list")
    n, first = len(tensors), tensors[0]
    check_shape(n <= 8 and all(each.dim() < 2 for each in tensors), "tensors must be at most 8 vectors or numbers")
    check_dtype(all(each.dtype == first.dtype for each in tensors), f"tensors must all be {first.dtype}, as the first is")
    check(all(each.device == first.device for each in tensors), f"tensors must all be on {first.device}, as the first is")
    dims = [1, 0, *range(2, n)] if indexing == "xy" and n > 1 else range(n)
    shape = [tensors[d].numel() for d in dims]
    [each.view([1] * d + [shape[d]] + [1] * (n - 1 - d)).expand(shape) for d, each in zip(dims, tensors)]

- func: meshgrid(Tensor[] tensors) -> Tensor[]
  doc: As `meshgrid.indexing`, with "ij".
  composite: meshgrid(tensors, indexing="ij")

- func: squeeze.dim(Tensor(a) self, int dim) -> Tensor(a)
  doc: A view without a dimension, if its size is 1.
  view: true
  dispatch:
    CompositeExplicitAutograd: squeeze_view
  derivative:
    self: reshape(grad, self.sizes)

- func: squeeze_.dim(Tensor(a!) self, int dim) -> Tensor(a!)
  doc: Drops a dimension of self, if its size is 1.

- func: squeeze.dims(Tensor(a) self, int[] dim) -> Tensor(a)
  doc: A view without each of the given dimensions whose size is 1.
  view: true
  dispatch:
    CompositeExplicitAutograd: squeeze_dims_view
  derivative:
    self: reshape(grad, self.sizes)

- func: squeeze_.dims(Tensor(a!) self, int[] dim) -> Tensor(a!)
  doc: Drops each of the given dimensions of self whose size is 1.

- func: squeeze(Tensor(a) self) -> Tensor(a)
  doc: A view without any dimension of size 1.
  composite: self.squeeze(range(self.dim()))

- func: squeeze_(Tensor(a!) self) -> Tensor(a!)
  doc: Drops every dimension of self whose size is 1.
  composite: self.squeeze_(range(self.dim()))

- func: unsqueeze(Tensor(a) self, int dim) -> Tensor(a)
  doc: A view with a new dimension of size 1.
  view: true
  dispatch:
    CompositeExplicitAutograd: unsqueeze_view
  derivative:
    self: reshape(grad, self.sizes)

- func: unsqueeze_(Tensor(a!) self, int dim) -> Tensor(a!)
  doc: Gives self a new dimension of size 1.

- func: select.int(Tensor(a) self, int dim, int index) -> Tensor(a)
  doc: A view of one index along a dimension, without that dimension.
  c_name: select
  view: true
  dispatch:
    CompositeExplicitAutograd: select_view
  derivative:
    self: select_backward(grad, self.sizes, dim, index)

- func: select_backward(Tensor grad_output, int[] input_sizes, int dim, int index) -> Tensor
  internal: true
  composite: |
    grad = zeros(input_sizes, grad_output.options())
    grad.select(dim, index).copy_(grad_output)
    grad

- func: slice.Tensor(Tensor(a) self, int dim=0, int? start=None, int? end=None, int step=1) -> Tensor(a)
  doc: A view of `start:end:step` along a dimension. Bounds count from the end if negative, and are clamped.
  c_keep: dim, start, end
  view: true
  dispatch:
    CompositeExplicitAutograd: slice_view
  derivative:
    self: _slice_backward(grad, self.sizes, dim, start, end, step)

- func: _slice_backward(Tensor grad, int[] sizes, int dim, int? start, int? end, int step) -> Tensor
  c_name: slice_backward
  internal: true
  composite: |
    whole = zeros(sizes, grad.options())
    whole.slice(dim, start, end, step).copy_(grad)
    whole

- func: narrow(Tensor(a) self, int dim, int start, int length) -> Tensor(a)
  doc: A view of `length` indices from `start`, all of which must exist.

- func: split.Tensor(Tensor(a -> *) self, int split_size, int dim=0) -> Tensor(a)[]
  doc: Views of `split_size` indices each along a dimension. The last view may be shorter.
  c_keep: dim

- func: split_with_sizes(Tensor(a -> *) self, int[] split_sizes, int dim=0) -> Tensor(a)[]
  doc: >-
    Views of these lengths along a dimension. The lengths must add up to the size of the dimension.
  c_keep: dim
  dispatch:
    CompositeExplicitAutograd: split_views
    Autograd: split_with_sizes_autograd

- func: chunk(Tensor(a -> *) self, int chunks, int dim=0) -> Tensor(a)[]
  doc: As `split`, with the least split_size that gives at most `chunks` views.
  c_keep: dim
  composite: |
    check(chunks > 0, f"chunks is {chunks}; it must be positive")
    size = self.size(dim)
    self.split((size - 1) // chunks + 1, dim) if size > 0 else self.split_with_sizes([0] * chunks, dim)

# The split makes backward one concatenation, where each `select` would make a whole gradient.
- func: unbind.int(Tensor(a -> *) self, int dim=0) -> Tensor(a)[]
  doc: A view of each index along a dimension, without that dimension.
  c_name: unbind
  c_keep: dim
  composite: |
    [each.squeeze(dim) for each in self.split_with_sizes([1] * self.size(dim), dim)]

- func: tensor_split.sections(Tensor(a -> *) self, int sections, int dim=0) -> Tensor(a)[]
  doc: Exactly `sections` views along a dimension. Their lengths differ by at most 1, and the longer come first.
  c_name: tensor_split
  c_keep: dim
  composite: |
    check(sections > 0, f"sections is {sections}; it must be positive")
    length, longer = self.size(dim) // sections, self.size(dim) % sections
    self.tensor_split([i * length + min(i, longer) for i in range(1, sections)], dim)

- func: tensor_split.indices(Tensor(a -> *) self, int[] indices, int dim=0) -> Tensor(a)[]
  doc: The slices before, between and after the indices, along a dimension.
  c_keep: dim

- func: unfold(Tensor(a) self, int dimension, int size, int step) -> Tensor(a)
  doc: >-
    A view of the windows of `size` indices along a dimension, which start `step` apart. That
    dimension then counts the windows, and a new last dimension runs through each.
  view: true
  dispatch:
    CompositeExplicitAutograd: unfold_view
  derivative:
    self: unfold_backward(grad, self.sizes, dimension, size, step)

- func: unfold_backward(Tensor grad_in, int[] input_sizes, int dim, int size, int step) -> Tensor
  internal: true
  dispatch:
    CompositeExplicitAutograd: unfold_backward
  derivative:
    grad_in: unfold(grad, dim, size, step)

- func: diagonal(Tensor(a) self, int offset=0, int dim1=0, int dim2=1) -> Tensor(a)
  doc: >-
    A view of the diagonal of dim1 and dim2, which becomes the last dimension. A positive offset is
    above the main diagonal.
  view: true
  dispatch:
    CompositeExplicitAutograd: diagonal_view
  derivative:
    self: diagonal_backward(grad, self.sizes, offset, dim1, dim2)

- func: diagonal_backward(Tensor grad_output, int[] input_sizes, int offset, int dim1, int dim2) -> Tensor
  internal: true
  composite: |
    grad = zeros(input_sizes, grad_output.options())
    grad.diagonal(offset, dim1, dim2).copy_(grad_output)
    grad

- func: sym_size.int(Tensor self, int dim) -> int
  doc: As `dp_size`, for exported programs.
  c_name: sym_size
  composite: self.size(dim)

- func: sym_stride.int(Tensor self, int dim) -> int
  doc: As `dp_stride`, for exported programs.
  c_name: sym_stride
  composite: self.stride(dim)

- func: sym_numel(Tensor self) -> int
  doc: As `dp_numel`, for exported programs.
  composite: self.numel()

- func: sym_storage_offset(Tensor self) -> int
  doc: As `dp_storage_offset`, for exported programs.
  composite: self.storage_offset()

- func: sym_is_contiguous(Tensor self, MemoryFormat memory_format=contiguous_format) -> bool
  doc: Whether self is dense in that memory format.

# == pointwise: arithmetic ==

- func: add.Tensor(Tensor self, Tensor other, *, Scalar alpha=1) -> Tensor
  doc: "`self + alpha * other`."
  pointwise: self + alpha * other
  coefficients: alpha
  autogen: add_.Tensor, add.out
  dispatch:
    SparseCPU, SparseCUDA: add_sparse

- func: add.Scalar(Tensor self, Scalar other, Scalar alpha=1) -> Tensor
  doc: "`self + alpha * other`, for a number."
  pointwise: self + alpha * other
  coefficients: alpha
  autogen: add_.Scalar, add.Scalar_out

- func: sub.Tensor(Tensor self, Tensor other, *, Scalar alpha=1) -> Tensor
  doc: "`self - alpha * other`."
  pointwise: self - alpha * other
  coefficients: alpha
  dtypes: numeric
  autogen: sub_.Tensor, sub.out
  aliases: subtract

- func: sub.Scalar(Tensor self, Scalar other, Scalar alpha=1) -> Tensor
  doc: "`self - alpha * other`, for a number."
  pointwise: self - alpha * other
  coefficients: alpha
  dtypes: numeric
  autogen: sub_.Scalar, sub.Scalar_out
  aliases: {sub.Scalar: subtract.Scalar, sub_.Scalar: subtract_.Scalar}

- func: rsub.Tensor(Tensor self, Tensor other, *, Scalar alpha=1) -> Tensor
  doc: "`other - alpha * self`."
  composite: sub(other, self, alpha=alpha)
  autogen: rsub.Tensor_out

- func: rsub.Scalar(Tensor self, Scalar other, Scalar alpha=1) -> Tensor
  doc: "`other - alpha * self`, for a number."
  autogen: rsub.Scalar_out

- func: mul.Tensor(Tensor self, Tensor other) -> Tensor
  doc: The product of matching elements.
  pointwise: self * other
  autogen: mul_.Tensor, mul.out
  aliases: multiply
  dispatch:
    SparseCPU, SparseCUDA: mul_sparse

- func: mul.Scalar(Tensor self, Scalar other) -> Tensor
  doc: Each element times a number.
  pointwise: self * other
  autogen: mul_.Scalar, mul.Scalar_out
  aliases: {mul.Scalar: multiply.Scalar, mul_.Scalar: multiply_.Scalar}
  dispatch:
    SparseCPU, SparseCUDA: mul_scalar_sparse

- func: div.Tensor(Tensor self, Tensor other) -> Tensor
  doc: The quotient of matching elements. Integers give float32.
  pointwise: self / other
  autogen: div_.Tensor, div.out
  aliases: divide, true_divide

- func: div.Scalar(Tensor self, Scalar other) -> Tensor
  doc: Each element divided by a number. Integers give float32.
  pointwise: self / other
  autogen: div_.Scalar, div.Scalar_out
  aliases:
    div.Scalar: divide.Scalar, true_divide.Scalar
    div_.Scalar: divide_.Scalar, true_divide_.Scalar

- func: div.Tensor_mode(Tensor self, Tensor other, *, str? rounding_mode) -> Tensor
  doc: >-
    The quotient, rounded by "floor" or "trunc", in the dtype of the operands. With NULL, it is
    `div`. A rounded integer division by 0 is an error.
  c_name: div_mode
  pointwise:
    floating: >-
      self // other if rounding_mode == "floor" else
      math.trunc(self / other) if rounding_mode == "trunc" else self / other
    integer: >-
      self // other if rounding_mode == "floor" else
      (self - math.fmod(self, other)) // other if rounding_mode == "trunc" else self / other
  check: div_mode_check
  autogen: div_.Tensor_mode, div.out_mode
  aliases: divide

- func: div.Scalar_mode(Tensor self, Scalar other, *, str? rounding_mode) -> Tensor
  doc: As `div.Tensor_mode`, by a number.
  autogen: div_.Scalar_mode, div.Scalar_mode_out
  aliases: {div.Scalar_mode: divide.Scalar_mode, div_.Scalar_mode: divide_.Scalar_mode}

- func: floor_divide(Tensor self, Tensor other) -> Tensor
  doc: The quotient, rounded down. An integer division by 0 is an error.
  composite: div(self, other, rounding_mode="floor")
  autogen: floor_divide_.Tensor, floor_divide.out

- func: floor_divide.Scalar(Tensor self, Scalar other) -> Tensor
  doc: As `floor_divide`, by a number.
  composite: div(self, other, rounding_mode="floor")
  autogen: floor_divide_.Scalar, floor_divide.Scalar_out

- func: remainder.Tensor(Tensor self, Tensor other) -> Tensor
  doc: >-
    The remainder of a division that rounds down. It has the sign of other. An integer division by 0
    is an error.
  pointwise: self % other
  check: division_check
  autogen: remainder_.Tensor, remainder.Tensor_out

- func: remainder.Scalar(Tensor self, Scalar other) -> Tensor
  doc: As `remainder.Tensor`, by a number.
  autogen: remainder_.Scalar, remainder.Scalar_out

- func: fmod.Tensor(Tensor self, Tensor other) -> Tensor
  doc: >-
    The remainder of a division that rounds toward zero. It has the sign of self. An integer
    division by 0 is an error.
  pointwise: math.fmod(self, other)
  check: division_check
  autogen: fmod_.Tensor, fmod.Tensor_out

- func: fmod.Scalar(Tensor self, Scalar other) -> Tensor
  doc: As `fmod.Tensor`, by a number.
  autogen: fmod_.Scalar, fmod.Scalar_out

- func: pow.Tensor_Tensor(Tensor self, Tensor exponent) -> Tensor
  doc: >-
    Each element to the power of the matching exponent. For integers, a power that would be a
    fraction gives 0.
  c_name: pow
  pointwise:
    floating: self ** exponent
    integer: self ** exponent
  check: pow_check
  autogen: pow_.Tensor, pow.Tensor_Tensor_out
  autocast: {CUDA: float32}

- func: pow.Tensor_Scalar(Tensor self, Scalar exponent) -> Tensor
  doc: Each element to the power of a number. For integers, the exponent cannot be negative.
  c_name: pow_scalar
  pointwise:
    floating: >-
      self * self if exponent == 2 else sqrt(self) if exponent == 0.5 else
      rsqrt(self) if exponent == -0.5 else self ** exponent
    integer: self ** exponent
  check: pow_scalar_check
  autogen: pow_.Scalar, pow.Tensor_Scalar_out
  autocast: {CUDA: float32}
  derivative:
    self: >-
      0 if exponent == 0 else grad * (
      2 * self if exponent == 2 else 0.5 * rsqrt(self) if exponent == 0.5 else
      0 if isinf(exponent) and self ** (exponent - 1) == 0 else exponent * self ** (exponent - 1))

- func: pow.Scalar(Scalar self, Tensor exponent) -> Tensor
  doc: A number to the power of each element.
  c_name: scalar_pow
  autogen: pow.Scalar_out
  autocast: {CUDA: float32}

- func: square(Tensor self) -> Tensor
  doc: Each element times itself.
  pointwise: self * self
  dtypes: numeric
  autogen: square_, square.out
  autocast: {CUDA: float32}
  derivative:
    self: grad * (2 * self)

- func: addcmul(Tensor self, Tensor tensor1, Tensor tensor2, *, Scalar value=1) -> Tensor
  doc: "`self + value * tensor1 * tensor2`."
  pointwise: self + value * tensor1 * tensor2
  coefficients: value
  check: addcmul_check
  autogen: addcmul_, addcmul.out
  autocast: {CUDA: widest}

- func: addcdiv(Tensor self, Tensor tensor1, Tensor tensor2, *, Scalar value=1) -> Tensor
  doc: "`self + value * tensor1 / tensor2`, where tensor1 or tensor2 is floating."
  pointwise: self + value * tensor1 / tensor2
  coefficients: value
  check: addcdiv_check
  autogen: addcdiv_, addcdiv.out
  autocast: {CUDA: widest}

- func: lerp.Scalar(Tensor self, Tensor end, Scalar weight) -> Tensor
  doc: >-
    Linear interpolation, `self + weight * (end - self)`. It is computed from whichever of self and
    end is nearer.
  pointwise: self + weight * (end - self) if abs(weight) < 0.5 else end - (end - self) * (1 - weight)
  coefficients: weight
  dtypes: floating
  check: lerp_check
  autogen: lerp_.Scalar, lerp.Scalar_out
  derivative:
    self: grad * (1 - weight)
    end: grad * weight

- func: lerp.Tensor(Tensor self, Tensor end, Tensor weight) -> Tensor
  doc: As `lerp.Scalar`, with a weight for each element.
  pointwise: self + weight * (end - self) if abs(weight) < 0.5 else end - (end - self) * (1 - weight)
  check: lerp_tensor_check
  autogen: lerp_.Tensor, lerp.Tensor_out
  derivative:
    self: grad * (1 - weight)
    end: grad * weight
    weight: grad * (end - self)

- func: maximum(Tensor self, Tensor other) -> Tensor
  doc: >-
    The greater of matching elements, or NaN if either is NaN. Equal elements each get half of the
    gradient.
  pointwise: self if self > other or isnan(self) else other
  autogen: maximum.out
  derivative:
    self: 0 if self < other else grad / 2 if self == other else grad
    other: 0 if self > other else grad / 2 if self == other else grad

- func: minimum(Tensor self, Tensor other) -> Tensor
  doc: >-
    The lesser of matching elements, or NaN if either is NaN. Equal elements each get half of the
    gradient.
  pointwise: self if self < other or isnan(self) else other
  autogen: minimum.out
  derivative:
    self: 0 if self > other else grad / 2 if self == other else grad
    other: 0 if self < other else grad / 2 if self == other else grad

- func: max.other(Tensor self, Tensor other) -> Tensor
  doc: The same as `maximum`.
  composite: maximum(self, other)
  autogen: max.out

- func: min.other(Tensor self, Tensor other) -> Tensor
  doc: The same as `minimum`.
  composite: minimum(self, other)
  autogen: min.out

- func: fmax(Tensor self, Tensor other) -> Tensor
  doc: >-
    The greater of matching elements. If one is NaN, it is the other. Equal elements each get half
    of the gradient.
  pointwise: self if self >= other or isnan(other) else other
  autogen: fmax.out
  derivative:
    self: grad / 2 if self == other else grad if self > other or isnan(other) else 0
    other: grad / 2 if self == other else 0 if self > other or isnan(other) else grad

- func: fmin(Tensor self, Tensor other) -> Tensor
  doc: >-
    The lesser of matching elements. If one is NaN, it is the other. Equal elements each get half
    of the gradient.
  pointwise: self if self <= other or isnan(other) else other
  autogen: fmin.out
  derivative:
    self: grad / 2 if self == other else grad if self < other or isnan(other) else 0
    other: grad / 2 if self == other else 0 if self < other or isnan(other) else grad

- func: clamp(Tensor self, Scalar? min=None, Scalar? max=None) -> Tensor
  doc: >-
    Each element raised to min and then lowered to max. One of the bounds may be absent. NaN stays
    NaN.
  c_keep: min, max
  pointwise: >-
    (self if min is None else maximum(self, min)) if max is None else
    minimum(self if min is None else maximum(self, min), max)
  check: clamp_check
  autogen: clamp_, clamp.out
  aliases: clip
  derivative:
    self: grad if (min is None or self > min) and (max is None or self < max) else 0

- func: clamp.Tensor(Tensor self, Tensor? min=None, Tensor? max=None) -> Tensor
  doc: "`minimum(maximum(self, min), max)`. One of the bounds may be absent."
  c_name: clamp_tensor
  c_keep: min, max
  autogen: clamp_.Tensor, clamp.Tensor_out
  aliases: clip

- func: clamp_min(Tensor self, Scalar min) -> Tensor
  doc: As `clamp`, with only a lower bound.
  composite: clamp(self, min=min)
  autogen: clamp_min_, clamp_min.out

- func: clamp_min.Tensor(Tensor self, Tensor min) -> Tensor
  doc: The same as `maximum`.
  c_name: clamp_min_tensor
  composite: maximum(self, min)
  autogen: clamp_min_.Tensor, clamp_min.Tensor_out

- func: clamp_max(Tensor self, Scalar max) -> Tensor
  doc: As `clamp`, with only an upper bound.
  composite: clamp(self, max=max)
  autogen: clamp_max_, clamp_max.out

- func: clamp_max.Tensor(Tensor self, Tensor max) -> Tensor
  doc: The same as `minimum`.
  c_name: clamp_max_tensor
  composite: minimum(self, max)
  autogen: clamp_max_.Tensor, clamp_max.Tensor_out

- func: nan_to_num(Tensor self, float? nan=None, float? posinf=None, float? neginf=None) -> Tensor
  doc: >-
    Replaces NaN and each infinity with a number. By default those are 0, and the greatest and the
    least finite value of the dtype.
  autogen: nan_to_num_, nan_to_num.out

- func: _replace_non_finite(Tensor self, float nan, float posinf, float neginf) -> Tensor
  c_name: replace_non_finite
  internal: true
  pointwise: self if isfinite(self) else posinf if self > 0 else neginf if self < 0 else nan
  dtypes: floating

- func: abs(Tensor self) -> Tensor
  doc: The absolute value. The minimum of a signed integer dtype stays as it is.
  pointwise: math.abs(self)
  dtypes: numeric
  autogen: abs_, abs.out
  aliases: absolute

- func: sign(Tensor self) -> Tensor
  doc: The sign of each element, as 1, 0 or -1. NaN gives 0.
  pointwise: (self > 0) - (self < 0)
  autogen: sign_, sign.out
  aliases: sgn

- func: copysign.Tensor(Tensor self, Tensor other) -> Tensor
  doc: The magnitude of self, with the sign of other. Integers give float32.
  pointwise: math.copysign(self, other)
  autogen: copysign_.Tensor, copysign.out

- func: nextafter(Tensor self, Tensor other) -> Tensor
  doc: The next float32 or float64 after self, in the direction of other.
  pointwise: math.nextafter(self, other)
  check: nextafter_check
  autogen: nextafter_, nextafter.out

- func: neg(Tensor self) -> Tensor
  doc: The negation of each element.
  pointwise: -self
  dtypes: numeric
  autogen: neg_, neg.out
  aliases: negative

- func: positive(Tensor(a) self) -> Tensor(a)
  doc: Self, as Python's `+x` is.
  composite: |
    check_dtype(self.dtype != bool, "self cannot be bool")
    self

- func: reciprocal(Tensor self) -> Tensor
  doc: One over each element.
  pointwise: 1 / self
  autogen: reciprocal_, reciprocal.out
  autocast: {CUDA: float32}
  derivative:
    self: -grad * (result * result)

- func: where.self(Tensor condition, Tensor self, Tensor other) -> Tensor
  doc: Self where the condition holds, and other elsewhere.
  c_name: where
  pointwise: self if condition else other
  autogen: where.self_out

- func: where.ScalarSelf(Tensor condition, Scalar self, Tensor other) -> Tensor
  doc: As `where.self`, with a number where the condition holds.
  c_name: where_scalar_self

- func: where.ScalarOther(Tensor condition, Tensor self, Scalar other) -> Tensor
  doc: As `where.self`, with a number where the condition does not hold.
  c_name: where_scalar_other

- func: where.Scalar(Tensor condition, Scalar self, Scalar other) -> Tensor
  doc: As `where.self`, with two numbers. The dtype is bool, int64 or float32, by their types.
  c_name: where_scalars

- func: masked_fill.Scalar(Tensor self, Tensor mask, Scalar value) -> Tensor
  doc: A value where the mask holds, and self elsewhere.
  c_name: masked_fill
  pointwise: value if mask else self
  coefficients: value
  check: masked_fill_check
  autogen: masked_fill_.Scalar, masked_fill.Scalar_out

- func: masked_fill.Tensor(Tensor self, Tensor mask, Tensor value) -> Tensor
  doc: As `masked_fill.Scalar`, with a value that has no dimensions, and is converted to the dtype of self.
  c_name: masked_fill_tensor
  autogen: masked_fill_.Tensor, masked_fill.Tensor_out
  composite: |
    check_shape(value.dim() == 0, f"value has shape {value.shape}; it must have no dimensions")
    where(mask, value.to(self.dtype), self)

# == pointwise: functions ==

- func: sqrt(Tensor self) -> Tensor
  doc: The square root.
  pointwise: math.sqrt(self)
  autogen: sqrt_, sqrt.out
  derivative:
    self: grad / (2 * result)

- func: rsqrt(Tensor self) -> Tensor
  doc: One over the square root.
  pointwise: 1 / sqrt(self)
  autogen: rsqrt_, rsqrt.out
  autocast: {CUDA: float32}
  derivative:
    self: -0.5 * grad * result ** 3

- func: hypot(Tensor self, Tensor other) -> Tensor
  doc: "`sqrt(self * self + other * other)`, where no square overflows or underflows."
  pointwise: math.hypot(self, other)
  check: hypot_check
  autogen: hypot_, hypot.out

- func: exp(Tensor self) -> Tensor
  doc: The exponential.
  pointwise: math.exp(self)
  autogen: exp_, exp.out
  autocast: {CUDA: float32}
  derivative:
    self: grad * result

- func: exp2(Tensor self) -> Tensor
  doc: Two to the power of each element.
  pointwise: math.exp2(self)
  autogen: exp2_, exp2.out
  aliases: {exp2: special_exp2, exp2.out: special_exp2.out}
  derivative:
    self: grad * (result * 0.6931471805599453)

- func: expm1(Tensor self) -> Tensor
  doc: "`exp(self) - 1`, accurate near 0."
  pointwise: math.expm1(self)
  autogen: expm1_, expm1.out
  aliases: {expm1: special_expm1, expm1.out: special_expm1.out}
  autocast: {CUDA: float32}
  derivative:
    self: grad * (result + 1)

- func: log(Tensor self) -> Tensor
  doc: The natural logarithm.
  pointwise: math.log(self)
  autogen: log_, log.out
  autocast: {CUDA: float32}
  derivative:
    self: grad / self

- func: log1p(Tensor self) -> Tensor
  doc: "`log(1 + self)`, accurate near 0."
  pointwise: math.log1p(self)
  autogen: log1p_, log1p.out
  aliases: {log1p: special_log1p, log1p.out: special_log1p.out}
  autocast: {CUDA: float32}
  derivative:
    self: grad / (self + 1)

- func: log2(Tensor self) -> Tensor
  doc: The logarithm to base 2.
  pointwise: math.log2(self)
  autogen: log2_, log2.out
  autocast: {CUDA: float32}

- func: log10(Tensor self) -> Tensor
  doc: The logarithm to base 10.
  pointwise: math.log10(self)
  autogen: log10_, log10.out
  autocast: {CUDA: float32}

- func: logaddexp(Tensor self, Tensor other) -> Tensor
  doc: "`log(exp(self) + exp(other))`, without overflow. Equal infinities each get half of the gradient."
  pointwise: self if self == other and isinf(self) else maximum(self, other) + log1p(exp(-abs(self - other)))
  check: hypot_check
  autogen: logaddexp.out
  derivative:
    self: grad * (0.5 if self == other and isinf(self) else sigmoid(self - other))
    other: grad * (0.5 if self == other and isinf(self) else sigmoid(other - self))

- func: xlogy.Tensor(Tensor self, Tensor other) -> Tensor
  doc: "`self * log(other)`, but 0 where self is 0 and other is not NaN."
  pointwise: 0 if self == 0 and not isnan(other) else self * log(other)
  autogen: xlogy_.Tensor, xlogy.OutTensor
  aliases: {xlogy.Tensor: special_xlogy, xlogy.OutTensor: special_xlogy.out}
  derivative:
    self: 0 if (other <= 0 and self == 0) or (grad == 0 and (other <= 0 or isinf(other))) else grad * log(other)
    other: 0 if self == 0 and other == 0 else grad * self / other

- func: logit(Tensor self, float? eps=None) -> Tensor
  doc: The inverse of `sigmoid`. With eps, each element is first brought to at least eps from 0 and from 1.
  pointwise: >-
    log(eps / (1 - eps) if eps is not None and self < eps else
    (1 - eps) / eps if eps is not None and 1 - self < eps else self / (1 - self))
  autogen: logit_, logit.out
  aliases: {logit: special_logit, logit.out: special_logit.out}
  derivative:  # the sum turns -0 into 0
    self: >-
      0 if eps is not None and eps >= 0 and (self < eps or 1 - self < eps) else
      math.nan if self < 0 or self > 1 else grad / ((self + 0.0) * (1 - self))

- func: deg2rad(Tensor self) -> Tensor
  doc: Degrees as radians. Integers give float32.
  autogen: deg2rad_, deg2rad.out
  composite: self * (math.pi / 180)

- func: rad2deg(Tensor self) -> Tensor
  doc: Radians as degrees. Integers give float32.
  autogen: rad2deg_, rad2deg.out
  composite: self * (180 / math.pi)

- func: sin(Tensor self) -> Tensor
  doc: The sine, of radians.
  pointwise: math.sin(self)
  autogen: sin_, sin.out

- func: cos(Tensor self) -> Tensor
  doc: The cosine, of radians.
  pointwise: math.cos(self)
  autogen: cos_, cos.out

- func: tan(Tensor self) -> Tensor
  doc: The tangent, of radians.
  pointwise: math.tan(self)
  autogen: tan_, tan.out
  autocast: {CUDA: float32}
  derivative:
    self: grad * (1 + result * result)

- func: sinc(Tensor self) -> Tensor
  doc: "`sin(pi * self) / (pi * self)`, which is 1 at 0."
  pointwise: 1 if self == 0 else 0 if isinf(math.pi * self) else sin(math.pi * self) / (math.pi * self)
  autogen: sinc_, sinc.out
  aliases: {sinc: special_sinc, sinc.out: special_sinc.out}
  derivative:  # near 0 the difference would cancel; term k of the series is (-pi ** 2) ** k * 2k / (2k + 1)!
    self: >-
      grad * (self * (-3.289868133696453 + self ** 2 * (3.2469697011334144 + self ** 2 * (
        -1.1445109447325053 + self ** 2 * (0.2091827825412384 + self ** 2 * (-0.023460810354558236 + self ** 2 * (
        0.001781145516372852 + self ** 2 * (-9.766223126318933e-05 + self ** 2 * 4.049947846619244e-06)))))))
      if abs(self) < 0.25 else 0 if isinf(math.pi * self) else
      (cos(math.pi * self) - sin(math.pi * self) / (math.pi * self)) / self)

- func: asin(Tensor self) -> Tensor
  doc: The inverse sine, from -pi / 2 to pi / 2.
  pointwise: math.asin(self)
  autogen: asin_, asin.out
  aliases: arcsin
  autocast: {CUDA: float32}

- func: acos(Tensor self) -> Tensor
  doc: The inverse cosine, from 0 to pi.
  pointwise: math.acos(self)
  autogen: acos_, acos.out
  aliases: arccos
  autocast: {CUDA: float32}

- func: atan(Tensor self) -> Tensor
  doc: The inverse tangent, from -pi / 2 to pi / 2.
  pointwise: math.atan(self)
  autogen: atan_, atan.out
  aliases: arctan

- func: atan2(Tensor self, Tensor other) -> Tensor
  doc: The angle of the point (other, self), from -pi to pi.
  pointwise: math.atan2(self, other)
  autogen: atan2_, atan2.out
  aliases: arctan2
  autocast: {CUDA: widest}

- func: sinh(Tensor self) -> Tensor
  doc: The hyperbolic sine.
  pointwise: math.sinh(self)
  autogen: sinh_, sinh.out
  autocast: {CUDA: float32}

- func: cosh(Tensor self) -> Tensor
  doc: The hyperbolic cosine.
  pointwise: math.cosh(self)
  autogen: cosh_, cosh.out
  autocast: {CUDA: float32}

- func: tanh(Tensor self) -> Tensor
  doc: The hyperbolic tangent.
  pointwise: math.tanh(self)
  autogen: tanh_, tanh.out
  derivative:
    self: grad * (1 - result * result)

- func: asinh(Tensor self) -> Tensor
  doc: The inverse hyperbolic sine.
  pointwise: math.asinh(self)
  autogen: asinh_, asinh.out
  aliases: arcsinh

- func: acosh(Tensor self) -> Tensor
  doc: The inverse hyperbolic cosine.
  pointwise: math.acosh(self)
  autogen: acosh_, acosh.out
  aliases: arccosh

- func: atanh(Tensor self) -> Tensor
  doc: The inverse hyperbolic tangent.
  pointwise: math.atanh(self)
  autogen: atanh_, atanh.out
  aliases: arctanh

- func: erf(Tensor self) -> Tensor
  doc: The error function.
  pointwise: math.erf(self)
  autogen: erf_, erf.out
  aliases: {erf: special_erf, erf.out: special_erf.out}

- func: erfc(Tensor self) -> Tensor
  doc: The complementary error function, `1 - erf(self)`. It stays accurate where `erf` is near 1.
  pointwise: math.erfc(self)
  autogen: erfc_, erfc.out
  aliases: {erfc: special_erfc, erfc.out: special_erfc.out}

- func: erfinv(Tensor self) -> Tensor
  doc: The inverse of `erf`.
  pointwise: math.erfinv(self)
  autogen: erfinv_, erfinv.out
  aliases: {erfinv: special_erfinv, erfinv.out: special_erfinv.out}
  autocast: {CUDA: float32}

- func: lgamma(Tensor self) -> Tensor
  doc: The logarithm of the magnitude of the gamma function.
  pointwise: math.lgamma(self)
  autogen: lgamma_, lgamma.out
  aliases: {lgamma: special_gammaln, lgamma.out: special_gammaln.out}

- func: digamma(Tensor self) -> Tensor
  doc: The derivative of `lgamma`. It is NaN at the negative integers.
  pointwise: math.digamma(self)
  autogen: digamma_, digamma.out
  aliases:
    digamma: special_digamma, special_psi
    digamma.out: special_digamma.out, special_psi.out

- func: floor(Tensor self) -> Tensor
  doc: Rounds down.
  pointwise:
    floating: math.floor(self)
    integer: self
  dtypes: numeric
  autogen: floor_, floor.out

- func: ceil(Tensor self) -> Tensor
  doc: Rounds up.
  pointwise:
    floating: math.ceil(self)
    integer: self
  dtypes: numeric
  autogen: ceil_, ceil.out

- func: round(Tensor self) -> Tensor
  doc: Rounds to the nearest integer. Ties go to the even integer.
  pointwise:
    floating: math.round(self)
    integer: self
  dtypes: numeric
  autogen: round_, round.out

- func: trunc(Tensor self) -> Tensor
  doc: Rounds toward zero.
  pointwise:
    floating: math.trunc(self)
    integer: self
  dtypes: numeric
  autogen: trunc_, trunc.out
  aliases: fix

- func: frac(Tensor self) -> Tensor
  doc: "`self - trunc(self)`, which has the sign of self."
  autogen: frac_, frac.out
  composite: |
    check_dtype(self.is_floating_point(), f"self is {self.dtype}; it must be floating")
    self - trunc(self.detach())

# == pointwise: activations ==

- func: sigmoid(Tensor self) -> Tensor
  doc: The logistic function.
  pointwise: 1 / (1 + exp(-self))
  autogen: sigmoid_, sigmoid.out
  aliases: {sigmoid: special_expit, sigmoid.out: special_expit.out}
  derivative:
    self: grad * (1 - result) * result

- func: log_sigmoid(Tensor self) -> Tensor
  doc: The logarithm of `sigmoid`, accurate far from 0.
  pointwise: minimum(self, 0) - log1p(exp(-abs(self)))
  dtypes: floating
  autogen: log_sigmoid.out
  derivative:
    self: grad * sigmoid(-self)

- func: hardsigmoid(Tensor self) -> Tensor
  doc: A line from 0 at -3 to 1 at 3, and flat outside.
  pointwise: 0 if self <= -3 else 1 if self >= 3 else (self + 3) / 6
  dtypes: floating
  autogen: hardsigmoid_, hardsigmoid.out
  derivative:
    self: grad / 6 if abs(self) < 3 else 0

- func: hardtanh(Tensor self, Scalar min_val=-1, Scalar max_val=1) -> Tensor
  doc: As `clamp`, in the dtype of self. For integers, the bounds are truncated.
  c_keep: min_val, max_val
  autogen: hardtanh.out

- func: hardtanh_(Tensor(a!) self, Scalar min_val=-1, Scalar max_val=1) -> Tensor(a!)
  doc: As `hardtanh`, in place.
  c_keep: min_val, max_val

- func: relu(Tensor self) -> Tensor
  doc: Zero for negative elements. NaN stays NaN.
  pointwise: 0 if self < 0 else self
  dtypes: numeric
  autogen: relu_, relu.out
  derivative:
    self: 0 if result <= 0 else grad

- func: relu6(Tensor self) -> Tensor
  doc: As `relu`, and at most 6.
  pointwise: 0 if self < 0 else 6 if self > 6 else self
  dtypes: numeric
  autogen: relu6_
  derivative:
    self: grad if result > 0 and result < 6 else 0

- func: threshold(Tensor self, Scalar threshold, Scalar value) -> Tensor
  doc: A value where self is at most the threshold, and self elsewhere.
  pointwise: value if self <= threshold else self
  coefficients: threshold, value
  dtypes: numeric
  autogen: threshold_, threshold.out

- func: leaky_relu(Tensor self, Scalar negative_slope=0.01) -> Tensor
  doc: As `relu`, with a slope below zero.
  pointwise: self if self > 0 else self * negative_slope
  dtypes: floating
  autogen: leaky_relu_, leaky_relu.out

- func: prelu(Tensor self, Tensor weight) -> Tensor
  doc: As `leaky_relu`, with one slope in weight, or a slope for each channel. The channels are dimension 1.
  autogen: prelu.out
  autocast: lower
  composite: |
    check_dtype(self.dtype == weight.dtype,
                f"self is {self.dtype} and weight is {weight.dtype}; their dtypes must agree")
    channels = self.size(1) if self.dim() > 1 else 1
    check_shape(weight.dim() <= 1 and weight.numel() in (1, channels),
                f"self has shape {self.shape} and weight has shape {weight.shape}; give 1 or {channels} slopes")
    _prelu_kernel(self, weight.reshape([weight.numel() if d == 1 else 1 for d in range(self.dim())]))

- func: _prelu_kernel(Tensor self, Tensor weight) -> Tensor
  c_name: prelu_kernel
  internal: true
  pointwise: self if self > 0 else self * weight
  dtypes: floating

- func: elu(Tensor self, Scalar alpha=1, Scalar scale=1, Scalar input_scale=1) -> Tensor
  doc: "`scale * self` above 0, and otherwise `scale * alpha * expm1(input_scale * self)`."
  pointwise: expm1(self * input_scale) * (alpha * scale) if self <= 0 else self * scale
  dtypes: floating
  autogen: elu_, elu.out
  derivative:  # expm1's own gradient, from its result, would lose the digits of a small slope
    self: grad * (exp(self * input_scale) * (alpha * scale * input_scale) if self <= 0 else scale)

- func: selu(Tensor self) -> Tensor
  doc: As `elu`, with the alpha and the scale that keep a mean of 0 and a variance of 1.
  composite: elu(self, 1.6732632423543772, 1.0507009873554805)
  autogen: selu_

- func: celu(Tensor self, Scalar alpha=1.0) -> Tensor
  doc: Self above 0, and otherwise `alpha * expm1(self / alpha)`.
  autogen: celu_, celu.out
  composite: |
    check(alpha != 0, "alpha is 0, and self cannot be divided by it")
    elu(self, alpha, 1, 1 / alpha)

- func: hardshrink(Tensor self, Scalar lambd=0.5) -> Tensor
  doc: Zero for the elements within lambd of 0.
  composite: _shrink(self, float(lambd), 0)
  autogen: hardshrink.out

- func: softshrink(Tensor self, Scalar lambd=0.5) -> Tensor
  doc: Each element moved toward 0 by lambd, and no further than 0.
  autogen: softshrink.out
  composite: |
    check(lambd >= 0 and lambd < math.inf, f"lambd is {lambd}; it must be finite, and at least 0")
    _shrink(self, float(lambd), float(lambd))

- func: _shrink(Tensor self, float lambd, float bias) -> Tensor
  c_name: shrink
  internal: true
  pointwise: 0 if abs(self) <= lambd else self - (bias if self > 0 else -bias)
  dtypes: floating

- func: silu(Tensor self) -> Tensor
  doc: Each element times its sigmoid.
  pointwise: -0.0 if self == -math.inf else self / (1 + exp(-self))
  dtypes: floating
  autogen: silu_, silu.out
  derivative:
    self: grad * sigmoid(self) * (1 if isinf(self) else 1 + self * (1 - sigmoid(self)))

- func: hardswish(Tensor self) -> Tensor
  doc: Each element times its `hardsigmoid`.
  pointwise: -0.0 if self <= -3 else self if self >= 3 else self * (self + 3) / 6
  dtypes: floating
  autogen: hardswish_, hardswish.out
  derivative:
    self: 0 if self <= -3 else grad * (self / 3 + 0.5) if self < 3 else grad

- func: glu(Tensor self, int dim=-1) -> Tensor
  doc: The first half of self along a dimension, times the sigmoid of the second half.
  c_keep: dim
  autogen: glu.out
  composite: |
    check_dtype(self.is_floating_point(), f"self is {self.dtype}; it must be floating")
    length = self.size(dim)
    check_shape(length % 2 == 0, f"self has shape {self.shape}; the size of dimension {dim} must be even")
    values, gates = self.split_with_sizes([length // 2, length // 2], dim)
    values * sigmoid(gates)

- func: gelu(Tensor self, *, str approximate='none') -> Tensor
  doc: >-
    Each element times the standard normal CDF of that element. With "tanh", it is the approximation
    that GPT-2 uses.
  pointwise: >-
    -0.0 if self == -math.inf else
    self * sigmoid(1.5957691216057308 * (self + 0.044715 * self ** 3)) if approximate == "tanh"
    else 0.5 * self * (1 + erf(self * 0.7071067811865476))
  dtypes: floating
  autogen: gelu_, gelu.out
  derivative:  # 1 - sigmoid(u) would cancel, so this uses sigmoid(-u); past 40 the slope is 0 or 1
    self: >-
      grad * (self > 0) if abs(self) > 40 else
      grad * sigmoid(1.5957691216057308 * (self + 0.044715 * self ** 3)) * (
        1 + self * 1.5957691216057308 * (1 + 0.134145 * self ** 2)
          * sigmoid(-(1.5957691216057308 * (self + 0.044715 * self ** 3))))
      if approximate == "tanh" else
      grad * (0.5 * (1 + erf(self * 0.7071067811865476)) + self * exp(-0.5 * self ** 2) * 0.3989422804014327)

- func: softplus(Tensor self, Scalar beta=1, Scalar threshold=20) -> Tensor
  doc: A smooth relu, which is linear past the threshold.
  pointwise: self if self * beta > minimum(threshold, 40) else log1p(exp(self * beta)) / beta
  dtypes: floating
  autogen: softplus.out
  autocast: {CUDA: float32}
  derivative:  # the sigmoid, from an exp that a caller's gradient needs too; past 40 it is 1
    self: >-
      grad if self * beta > minimum(threshold, 40)
      else grad * (exp(self * beta) / (1 + exp(self * beta)))

- func: mish(Tensor self) -> Tensor
  doc: Each element times the tanh of its softplus.
  pointwise: -0.0 if self == -math.inf else self * tanh(softplus(self))
  dtypes: floating
  autogen: mish_, mish.out
  derivative:  # past 20 the tanh is 1
    self: >-
      grad * (tanh(softplus(self)) + (0 if self > 20 or self == -math.inf else
      self * (1 - tanh(softplus(self)) ** 2) * (exp(self) / (1 + exp(self)))))

# == pointwise: comparisons and logic ==

- func: eq.Tensor(Tensor self, Tensor other) -> Tensor
  doc: Whether matching elements are equal.
  pointwise: self == other
  autogen: eq_.Tensor, eq.Tensor_out

- func: eq.Scalar(Tensor self, Scalar other) -> Tensor
  doc: Whether each element equals a number.
  pointwise: self == other
  autogen: eq_.Scalar, eq.Scalar_out

- func: ne.Tensor(Tensor self, Tensor other) -> Tensor
  doc: Whether matching elements differ.
  pointwise: self != other
  autogen: ne_.Tensor, ne.Tensor_out
  aliases: not_equal

- func: ne.Scalar(Tensor self, Scalar other) -> Tensor
  doc: Whether each element differs from a number.
  pointwise: self != other
  autogen: ne_.Scalar, ne.Scalar_out
  aliases: not_equal

- func: lt.Tensor(Tensor self, Tensor other) -> Tensor
  doc: Whether each element is less than the matching element.
  pointwise: self < other
  autogen: lt_.Tensor, lt.Tensor_out
  aliases: less

- func: lt.Scalar(Tensor self, Scalar other) -> Tensor
  doc: Whether each element is less than a number.
  pointwise: self < other
  autogen: lt_.Scalar, lt.Scalar_out
  aliases: less

- func: le.Tensor(Tensor self, Tensor other) -> Tensor
  doc: Whether each element is at most the matching element.
  pointwise: self <= other
  autogen: le_.Tensor, le.Tensor_out
  aliases: less_equal

- func: le.Scalar(Tensor self, Scalar other) -> Tensor
  doc: Whether each element is at most a number.
  pointwise: self <= other
  autogen: le_.Scalar, le.Scalar_out
  aliases: less_equal

- func: gt.Tensor(Tensor self, Tensor other) -> Tensor
  doc: Whether each element is greater than the matching element.
  pointwise: self > other
  autogen: gt_.Tensor, gt.Tensor_out
  aliases: greater

- func: gt.Scalar(Tensor self, Scalar other) -> Tensor
  doc: Whether each element is greater than a number.
  pointwise: self > other
  autogen: gt_.Scalar, gt.Scalar_out
  aliases: greater

- func: ge.Tensor(Tensor self, Tensor other) -> Tensor
  doc: Whether each element is at least the matching element.
  pointwise: self >= other
  autogen: ge_.Tensor, ge.Tensor_out
  aliases: greater_equal

- func: ge.Scalar(Tensor self, Scalar other) -> Tensor
  doc: Whether each element is at least a number.
  pointwise: self >= other
  autogen: ge_.Scalar, ge.Scalar_out
  aliases: greater_equal

- func: isnan(Tensor self) -> Tensor
  doc: Whether each element is NaN.
  pointwise: self != self
  autogen: isnan.out

- func: isinf(Tensor self) -> Tensor
  doc: Whether each element is infinite.
  pointwise: abs(self) == math.inf
  autogen: isinf.out

- func: isposinf(Tensor self) -> Tensor
  doc: Whether each element is positive infinity.
  autogen: isposinf.out
  composite: self == math.inf

- func: isneginf(Tensor self) -> Tensor
  doc: Whether each element is negative infinity.
  autogen: isneginf.out
  composite: self == -math.inf

- func: isfinite(Tensor self) -> Tensor
  doc: Whether each element is neither infinite nor NaN.
  pointwise: abs(self) < math.inf

- func: signbit(Tensor self) -> Tensor
  doc: Whether each element has its sign bit set, as -0 has.
  composite: copysign(1, self.detach()) < 0
  autogen: signbit.out

- func: isclose(Tensor self, Tensor other, float rtol=1e-05, float atol=1e-08, bool equal_nan=False) -> Tensor
  doc: >-
    Whether matching elements are equal, or are finite and at most `atol + rtol * abs(other)` apart.
    With equal_nan, NaN is close to NaN.
  composite: |
    check_dtype(self.dtype == other.dtype,
                f"self is {self.dtype} and other is {other.dtype}; their dtypes must agree")
    check(rtol >= 0 and atol >= 0, f"rtol is {rtol} and atol is {atol}; each must be at least 0")
    are_equal = (self == other) | (isnan(self) & isnan(other)) if equal_nan else self == other
    dtype = self.dtype if self.is_floating_point() else float64
    x, y = self.detach().to(dtype), other.detach().to(dtype)
    error = abs(x - y)
    are_equal if rtol == 0 and atol == 0 else are_equal | (isfinite(error) & (error <= abs(y * rtol) + atol))

- func: logical_and(Tensor self, Tensor other) -> Tensor
  doc: Whether both matching elements are nonzero.
  pointwise: self != 0 and other != 0
  autogen: logical_and_, logical_and.out

- func: logical_or(Tensor self, Tensor other) -> Tensor
  doc: Whether either of the matching elements is nonzero.
  pointwise: self != 0 or other != 0
  autogen: logical_or_, logical_or.out

- func: logical_xor(Tensor self, Tensor other) -> Tensor
  doc: Whether exactly one of the matching elements is nonzero.
  pointwise: (self != 0) != (other != 0)
  autogen: logical_xor_, logical_xor.out

- func: logical_not(Tensor self) -> Tensor
  doc: Whether each element is 0.
  pointwise: self == 0
  autogen: logical_not_, logical_not.out

- func: bitwise_and.Tensor(Tensor self, Tensor other) -> Tensor
  doc: The bitwise AND of matching integers or bools.
  pointwise:
    integer: self & other
  autogen: bitwise_and_.Tensor, bitwise_and.Tensor_out
  aliases: {bitwise_and.Tensor: __and__.Tensor, bitwise_and_.Tensor: __iand__.Tensor}

- func: bitwise_and.Scalar(Tensor self, Scalar other) -> Tensor
  doc: The bitwise AND of each integer or bool with a number.
  autogen: bitwise_and_.Scalar, bitwise_and.Scalar_out
  aliases: {bitwise_and.Scalar: __and__.Scalar, bitwise_and_.Scalar: __iand__.Scalar}

- func: bitwise_or.Tensor(Tensor self, Tensor other) -> Tensor
  doc: The bitwise OR of matching integers or bools.
  pointwise:
    integer: self | other
  autogen: bitwise_or_.Tensor, bitwise_or.Tensor_out
  aliases: {bitwise_or.Tensor: __or__.Tensor, bitwise_or_.Tensor: __ior__.Tensor}

- func: bitwise_or.Scalar(Tensor self, Scalar other) -> Tensor
  doc: The bitwise OR of each integer or bool with a number.
  autogen: bitwise_or_.Scalar, bitwise_or.Scalar_out
  aliases: {bitwise_or.Scalar: __or__.Scalar, bitwise_or_.Scalar: __ior__.Scalar}

- func: bitwise_xor.Tensor(Tensor self, Tensor other) -> Tensor
  doc: The bitwise XOR of matching integers or bools.
  pointwise:
    integer: self ^ other
  autogen: bitwise_xor_.Tensor, bitwise_xor.Tensor_out
  aliases: {bitwise_xor.Tensor: __xor__.Tensor, bitwise_xor_.Tensor: __ixor__.Tensor}

- func: bitwise_xor.Scalar(Tensor self, Scalar other) -> Tensor
  doc: The bitwise XOR of each integer or bool with a number.
  autogen: bitwise_xor_.Scalar, bitwise_xor.Scalar_out
  aliases: {bitwise_xor.Scalar: __xor__.Scalar, bitwise_xor_.Scalar: __ixor__.Scalar}

- func: bitwise_left_shift.Tensor(Tensor self, Tensor other) -> Tensor
  doc: >-
    Each integer shifted left by the matching count. A count that is negative, or at
    least the dtype's width, gives 0.
  pointwise:
    integer: self << other
  check: shift_check
  autogen: bitwise_left_shift_.Tensor, bitwise_left_shift.Tensor_out
  aliases:
    bitwise_left_shift.Tensor: __lshift__.Tensor
    bitwise_left_shift_.Tensor: __ilshift__.Tensor
    bitwise_left_shift.Tensor_out: __lshift__.Tensor_out

- func: bitwise_left_shift.Tensor_Scalar(Tensor self, Scalar other) -> Tensor
  doc: As `bitwise_left_shift.Tensor`, by one count.
  c_name: bitwise_left_shift_scalar
  autogen: bitwise_left_shift_.Tensor_Scalar, bitwise_left_shift.Tensor_Scalar_out
  aliases:
    bitwise_left_shift.Tensor_Scalar: __lshift__.Scalar
    bitwise_left_shift_.Tensor_Scalar: __ilshift__.Scalar
    bitwise_left_shift.Tensor_Scalar_out: __lshift__.Scalar_out

- func: bitwise_right_shift.Tensor(Tensor self, Tensor other) -> Tensor
  doc: >-
    Each integer shifted right by the matching count, keeping its sign. A count that is negative, or at
    least the dtype's width, gives 0 or -1.
  pointwise:
    integer: self >> other
  check: shift_check
  autogen: bitwise_right_shift_.Tensor, bitwise_right_shift.Tensor_out
  aliases:
    bitwise_right_shift.Tensor: __rshift__.Tensor
    bitwise_right_shift_.Tensor: __irshift__.Tensor
    bitwise_right_shift.Tensor_out: __rshift__.Tensor_out

- func: bitwise_right_shift.Tensor_Scalar(Tensor self, Scalar other) -> Tensor
  doc: As `bitwise_right_shift.Tensor`, by one count.
  c_name: bitwise_right_shift_scalar
  autogen: bitwise_right_shift_.Tensor_Scalar, bitwise_right_shift.Tensor_Scalar_out
  aliases:
    bitwise_right_shift.Tensor_Scalar: __rshift__.Scalar
    bitwise_right_shift_.Tensor_Scalar: __irshift__.Scalar
    bitwise_right_shift.Tensor_Scalar_out: __rshift__.Scalar_out

- func: bitwise_not(Tensor self) -> Tensor
  doc: Each integer or bool with its bits flipped.
  autogen: bitwise_not_, bitwise_not.out

# == assertion: answers for the host about whole tensors, and assertions ==

- func: is_nonzero(Tensor self) -> bool
  doc: Whether the only element of self is not 0.
  composite: bool(self.item())

- func: equal(Tensor self, Tensor other) -> bool
  doc: Whether two tensors have the same shape and equal elements. NaN equals nothing.
  composite: |
    check(self.device == other.device, f"self is on {self.device} and other is on {other.device}; their devices must agree")
    self.shape == other.shape and (self == other).all().is_nonzero()

- func: allclose(Tensor self, Tensor other, float rtol=1e-05, float atol=1e-08, bool equal_nan=False) -> bool
  doc: Whether `isclose` holds for every element.
  composite: isclose(self, other, rtol, atol, equal_nan).all().is_nonzero()

- stub: assert_nonzero(Tensor condition, str message)
  dispatch:
    CPU: assert_nonzero_cpu
    CUDA: assert_nonzero_cuda
    Meta: assert_nonzero_meta

- func: _assert_async.msg(Tensor self, str assert_msg) -> ()
  doc: >-
    Fails with the message if the only element of self is 0. On CUDA the call does not wait, and the
    error comes from the next call that synchronizes with the device.
  c_name: assert_async_msg
  impl: assert_async_impl(assert_nonzero)
  derivative: none

- func: _assert_async(Tensor self) -> ()
  doc: As `_assert_async.msg`, with a fixed message.
  c_name: assert_async
  composite: _assert_async(self, "self is 0")

- func: _assert_scalar(Scalar self, str assert_msg) -> ()
  doc: Fails with the message if self is 0.
  c_name: assert_scalar
  composite: |
    check(bool(self), f"an assertion has failed: {assert_msg}")

- func: _assert_tensor_metadata(Tensor a, int[]? size=None, int[]? stride=None, ScalarType? dtype=None, *, Device? device=None, Layout? layout=None) -> ()
  doc: Fails unless the tensor has each property that is given. A tensor on Meta stands for any device.
  c_name: assert_tensor_metadata
  c_keep: size, stride, dtype

- func: sym_constrain_range(Scalar size, *, int? min=None, int? max=None) -> ()
  doc: Fails unless size is from min through max.
  c_keep: min, max
  composite: |
    check(min is None or int(size) >= min, f"size is {size}, which is below min, {min}")
    check(max is None or int(size) <= max, f"size is {size}, which is above max, {max}")

- func: sym_constrain_range_for_size(Scalar size, *, int? min=None, int? max=None) -> ()
  doc: As `sym_constrain_range`, where min is 0 by default, and max must exceed 2.
  c_keep: min, max
  composite: |
    check(max is None or max > 2, f"max is {max}; it must exceed 2")
    sym_constrain_range(size, min=0 if min is None else min, max=max)

# == reduce: reductions ==

- stub: reduce(struct dp_reduction)
  dispatch:
    CPU: reduce_cpu
    CUDA: reduce_cuda

- func: sum(Tensor self, *, ScalarType? dtype=None) -> Tensor
  doc: The sum of all elements. Integers and bools give int64 by default.
  autogen: sum.out
  autocast: {CUDA: float32_result}
  dispatch:
    CompositeExplicitAutograd: sum_all
    SparseCPU, SparseCUDA: sum_sparse
  derivative:
    self: expand(grad, self.sizes)

- func: sum.dim_IntList(Tensor self, int[1]? dim, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor
  doc: The sum over some dimensions; over all if `dim` is absent or empty.
  c_name: sum_dim
  meta: sum_meta
  impl: sum_impl(reduce)
  autogen: sum.IntList_out
  autocast: {CUDA: float32_result}
  derivative:
    self: _expand_reduced(grad, self.sizes, dim, keepdim)

- func: mean(Tensor self, *, ScalarType? dtype=None) -> Tensor
  doc: The mean of all elements, in a floating dtype.
  autogen: mean.dtype_out
  dispatch:
    CompositeExplicitAutograd: mean_all
  derivative:
    self: expand(grad / self.numel, self.sizes)

- func: mean.dim(Tensor self, int[1]? dim, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor
  doc: The mean over some dimensions; over all if `dim` is absent or empty.
  meta: mean_meta
  impl: mean_impl(reduce)
  autogen: mean.out
  derivative:
    self: _expand_reduced(grad / (self.numel / grad.numel), self.sizes, dim, keepdim)

- func: nansum(Tensor self, int[1]? dim=None, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor
  doc: As `sum.dim_IntList`, but NaN counts as 0.
  c_keep: dim
  autogen: nansum.out
  autocast: none
  composite: sum(self.masked_fill(isnan(self), 0), dim, keepdim, dtype=dtype)

- func: nanmean(Tensor self, int[1]? dim=None, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor
  doc: As `mean.dim`, of the elements that are not NaN.
  c_keep: dim
  autogen: nanmean.out
  autocast: none
  composite: |
    wanted = self.dtype if dtype is None else dtype
    total = nansum(self, dim, keepdim, dtype=promote_types(wanted, float32))
    check_dtype(self.is_floating_point() and wanted in (float16, bfloat16, float32, float64),
                f"self is {self.dtype} and the result is {wanted}; both must be floating")
    (total / sum(self == self, dim, keepdim)).to(wanted)

- func: prod(Tensor self, *, ScalarType? dtype=None) -> Tensor
  doc: The product of all elements. Integers and bools give int64 by default.
  meta: prod_meta
  impl: prod_impl(reduce)
  autogen: prod.out
  autocast: float32_result
  derivative:
    self: reshape(_prod_backward(grad, reshape(self, [-1]), 0), self.sizes)

- func: prod.dim_int(Tensor self, int dim, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor
  doc: The product along a dimension.
  c_name: prod_dim
  meta: prod_dim_meta
  impl: prod_dim_impl(reduce)
  autogen: prod.int_out
  autocast: float32_result
  derivative:
    self: _prod_backward(grad, self, dim)

- func: var.correction(Tensor self, int[1]? dim=None, *, Scalar? correction=None, bool keepdim=False) -> Tensor
  doc: >
    The variance over some dimensions; over all if `dim` is absent or empty. It divides by the number
    of elements less `correction`, which is 1 if absent.
  c_name: var
  meta: var_meta
  impl: var_impl(reduce)
  autogen: var.correction_out
  derivative:
    self: _var_backward(grad, self, dim, correction, keepdim)

- func: var(Tensor self, bool unbiased=True) -> Tensor
  doc: The variance of all elements, with a correction of 1 if `unbiased` and otherwise of 0.
  c_name: var_all
  composite: var(self, None, correction=int(unbiased))

- func: var.dim(Tensor self, int[1]? dim, bool unbiased=True, bool keepdim=False) -> Tensor
  doc: As `var.correction`, with a correction of 1 if `unbiased` and otherwise of 0.
  autogen: var.out
  composite: var(self, dim, correction=int(unbiased), keepdim=keepdim)

- func: var_mean.correction(Tensor self, int[1]? dim=None, *, Scalar? correction=None, bool keepdim=False) -> (Tensor, Tensor)
  doc: The results of `var.correction` and of `mean.dim`.
  c_name: var_mean
  autogen: var_mean.correction_out
  composite: var(self, dim, correction=correction, keepdim=keepdim), mean(self, dim, keepdim)

- func: var_mean(Tensor self, bool unbiased=True) -> (Tensor, Tensor)
  doc: The results of `var` and of `mean`.
  c_name: var_mean_all
  composite: var(self, unbiased), mean(self)

- func: var_mean.dim(Tensor self, int[1]? dim, bool unbiased=True, bool keepdim=False) -> (Tensor, Tensor)
  doc: The results of `var.dim` and of `mean.dim`.
  composite: var(self, dim, unbiased, keepdim), mean(self, dim, keepdim)

- func: std.correction(Tensor self, int[1]? dim=None, *, Scalar? correction=None, bool keepdim=False) -> Tensor
  doc: >-
    The standard deviation, which is the square root of `var.correction`. It is right even where the
    variance would overflow or underflow. Where it is 0, so is its gradient.
  c_name: std
  meta: var_meta
  impl: std_impl(reduce)
  autogen: std.correction_out
  derivative:
    self: _std_backward(grad, self, result, dim, correction, keepdim)

- func: std(Tensor self, bool unbiased=True) -> Tensor
  doc: The standard deviation of all elements, with a correction of 1 if `unbiased` and otherwise of 0.
  c_name: std_all
  composite: std(self, None, correction=int(unbiased))

- func: std.dim(Tensor self, int[1]? dim, bool unbiased=True, bool keepdim=False) -> Tensor
  doc: As `std.correction`, with a correction of 1 if `unbiased` and otherwise of 0.
  autogen: std.out
  composite: std(self, dim, correction=int(unbiased), keepdim=keepdim)

- func: std_mean.correction(Tensor self, int[1]? dim=None, *, Scalar? correction=None, bool keepdim=False) -> (Tensor, Tensor)
  doc: The results of `std.correction` and of `mean.dim`.
  c_name: std_mean
  autogen: std_mean.correction_out
  composite: std(self, dim, correction=correction, keepdim=keepdim), mean(self, dim, keepdim)

- func: std_mean(Tensor self, bool unbiased=True) -> (Tensor, Tensor)
  doc: The results of `std` and of `mean`.
  c_name: std_mean_all
  composite: std(self, unbiased), mean(self)

- func: std_mean.dim(Tensor self, int[1]? dim, bool unbiased=True, bool keepdim=False) -> (Tensor, Tensor)
  doc: The results of `std.dim` and of `mean.dim`.
  composite: std(self, dim, unbiased, keepdim), mean(self, dim, keepdim)

- func: linalg_vector_norm(Tensor self, Scalar ord=2, int[1]? dim=None, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor
  doc: >-
    `sum(abs(self) ** ord, dim) ** (1 / ord)`, whose powers neither overflow nor underflow; over all
    dimensions if `dim` is absent or empty. An `ord` of 0 counts the elements that are not 0, and an
    infinite one gives the largest or the smallest magnitude. `dtype` must be able to hold `self`.
  meta: vector_norm_meta
  impl: vector_norm_impl(reduce)
  autogen: linalg_vector_norm.out
  autocast: {CUDA: float32_result}
  derivative:
    self: _vector_norm_backward(grad, self, result, ord, dim, keepdim)

- func: norm.ScalarOpt_dim(Tensor self, Scalar? p, int[1] dim, bool keepdim=False) -> Tensor
  doc: As `linalg_vector_norm`, of order `p`, which is 2 if absent.
  c_name: norm_dim
  autogen: norm.out
  composite: linalg_vector_norm(self, 2 if p is None else p, dim, keepdim)

- func: linalg_matrix_norm(Tensor self, Scalar ord, int[] dim=[-2,-1], bool keepdim=False, *, ScalarType? dtype=None) -> Tensor
  doc: >-
    The largest sum of magnitudes in a column if `ord` is 1, or in a row if it is infinity; the
    smallest if `ord` is negative. The orders 2 and -2 need singular values, and are refused.
  autogen: linalg_matrix_norm.out
  autocast: {CUDA: float32_result}
  composite: |
    check(len(dim) == 2, f"dim is {dim}, and must name the two dimensions of a matrix")
    rows, columns = [wrap_dim(d, self.dim()) for d in dim]
    check(rows != columns, f"dim is {dim}, which names dimension {rows} twice")
    check(abs(ord) != 2, f"ord is {ord}; that matrix norm needs singular values, which libdispatch does not compute")
    check(abs(ord) == 1 or abs(ord) == math.inf, f"ord is {ord}, and for a matrix must be 1, -1, inf or -inf")
    summed, compared = (rows, columns) if abs(ord) == 1 else (columns, rows)
    sums = linalg_vector_norm(self, 1, [summed], True, dtype=dtype)
    norms = (sums.amin([compared], True) if ord < 0 else
             sums.amax([compared], True) if self.size(compared) > 0 else sums.sum([compared], True))
    norms if keepdim else norms.squeeze(dim)

- func: linalg_matrix_norm.str_ord(Tensor self, str ord='fro', int[] dim=[-2,-1], bool keepdim=False, *, ScalarType? dtype=None) -> Tensor
  doc: The Frobenius norm, "fro". The nuclear norm, "nuc", needs singular values, and is refused.
  c_name: linalg_matrix_norm_str
  autogen: linalg_matrix_norm.str_ord_out
  autocast: {CUDA: float32_result}
  composite: |
    check(len(dim) == 2, f"dim is {dim}, and must name the two dimensions of a matrix")
    check(ord != "nuc", "ord is 'nuc'; that matrix norm needs singular values, which libdispatch does not compute")
    check(ord == "fro", f"ord is '{ord}', and must be 'fro'")
    linalg_vector_norm(self, 2, dim, keepdim, dtype=dtype)

- func: linalg_norm(Tensor self, Scalar? ord=None, int[1]? dim=None, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor
  doc: >-
    `linalg_vector_norm` over one dimension, or `linalg_matrix_norm` over two. If `ord` is absent,
    the Euclidean norm. If `dim` is absent, over all dimensions.
  autogen: linalg_norm.out
  composite: |
    dims = list(range(self.dim())) if dim is None else dim
    check(len(dims) in (1, 2) or (dim is None and ord is None),
          f"the norm is over the dimensions {dims}, and must be over one or two")
    (linalg_vector_norm(self, 2, dims, keepdim, dtype=dtype) if ord is None else
     linalg_vector_norm(self, ord, dims, keepdim, dtype=dtype) if len(dims) == 1 else
     linalg_matrix_norm(self, ord, dims, keepdim, dtype=dtype))

- func: linalg_norm.ord_str(Tensor self, str ord, int[1]? dim=None, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor
  doc: As `linalg_matrix_norm.str_ord`. If `dim` is absent, `self` must be a matrix.
  c_name: linalg_norm_str
  autogen: linalg_norm.ord_str_out
  composite: |
    check_shape(dim is not None or self.dim() == 2, f"self has shape {self.shape}, and must be a matrix")
    linalg_matrix_norm(self, ord, [0, 1] if dim is None else dim, keepdim, dtype=dtype)

- func: trace(Tensor self) -> Tensor
  doc: The sum of a matrix's diagonal. Integers give int64.
  autogen: trace.out
  autocast: float32
  composite: |
    check_shape(self.dim() == 2, f"self has shape {self.shape}, and must be a matrix")
    check_dtype(self.dtype != bool, "self is bool, and must be an integer or floating")
    self.diagonal().sum()

- func: count_nonzero.dim_IntList(Tensor self, int[] dim) -> Tensor
  doc: How many elements are other than 0, over some dimensions; over all if `dim` is empty.
  c_name: count_nonzero_dim
  autogen: count_nonzero.dim_IntList_out
  autocast: none
  composite: sum(self != 0, dim)

- func: count_nonzero(Tensor self, int? dim=None) -> Tensor
  doc: How many elements are other than 0, along a dimension; in all if `dim` is absent.
  autogen: count_nonzero.out
  composite: |
    dims = [] if dim is None else [dim]
    count_nonzero(self, dims)

- func: logsumexp(Tensor self, int[1] dim, bool keepdim=False) -> Tensor
  doc: >
    `log(sum(exp(self), dim))`, without overflow; over all dimensions if `dim` is empty. Integers and
    bools give float32.
  meta: logsumexp_meta
  impl: logsumexp_impl(reduce)
  autogen: logsumexp.out
  aliases: special_logsumexp
  autocast: {CUDA: float32}
  derivative:
    self: >
      _expand_reduced(grad, self.sizes, dim, keepdim)
      * exp(self - _expand_reduced(result, self.sizes, dim, keepdim))

- func: _logsumexp_rows(Tensor self) -> Tensor
  doc: As `logsumexp` along the last dimension, which is kept and is not empty.
  c_name: logsumexp_rows
  internal: true
  dtypes: floating
  autogen: _logsumexp_rows.out
  derivative: none
  rowwise: |
    maximum = amax(self)
    shift = 0 if isinf(maximum) else maximum
    log(sum(exp(self - shift))) + shift

- func: max(Tensor self) -> Tensor
  doc: >-
    The maximum element, or NaN if any element is NaN. The gradient is divided evenly among elements
    that tie.
  meta: extremum_meta
  impl: max_impl(reduce)
  autogen: max.unary_out
  derivative:
    self: _evenly_distribute_backward(grad, self == result or isnan(self), None, False)

- func: amax(Tensor self, int[1] dim=[], bool keepdim=False) -> Tensor
  doc: >-
    The maximum over some dimensions; over all if `dim` is empty. NaN propagates. The gradient is
    divided evenly among elements that tie.
  c_keep: dim
  meta: extrema_meta
  impl: amax_impl(reduce)
  autogen: amax.out
  derivative:
    self: _evenly_distribute_backward(grad, self == _expand_reduced(result, self.sizes, dim, keepdim), dim, keepdim)

- func: max.dim(Tensor self, int dim, bool keepdim=False) -> (Tensor values, Tensor indices)
  doc: >-
    The first NaN along a dimension, or else the first maximum, and its index. Only that element
    gets the gradient.
  meta: indexed_extrema_meta
  impl: max_dim_impl(reduce)
  derivative:
    self: _value_selecting_backward(grad, indices, self.sizes, dim)
    indices: none

- func: max.dim_max(Tensor self, int dim, bool keepdim=False, *, Tensor(a!) max, Tensor(b!) max_values) -> (Tensor(a!) values, Tensor(b!) indices)
  doc: The out variant of `max.dim`. The indices go to `max_values`.
  c_name: max_dim_out
  dispatch:
    CompositeExplicitAutograd: max_dim_out

- func: argmax(Tensor self, int? dim=None, bool keepdim=False) -> Tensor
  doc: The index of the first NaN, or else of the first maximum; in row-major order if `dim` is absent.
  meta: extremum_index_meta
  impl: argmax_impl(reduce)
  autogen: argmax.out
  derivative: none

- func: min(Tensor self) -> Tensor
  doc: >-
    The minimum element, or NaN if any element is NaN. The gradient is divided evenly among elements
    that tie.
  meta: extremum_meta
  impl: min_impl(reduce)
  autogen: min.unary_out
  derivative:
    self: _evenly_distribute_backward(grad, self == result or isnan(self), None, False)

- func: amin(Tensor self, int[1] dim=[], bool keepdim=False) -> Tensor
  doc: >-
    The minimum over some dimensions; over all if `dim` is empty. NaN propagates. The gradient is
    divided evenly among elements that tie.
  c_keep: dim
  meta: extrema_meta
  impl: amin_impl(reduce)
  autogen: amin.out
  derivative:
    self: _evenly_distribute_backward(grad, self == _expand_reduced(result, self.sizes, dim, keepdim), dim, keepdim)

- func: min.dim(Tensor self, int dim, bool keepdim=False) -> (Tensor values, Tensor indices)
  doc: >-
    The first NaN along a dimension, or else the first minimum, and its index. Only that element
    gets the gradient.
  meta: indexed_extrema_meta
  impl: min_dim_impl(reduce)
  derivative:
    self: _value_selecting_backward(grad, indices, self.sizes, dim)
    indices: none

- func: min.dim_min(Tensor self, int dim, bool keepdim=False, *, Tensor(a!) min, Tensor(b!) min_indices) -> (Tensor(a!) values, Tensor(b!) indices)
  doc: The out variant of `min.dim`. The indices go to `min_indices`.
  c_name: min_dim_out
  dispatch:
    CompositeExplicitAutograd: min_dim_out

- func: argmin(Tensor self, int? dim=None, bool keepdim=False) -> Tensor
  doc: The index of the first NaN, or else of the first minimum; in row-major order if `dim` is absent.
  meta: extremum_index_meta
  impl: argmin_impl(reduce)
  autogen: argmin.out
  derivative: none

- func: aminmax(Tensor self, *, int? dim=None, bool keepdim=False) -> (Tensor min, Tensor max)
  doc: The results of `amin` and `amax` along a dimension; over all if `dim` is absent.
  autogen: aminmax.out
  composite: |
    dims = [] if dim is None else [dim]
    self.amin(dims, keepdim), self.amax(dims, keepdim)

- func: any(Tensor self) -> Tensor
  doc: Whether some element is other than 0. The result is bool, but uint8 for uint8.
  meta: truth_meta
  impl: any_impl(reduce)
  autogen: any.all_out
  derivative: none

- func: any.dim(Tensor self, int dim, bool keepdim=False) -> Tensor
  doc: Whether some element along a dimension is other than 0. The result is bool, but uint8 for uint8.
  meta: truth_dim_meta
  impl: any_dim_impl(reduce)
  autogen: any.out
  derivative: none

- func: any.dims(Tensor self, int[]? dim=None, bool keepdim=False) -> Tensor
  doc: As `any.dim` over some dimensions; over all if `dim` is absent, and over none if it is empty.
  c_keep: dim
  meta: truth_dims_meta
  impl: any_dims_impl(reduce)
  autogen: any.dims_out
  derivative: none

- func: all(Tensor self) -> Tensor
  doc: Whether every element is other than 0. The result is bool, but uint8 for uint8.
  meta: truth_meta
  impl: all_impl(reduce)
  autogen: all.all_out
  derivative: none

- func: all.dim(Tensor self, int dim, bool keepdim=False) -> Tensor
  doc: Whether every element along a dimension is other than 0. The result is bool, but uint8 for uint8.
  meta: truth_dim_meta
  impl: all_dim_impl(reduce)
  autogen: all.out
  derivative: none

- func: all.dims(Tensor self, int[]? dim=None, bool keepdim=False) -> Tensor
  doc: As `all.dim` over some dimensions; over all if `dim` is absent, and over none if it is empty.
  c_keep: dim
  meta: truth_dims_meta
  impl: all_dims_impl(reduce)
  autogen: all.dims_out
  derivative: none

- func: _expand_reduced(Tensor self, int[] sizes, int[]? dim, bool keepdim) -> Tensor
  doc: Expands the result of a reduction back over the dimensions that it reduced.
  c_name: expand_reduced
  internal: true

- func: _value_selecting_backward(Tensor self, Tensor indices, int[] sizes, int dim) -> Tensor
  doc: Puts values that were picked along a dimension back in their places, among zeros.
  c_name: value_selecting_backward
  internal: true
  composite: |
    is_kept = self.dim() >= len(sizes)
    grad, index = (self, indices) if is_kept else (self.unsqueeze(dim), indices.unsqueeze(dim))
    _gather_backward(grad, sizes, dim, index, False)

- func: _evenly_distribute_backward(Tensor self, Tensor mask, int[]? dim, bool keepdim) -> Tensor
  doc: Divides each gradient of a reduction evenly among the reduced elements that `mask` marks.
  c_name: evenly_distribute_backward
  internal: true

- func: _prod_backward(Tensor grad, Tensor self, int dim) -> Tensor
  doc: For each element, `grad` times the product of the others along a dimension.
  c_name: prod_backward
  internal: true

- func: _var_backward(Tensor grad, Tensor self, int[]? dim, Scalar? correction, bool keepdim) -> Tensor
  doc: The gradient of `var`.
  c_name: var_backward
  internal: true

- func: _std_backward(Tensor grad, Tensor self, Tensor spread, int[]? dim, Scalar? correction, bool keepdim) -> Tensor
  doc: The gradient of `std`, whose result was `spread`.
  c_name: std_backward
  internal: true

- func: _vector_norm_backward(Tensor grad, Tensor self, Tensor norm, Scalar ord, int[]? dim, bool keepdim) -> Tensor
  doc: The gradient of `linalg_vector_norm`, whose result was `norm`.
  c_name: vector_norm_backward
  internal: true

# == scan: running sums, products and extrema, and differences ==

- stub: scan(struct dp_scan_job)
  dispatch:
    CPU: scan_cpu
    CUDA: scan_cuda

- func: cumsum(Tensor self, int dim, *, ScalarType? dtype=None) -> Tensor
  doc: The running sum along a dimension. Integers and bools give int64 by default.
  meta: running_total_meta
  impl: cumsum_impl(scan)
  autogen: cumsum.out
  autocast: {CUDA: float32_result}
  derivative:
    self: flip(cumsum(flip(grad, [dim]), dim, dtype=self.dtype), [dim])

- func: cumsum_(Tensor(a!) self, int dim, *, ScalarType? dtype=None) -> Tensor(a!)
  doc: >-
    The running sum along a dimension, in place. If `dtype` is given, it must be the dtype of
    `self`.
  autocast: none

- func: cumprod(Tensor self, int dim, *, ScalarType? dtype=None) -> Tensor
  doc: The running product along a dimension. Integers and bools give int64 by default.
  meta: running_total_meta
  impl: cumprod_impl(scan)
  autogen: cumprod.out
  autocast: {CUDA: float32_result}
  derivative:
    self: grad if self.dim == 0 else _cumprod_backward(grad, self, result, dim)

- func: cumprod_(Tensor(a!) self, int dim, *, ScalarType? dtype=None) -> Tensor(a!)
  doc: >-
    The running product along a dimension, in place. If `dtype` is given, it must be the dtype of
    `self`.
  autocast: none

- func: cummax(Tensor self, int dim) -> (Tensor values, Tensor indices)
  doc: >-
    The running maximum along a dimension, and its index. NaN propagates. Of equal elements, and of
    NaNs, the last is chosen.
  meta: running_extremum_meta
  impl: cummax_impl(scan)
  autogen: cummax.out
  derivative:
    self: grad if self.dim == 0 else _running_extremum_backward(grad, indices, dim)
    indices: none

- func: cummin(Tensor self, int dim) -> (Tensor values, Tensor indices)
  doc: As `cummax`, for the running minimum.
  meta: running_extremum_meta
  impl: cummin_impl(scan)
  autogen: cummin.out
  derivative:
    self: grad if self.dim == 0 else _running_extremum_backward(grad, indices, dim)
    indices: none

- func: logcumsumexp(Tensor self, int dim) -> Tensor
  doc: "`log(cumsum(exp(self), dim))`, without overflow."
  meta: logcumsumexp_meta
  impl: logcumsumexp_impl(scan)
  autogen: logcumsumexp.out
  derivative:
    self: grad if self.dim == 0 else _logcumsumexp_backward(grad, self, result, dim)

- func: diff(Tensor self, int n=1, int dim=-1, Tensor? prepend=None, Tensor? append=None) -> Tensor
  doc: >-
    Each element less the one before it along a dimension, `n` times over; for bools, whether they
    differ. Unless `n` is 0, `prepend` and `append` are first joined to `self`.
  autogen: diff.out

- func: _linear_scan(Tensor links, Tensor terms, int dim) -> Tensor
  doc: >-
    The recurrence `h[i] = links[i - 1] * h[i - 1] + terms[i]` along a dimension, in float64. A
    product with 0 is 0, even of infinity or NaN.
  c_name: linear_scan
  internal: true
  meta: linear_scan_meta
  impl: linear_scan_impl(scan)
  derivative:
    links: _reverse_linear_scan(links, grad, dim).slice(dim, 1) * result.slice(dim, 0, -1)
    terms: _reverse_linear_scan(links, grad, dim)

- func: _reverse_linear_scan(Tensor links, Tensor terms, int dim) -> Tensor
  doc: >-
    The recurrence `h[i] = links[i] * h[i + 1] + terms[i]`. It backpropagates through any scan, if
    `links[i]` is the derivative of that scan's result `i + 1` by its result `i`.
  c_name: reverse_linear_scan
  internal: true
  composite: _linear_scan(links.flip(dim), terms.flip(dim), dim).flip(dim)

- func: _cumprod_backward(Tensor grad, Tensor self, Tensor products, int dim) -> Tensor
  doc: The gradient of `cumprod`. Nothing is divided, so it is right with zeros, to any order.
  c_name: cumprod_backward
  internal: true
  composite: |
    before = cat([ones_like(products.slice(dim, 0, 1)), products.slice(dim, 0, -1)], dim)
    after = _reverse_linear_scan(self.slice(dim, 1), grad, dim)
    before * after.masked_fill(before == 0 and isinf(after), 0)

- func: _running_extremum_backward(Tensor grad, Tensor indices, int dim) -> Tensor
  doc: The gradient of `cummax` or `cummin`. Unlike a scatter, it adds in a fixed order on every device.
  c_name: running_extremum_backward
  internal: true
  composite: |
    stays = indices.slice(dim, 1) == indices.slice(dim, 0, -1)
    sums = _reverse_linear_scan(stays, grad, dim)
    sums.slice(dim, 1).masked_fill_(stays, 0)
    sums

- func: _logcumsumexp_backward(Tensor grad, Tensor self, Tensor logs, int dim) -> Tensor
  doc: >-
    The gradient of `logcumsumexp`. Its results are computed again if they were rounded to 16 bits,
    and are made finite so that two equal ones cancel.
  c_name: logcumsumexp_backward
  internal: true
  composite: |
    wide = self.to(promote_types(self.dtype, float32))
    unrounded = logs if wide.dtype == self.dtype else logcumsumexp(wide, dim)
    finite = float64(unrounded).clamp(-1.7976931348623157e308, 1.7976931348623157e308)
    links = exp(finite.slice(dim, 0, -1) - finite.slice(dim, 1))
    exp(wide - finite) * _reverse_linear_scan(links, grad, dim)

# == sort: sorting, top-k and order statistics ==

- stub: sort(struct dp_sort_job)
  dispatch:
    CPU: sort_cpu
    CUDA: sort_cuda

- func: sort(Tensor self, int dim=-1, bool descending=False) -> (Tensor values, Tensor indices)
  doc: >
    The elements in order along a dimension, and their indices. NaN counts as the greatest, and equal
    elements keep their order.
  meta: sort_meta
  impl: sort_impl(sort)
  autogen: sort.values
  derivative:
    self: _value_selecting_backward(grad, indices, self.sizes, dim)
    indices: none

- func: sort.stable(Tensor self, *, bool? stable, int dim=-1, bool descending=False) -> (Tensor values, Tensor indices)
  doc: As `sort`, which is always stable.
  autogen: sort.values_stable
  composite: values, indices = sort(self, dim, descending)

- func: argsort(Tensor self, int dim=-1, bool descending=False) -> Tensor
  doc: The indices that `sort` gives.
  composite: sort(self.detach(), dim, descending).indices

- func: argsort.stable(Tensor self, *, bool stable, int dim=-1, bool descending=False) -> Tensor
  doc: As `argsort`, which is always stable.
  autogen: argsort.stable_out
  composite: argsort(self, dim, descending)

- func: topk(Tensor self, int k, int dim=-1, bool largest=True, bool sorted=True) -> (Tensor values, Tensor indices)
  doc: >-
    The first `k` results of `sort`, descending if `largest`. The results are sorted even if
    `sorted` is false.
  meta: topk_meta
  impl: topk_impl(sort)
  autogen: topk.values
  derivative:
    self: _value_selecting_backward(grad, indices, self.sizes, dim)
    indices: none

- func: kthvalue(Tensor self, int k, int dim=-1, bool keepdim=False) -> (Tensor values, Tensor indices)
  doc: The element that `sort` puts in place `k` along a dimension, counting from 1, and its index.
  autogen: kthvalue.values
  composite: |
    d = wrap_dim(dim, self.dim())
    lines = self.reshape(1) if self.dim() == 0 else self
    check_index(k >= 1 and k <= lines.size(d), f"k is {k}; it must be from 1 to {lines.size(d)}, since self has shape {self.shape} and dim is {dim}")
    smallest, positions = topk(lines, k, d, False)
    sizes = self.shape[:d] + ([1] if keepdim and self.dim() > 0 else []) + self.shape[d + 1:]
    values = smallest.select(d, -1).reshape(sizes).clone(memory_format=contiguous_format)
    indices = positions.select(d, -1).reshape(sizes).clone(memory_format=contiguous_format)
  derivative:
    self: _value_selecting_backward(grad, indices, self.sizes, dim)
    indices: none

- func: median.dim(Tensor self, int dim, bool keepdim=False) -> (Tensor values, Tensor indices)
  doc: >-
    The first NaN along a dimension, or else the middle element, and its index. Of two middle
    elements it takes the lower.
  autogen: median.dim_values
  composite: |
    greatest, first = max(self, dim, keepdim)
    length = 1 if self.dim() == 0 else self.size(dim)
    middle, position = kthvalue(self, (length + 1) // 2, dim, keepdim)
    has_nan = isnan(greatest)
    values, indices = where(has_nan, greatest, middle), where(has_nan, first, position)
  derivative:
    self: _value_selecting_backward(grad, indices, self.sizes, dim)
    indices: none

- func: median(Tensor self) -> Tensor
  doc: As `median.dim`, of all elements. Equal elements share the gradient. The median of no floats is NaN.
  autogen: median.out
  composite: |
    check_shape(self.numel() > 0 or self.is_floating_point(), f"self is {self.dtype}, and has no elements")
    median(self.flatten(), 0).values if self.numel() > 0 else self.new_full([], math.nan)
  derivative:
    self: _evenly_distribute_backward(grad, self == result or isnan(self), None, False)

# == search: binary search, membership and counting ==

- stub: search(struct dp_search_job)
  dispatch:
    CPU: search_cpu
    CUDA: search_cuda

- func: searchsorted.Tensor(Tensor sorted_sequence, Tensor self, *, bool out_int32=False, bool right=False, str? side=None, Tensor? sorter=None) -> Tensor
  doc: >-
    For each element of self, how many elements of sorted_sequence are less than it, or with right
    or a side of "right" how many are not greater. The sequence is one vector, or has a row for each
    row of self. It is in the order that `sort` gives, with NaN last, or else sorter holds the
    indices that sort it.
  meta: searchsorted_meta
  impl: searchsorted_impl(search)
  autogen: searchsorted.Tensor_out
  derivative: none

- func: bucketize.Tensor(Tensor self, Tensor boundaries, *, bool out_int32=False, bool right=False) -> Tensor
  doc: The bucket of each element, as `searchsorted` finds it in a vector of boundaries.
  autogen: bucketize.Tensor_out
  composite: |
    check_shape(boundaries.dim() == 1, f"boundaries has shape {boundaries.shape}; it must be a vector")
    searchsorted(boundaries, self, out_int32=out_int32, right=right)

- func: isin.Tensor_Tensor(Tensor elements, Tensor test_elements, *, bool assume_unique=False, bool invert=False) -> Tensor
  doc: >-
    Whether each element equals any of test_elements, or with invert whether it equals none. NaN
    equals nothing. assume_unique has no effect.
  c_name: isin
  autogen: isin.Tensor_Tensor_out
  composite: |
    check_dtype(elements.dtype != bool and test_elements.dtype != bool, f"elements is {elements.dtype} and test_elements is {test_elements.dtype}; neither may be bool")
    dtype = promote_types(elements.dtype, test_elements.dtype)
    x, tests = elements.to(dtype), sort(test_elements.to(dtype).flatten()).values
    found = zeros(x.shape, dtype=bool, device=x.device) if len(tests) == 0 else aten.index(tests, [searchsorted(tests[:-1], x)]) == x
    found.logical_not_() if invert else found
  derivative: none

- func: isin.Tensor_Scalar(Tensor elements, Scalar test_element, *, bool assume_unique=False, bool invert=False) -> Tensor
  doc: As `isin.Tensor_Tensor`, with one number to test for.
  c_name: isin_scalar
  autogen: isin.Tensor_Scalar_out
  composite: elements != test_element if invert else elements == test_element

- func: bincount(Tensor self, Tensor? weights=None, int minlength=0) -> Tensor
  doc: >-
    How often each integer from 0 up occurs in a vector, in at least minlength bins. With weights,
    the sum of their weights instead, in float64 unless the weights are float32. It waits for the
    device, to learn the number of bins.
  autogen: bincount.out

- func: histc(Tensor self, int bins=100, Scalar min=0, Scalar max=0) -> Tensor
  doc: >-
    How many elements lie in each of some equal bins from min to max, in the dtype of self. If min
    equals max, it waits for the device to find the least and the greatest element, and takes those.
  c_keep: bins, min, max
  autogen: histc.out
  autocast: none
  composite: |
    check(bins > 0, f"bins is {bins}; it must be positive")
    check_dtype(self.dtype != bool, "self cannot be bool")
    x = self.flatten().to(promote_types(self.dtype, float32) if self.is_floating_point() else float64)
    finds_range = min == max and len(x) > 0
    least, most = (float(item(x.amin())), float(item(x.amax()))) if finds_range else (float(min), float(max))
    check(least <= most and abs(least) < math.inf and abs(most) < math.inf,
          f"the range is from {least} to {most}; it must be finite, and ascend")
    margin = float(least == most)
    low, high = x.new_full([], least - margin), x.new_full([], most + margin)
    places = ((x - low) * bins / (high - low)).nan_to_num().clamp(0, bins).to(int64).clamp_max(bins - 1)
    is_inside = (x >= low) & (x <= high)
    places.new_zeros([bins]).scatter_add_(0, places, is_inside.to(int64)).to(self.dtype)
  derivative: none

- func: _unique2(Tensor self, bool sorted=True, bool return_inverse=False, bool return_counts=False) -> (Tensor, Tensor, Tensor)
  doc: >-
    The distinct elements in ascending order, each element's index among them, and how often each
    occurs. A result that is not asked for is empty. Every NaN is distinct. It waits for the device,
    to learn the number of distinct elements.
  c_name: unique2
  autogen: _unique2.out
  dispatch:
    CompositeExplicitAutograd: unique2

- func: repeat_interleave.Tensor(Tensor repeats, *, int? output_size=None) -> Tensor
  doc: >-
    Each index into a vector of integers, as many times as its element says, in the vector's dtype.
    It waits for the device to learn their sum, unless output_size gives the sum.
  c_name: repeat_interleave_indices
  autogen: repeat_interleave.Tensor_out

- func: repeat_interleave.self_Tensor(Tensor self, Tensor repeats, int? dim=None, *, int? output_size=None) -> Tensor
  doc: >-
    As `repeat_interleave.self_int`, with a count for each slice, or a tensor of one count for all.
    It waits for the device, unless output_size gives the sum of the counts.
  c_name: repeat_interleave_tensor
  composite: |
    x = self.flatten() if dim is None else self
    d = 0 if dim is None else dim
    length = x.size(d)
    check_shape(repeats.shape == [] or repeats.shape == [1] or repeats.shape == [length], f"repeats has shape {repeats.shape}; it must hold one count, or one for each of {length} slices")
    check_dtype(not repeats.is_floating_point() and repeats.dtype != bool, f"repeats is {repeats.dtype}; it must hold integers")
    index_select(x, d, repeat_interleave(repeats.to(int64).expand([length]), output_size=output_size))

# == indexing: gather and scatter, advanced indexing, tril, triu and nonzero ==

- stub: gather_scatter(struct dp_index_job)
  dispatch:
    CPU: gather_scatter_cpu
    CUDA: gather_scatter_cuda

- func: gather(Tensor self, int dim, Tensor index, *, bool sparse_grad=False) -> Tensor
  doc: >-
    For each element of index, the element of self at the same position, but at that index along
    dim. Unless an indexing operator says otherwise, its indices are int64 or int32, and a negative
    index is an error.
  meta: gather_meta
  impl: gather_impl(gather_scatter)
  autogen: gather.out
  derivative:
    self: _gather_backward(grad, self.sizes, dim, index, sparse_grad)
    index: none

- func: _gather_backward(Tensor grad, int[] sizes, int dim, Tensor index, bool sparse_grad) -> Tensor
  c_name: gather_backward
  internal: true

- func: index_select(Tensor self, int dim, Tensor index) -> Tensor
  doc: The slices along a dimension that a vector of indices names, in its order.
  meta: index_select_meta
  impl: index_select_impl(gather_scatter)
  autogen: index_select.out
  derivative:
    self: index_select_backward(grad, self.sizes, dim, index)
    index: none

- func: index_select_backward(Tensor grad, int[] self_sizes, int dim, Tensor index) -> Tensor
  internal: true
  composite: zeros(self_sizes, grad.options()).index_add_(dim, index, grad)

- func: embedding(Tensor weight, Tensor indices, int padding_idx=-1, bool scale_grad_by_freq=False, bool sparse=False) -> Tensor
  doc: A row of weight for each of the indices. The other arguments affect only the gradient.
  meta: embedding_meta
  impl: embedding_impl(gather_scatter)
  autogen: embedding.out
  derivative:
    weight: embedding_backward(grad, indices, weight.sizes[0], padding_idx, scale_grad_by_freq, sparse)
    indices: none

- func: embedding_backward(Tensor grad, Tensor indices, int num_weights, int padding_idx, bool scale_grad_by_freq, bool sparse) -> Tensor
  internal: true

- func: embedding_dense_backward(Tensor grad_output, Tensor indices, int num_weights, int padding_idx, bool scale_grad_by_freq) -> Tensor
  doc: >-
    The gradient of `embedding`. Each row is the sum of the rows of grad_output that have its index,
    or with scale_grad_by_freq their mean. The row padding_idx is zero.
  autogen: embedding_dense_backward.out

- stub: embedding_bag(struct dp_bag_job)
  dispatch:
    CPU: embedding_bag_cpu
    CUDA: embedding_bag_cuda

- func: _embedding_bag(Tensor weight, Tensor indices, Tensor offsets, bool scale_grad_by_freq=False, int mode=0, bool sparse=False, Tensor? per_sample_weights=None, bool include_last_offset=False, int padding_idx=-1) -> (Tensor, Tensor, Tensor, Tensor)
  doc: As `embedding_bag.padding_idx`, but a negative padding_idx means that there is none.
  c_name: embedding_bag_raw
  meta: embedding_bag_meta
  impl: embedding_bag_impl(embedding_bag)
  autogen: _embedding_bag.out
  derivative:
    weight: _embedding_bag_backward(grad, indices, offsets, result1, result2, result3, weight.sizes[0], scale_grad_by_freq, mode, sparse, per_sample_weights, padding_idx)
    per_sample_weights: _embedding_bag_per_sample_weights_backward(grad, weight, indices, offsets, result1, mode, padding_idx)
    indices, offsets: none
    result1, result2, result3: none

- func: _embedding_bag_backward(Tensor grad, Tensor indices, Tensor offsets, Tensor offset2bag, Tensor bag_size, Tensor maximum_indices, int num_weights, bool scale_grad_by_freq, int mode, bool sparse, Tensor? per_sample_weights, int padding_idx=-1) -> Tensor
  c_name: embedding_bag_backward
  c_keep: padding_idx
  internal: true

- func: _embedding_bag_per_sample_weights_backward(Tensor grad, Tensor weight, Tensor indices, Tensor offsets, Tensor offset2bag, int mode, int padding_idx=-1) -> Tensor
  c_name: embedding_bag_scales_backward
  c_keep: padding_idx
  internal: true

- func: embedding_bag(Tensor weight, Tensor indices, Tensor offsets, bool scale_grad_by_freq=False, int mode=0, bool sparse=False, Tensor? per_sample_weights=None, bool include_last_offset=False) -> (Tensor, Tensor, Tensor, Tensor)
  doc: >-
    Reduces the rows of weight that each bag of indices names, by their sum (mode 0), mean (1) or
    maximum (2). An empty bag gives zeros. offsets has the start of each bag, and with
    include_last_offset also the end of the last. The other results are each index's bag, each bag's
    size, and in mode 2 the row of each maximum, or -1.
  composite: _embedding_bag(weight, indices, offsets, scale_grad_by_freq, mode, sparse, per_sample_weights, include_last_offset)

- func: embedding_bag.padding_idx(Tensor weight, Tensor indices, Tensor offsets, bool scale_grad_by_freq, int mode, bool sparse, Tensor? per_sample_weights, bool include_last_offset, int? padding_idx) -> (Tensor, Tensor, Tensor, Tensor)
  doc: >-
    As `embedding_bag`, but leaves the row padding_idx out of every bag. A negative padding_idx
    counts from the end.
  composite: |
    check_shape(weight.dim() == 2, f"weight has shape {weight.shape}; it must be a matrix")
    rows = len(weight)
    check_index(padding_idx is None or (padding_idx >= -rows and padding_idx < rows), f"padding_idx is {padding_idx}, which is out of range for size {rows}")
    padding = -1 if padding_idx is None else padding_idx % rows
    _embedding_bag(weight, indices, offsets, scale_grad_by_freq, mode, sparse, per_sample_weights, include_last_offset, padding)

- func: scatter_.src(Tensor(a!) self, int dim, Tensor index, Tensor src) -> Tensor(a!)
  doc: >-
    Puts elements of src into self, at the positions that `gather` would read. If several elements
    go to one position, the last of them wins on the CPU, and any of them may win on CUDA.
  c_name: scatter_
  meta: scatter_meta
  impl: scatter_impl(gather_scatter)
  autogen: scatter.src, scatter.src_out
  derivative:
    self: scatter(grad, dim, index, 0)
    src: _scatter_backward(grad, src.sizes, dim, index)
    index: none

- func: scatter_.value(Tensor(a!) self, int dim, Tensor index, Scalar value) -> Tensor(a!)
  doc: As `scatter_`, with one value for every position.
  meta: scatter_value_meta
  impl: scatter_value_impl(gather_scatter)
  autogen: scatter.value, scatter.value_out
  derivative:
    self: scatter(grad, dim, index, 0)
    index: none

- func: scatter_add_(Tensor(a!) self, int dim, Tensor index, Tensor src) -> Tensor(a!)
  doc: As `scatter_`, but adds. The 16-bit floats are summed in float32, and rounded once.
  meta: scatter_meta
  impl: scatter_add_impl(gather_scatter)
  autogen: scatter_add, scatter_add.out
  autocast: {CUDA: widest}
  derivative:
    self: grad
    src: _scatter_backward(grad, src.sizes, dim, index)
    index: none

- func: _scatter_backward(Tensor grad, int[] sizes, int dim, Tensor index) -> Tensor
  c_name: scatter_backward
  internal: true

- func: scatter_reduce_.two(Tensor(a!) self, int dim, Tensor index, Tensor src, str reduce, *, bool include_self=True) -> Tensor(a!)
  doc: >-
    As `scatter_`, but reduces the elements that go to each position, by "sum", "prod", "mean",
    "amax" or "amin". With include_self, the element of self takes part. The mean of integers rounds
    down. Results are reproducible on every device, and 16-bit floats are rounded once.
  c_name: scatter_reduce_
  meta: scatter_reduce_meta
  impl: scatter_reduce_impl(gather_scatter)
  autogen: scatter_reduce.two, scatter_reduce.two_out
  derivative:
    self, src: _scatter_reduce_backward(grad, self, dim, index, src, reduce, include_self)
    index: none

- func: _scatter_reduce_backward(Tensor grad, Tensor self, int dim, Tensor index, Tensor src, str reduce, bool include_self) -> (Tensor grad_self, Tensor grad_src)
  c_name: scatter_reduce_backward
  internal: true

- func: index_add_(Tensor(a!) self, int dim, Tensor index, Tensor source, *, Scalar alpha=1) -> Tensor(a!)
  doc: >-
    Adds `alpha` times each slice of source to the slice of self that its index names. Sums are as
    in `scatter_add_`. With alpha 0, source is not read.
  meta: index_add_meta
  impl: index_add_impl(gather_scatter)
  autogen: index_add, index_add.out
  derivative:
    self: grad
    source: index_select(grad, dim, index) * alpha
    index: none

- func: index_copy_(Tensor(a!) self, int dim, Tensor index, Tensor source) -> Tensor(a!)
  doc: >-
    Copies each slice of source to the slice of self that its index names. The indices are int64. If
    one repeats, the result is as in `scatter_`.
  meta: index_copy_meta
  impl: index_copy_impl(gather_scatter)
  autogen: index_copy, index_copy.out
  autocast: {CPU: widest}
  derivative:
    self: index_fill(grad, dim, index, 0)
    source: index_select(grad.reshape([1]) if grad.dim() == 0 else grad, dim, index).reshape(source.sizes)
    index: none

- func: index_fill_.int_Scalar(Tensor(a!) self, int dim, Tensor index, Scalar value) -> Tensor(a!)
  doc: >-
    Fills the slices of self that a vector of int64 indices names. A negative index counts from the
    end.
  c_name: index_fill_
  meta: index_fill_meta
  impl: index_fill_impl(gather_scatter)
  autogen: index_fill.int_Scalar, index_fill.int_Scalar_out
  derivative:
    self: index_fill(grad, dim, index, 0)
    index: none

- func: index.Tensor(Tensor self, Tensor?[] indices) -> Tensor
  doc: >-
    Advanced indexing, as in `self[:, rows, columns]`. Each item of indices is `DP_NONE` for a whole
    dimension, a tensor of indices for one dimension, or a bool or uint8 mask for as many dimensions
    as it has. A negative index counts from the end. The index tensors are broadcast together, and
    their shape takes the place of the dimensions that they index, or comes first if a `DP_NONE`
    separates them. They may be on the CPU. A mask on a device waits for the device.
  device_check: NoCheck
  impl: index_impl(gather_scatter)
  dispatch:
    Meta: index_meta
  autogen: index.Tensor_out
  derivative:
    self: _index_backward(grad, self.sizes, indices)
    indices: none

- func: _index_backward(Tensor grad, int[] sizes, Tensor?[] indices) -> Tensor
  c_name: index_backward
  internal: true

- func: index_put_(Tensor(a!) self, Tensor?[] indices, Tensor values, bool accumulate=False) -> Tensor(a!)
  doc: >-
    Writes values, with broadcasting, to the elements that `index` would read, or with accumulate
    adds to those elements. Sums are reproducible on every device, and 16-bit floats are rounded
    once. Without accumulate, any of the values that go to one element may win. A single value may
    be on the CPU, and writing it through a single mask does not wait for the device.
  device_check: NoCheck
  impl: index_put_impl(gather_scatter)
  dispatch:
    Meta: index_put_meta
  autogen: index_put, index_put.out
  autocast: {CUDA: widest}
  derivative:
    self: grad if accumulate else index_put(grad, indices, zeros([], grad.options()))
    values: aten.index(grad, indices)
    indices: none

- func: take_along_dim(Tensor self, Tensor indices, int? dim=None) -> Tensor
  doc: >-
    As `gather`, but self and indices broadcast in the other dimensions, and a negative
    index counts from the end. Without dim, both are flattened.
  autogen: take_along_dim.out
  composite: |
    check_dtype(indices.dtype == int64 or indices.dtype == int32, f"indices is {indices.dtype}; it must be int32 or int64")
    x, positions = (self.flatten(), indices.flatten()) if dim is None else (self, indices)
    check_shape(x.dim() == positions.dim(), f"indices has shape {indices.shape} and self has shape {self.shape}; they must have as many dimensions")
    d = wrap_dim(0 if dim is None else dim, x.dim())
    size = x.size(d)
    before = broadcast_shapes(x.shape[:d], positions.shape[:d])
    after = broadcast_shapes(x.shape[d + 1:], positions.shape[d + 1:])
    wide = positions.to(int64)
    wrapped = where((wide < 0) & (wide >= -size), wide + size, wide)
    gather(x.expand(before + [size] + after), d, wrapped.expand(before + [positions.size(d)] + after))

- func: masked_select(Tensor self, Tensor mask) -> Tensor
  doc: >-
    The elements where a mask holds, in row-major order, after broadcasting. It waits for the device,
    to learn their number.
  autogen: masked_select.out
  composite: |
    check_dtype(mask.dtype == bool, f"mask is {mask.dtype}; it must be bool")
    sizes = broadcast_shapes(self.shape, mask.shape)
    aten.index(self.expand(sizes), [mask.expand(sizes)])

- func: masked_scatter(Tensor self, Tensor mask, Tensor source) -> Tensor
  doc: >-
    Self, with the first elements of source in the places where a mask holds, in row-major order.
    Self and the mask broadcast. It does not wait for the device.
  autogen: masked_scatter_, masked_scatter.out
  composite: |
    check_dtype(mask.dtype == bool, f"mask is {mask.dtype}; it must be bool")
    check_dtype(source.dtype == self.dtype, f"source is {source.dtype}, but self is {self.dtype}")
    sizes = broadcast_shapes(self.shape, mask.shape)
    counts = mask.expand(sizes).flatten().cumsum(0)
    _assert_async(counts[-1:].sum() <= source.numel(), "mask has more true elements than source has elements")
    from_one = cat([zeros([1], source.options()), source.flatten()[:len(counts)]])
    where(mask, from_one.index_select(0, counts).view(sizes), self)
  derivative:
    self: masked_fill(grad, mask, 0)
    source: masked_scatter_backward(grad, mask, source.sizes)
    mask: none

# The gradients where the mask does not hold go to a spare first element.
- func: masked_scatter_backward(Tensor grad_output, Tensor mask, int[] sizes) -> Tensor
  internal: true
  composite: |
    flags = mask.expand(grad_output.shape).flatten()
    from_one = zeros([1 + prod(sizes)], grad_output.options())
    from_one.scatter_(0, flags.cumsum(0).mul_(flags), grad_output.flatten())[1:].view(sizes)

# In each matrix, zeroes the elements whose column minus their row is from `first` to `last`. There
# is at least one such element.
- stub: zero_diagonals(Tensor(a!) self, int first, int last)
  dispatch:
    CPU: zero_diagonals_cpu
    CUDA: zero_diagonals_cuda

- func: tril_(Tensor(a!) self, int diagonal=0) -> Tensor(a!)
  doc: >-
    Zeroes the elements above a diagonal of each matrix. The main diagonal is 0, and the diagonals
    above it are positive.
  meta: tril_meta
  impl: tril_impl(zero_diagonals)
  autogen: tril, tril.out
  derivative:
    self: tril(grad, diagonal)

- func: triu_(Tensor(a!) self, int diagonal=0) -> Tensor(a!)
  doc: As `tril_`, but zeroes the elements below the diagonal.
  meta: tril_meta
  impl: triu_impl(zero_diagonals)
  autogen: triu, triu.out
  derivative:
    self: triu(grad, diagonal)

- stub: nonzero(struct dp_nonzero_job)
  dispatch:
    CPU: nonzero_cpu
    CUDA: nonzero_cuda

- func: nonzero(Tensor self) -> Tensor
  doc: >-
    A row of indices for each nonzero element, in row-major order. It waits for the device, to learn
    the number of rows.
  autogen: nonzero.out
  aliases: {nonzero: argwhere}
  impl: nonzero_impl(nonzero)
  dispatch:
    Meta: nonzero_meta
  derivative: none

- func: nonzero_numpy(Tensor self) -> Tensor[]
  doc: >-
    The columns of `nonzero`, which serve as the indices of `index`. A tensor without dimensions
    counts as a vector.
  composite: |
    rows = nonzero(self.reshape(1) if self.dim() == 0 else self)
    [rows[:, d] for d in range(rows.size(1))]

- func: where(Tensor condition) -> Tensor[]
  doc: The same as `nonzero_numpy`.
  c_name: where_nonzero
  composite: nonzero_numpy(condition)

# == matmul: gemm and the matrix products over it ==

- stub: gemm(struct dp_gemm)
  dispatch:
    CPU: gemm_cpu
    CUDA: gemm_cuda

# out = beta * out + alpha * sparse @ dense, where `out` is contiguous and not empty. With a beta of
# 0, `out` is not read.
- stub: spmm(Tensor(a!) out, Tensor sparse, Tensor dense, Scalar beta, Scalar alpha)
  dispatch:
    SparseCPU: spmm_cpu
    SparseCUDA: spmm_cuda

- func: mm(Tensor self, Tensor mat2) -> Tensor
  doc: The product of two matrices of one dtype.
  meta: mm_meta
  impl: mm_impl(gemm), mm_sparse_dense_impl(spmm)
  autogen: mm.out
  autocast: lower
  derivative:
    self: mm(grad, t(mat2))
    mat2: _mm_laid_out(t(self), grad, mat2.strides)

- func: addmm(Tensor self, Tensor mat1, Tensor mat2, *, Scalar beta=1, Scalar alpha=1) -> Tensor
  doc: "`beta * self + alpha * (mat1 @ mat2)`. If beta or alpha is 0, its term is not read."
  meta: addmm_meta
  impl: addmm_impl(gemm), addmm_sparse_dense_impl(spmm)
  autogen: addmm_, addmm.out
  autocast: lower
  derivative:
    self: grad * beta
    mat1: mm(grad, t(mat2)) * alpha
    mat2: _mm_laid_out(t(mat1), grad, mat2.strides) * alpha

- func: _mm_laid_out(Tensor self, Tensor mat2, int[] strides) -> Tensor
  doc: As `mm`, column-major if `strides` are, so that a transposed weight's gradient needs no copy.
  c_name: mm_laid_out
  internal: true
  composite: |
    is_column_major = len(strides) == 2 and strides[0] < strides[1]
    mm(mat2.t(), self.t()).t() if is_column_major else mm(self, mat2)

- func: bmm(Tensor self, Tensor mat2) -> Tensor
  doc: The products of matching matrices in two batches of one size.
  meta: bmm_meta
  impl: bmm_impl(gemm)
  autogen: bmm.out
  autocast: lower
  derivative:
    self: bmm(grad, transpose(mat2, 1, 2))
    mat2: bmm(transpose(self, 1, 2), grad)

- func: baddbmm(Tensor self, Tensor batch1, Tensor batch2, *, Scalar beta=1, Scalar alpha=1) -> Tensor
  doc: "`beta * self + alpha * bmm(batch1, batch2)`. If beta or alpha is 0, its term is not read."
  meta: baddbmm_meta
  impl: baddbmm_impl(gemm)
  autogen: baddbmm_, baddbmm.out
  autocast: lower
  derivative:
    self: grad * beta
    batch1: bmm(grad, transpose(batch2, 1, 2)) * alpha
    batch2: bmm(transpose(batch1, 1, 2), grad) * alpha

- func: _wide_bmm(Tensor self, Tensor mat2, float alpha) -> Tensor
  doc: "`alpha * bmm(self, mat2)`, left in float32 if the operands are 16-bit floats."
  c_name: wide_bmm
  internal: true
  meta: wide_bmm_meta
  impl: wide_bmm_impl(gemm)
  derivative:
    self: _wide_bmm(grad, transpose(to(mat2, grad.dtype), 1, 2), alpha)
    mat2: _wide_bmm(transpose(to(self, grad.dtype), 1, 2), grad, alpha)

- func: mv(Tensor self, Tensor vec) -> Tensor
  doc: The product of a matrix and a vector.
  autogen: mv.out
  autocast: {CUDA: lower}
  composite: |
    check_shape(self.dim() == 2 and vec.shape == [self.size(1)],
                f"self has shape {self.shape} and vec has shape {vec.shape}; they must be MxN and N")
    check_dtype(self.dtype == vec.dtype, f"self is {self.dtype} and vec is {vec.dtype}; their dtypes must agree")
    mm(self, vec.unsqueeze(1)).view(self.size(0))

- func: dot(Tensor self, Tensor tensor) -> Tensor
  doc: The inner product of two vectors.
  autogen: dot.out
  autocast: {CUDA: widest}
  composite: |
    check_shape(self.dim() == 1 and self.shape == tensor.shape,
                f"self has shape {self.shape} and tensor has shape {tensor.shape}; they must be vectors of one length")
    check_dtype(self.dtype == tensor.dtype,
                f"self is {self.dtype} and tensor is {tensor.dtype}; their dtypes must agree")
    mm(self.unsqueeze(0), tensor.unsqueeze(1)).view([])

- func: vdot(Tensor self, Tensor other) -> Tensor
  doc: As `dot`.
  autogen: vdot.out
  autocast: {CUDA: widest}
  composite: dot(self, other)

- func: matmul(Tensor self, Tensor other) -> Tensor
  doc: >-
    The matrix product over the last two dimensions; the batch dimensions broadcast. A vector counts
    as a row on the left and a column on the right, and the result lacks that dimension.
  autogen: matmul.out
  aliases: linalg_matmul
  autocast: lower

- func: linear(Tensor input, Tensor weight, Tensor? bias=None) -> Tensor
  doc: "`input @ weight.T + bias`, over the last dimension of input."
  c_keep: bias
  autogen: linear.out
  autocast: lower

- func: addmv(Tensor self, Tensor mat, Tensor vec, *, Scalar beta=1, Scalar alpha=1) -> Tensor
  doc: "`beta * self + alpha * mv(mat, vec)`. If beta or alpha is 0, its term is not read."
  autogen: addmv_, addmv.out
  autocast: {CUDA: lower}
  composite: |
    check_shape(mat.dim() == 2 and vec.shape == [mat.size(1)] and self.dim() < 2 and self.numel() in (1, mat.size(0)),
                f"self has shape {self.shape}, mat {mat.shape} and vec {vec.shape}; they must be M, MxN and N")
    check_dtype(self.dtype == mat.dtype and vec.dtype == mat.dtype,
                f"self is {self.dtype}, mat is {mat.dtype} and vec is {vec.dtype}; their dtypes must agree")
    addmm(self.unsqueeze(-1), mat, vec.unsqueeze(1), beta=beta, alpha=alpha).view(mat.size(0))

- func: outer(Tensor self, Tensor vec2) -> Tensor
  doc: The matrix of the products of each element of one vector with each element of another.
  autogen: outer.out
  aliases: ger
  composite: |
    check_shape(self.dim() == 1 and vec2.dim() == 1,
                f"self has shape {self.shape} and vec2 has shape {vec2.shape}; both must be vectors")
    self[:, None] * vec2

- func: kron(Tensor self, Tensor other) -> Tensor
  doc: The Kronecker product, which has a copy of other for each element of self, times that element.
  autogen: kron.out
  composite: |
    count = max(self.dim(), other.dim())
    outers, inners = [1] * (count - self.dim()) + self.shape, [1] * (count - other.dim()) + other.shape
    kept = [2 * d + side for d in range(count) for side in range(2) if [outers[d], inners[d]][side] != 1]
    left = self.reshape([outers[k // 2] if k % 2 == 0 else 1 for k in kept] if len(kept) > 0 else [1])
    right = other.reshape([inners[k // 2] if k % 2 == 1 else 1 for k in kept] if len(kept) > 0 else [1])
    (left * right).reshape([m * n for m, n in zip(outers, inners)])

- func: linalg_cross(Tensor self, Tensor other, *, int dim=-1) -> Tensor
  doc: The cross products of the vectors of length 3 along a dimension. The other dimensions broadcast.
  autogen: linalg_cross.out
  composite: |
    check_shape(self.dim() == other.dim() and self.size(dim) == 3 and other.size(dim) == 3,
                f"self has shape {self.shape} and other has shape {other.shape}; they must have as many dimensions, and size 3 in dimension {dim}")
    check_dtype(self.dtype == other.dtype, f"self is {self.dtype} and other is {other.dtype}; their dtypes must agree")
    ax, ay, az = self.split(1, dim)
    bx, by, bz = other.split(1, dim)
    cat([ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx], dim)

- func: cross(Tensor self, Tensor other, int? dim=None) -> Tensor
  doc: As `linalg_cross`. The default dimension is the first one of size 3.
  c_keep: dim
  autogen: cross.out
  autocast: {CUDA: widest}
  composite: |
    check_shape(dim is not None or 3 in self.shape, f"self has shape {self.shape}; a dimension must have size 3")
    linalg_cross(self, other, dim=self.shape.index(3) if dim is None else dim)

- func: _grouped_mm(Tensor self, Tensor mat2, Tensor? offs=None, Tensor? bias=None, ScalarType? out_dtype=None) -> Tensor
  doc: >-
    The matrix products of a mixture of experts. Self is a matrix, mat2 has a matrix for each group,
    and offs has the row of self at which each group ends. Rows after the last group give zeros. It
    waits for the device, to read offs. There can be no bias, and no other out_dtype than that of self.
  c_name: grouped_mm
  c_keep: offs
  autocast: none
  composite: |
    check(offs is not None, "offs must be given")
    check(bias is None, "a bias is not supported")
    check_dtype(self.is_floating_point(), f"self is {self.dtype}, and must be floating")
    check_dtype(out_dtype is None or out_dtype == self.dtype, f"out_dtype is {out_dtype}; it must be {self.dtype}, as self is")
    _mm_by_groups(self, mat2, offs)

# Programs call this for transformers::grouped_mm_fallback, whose arguments have these names.
- func: _mm_by_groups(Tensor input, Tensor weight, Tensor offs) -> Tensor
  c_name: mm_by_groups
  internal: true
  composite: |
    check_shape(input.dim() == 2 and weight.dim() == 3 and offs.shape == weight.shape[:1] and len(offs) > 0,
                f"the shapes are {input.shape}, {weight.shape} and {offs.shape}; they must be (rows, K), (groups, K, N) and (groups), with at least one group")
    check_dtype(offs.dtype == int32 or offs.dtype == int64, f"offs is {offs.dtype}; it must be int32 or int64")
    on_host = empty(offs.shape, dtype=offs.dtype).copy_(offs)
    ends = [int(item(each)) for each in on_host.unbind(0)]
    lengths = [end - start for start, end in zip([0] + ends, ends + [len(input)])]
    check_index(min(lengths) >= 0, f"offs is {ends}; it must ascend from 0 to at most {len(input)}")
    groups = input.split_with_sizes(lengths)
    products = [mm(rows, matrix) for rows, matrix in zip(groups[:-1], weight.unbind(0))]
    cat(products + [products[0].new_zeros([lengths[-1], weight.size(2)])], 0)

- func: tensordot(Tensor self, Tensor other, int[] dims_self, int[] dims_other) -> Tensor
  doc: >-
    Sums the products over each pair of dimensions `dims_self[i]` and `dims_other[i]`, where a size of
    1 broadcasts. The result has the remaining dimensions of self, and then those of other.
  autogen: tensordot.out
  autocast: {CPU: inner, CUDA: widest}
  composite: |
    check(len(dims_self) == len(dims_other) and len(dims_self) <= min(self.dim(), other.dim()),
          f"dims_self is {dims_self} and dims_other is {dims_other}; they must pair dimensions of shapes {self.shape} and {other.shape}")
    check_dtype(self.dtype == other.dtype, f"self is {self.dtype} and other is {other.dtype}; their dtypes must agree")
    a, b = [wrap_dim(d, self.dim()) for d in dims_self], [wrap_dim(d, other.dim()) for d in dims_other]
    check(all(a.count(i) == 1 and b.count(j) == 1 for i, j in zip(a, b)),
          f"dims_self is {dims_self} and dims_other is {dims_other}; neither may name a dimension twice")
    alone_a = [i for i, j in zip(a, b) if self.size(i) != 1 and other.size(j) == 1]
    alone_b = [j for i, j in zip(a, b) if self.size(i) == 1 and other.size(j) != 1]
    x = self.sum(alone_a, True, dtype=self.dtype) if len(alone_a) > 0 else self
    y = other.sum(alone_b, True, dtype=other.dtype) if len(alone_b) > 0 else other
    check_shape([x.size(d) for d in a] == [y.size(d) for d in b],
                f"dimensions {dims_self} of shape {self.shape} do not match dimensions {dims_other} of shape {other.shape}")
    free_a, free_b = [d for d in range(x.dim()) if d not in a], [d for d in range(y.dim()) if d not in b]
    rows, columns, depth = [x.size(d) for d in free_a], [y.size(d) for d in free_b], prod(x.size(d) for d in a)
    left = x.permute(free_a + a).reshape(prod(rows), depth)
    right = y.permute(b + free_b).reshape(depth, prod(columns))
    (dot(left[0], right[:, 0]) if prod(rows + columns) == 1 else mm(left, right)).view(rows + columns)

- func: einsum(str equation, Tensor[] tensors, *, int[]? path=None) -> Tensor
  doc: >-
    Sums products of at most 256 tensors in Einstein's notation, as in "bij,bjk->bik". The operands
    are contracted in pairs, in an order that keeps the intermediate results small. `path` gives the
    order instead: two positions for each step, which removes those operands and appends their product.
  autocast: {CPU: inner, CUDA: lower}

- func: bilinear(Tensor input1, Tensor input2, Tensor weight, Tensor? bias=None) -> Tensor
  doc: "`input1 @ weight[o] @ input2 + bias[o]` for each output `o`, over the last dimension of the inputs."
  c_keep: bias
  autocast: {CUDA: widest}
  composite: |
    check_shape(weight.dim() == 3 and input1.shape[-1:] + input2.shape[-1:] == weight.shape[1:] and input1.shape[:-1] == input2.shape[:-1],
                f"input1 has shape {input1.shape}, input2 {input2.shape} and weight {weight.shape}; they must be ...xI, ...xJ and OxIxJ")
    check_shape(bias is None or bias.shape == weight.shape[:1], f"bias must be a vector of {weight.size(0)} elements")
    batch, rows = input1.shape[:-1], prod(input1.shape[:-1])
    y = _bilinear_forms(input1.reshape(rows, weight.size(1)), input2.reshape(rows, weight.size(2)), weight)
    y = y.view(*batch, weight.size(0))
    y if bias is None else y + bias

# These two are "bi,bj,oij->bo" and "bo,bi,bj->oij". Each is the other's gradient.
- func: _bilinear_forms(Tensor input1, Tensor input2, Tensor weight) -> Tensor
  c_name: bilinear_forms
  internal: true
  dispatch:
    CompositeExplicitAutograd: bilinear_forms
  derivative:
    input1: _bilinear_forms(grad, input2, permute(weight, [1, 0, 2]))
    input2: _bilinear_forms(grad, input1, permute(weight, [2, 0, 1]))
    weight: _sum_of_outer_products(grad, input1, input2)

- func: _sum_of_outer_products(Tensor first, Tensor second, Tensor third) -> Tensor
  c_name: sum_of_outer_products
  internal: true
  dispatch:
    CompositeExplicitAutograd: sum_of_outer_products
  derivative:
    first: _bilinear_forms(second, third, grad)
    second: _bilinear_forms(first, third, permute(grad, [1, 0, 2]))
    third: _bilinear_forms(first, second, permute(grad, [2, 0, 1]))

- func: pack_weight(Tensor weight) -> Tensor
  doc: >-
    A copy of a weight of `linear`, in the layout that the CPU's matrix product reads fastest. It is
    for `packed_linear`, and is the same on every processor.

- func: packed_linear(Tensor input, Tensor packed, int out_features, Tensor? bias=None, str activation="none") -> Tensor
  doc: >-
    `linear` with a weight from `pack_weight`, followed by "relu", "gelu", "gelu_tanh", "silu" or
    "none". On the CPU, without gradients, it is one kernel. Otherwise it is slower than `linear`.
  c_keep: bias
  autocast: lower
  dispatch:
    CPU: packed_linear_cpu
    AutogradCPU: packed_linear_unfused
    CompositeImplicitAutograd: packed_linear_unfused

# == distance: distances and similarities of vectors ==

- stub: distances(struct dp_distance_job)
  dispatch:
    CPU: distances_cpu
    CUDA: distances_cuda

- stub: distance_gradients(struct dp_distance_job)
  dispatch:
    CPU: distance_gradients_cpu
    CUDA: distance_gradients_cuda

- func: cdist(Tensor x1, Tensor x2, float p=2, int? compute_mode=None) -> Tensor
  doc: >-
    The `p`-norm of the difference between each row of `x1` and each row of `x2`. Their other
    dimensions, of which there may be five, broadcast. `compute_mode` may be 0, 1 or 2, and has no
    effect: no distance comes from a matrix product, in which small ones would cancel.
  autocast: float32
  composite: _cdist_forward(x1, x2, p, compute_mode)

- func: _cdist_forward(Tensor x1, Tensor x2, float p, int? compute_mode) -> Tensor
  doc: The operator behind `cdist`.
  c_name: cdist_forward
  autogen: _cdist_forward.out
  autocast: none
  composite: |
    check_shape(min(x1.dim(), x2.dim()) >= 2 and max(x1.dim(), x2.dim()) <= 7,
                f"x1 has shape {x1.shape} and x2 has shape {x2.shape}; each must have 2 to 7 dimensions")
    check_shape(x1.size(-1) == x2.size(-1),
                f"x1 has shape {x1.shape} and x2 has shape {x2.shape}; their rows must have one length")
    check_dtype(x1.is_floating_point() and x1.dtype == x2.dtype,
                f"x1 is {x1.dtype} and x2 is {x2.dtype}; they must have one floating dtype")
    mode = 0 if compute_mode is None else compute_mode
    check(mode in (0, 1, 2), f"compute_mode is {mode}, and must be 0, 1 or 2")
    _ = broadcast_shapes(x1.shape[:-2], x2.shape[:-2])
    _reduce_pairs(x1.unsqueeze(-2), x2.unsqueeze(-3), p, 0)

- func: pdist(Tensor self, float p=2) -> Tensor
  doc: The elements above the diagonal of `cdist(self, self, p)`, row by row, for a matrix `self`.
  autocast: {CUDA: float32}
  composite: _pdist_forward(self, p)

- func: _pdist_forward(Tensor self, float p=2) -> Tensor
  doc: The operator behind `pdist`.
  c_name: pdist_forward
  autogen: _pdist_forward.out
  autocast: none
  composite: |
    check_shape(self.dim() == 2, f"self has shape {self.shape}, and must be a matrix")
    check_dtype(self.is_floating_point(), f"self is {self.dtype}, and must be floating")
    n = self.size(0)
    square = _reduce_pairs(self.unsqueeze(1), self, p, 0)
    # Each position is 1 past the one before it, but that of a row's first element is further.
    rows = arange(1, max(n - 1, 1), 1, device=self.device)
    steps = ones([n * (n - 1) // 2], dtype=int64, device=self.device)
    steps.scatter_(0, cumsum(n - rows, 0), rows + 2)
    square.view(-1).index_select(0, steps.cumsum(0))

- func: pairwise_distance(Tensor x1, Tensor x2, float p=2, float eps=1e-06, bool keepdim=False) -> Tensor
  doc: The `p`-norm of `x1 - x2 + eps` along the last dimension.
  composite: |
    is_all_pairs = prod(broadcast_shapes(x1.shape, x2.shape)) > max(x1.numel(), x2.numel())
    is_fused = (is_all_pairs and x1.size(-1) == x2.size(-1) and p > 0 and p < math.inf
                and x1.is_floating_point() and x2.is_floating_point())
    norms = _reduce_pairs(x1, x2, p, eps) if is_fused else linalg_vector_norm(x1 - x2 + eps, p, [-1])
    norms.unsqueeze(-1) if keepdim and max(x1.dim(), x2.dim()) > 0 else norms

- func: cosine_similarity(Tensor x1, Tensor x2, int dim=1, float eps=1e-08) -> Tensor
  doc: >-
    The dot products of `x1` and `x2` along a dimension, after they are broadcast and each is divided
    by its Euclidean norm, or by `eps` if that is larger.
  autocast: {CUDA: float32}
  composite: |
    check(eps >= 0, f"eps is {eps}, and cannot be negative")
    check_dtype(x1.is_floating_point() or x2.is_floating_point(),
                f"x1 is {x1.dtype} and x2 is {x2.dtype}; one must be floating")
    dtype = promote_types(x1.dtype, x2.dtype)
    sizes = broadcast_shapes(broadcast_shapes(x1.shape, x2.shape), [1])
    along = wrap_dim(dim, len(sizes))
    order = [d for d in range(len(sizes)) if d != along] + [along]
    a, b = [_unit_vectors(x.to(promote_types(dtype, float32)), sizes, order, eps) for x in [x1, x2]]
    is_all_pairs = prod(sizes) > max(a.numel(), b.numel())
    (_reduce_pairs(a, b, None, 0) if is_all_pairs else (a * b).sum([-1])).to(dtype)

- func: _unit_vectors(Tensor self, int[] sizes, int[] order, float eps) -> Tensor
  doc: >-
    Permutes self as if it had been broadcast to `sizes`, but expands only the last dimension. Then
    divides each vector along that by its norm, or by `eps` if that is larger.
  c_name: unit_vectors
  internal: true
  composite: |
    permuted = self.view([1] * (len(sizes) - self.dim()) + self.shape).permute(order)
    whole = [sizes[d] for d in order]
    vectors = permuted.expand(whole if 0 in whole else permuted.shape[:-1] + whole[-1:])
    norms = linalg_vector_norm(vectors, 2, [-1], True)
    vectors / norms.masked_fill(norms < eps, eps)

- func: _weight_norm(Tensor v, Tensor g, int dim=0) -> Tensor
  doc: >-
    `v` with each slice along `dim` scaled so that its Euclidean norm is the matching element of
    `g`. If `dim` is -1, all of `v` is one slice.
  c_name: weight_norm
  autocast: none
  composite: |
    check_dtype(v.is_floating_point(), f"v is {v.dtype}, and must be floating")
    kept = -1 if dim == -1 else wrap_dim(dim, v.dim())
    dims = [d for d in range(v.dim()) if d != kept]
    wide = v.to(promote_types(v.dtype, float32))
    norms = linalg_vector_norm(wide, 2, dims, True) if len(dims) > 0 else abs(wide)
    lengths = g.reshape(norms.shape) if g.numel() == norms.numel() else g
    (wide / norms * lengths).to(v.dtype if g.dim() == 0 else promote_types(v.dtype, g.dtype))

# Dimensions in which only one operand varies become rows of that operand, so nothing is expanded.
- func: _reduce_pairs(Tensor x1, Tensor x2, float? p, float eps) -> Tensor
  doc: >-
    For vectors along the last dimension, whose other dimensions broadcast: the `p`-norms of
    `x1 - x2 + eps`, or the dot products if `p` is absent.
  c_name: reduce_pairs
  internal: true
  autocast: none
  composite: |
    dtype = promote_types(x1.dtype, x2.dtype)
    last = max(x1.dim(), x2.dim()) - 1
    a, b = [x.view([1] * (last + 1 - x.dim()) + x.shape).to(promote_types(dtype, float32)) for x in [x1, x2]]
    shared = [d for d in range(last) if a.size(d) == b.size(d)]
    left = [d for d in range(last) if d not in shared and b.size(d) == 1]
    right = [d for d in range(last) if d not in shared and d not in left]
    order = shared + left + right
    batch, rows, columns = [a.size(d) for d in shared], [a.size(d) for d in left], [b.size(d) for d in right]
    a = a.permute(order + [last]).reshape(prod(batch), prod(rows), a.size(last))
    b = b.permute(order + [last]).reshape(prod(batch), prod(columns), b.size(last))
    pairs = bmm(a, b.mT) if p is None else _distances(a, b, p, eps)
    pairs.view(batch + rows + columns).permute([order.index(d) for d in range(last)]).to(dtype).contiguous()

- func: _distances(Tensor x1, Tensor x2, float p, float eps) -> Tensor
  doc: The `p`-norms of `x1[b, i] - x2[b, j] + eps`, for two batches of float32 or float64 matrices.
  c_name: distances
  internal: true
  meta: distances_meta
  impl: distances_impl(distances)
  derivative:
    x1: _distances_backward(grad, x1, x2, result, p, eps)
    x2: _distances_backward(grad.mT, x2, x1, result.mT, p, -eps)

- func: _distances_backward(Tensor weights, Tensor x1, Tensor x2, Tensor distances, float p, float eps) -> Tensor
  doc: The gradient of `_distances` for `x1`, if that of the distances is `weights`.
  c_name: distances_backward
  internal: true
  meta: distances_backward_meta
  impl: distances_backward_impl(distance_gradients)
  derivative:
    weights, x1, x2, distances: _distances_double_backward(grad, weights, x1, x2, distances, p, eps)

- func: _distances_double_backward(Tensor grad, Tensor weights, Tensor x1, Tensor x2, Tensor distances, float p, float eps) -> (Tensor grad_weights, Tensor grad_x1, Tensor grad_x2, Tensor grad_distances)
  doc: The gradients of `_distances_backward`.
  c_name: distances_double_backward
  internal: true

# == convolution: convolutions, im2col and col2im ==

- stub: convolution(struct dp_convolution_job)
  dispatch:
    CPU: convolution_cpu
    CUDA: convolution_cuda

- func: convolution(Tensor input, Tensor weight, Tensor? bias, int[] stride, int[] padding, int[] dilation, bool transposed, int[] output_padding, int groups) -> Tensor
  doc: >-
    Any convolution over a batch of images of 1 to 3 dimensions. Each list has one item for all
    dimensions, or one for each. The result is channels-last if input or weight is.
  meta: convolution_meta
  impl: convolution_impl(convolution)
  autogen: convolution.out
  autocast: {CUDA: lower}
  derivative:
    input, weight, bias: >-
      convolution_backward(grad, input, weight, None, stride, padding, dilation, transposed,
                           output_padding, groups, grad_input_mask)

- func: convolution_backward(Tensor grad_output, Tensor input, Tensor weight, int[]? bias_sizes, int[] stride, int[] padding, int[] dilation, bool transposed, int[] output_padding, int groups, bool[3] output_mask) -> (Tensor, Tensor, Tensor)
  doc: >-
    The gradients of `convolution` for input, weight and bias. One that output_mask leaves out is
    empty.
  autogen: convolution_backward.out
  autocast: none

- func: _convolution_weight(Tensor grad_output, Tensor input, Tensor weight, int[] stride, int[] padding, int[] dilation, int groups) -> Tensor
  doc: The gradient for weight, whose elements are not read.
  c_name: convolution_weight
  internal: true
  meta: convolution_weight_meta
  impl: convolution_weight_impl(convolution)
  derivative:
    grad_output: convolution(input, grad, None, stride, padding, dilation, False, [0], groups)
    input: >-
      convolution_backward(grad_output, input, grad, None, stride, padding, dilation, False, [0],
                           groups, [True, False, False])[0]
    weight: none

- func: _conv(int dims, Tensor input, Tensor weight, Tensor? bias, int[] stride, int[] padding, int[] dilation, bool transposed, int[] output_padding, int groups) -> Tensor
  doc: As `convolution`, for images of so many dimensions, with or without a batch.
  c_name: conv
  internal: true
  composite: |
    check_shape(input.dim() in (dims + 1, dims + 2),
                f"input has shape {input.shape}; it must have {dims + 1} dimensions, or {dims + 2} with a batch")
    has_batch = input.dim() == dims + 2
    images = convolution(input if has_batch else input.unsqueeze(0), weight, bias, stride, padding,
                         dilation, transposed, output_padding, groups)
    images if has_batch else images.squeeze(0)

- func: _conv_padded(int dims, Tensor input, Tensor weight, Tensor? bias, int[] stride, str padding, int[] dilation, int groups) -> Tensor
  c_name: conv_padded
  internal: true
  composite: |
    check(padding in ("valid", "same"), f"padding is '{padding}'; it must be 'valid' or 'same'")
    check(padding == "valid" or all(step == 1 for step in stride),
          f"stride is {stride}; with 'same' padding it must be 1")
    check_shape(weight.dim() == dims + 2, f"weight has shape {weight.shape}; it must have {dims + 2} dimensions")
    check(len(dilation) in (1, dims), f"dilation is {dilation}; it must have one item, or {dims}")
    gaps = dilation * dims if len(dilation) == 1 else dilation
    widths = [gap * (taps - 1) if padding == "same" else 0 for gap, taps in zip(gaps, weight.shape[2:])]
    odd = [n for width in reversed(widths) for n in [0, width % 2]]
    _conv(dims, constant_pad_nd(input, odd) if any(n != 0 for n in odd) else input, weight, bias, stride,
          [width // 2 for width in widths], dilation, False, [0], groups)

- func: conv1d(Tensor input, Tensor weight, Tensor? bias=None, int[1] stride=1, int[1] padding=0, int[1] dilation=1, int groups=1) -> Tensor
  doc: >-
    Slides the filters of weight, which is K x C/groups x taps, over NxCxL or CxL signals. As in
    all neural networks, the filters are not mirrored.
  c_keep: bias, stride, padding
  autocast: lower
  composite: _conv(1, input, weight, bias, stride, padding, dilation, False, [0], groups)

- func: conv2d(Tensor input, Tensor weight, Tensor? bias=None, int[2] stride=1, int[2] padding=0, int[2] dilation=1, int groups=1) -> Tensor
  doc: As `conv1d`, over NxCxHxW or CxHxW images.
  c_keep: bias, stride, padding
  autocast: lower
  composite: _conv(2, input, weight, bias, stride, padding, dilation, False, [0], groups)

- func: conv3d(Tensor input, Tensor weight, Tensor? bias=None, int[3] stride=1, int[3] padding=0, int[3] dilation=1, int groups=1) -> Tensor
  doc: As `conv1d`, over NxCxDxHxW or CxDxHxW volumes.
  c_keep: bias, stride, padding
  autocast: lower
  composite: _conv(3, input, weight, bias, stride, padding, dilation, False, [0], groups)

- func: conv1d.padding(Tensor input, Tensor weight, Tensor? bias=None, int[1] stride=1, str padding="valid", int[1] dilation=1, int groups=1) -> Tensor
  doc: >-
    As `conv1d`, with "valid" for no padding, or "same" for a result of the input's size. An odd
    pixel of padding goes at the end.
  c_keep: bias, padding
  autocast: lower
  composite: _conv_padded(1, input, weight, bias, stride, padding, dilation, groups)

- func: conv2d.padding(Tensor input, Tensor weight, Tensor? bias=None, int[2] stride=1, str padding="valid", int[2] dilation=1, int groups=1) -> Tensor
  doc: As `conv1d.padding`, for `conv2d`.
  c_keep: bias, padding
  autocast: lower
  composite: _conv_padded(2, input, weight, bias, stride, padding, dilation, groups)

- func: conv3d.padding(Tensor input, Tensor weight, Tensor? bias=None, int[3] stride=1, str padding="valid", int[3] dilation=1, int groups=1) -> Tensor
  doc: As `conv1d.padding`, for `conv3d`.
  c_keep: bias, padding
  autocast: lower
  composite: _conv_padded(3, input, weight, bias, stride, padding, dilation, groups)

- func: conv_transpose1d(Tensor input, Tensor weight, Tensor? bias=None, int[1] stride=1, int[1] padding=0, int[1] output_padding=0, int groups=1, int[1] dilation=1) -> Tensor
  doc: >-
    The gradient of `conv1d` for its input, as a layer. weight is C x K/groups x taps, and
    output_padding lengthens the result at its end.
  c_keep: bias, stride, padding
  autocast: lower
  composite: _conv(1, input, weight, bias, stride, padding, dilation, True, output_padding, groups)

- func: conv_transpose2d.input(Tensor input, Tensor weight, Tensor? bias=None, int[2] stride=1, int[2] padding=0, int[2] output_padding=0, int groups=1, int[2] dilation=1) -> Tensor
  doc: As `conv_transpose1d`, for `conv2d`.
  c_name: conv_transpose2d
  c_keep: bias, stride, padding
  autocast: lower
  composite: _conv(2, input, weight, bias, stride, padding, dilation, True, output_padding, groups)

- func: conv_transpose3d.input(Tensor input, Tensor weight, Tensor? bias=None, int[3] stride=1, int[3] padding=0, int[3] output_padding=0, int groups=1, int[3] dilation=1) -> Tensor
  doc: As `conv_transpose1d`, for `conv3d`.
  c_name: conv_transpose3d
  c_keep: bias, stride, padding
  autocast: lower
  composite: _conv(3, input, weight, bias, stride, padding, dilation, True, output_padding, groups)

- stub: im2col(struct dp_columns_job)
  dispatch:
    CPU: im2col_cpu
    CUDA: im2col_cuda

- func: im2col(Tensor self, int[2] kernel_size, int[2] dilation, int[2] padding, int[2] stride) -> Tensor
  doc: >-
    A column for each position of a sliding window, which has the window's pixels of each channel.
    This is `unfold` in `torch.nn.functional`.
  meta: im2col_meta
  impl: im2col_impl(im2col)
  autogen: im2col.out
  derivative:
    self: col2im(grad, [self.size(-2), self.size(-1)], kernel_size, dilation, padding, stride)

- func: col2im(Tensor self, int[2] output_size, int[2] kernel_size, int[2] dilation, int[2] padding, int[2] stride) -> Tensor
  doc: Adds each column to the pixels that `im2col` would take it from. This is `fold`.
  meta: col2im_meta
  impl: col2im_impl(im2col)
  autogen: col2im.out
  derivative:
    self: im2col(grad, kernel_size, dilation, padding, stride)

# == pooling ==

- stub: pooling(struct dp_pooling_job)
  dispatch:
    CPU: pooling_cpu
    CUDA: pooling_cuda

- func: _max_pool(Tensor self, int dims, int[] size, int[] stride=[], int[] padding=[0], int[] dilation=[1], bool ceil_mode=False, bool adaptive=False, bool with_indices=True) -> (Tensor values, Tensor indices)
  doc: size is the kernel's, or if adaptive the result's. Without indices there is no gradient.
  c_name: max_pool
  internal: true
  meta: max_pool_meta
  impl: max_pool_impl(pooling)
  derivative:
    self: _max_pool_backward(grad, self, indices, dims, size, stride, padding, dilation, ceil_mode, adaptive)
    indices: none

- func: _max_pool_backward(Tensor grad_output, Tensor self, Tensor indices, int dims, int[] size, int[] stride, int[] padding, int[] dilation, bool ceil_mode, bool adaptive) -> Tensor
  c_name: max_pool_backward
  internal: true
  meta: max_pool_backward_meta
  impl: max_pool_backward_impl(pooling)
  derivative:
    grad_output: gather(grad.flatten(-dims), -1, indices.flatten(-dims)).reshape(indices.sizes)
    self: zeros_like(grad)
    indices: none

- func: _avg_pool(Tensor self, int dims, int[] size, int[] stride=[], int[] padding=[0], bool ceil_mode=False, bool adaptive=False, bool count_include_pad=True, int? divisor_override=None) -> Tensor
  c_name: avg_pool
  internal: true
  meta: avg_pool_meta
  impl: avg_pool_impl(pooling)
  derivative:
    self: >-
      _avg_pool_backward(grad, self, dims, size, stride, padding, ceil_mode, adaptive,
                         count_include_pad, divisor_override)

- func: _avg_pool_backward(Tensor grad_output, Tensor self, int dims, int[] size, int[] stride=[], int[] padding=[0], bool ceil_mode=False, bool adaptive=False, bool count_include_pad=True, int? divisor_override=None) -> Tensor
  c_name: avg_pool_backward
  internal: true
  meta: avg_pool_backward_meta
  impl: avg_pool_backward_impl(pooling)
  derivative:
    grad_output: >-
      _avg_pool(grad, dims, size, stride, padding, ceil_mode, adaptive, count_include_pad,
                divisor_override)
    self: zeros_like(grad)

- func: _adaptive_mean(Tensor self, int dims, int[] output_size) -> Tensor
  doc: A single window is a reduction, whose kernels share a large image among threads.
  c_name: adaptive_mean
  internal: true
  composite: |
    is_global = output_size == [1] * dims and self.dim() in (dims + 1, dims + 2)
    (mean(self, range(-dims, 0), True) if is_global and self.numel() > 0
        else _avg_pool(self, dims, output_size, adaptive=True))

- func: max_pool1d(Tensor self, int[1] kernel_size, int[1] stride=[], int[1] padding=0, int[1] dilation=1, bool ceil_mode=False) -> Tensor
  doc: >-
    The largest element in each window of NxCxL or CxL signals. The stride defaults to the kernel's
    size. ceil_mode keeps a last window that hangs over the end. NaN wins.
  composite: >-
    _max_pool(self, 1, kernel_size, stride, padding, dilation, ceil_mode,
              with_indices=self.requires_grad).values

- func: max_pool2d(Tensor self, int[2] kernel_size, int[2] stride=[], int[2] padding=0, int[2] dilation=1, bool ceil_mode=False) -> Tensor
  doc: As `max_pool1d`, over images.
  composite: >-
    _max_pool(self, 2, kernel_size, stride, padding, dilation, ceil_mode,
              with_indices=self.requires_grad).values

- func: max_pool3d(Tensor self, int[3] kernel_size, int[3] stride=[], int[3] padding=0, int[3] dilation=1, bool ceil_mode=False) -> Tensor
  doc: As `max_pool1d`, over volumes.
  autocast: {CPU: float32}
  composite: >-
    _max_pool(self, 3, kernel_size, stride, padding, dilation, ceil_mode,
              with_indices=self.requires_grad).values

- func: max_pool1d_with_indices(Tensor self, int[1] kernel_size, int[1] stride=[], int[1] padding=0, int[1] dilation=1, bool ceil_mode=False) -> (Tensor, Tensor)
  doc: As `max_pool1d`, with the position of each maximum in its signal.
  composite: _max_pool(self, 1, kernel_size, stride, padding, dilation, ceil_mode)

- func: max_pool2d_with_indices(Tensor self, int[2] kernel_size, int[2] stride=[], int[2] padding=0, int[2] dilation=1, bool ceil_mode=False) -> (Tensor, Tensor)
  doc: As `max_pool2d`, with the row-major position of each maximum in its image.
  composite: _max_pool(self, 2, kernel_size, stride, padding, dilation, ceil_mode)

- func: max_pool2d_with_indices.out(Tensor self, int[2] kernel_size, int[2] stride=[], int[2] padding=0, int[2] dilation=1, bool ceil_mode=False, *, Tensor(a!) out, Tensor(b!) indices) -> (Tensor(a!), Tensor(b!))
  doc: As `max_pool2d_with_indices`, into out and indices.
  dispatch:
    CompositeExplicitAutograd: max_pool2d_with_indices_out

- func: max_pool3d_with_indices(Tensor self, int[3] kernel_size, int[3] stride=[], int[3] padding=0, int[3] dilation=1, bool ceil_mode=False) -> (Tensor, Tensor)
  doc: As `max_pool3d`, with the row-major position of each maximum in its volume.
  composite: _max_pool(self, 3, kernel_size, stride, padding, dilation, ceil_mode)

- func: max_pool3d_with_indices.out(Tensor self, int[3] kernel_size, int[3] stride=[], int[3] padding=0, int[3] dilation=1, bool ceil_mode=False, *, Tensor(a!) out, Tensor(b!) indices) -> (Tensor(a!), Tensor(b!))
  doc: As `max_pool3d_with_indices`, into out and indices.
  dispatch:
    CompositeExplicitAutograd: max_pool3d_with_indices_out

- func: max_unpool2d(Tensor self, Tensor indices, int[2] output_size) -> Tensor
  doc: >-
    Images of zeros, with each element of self at the position that `max_pool2d_with_indices` gave
    for it. If several go to one position, any of them may win.
  autogen: max_unpool2d.out
  autocast: {CPU: float32}
  composite: |
    check_shape(self.dim() in (3, 4) and indices.shape == self.shape and 0 not in self.shape[1:],
                f"self has shape {self.shape} and indices has shape {indices.shape}; both must be the same images")
    check(len(output_size) == 2 and min(output_size) >= 0, f"output_size is {output_size}; it must be a height and a width")
    check_dtype(self.is_floating_point() and indices.dtype == int64,
                f"self is {self.dtype} and indices is {indices.dtype}; they must be floating and int64")
    images = self.new_zeros(self.shape[:-2] + [prod(output_size)])
    images.scatter_(-1, indices.flatten(-2), self.flatten(-2)).view(self.shape[:-2] + output_size)

- func: max_pool2d_with_indices_backward(Tensor grad_output, Tensor self, int[2] kernel_size, int[2] stride, int[2] padding, int[2] dilation, bool ceil_mode, Tensor indices) -> Tensor
  doc: The gradient of `max_pool2d_with_indices`.
  autogen: max_pool2d_with_indices_backward.grad_input
  composite: >-
    _max_pool_backward(grad_output, self, indices, 2, kernel_size, stride, padding, dilation,
                       ceil_mode, False)

- func: avg_pool1d(Tensor self, int[1] kernel_size, int[1] stride=[], int[1] padding=0, bool ceil_mode=False, bool count_include_pad=True) -> Tensor
  doc: >-
    The mean of each window, which is placed as in `max_pool1d`. What hangs over the padding is never
    counted.
  autogen: avg_pool1d.out
  composite: _avg_pool(self, 1, kernel_size, stride, padding, ceil_mode, False, count_include_pad)

- func: avg_pool2d(Tensor self, int[2] kernel_size, int[2] stride=[], int[2] padding=0, bool ceil_mode=False, bool count_include_pad=True, int? divisor_override=None) -> Tensor
  doc: As `avg_pool1d`, over images. divisor_override replaces each window's count.
  autogen: avg_pool2d.out
  composite: _avg_pool(self, 2, kernel_size, stride, padding, ceil_mode, False, count_include_pad, divisor_override)

- func: avg_pool3d(Tensor self, int[3] kernel_size, int[3] stride=[], int[3] padding=0, bool ceil_mode=False, bool count_include_pad=True, int? divisor_override=None) -> Tensor
  doc: As `avg_pool2d`, over volumes.
  autogen: avg_pool3d.out
  autocast: {CPU: float32}
  composite: _avg_pool(self, 3, kernel_size, stride, padding, ceil_mode, False, count_include_pad, divisor_override)

- func: avg_pool2d_backward(Tensor grad_output, Tensor self, int[2] kernel_size, int[2] stride, int[2] padding, bool ceil_mode, bool count_include_pad, int? divisor_override) -> Tensor
  doc: The gradient of `avg_pool2d`.
  autogen: avg_pool2d_backward.grad_input
  composite: >-
    _avg_pool_backward(grad_output, self, 2, kernel_size, stride, padding, ceil_mode, False,
                       count_include_pad, divisor_override)

- func: adaptive_avg_pool1d(Tensor self, int[1] output_size) -> Tensor
  doc: >-
    The means of output_size windows that share each signal evenly. A window has every element that
    its share touches.
  autogen: adaptive_avg_pool1d.out
  composite: _adaptive_mean(self, 1, output_size)

- func: adaptive_avg_pool2d(Tensor self, int[2] output_size) -> Tensor
  doc: As `adaptive_avg_pool1d`, over images.
  autogen: adaptive_avg_pool2d.out
  composite: _adaptive_mean(self, 2, output_size)

- func: adaptive_avg_pool3d(Tensor self, int[3] output_size) -> Tensor
  doc: As `adaptive_avg_pool1d`, over volumes.
  autogen: adaptive_avg_pool3d.out
  autocast: {CPU: float32}
  composite: _adaptive_mean(self, 3, output_size)

- func: _adaptive_avg_pool2d(Tensor self, int[2] output_size) -> Tensor
  doc: Core ATen's name for `adaptive_avg_pool2d`.
  c_name: adaptive_avg_pool2d_kernel
  autogen: _adaptive_avg_pool2d.out
  composite: _adaptive_mean(self, 2, output_size)

- func: _adaptive_avg_pool3d(Tensor self, int[3] output_size) -> Tensor
  doc: Core ATen's name for `adaptive_avg_pool3d`.
  c_name: adaptive_avg_pool3d_kernel
  autogen: _adaptive_avg_pool3d.out
  composite: _adaptive_mean(self, 3, output_size)

- func: _adaptive_avg_pool2d_backward(Tensor grad_output, Tensor self) -> Tensor
  doc: The gradient of `adaptive_avg_pool2d`.
  c_name: adaptive_avg_pool2d_backward
  autogen: _adaptive_avg_pool2d_backward.out
  composite: _avg_pool_backward(grad_output, self, 2, grad_output.shape[-2:], adaptive=True)

- func: adaptive_max_pool1d(Tensor self, int[1] output_size) -> (Tensor, Tensor)
  doc: As `max_pool1d_with_indices`, over the windows of `adaptive_avg_pool1d`.
  composite: _max_pool(self, 1, output_size, adaptive=True)

- func: adaptive_max_pool2d(Tensor self, int[2] output_size) -> (Tensor, Tensor)
  doc: As `max_pool2d_with_indices`, over the windows of `adaptive_avg_pool2d`.
  composite: _max_pool(self, 2, output_size, adaptive=True)

- func: adaptive_max_pool2d.out(Tensor self, int[2] output_size, *, Tensor(a!) out, Tensor(b!) indices) -> (Tensor(a!), Tensor(b!))
  doc: As `adaptive_max_pool2d`, into out and indices.
  dispatch:
    CompositeExplicitAutograd: adaptive_max_pool2d_out

- func: adaptive_max_pool3d(Tensor self, int[3] output_size) -> (Tensor, Tensor)
  doc: As `max_pool3d_with_indices`, over the windows of `adaptive_avg_pool3d`.
  autocast: {CPU: float32}
  composite: _max_pool(self, 3, output_size, adaptive=True)

- func: adaptive_max_pool3d.out(Tensor self, int[3] output_size, *, Tensor(a!) out, Tensor(b!) indices) -> (Tensor(a!), Tensor(b!))
  doc: As `adaptive_max_pool3d`, into out and indices.
  dispatch:
    CompositeExplicitAutograd: adaptive_max_pool3d_out

# == resample: padding, upsampling and grid sampling ==

- stub: resample(struct dp_resample_job)
  dispatch:
    CPU: resample_cpu
    CUDA: resample_cuda

- func: _resample(Tensor self, int[] size, int mode, int[] before, float scale_d, float scale_h, float scale_w, bool align_corners, bool transposed) -> Tensor
  c_name: resample
  internal: true
  meta: resample_meta
  impl: resample_impl(resample)
  derivative:
    self: _resample(grad, self.sizes[-len(size):], mode, before, scale_d, scale_h, scale_w, align_corners, not transposed)

- func: pad(Tensor self, int[] pad, str mode="constant", float? value=None) -> Tensor
  doc: >-
    A padded copy. `pad` has the widths before and after each dimension, from the last dimension
    backward, and a negative width crops. The mode "constant" pads with value, or with 0. The modes
    "reflect", "replicate" and "circular" pad up to three dimensions, and leave one or two before
    them. "circular" crops before it pads, and the other two crop afterwards.
  c_keep: mode

- func: reflection_pad1d(Tensor self, int[2] padding) -> Tensor
  doc: >-
    Pads the last dimension with its mirror image, which leaves out the edge itself. `padding` is
    as for `pad`, and each width must be less than the size.
  autogen: reflection_pad1d.out
  autocast: {CPU: float32}

- func: reflection_pad2d(Tensor self, int[4] padding) -> Tensor
  doc: As `reflection_pad1d`, in the last two dimensions.
  autogen: reflection_pad2d.out
  autocast: {CPU: float32}

- func: reflection_pad3d(Tensor self, int[6] padding) -> Tensor
  doc: As `reflection_pad1d`, in the last three dimensions.
  autogen: reflection_pad3d.out

- func: replication_pad1d(Tensor self, int[2] padding) -> Tensor
  doc: >-
    Pads the last dimension with copies of its edges. `padding` is as for `pad`.
  autogen: replication_pad1d.out
  autocast: {CPU: float32}

- func: replication_pad2d(Tensor self, int[4] padding) -> Tensor
  doc: As `replication_pad1d`, in the last two dimensions.
  autogen: replication_pad2d.out
  autocast: {CPU: float32}

- func: replication_pad3d(Tensor self, int[6] padding) -> Tensor
  doc: As `replication_pad1d`, in the last three dimensions.
  autogen: replication_pad3d.out
  autocast: {CPU: float32}

- func: upsample_nearest1d(Tensor self, int[1] output_size, float? scales=None) -> Tensor
  doc: >-
    Resizes a tensor of shape [N, C, W]. Position i takes the element at `floor(i / scale)`. The scale
    is the ratio of the sizes, unless it is given and the size is neither kept nor doubled. The dtype
    is floating or uint8.
  autogen: upsample_nearest1d.out
  autocast: {CUDA: float32}

- func: upsample_nearest1d.vec(Tensor input, int[]? output_size, float[]? scale_factors) -> Tensor
  doc: As `upsample_nearest1d`, to output_size, or to the sizes times scale_factors, rounded down.
  autogen: upsample_nearest1d.vec_out
  autocast: {CUDA: float32}

- func: upsample_nearest2d(Tensor self, int[2] output_size, float? scales_h=None, float? scales_w=None) -> Tensor
  doc: As `upsample_nearest1d`, for shape [N, C, H, W].
  autogen: upsample_nearest2d.out
  autocast: {CUDA: float32}

- func: upsample_nearest2d.vec(Tensor input, int[]? output_size, float[]? scale_factors) -> Tensor
  doc: As `upsample_nearest2d`, to output_size, or to the sizes times scale_factors, rounded down.
  autogen: upsample_nearest2d.vec_out
  autocast: {CUDA: float32}

- func: upsample_nearest3d(Tensor self, int[3] output_size, float? scales_d=None, float? scales_h=None, float? scales_w=None) -> Tensor
  doc: As `upsample_nearest1d`, for shape [N, C, D, H, W].
  autogen: upsample_nearest3d.out
  autocast: {CUDA: float32}

- func: upsample_nearest3d.vec(Tensor input, int[]? output_size, float[]? scale_factors) -> Tensor
  doc: As `upsample_nearest3d`, to output_size, or to the sizes times scale_factors, rounded down.
  autogen: upsample_nearest3d.vec_out
  autocast: {CUDA: float32}

- func: _upsample_nearest_exact1d(Tensor self, int[1] output_size, float? scales=None) -> Tensor
  doc: As `upsample_nearest1d`, from the element at `floor((i + 0.5) / scale)`, for any given scale.
  c_name: upsample_nearest_exact1d
  autogen: _upsample_nearest_exact1d.out
  autocast: {CUDA: float32}

- func: _upsample_nearest_exact1d.vec(Tensor input, int[]? output_size, float[]? scale_factors) -> Tensor
  doc: As `_upsample_nearest_exact1d`, to output_size, or to the sizes times scale_factors, rounded down.
  c_name: upsample_nearest_exact1d_vec
  autogen: _upsample_nearest_exact1d.vec_out
  autocast: {CUDA: float32}

- func: _upsample_nearest_exact2d(Tensor self, int[2] output_size, float? scales_h=None, float? scales_w=None) -> Tensor
  doc: As `_upsample_nearest_exact1d`, for shape [N, C, H, W].
  c_name: upsample_nearest_exact2d
  autogen: _upsample_nearest_exact2d.out
  autocast: {CUDA: float32}

- func: _upsample_nearest_exact2d.vec(Tensor input, int[]? output_size, float[]? scale_factors) -> Tensor
  doc: As `_upsample_nearest_exact2d`, to output_size, or to the sizes times scale_factors, rounded down.
  c_name: upsample_nearest_exact2d_vec
  autogen: _upsample_nearest_exact2d.vec_out
  autocast: {CUDA: float32}

- func: _upsample_nearest_exact3d(Tensor self, int[3] output_size, float? scales_d=None, float? scales_h=None, float? scales_w=None) -> Tensor
  doc: As `_upsample_nearest_exact1d`, for shape [N, C, D, H, W].
  c_name: upsample_nearest_exact3d
  autogen: _upsample_nearest_exact3d.out
  autocast: {CUDA: float32}

- func: _upsample_nearest_exact3d.vec(Tensor input, int[]? output_size, float[]? scale_factors) -> Tensor
  doc: As `_upsample_nearest_exact3d`, to output_size, or to the sizes times scale_factors, rounded down.
  c_name: upsample_nearest_exact3d_vec
  autogen: _upsample_nearest_exact3d.vec_out
  autocast: {CUDA: float32}

- func: upsample_linear1d(Tensor self, int[1] output_size, bool align_corners, float? scales=None) -> Tensor
  doc: >-
    Resizes a tensor of shape [N, C, W] by linear interpolation. With align_corners, the centres of
    the first and last elements keep their places. Otherwise their outer edges do, and a given scale
    replaces the ratio of the sizes.
  autogen: upsample_linear1d.out
  autocast: {CUDA: float32}

- func: upsample_linear1d.vec(Tensor input, int[]? output_size, bool align_corners, float[]? scale_factors) -> Tensor
  doc: As `upsample_linear1d`, to output_size, or to the sizes times scale_factors, rounded down.
  autogen: upsample_linear1d.vec_out
  autocast: {CUDA: float32}

- func: upsample_bilinear2d(Tensor self, int[2] output_size, bool align_corners, float? scales_h=None, float? scales_w=None) -> Tensor
  doc: As `upsample_linear1d`, for shape [N, C, H, W]. It takes uint8 too, and rounds the result.
  autogen: upsample_bilinear2d.out
  autocast: {CUDA: float32}

- func: upsample_bilinear2d.vec(Tensor input, int[]? output_size, bool align_corners, float[]? scale_factors) -> Tensor
  doc: As `upsample_bilinear2d`, to output_size, or to the sizes times scale_factors, rounded down.
  autogen: upsample_bilinear2d.vec_out
  autocast: {CUDA: float32}

- func: upsample_trilinear3d(Tensor self, int[3] output_size, bool align_corners, float? scales_d=None, float? scales_h=None, float? scales_w=None) -> Tensor
  doc: As `upsample_linear1d`, for shape [N, C, D, H, W].
  autogen: upsample_trilinear3d.out
  autocast: {CUDA: float32}

- func: upsample_trilinear3d.vec(Tensor input, int[]? output_size, bool align_corners, float[]? scale_factors) -> Tensor
  doc: As `upsample_trilinear3d`, to output_size, or to the sizes times scale_factors, rounded down.
  autogen: upsample_trilinear3d.vec_out
  autocast: {CUDA: float32}

- func: upsample_bicubic2d(Tensor self, int[2] output_size, bool align_corners, float? scales_h=None, float? scales_w=None) -> Tensor
  doc: As `upsample_bilinear2d`, by cubic convolution with the constant -0.75.
  autogen: upsample_bicubic2d.out
  autocast: {CUDA: float32}

- func: upsample_bicubic2d.vec(Tensor input, int[]? output_size, bool align_corners, float[]? scale_factors) -> Tensor
  doc: As `upsample_bicubic2d`, to output_size, or to the sizes times scale_factors, rounded down.
  autogen: upsample_bicubic2d.vec_out
  autocast: {CUDA: float32}

- func: _upsample_bilinear2d_aa(Tensor self, int[2] output_size, bool align_corners, float? scales_h=None, float? scales_w=None) -> Tensor
  doc: As `upsample_bilinear2d`, with antialiasing. Where the size shrinks, the filter widens.
  c_name: upsample_bilinear2d_aa
  autogen: _upsample_bilinear2d_aa.out
  autocast: {CUDA: float32}

- func: _upsample_bilinear2d_aa.vec(Tensor input, int[]? output_size, bool align_corners, float[]? scale_factors) -> Tensor
  doc: As `_upsample_bilinear2d_aa`, to output_size, or to the sizes times scale_factors, rounded down.
  c_name: upsample_bilinear2d_aa_vec
  autogen: _upsample_bilinear2d_aa.vec_out
  autocast: {CUDA: float32}

- func: _upsample_bicubic2d_aa(Tensor self, int[2] output_size, bool align_corners, float? scales_h=None, float? scales_w=None) -> Tensor
  doc: As `_upsample_bilinear2d_aa`, by cubic convolution with the constant -0.5.
  c_name: upsample_bicubic2d_aa
  autogen: _upsample_bicubic2d_aa.out
  autocast: {CUDA: float32}

- func: _upsample_bicubic2d_aa.vec(Tensor input, int[]? output_size, bool align_corners, float[]? scale_factors) -> Tensor
  doc: As `_upsample_bicubic2d_aa`, to output_size, or to the sizes times scale_factors, rounded down.
  c_name: upsample_bicubic2d_aa_vec
  autogen: _upsample_bicubic2d_aa.vec_out
  autocast: {CUDA: float32}

- stub: grid_sample(struct dp_grid_job)
  dispatch:
    CPU: grid_sample_cpu
    CUDA: grid_sample_cuda

- func: _grid_sample(Tensor input, Tensor grid, int interpolation_mode, int padding_mode, bool align_corners, int[] orders) -> Tensor
  doc: A derivative of `grid_sampler` by each point's coordinates, of these orders.
  c_name: grid_sample
  internal: true
  meta: grid_sample_meta
  impl: grid_sample_impl(grid_sample)
  derivative:
    input: _grid_scatter(grad, grid, input.sizes[2:], interpolation_mode, padding_mode, align_corners, orders)
    grid: _grid_gradient(grad, input, grid, interpolation_mode, padding_mode, align_corners, orders)

- func: _grid_scatter(Tensor samples, Tensor grid, int[] size, int interpolation_mode, int padding_mode, bool align_corners, int[] orders) -> Tensor
  doc: The transpose of `_grid_sample`, as a linear map of its input.
  c_name: grid_scatter
  internal: true
  meta: grid_scatter_meta
  impl: grid_scatter_impl(grid_sample)
  derivative:
    samples: _grid_sample(grad, grid, interpolation_mode, padding_mode, align_corners, orders)
    grid: _grid_gradient(samples, grad, grid, interpolation_mode, padding_mode, align_corners, orders)

- func: _grid_gradient(Tensor grad, Tensor input, Tensor grid, int interpolation_mode, int padding_mode, bool align_corners, int[] orders) -> Tensor
  c_name: grid_gradient
  internal: true
  composite: |
    stack([sum(grad * _grid_sample(input, grid, interpolation_mode, padding_mode, align_corners,
                                   [order + int(i == axis) for i, order in enumerate(orders)]), [1])
           for axis in range(len(orders))], -1)

- func: grid_sampler(Tensor input, Tensor grid, int interpolation_mode, int padding_mode, bool align_corners) -> Tensor
  doc: As `grid_sampler_2d` or `grid_sampler_3d`, by the number of dimensions.
  autocast: {CPU: float32, CUDA: widest}
  composite: |
    (grid_sampler_3d(input, grid, interpolation_mode, padding_mode, align_corners) if input.dim() == 5
     else grid_sampler_2d(input, grid, interpolation_mode, padding_mode, align_corners))

- func: affine_grid_generator(Tensor theta, int[] size, bool align_corners) -> Tensor
  doc: >-
    The grid for `grid_sampler` that maps images of this size, (N, C, H, W) or (N, C, D, H, W), by
    affine matrices of shape (N, 2, 3) or (N, 3, 4).
  autogen: affine_grid_generator.out
  autocast: lower
  composite: |
    axes = len(size) - 2
    check_shape(axes in (2, 3) and theta.shape == [size[0], axes, axes + 1],
                f"theta has shape {theta.shape} and size is {size}; they must be (N, 2, 3) and (N, C, H, W), or (N, 3, 4) and (N, C, D, H, W)")
    check_dtype(theta.is_floating_point(), f"theta is {theta.dtype}, and must be floating")
    wide = theta.to(promote_types(theta.dtype, float32))
    reaches = [float(n > 1) if align_corners else (n - 1) / max(n, 1) for n in size[2:]]
    lines = meshgrid([linspace(-reach, reach, n, wide.options()) for reach, n in zip(reaches, size[2:])])
    points = stack(reversed(lines) + [ones_like(lines[0])], -1).flatten(0, -2)
    (points @ wide.mT).to(theta.dtype).reshape([size[0]] + size[2:] + [axes])

- func: grid_sampler_2d(Tensor input, Tensor grid, int interpolation_mode, int padding_mode, bool align_corners) -> Tensor
  doc: >-
    Samples an input of shape [N, C, H, W] at the points of a grid of shape [N, H', W', 2], which
    are x and y, from -1 to 1. interpolation_mode is 0 for bilinear, 1 for nearest and 2 for bicubic.
    padding_mode says what lies outside: 0 for zeros, 1 for the border and 2 for a reflection. With
    align_corners, -1 and 1 are the centres of the corner pixels, and otherwise their outer edges.
  autogen: grid_sampler_2d.out
  autocast: {CPU: float32}

- func: grid_sampler_3d(Tensor input, Tensor grid, int interpolation_mode, int padding_mode, bool align_corners) -> Tensor
  doc: As `grid_sampler_2d`, for shape [N, C, D, H, W] and points of x, y and z. It has no bicubic mode.
  autogen: grid_sampler_3d.out
  autocast: {CPU: float32}

# == recurrent: RNN, GRU and LSTM ==

- func: lstm.input(Tensor input, Tensor[] hx, Tensor[] params, bool has_biases, int num_layers, float dropout, bool train, bool bidirectional, bool batch_first) -> (Tensor, Tensor, Tensor)
  doc: >-
    Stacked LSTM layers over an input of steps x batch x features. hx has the first h and c, each of
    (layers * directions) x batch x size, even with batch_first. For each layer and direction, params
    has w_ih and w_hh, then b_ih and b_hh if has_biases, then w_hr if h is projected to another size
    than c. Dropout applies between the layers. The results are the output, and the last h and c.
  c_name: lstm

- func: gru.input(Tensor input, Tensor hx, Tensor[] params, bool has_biases, int num_layers, float dropout, bool train, bool bidirectional, bool batch_first) -> (Tensor, Tensor)
  doc: As `lstm`, for GRU layers, whose only state is h.
  c_name: gru

- func: rnn_tanh.input(Tensor input, Tensor hx, Tensor[] params, bool has_biases, int num_layers, float dropout, bool train, bool bidirectional, bool batch_first) -> (Tensor, Tensor)
  doc: As `gru`, for layers of `rnn_tanh_cell`.
  c_name: rnn_tanh

- func: rnn_relu.input(Tensor input, Tensor hx, Tensor[] params, bool has_biases, int num_layers, float dropout, bool train, bool bidirectional, bool batch_first) -> (Tensor, Tensor)
  doc: As `gru`, for layers of `rnn_relu_cell`.
  c_name: rnn_relu

- func: lstm_cell(Tensor input, Tensor[] hx, Tensor w_ih, Tensor w_hh, Tensor? b_ih=None, Tensor? b_hh=None) -> (Tensor, Tensor)
  doc: >-
    One step of an LSTM on a batch of rows, from the h and c in hx to the next. The weights have the
    rows of the input, forget, cell and output gates in turn.
  c_keep: b_ih, b_hh

- func: gru_cell(Tensor input, Tensor hx, Tensor w_ih, Tensor w_hh, Tensor? b_ih=None, Tensor? b_hh=None) -> Tensor
  doc: >-
    One step of a GRU on a batch of rows. The weights have the rows of the reset, update and new gates
    in turn.
  c_keep: b_ih, b_hh

- func: rnn_tanh_cell(Tensor input, Tensor hx, Tensor w_ih, Tensor w_hh, Tensor? b_ih=None, Tensor? b_hh=None) -> Tensor
  doc: "`tanh(linear(input, w_ih, b_ih) + linear(hx, w_hh, b_hh))`, on a batch of rows."
  c_keep: b_ih, b_hh

- func: rnn_relu_cell(Tensor input, Tensor hx, Tensor w_ih, Tensor w_hh, Tensor? b_ih=None, Tensor? b_hh=None) -> Tensor
  doc: As `rnn_tanh_cell`, with `relu`.
  c_keep: b_ih, b_hh

- stub: gates(struct dp_gates_job)
  dispatch:
    CPU: gates_cpu
    CUDA: gates_cuda
    Meta: gates_meta

# One layer in one direction, over all steps; see Note [Recurrence]. `cell` is a dp_cell.
- func: _recurrence(int cell, Tensor input_gates, Tensor hx, Tensor? cx, Tensor w_hh, Tensor? b_hh, Tensor? w_hr, bool reverse) -> (Tensor output, Tensor cells)
  c_name: recurrence
  internal: true
  impl: recurrence_impl(gates)
  autocast: lower
  derivative:
    input_gates, hx, cx, w_hh, b_hh, w_hr: _recurrence_backward(grad_output, grad_cells, output, cells, cell, input_gates, hx, cx, w_hh, b_hh, w_hr, reverse, grad_input_mask)

- func: _recurrence_backward(Tensor grad_output, Tensor grad_cells, Tensor output, Tensor cells, int cell, Tensor input_gates, Tensor hx, Tensor? cx, Tensor w_hh, Tensor? b_hh, Tensor? w_hr, bool reverse, bool[6] output_mask) -> (Tensor grad_input_gates, Tensor grad_hx, Tensor grad_cx, Tensor grad_w_hh, Tensor grad_b_hh, Tensor grad_w_hr)
  c_name: recurrence_backward
  internal: true

# The pointwise part of a step, from the two linear maps' results. The bodies of the gradients serve
# second derivatives.
- func: _lstm_gates(Tensor input_gates, Tensor hidden_gates, Tensor cx) -> (Tensor hy, Tensor cy)
  c_name: lstm_gates
  internal: true
  impl: lstm_gates_impl(gates)
  autocast: {CPU: widest, CUDA: lower}
  derivative:
    input_gates, hidden_gates, cx: _lstm_gates_backward(grad_hy, grad_cy, input_gates, hidden_gates, cx)

- func: _lstm_gates_backward(Tensor grad_hy, Tensor grad_cy, Tensor input_gates, Tensor hidden_gates, Tensor cx) -> (Tensor grad_input_gates, Tensor grad_hidden_gates, Tensor grad_state)
  c_name: lstm_gates_backward
  internal: true
  impl: lstm_gates_backward_impl(gates)
  composite: |
    i, f, g, o = (input_gates + hidden_gates).chunk(4, 1)
    i, f, g, o = i.sigmoid(), f.sigmoid(), g.tanh(), o.sigmoid()
    t = tanh(f * cx + i * g)
    dc = grad_cy + grad_hy * o * (1 - t * t)
    gates = cat([dc * g * i * (1 - i), dc * cx * f * (1 - f), dc * i * (1 - g * g), grad_hy * t * o * (1 - o)], 1)
    gates, gates, dc * f

- func: _gru_gates(Tensor input_gates, Tensor hidden_gates, Tensor hx) -> Tensor
  c_name: gru_gates
  internal: true
  impl: gru_gates_impl(gates)
  autocast: {CPU: widest, CUDA: lower}
  derivative:
    input_gates, hidden_gates, hx: _gru_gates_backward(grad, input_gates, hidden_gates, hx)

- func: _gru_gates_backward(Tensor grad, Tensor input_gates, Tensor hidden_gates, Tensor hx) -> (Tensor grad_input_gates, Tensor grad_hidden_gates, Tensor grad_state)
  c_name: gru_gates_backward
  internal: true
  impl: gru_gates_backward_impl(gates)
  composite: |
    xr, xz, xn = input_gates.chunk(3, 1)
    hr, hz, hn = hidden_gates.chunk(3, 1)
    r, z = sigmoid(xr + hr), sigmoid(xz + hz)
    n = tanh(xn + r * hn)
    dn = grad * (1 - z) * (1 - n * n)
    dr, dz = dn * hn * r * (1 - r), grad * (hx - n) * z * (1 - z)
    cat([dr, dz, dn], 1), cat([dr, dz, dn * r], 1), grad * z

# == softmax ==

- stub: softmax(struct dp_softmax_job)
  dispatch:
    CPU: softmax_cpu
    CUDA: softmax_cuda

- stub: softmax_backward(struct dp_softmax_job)
  dispatch:
    CPU: softmax_backward_cpu
    CUDA: softmax_backward_cuda

- func: _softmax(Tensor self, int dim, bool half_to_float) -> Tensor
  doc: The kernel behind `softmax`. With half_to_float, float16 gives float32.
  c_name: softmax_kernel
  meta: softmax_meta
  impl: softmax_impl(softmax)
  autogen: _softmax.out
  derivative:
    self: _softmax_backward_data(grad, result, dim, self.dtype)

- func: _softmax_backward_data(Tensor grad_output, Tensor output, int dim, ScalarType input_dtype) -> Tensor
  c_name: softmax_backward
  internal: true
  meta: softmax_backward_meta
  impl: softmax_backward_impl(softmax_backward)
  derivative:
    grad_output: output * (grad - sum(grad * output, [dim], True))
    output: >-
      grad * (grad_output - sum(grad_output * output, [dim], True))
      - grad_output * sum(grad * output, [dim], True)

- func: softmax.int(Tensor self, int dim, ScalarType? dtype=None) -> Tensor
  doc: "`exp(self) / sum(exp(self))` along a dimension, without overflow."
  c_name: softmax
  autogen: softmax.int_out
  aliases: {softmax.int: special_softmax}
  autocast: {CUDA: float32_result}

- func: _log_softmax(Tensor self, int dim, bool half_to_float) -> Tensor
  doc: The kernel behind `log_softmax`. With half_to_float, float16 gives float32.
  c_name: log_softmax_kernel
  meta: softmax_meta
  impl: log_softmax_impl(softmax)
  autogen: _log_softmax.out
  derivative:
    self: _log_softmax_backward_data(grad, result, dim, self.dtype)

- func: _log_softmax_backward_data(Tensor grad_output, Tensor output, int dim, ScalarType input_dtype) -> Tensor
  c_name: log_softmax_backward
  internal: true
  meta: softmax_backward_meta
  impl: log_softmax_backward_impl(softmax_backward)
  derivative:
    grad_output: grad - sum(grad * exp(output), [dim], True)
    output: -(grad * exp(output)) * sum(grad_output, [dim], True)

- func: log_softmax.int(Tensor self, int dim, ScalarType? dtype=None) -> Tensor
  doc: "`self - log(sum(exp(self)))` along a dimension, without overflow."
  c_name: log_softmax
  autogen: log_softmax.int_out
  autocast: {CUDA: float32_result}

- func: special_log_softmax(Tensor self, int dim, *, ScalarType? dtype=None) -> Tensor
  doc: The same as `log_softmax`.
  composite: log_softmax(self, dim, dtype)

# == norm: layer, RMS, batch, instance and group norm ==

- stub: norm(struct dp_norm_job)
  dispatch:
    CPU: norm_cpu
    CUDA: norm_cuda

- func: native_layer_norm(Tensor input, int[] normalized_shape, Tensor? weight, Tensor? bias, float eps) -> (Tensor, Tensor, Tensor)
  doc: As `layer_norm`, with the means and the reciprocals of the standard deviations.
  meta: layer_norm_meta
  impl: layer_norm_impl(norm)
  autogen: native_layer_norm.out
  autocast: {CUDA: float32}
  derivative:
    input, weight, bias: _norm_backward(grad, input, normalized_shape, weight, eps, True, grad_input_mask)
    result1, result2: none

- func: _norm_backward(Tensor grad, Tensor input, int[] normalized_shape, Tensor? weight, float eps, bool centers, bool[3] output_mask) -> (Tensor grad_input, Tensor grad_weight, Tensor grad_bias)
  doc: The gradients of `layer_norm`, or of `rms_norm` if `centers` is false.
  c_name: norm_backward
  internal: true
  meta: norm_backward_meta
  dispatch:
    CPU: norm_backward_cpu
    CUDA: norm_backward_cuda
    Autograd: norm_backward_autograd

- func: layer_norm(Tensor input, int[] normalized_shape, Tensor? weight=None, Tensor? bias=None, float eps=1e-05, bool cudnn_enable=True) -> Tensor
  doc: >-
    `(input - mean) / sqrt(variance + eps) * weight + bias`, over the last dimensions, which have
    normalized_shape. With 16-bit input, weight and bias may be float32. cudnn_enable is ignored.
  c_keep: weight, bias
  autocast: {CUDA: float32}
  composite: native_layer_norm(input, normalized_shape, weight, bias, eps)[0]

- func: native_layer_norm_backward(Tensor grad_out, Tensor input, int[] normalized_shape, Tensor mean, Tensor rstd, Tensor? weight, Tensor? bias, bool[3] output_mask) -> (Tensor, Tensor, Tensor)
  doc: >-
    The gradients of `native_layer_norm` for input, weight and bias, from the statistics that it
    gave. A gradient that output_mask leaves out has no elements.
  autogen: native_layer_norm_backward.out

- func: _rms_norm(Tensor input, int[] normalized_shape, Tensor? weight, float eps) -> Tensor
  c_name: rms_norm_kernel
  internal: true
  meta: rms_norm_meta
  impl: rms_norm_impl(norm)
  derivative:
    input, weight: _rms_norm_backward(grad, input, normalized_shape, weight, eps, grad_input_mask)

- func: _rms_norm_backward(Tensor grad, Tensor input, int[] normalized_shape, Tensor? weight, float eps, bool[2] output_mask) -> (Tensor grad_input, Tensor grad_weight)
  c_name: rms_norm_backward
  internal: true

- func: rms_norm(Tensor input, int[] normalized_shape, Tensor? weight=None, float? eps=None) -> Tensor
  doc: >-
    `input / sqrt(mean(input ** 2) + eps) * weight`, over the last dimensions, which have
    normalized_shape. The default eps is the machine epsilon of float64 for a float64 input, and
    otherwise of float32.
  c_keep: weight
  autocast: {CUDA: float32}

- stub: channel_norm(struct dp_channel_norm_job)
  dispatch:
    CPU: channel_norm_cpu
    CUDA: channel_norm_cuda

- func: _channel_norm(Tensor input, Tensor? weight, Tensor? bias, Tensor(a!)? running_mean, Tensor(b!)? running_var, int? groups, float momentum, float eps) -> (Tensor out, Tensor mean, Tensor rstd, Tensor variance)
  doc: Group norm, or without groups batch norm in training. The statistics are float64.
  c_name: channel_norm
  internal: true
  meta: channel_norm_meta
  impl: channel_norm_impl(channel_norm)
  derivative:
    input, weight, bias: _channel_norm_backward(grad, input, mean, rstd, weight, groups, True, grad_input_mask)
    running_mean, running_var, mean, rstd, variance: none

- func: _batch_norm_inference(Tensor input, Tensor? weight, Tensor? bias, Tensor running_mean, Tensor running_var, float eps) -> (Tensor out, Tensor mean, Tensor rstd)
  c_name: batch_norm_inference
  internal: true
  meta: batch_norm_inference_meta
  impl: batch_norm_inference_impl(channel_norm)
  derivative:
    input, weight, bias: _channel_norm_backward(grad, input, mean, rstd, weight, None, False, grad_input_mask)
    mean, rstd: none

- func: _channel_norm_backward(Tensor grad, Tensor input, Tensor mean, Tensor rstd, Tensor? weight, int? groups, bool uses_input_stats, bool[3] output_mask) -> (Tensor grad_input, Tensor grad_weight, Tensor grad_bias)
  c_name: channel_norm_backward
  internal: true
  meta: channel_norm_backward_meta
  impl: channel_norm_backward_impl(channel_norm)
  dispatch:
    Autograd: channel_norm_backward_autograd

- func: _norm_statistics(Tensor input, Tensor known_mean, Tensor known_rstd) -> (Tensor mean, Tensor rstd)
  doc: Statistics that are already known, as functions of input. They broadcast to its shape.
  c_name: norm_statistics
  internal: true
  composite: clone(known_mean), clone(known_rstd)
  derivative:
    input: (grad_mean - (input - mean) * rstd * (grad_rstd * rstd * rstd)) * (mean.numel / max(input.numel, 1))
    known_mean, known_rstd: none

- func: batch_norm(Tensor input, Tensor? weight, Tensor? bias, Tensor? running_mean, Tensor? running_var, bool training, float momentum, float eps, bool cudnn_enabled) -> Tensor
  doc: >-
    `(input - mean) / sqrt(variance + eps) * weight + bias`, for each channel of an input of shape
    [N, C, ...]. In training the statistics are the batch's, and the running statistics, if given,
    are moved in place towards them: by the fraction momentum, and to the unbiased variance.
    Otherwise the running statistics are used. With 16-bit input, the other tensors may all be
    float32. cudnn_enabled is ignored.

- func: native_batch_norm(Tensor input, Tensor? weight, Tensor? bias, Tensor? running_mean, Tensor? running_var, bool training, float momentum, float eps) -> (Tensor, Tensor, Tensor)
  doc: >-
    As `batch_norm`, with the batch's means and the reciprocals of its standard deviations. Outside
    training, those two have no elements.

- func: native_batch_norm.out(Tensor input, Tensor? weight, Tensor? bias, Tensor? running_mean, Tensor? running_var, bool training, float momentum, float eps, *, Tensor(a!) out, Tensor(b!) save_mean, Tensor(c!) save_invstd) -> (Tensor(a!), Tensor(b!), Tensor(c!))
  doc: As `native_batch_norm`, into the given tensors.
  dispatch:
    CompositeExplicitAutograd: native_batch_norm_out

- func: _native_batch_norm_legit(Tensor input, Tensor? weight, Tensor? bias, Tensor(a!) running_mean, Tensor(b!) running_var, bool training, float momentum, float eps) -> (Tensor, Tensor, Tensor)
  doc: As `native_batch_norm`, with a schema that declares its writes.
  c_name: native_batch_norm_legit
  composite: native_batch_norm(input, weight, bias, running_mean, running_var, training, momentum, eps)

- func: _native_batch_norm_legit.out(Tensor input, Tensor? weight, Tensor? bias, Tensor(a!) running_mean, Tensor(b!) running_var, bool training, float momentum, float eps, *, Tensor(d!) out, Tensor(e!) save_mean, Tensor(f!) save_invstd) -> (Tensor(d!), Tensor(e!), Tensor(f!))
  doc: As `_native_batch_norm_legit`, into the given tensors.
  c_name: native_batch_norm_legit_out
  composite: native_batch_norm(input, weight, bias, running_mean, running_var, training, momentum, eps, out=out, save_mean=save_mean, save_invstd=save_invstd)

- func: _native_batch_norm_legit.no_stats(Tensor input, Tensor? weight, Tensor? bias, bool training, float momentum, float eps) -> (Tensor, Tensor, Tensor)
  doc: As `native_batch_norm`, without running statistics.
  c_name: native_batch_norm_legit_no_stats
  composite: native_batch_norm(input, weight, bias, None, None, training, momentum, eps)

- func: _native_batch_norm_legit.no_stats_out(Tensor input, Tensor? weight, Tensor? bias, bool training, float momentum, float eps, *, Tensor(a!) out, Tensor(b!) save_mean, Tensor(c!) save_invstd) -> (Tensor(a!), Tensor(b!), Tensor(c!))
  doc: As `_native_batch_norm_legit.no_stats`, into the given tensors.
  c_name: native_batch_norm_legit_no_stats_out
  composite: native_batch_norm(input, weight, bias, None, None, training, momentum, eps, out=out, save_mean=save_mean, save_invstd=save_invstd)

- func: _native_batch_norm_legit_no_training(Tensor input, Tensor? weight, Tensor? bias, Tensor running_mean, Tensor running_var, float momentum, float eps) -> (Tensor, Tensor, Tensor)
  doc: As `native_batch_norm` outside training.
  c_name: native_batch_norm_legit_no_training
  autogen: _native_batch_norm_legit_no_training.out
  composite: native_batch_norm(input, weight, bias, running_mean, running_var, False, momentum, eps)

- func: _native_batch_norm_legit_functional(Tensor input, Tensor? weight, Tensor? bias, Tensor running_mean, Tensor running_var, bool training, float momentum, float eps) -> (Tensor, Tensor, Tensor, Tensor running_mean_out, Tensor running_var_out)
  doc: As `native_batch_norm`, but it returns the new running statistics, and writes to nothing.
  c_name: native_batch_norm_legit_functional
  composite: |
    new_mean, new_var = clone(running_mean), clone(running_var)
    out, mean, rstd = _native_batch_norm_legit(input, weight, bias, new_mean, new_var, training, momentum, eps)
    out, mean, rstd, new_mean, new_var

- func: instance_norm(Tensor input, Tensor? weight, Tensor? bias, Tensor? running_mean, Tensor? running_var, bool use_input_stats, float momentum, float eps, bool cudnn_enabled) -> Tensor
  doc: >-
    As `batch_norm`, with statistics for each channel of each item of the batch. The running
    statistics move towards the means of those statistics over the batch.

- func: group_norm(Tensor input, int num_groups, Tensor? weight=None, Tensor? bias=None, float eps=1e-05, bool cudnn_enabled=True) -> Tensor
  doc: >-
    Normalises each of num_groups groups of channels, in each item of an input of shape [N, C, ...],
    and then applies a weight and a bias for each channel. With 16-bit input, weight and bias may be
    float32. cudnn_enabled is ignored.
  c_keep: weight, bias
  autocast: {CUDA: float32}

- func: native_group_norm(Tensor input, Tensor? weight, Tensor? bias, int N, int C, int HxW, int group, float eps) -> (Tensor, Tensor, Tensor)
  doc: >-
    As `group_norm`, with the means and the reciprocals of the standard deviations, which have shape
    [N, group].
  autogen: native_group_norm.out

- func: native_group_norm_backward(Tensor grad_out, Tensor input, Tensor mean, Tensor rstd, Tensor? weight, int N, int C, int HxW, int group, bool[3] output_mask) -> (Tensor, Tensor, Tensor)
  doc: >-
    The gradients of `native_group_norm` for input, weight and bias, from the statistics that it
    gave. A gradient that output_mask leaves out has no elements.
  autogen: native_group_norm_backward.out

# == attention ==

- func: scaled_dot_product_attention(Tensor query, Tensor key, Tensor value, Tensor? attn_mask=None, float dropout_p=0.0, bool is_causal=False, *, float? scale=None, bool enable_gqa=False) -> Tensor
  doc: >-
    `softmax(scale * query @ key.T + attn_mask) @ value`. The default scale is `1 / sqrt(E)`, where
    E is the last size of query. A bool mask is true where a query may attend, and with is_causal
    query i attends to keys 0 to i. A fully masked query gives zeros. With enable_gqa, neighbouring
    heads of query share one head of key and value. The result lies in memory with each query's
    heads side by side.
  autogen: scaled_dot_product_attention.out
  autocast: lower

- func: _transformer_encoder_layer_fwd(Tensor src, int embed_dim, int num_heads, Tensor qkv_weight, Tensor qkv_bias, Tensor proj_weight, Tensor proj_bias, bool use_gelu, bool norm_first, float eps, Tensor norm_weight_1, Tensor norm_bias_1, Tensor norm_weight_2, Tensor norm_bias_2, Tensor ffn_weight_1, Tensor ffn_bias_1, Tensor ffn_weight_2, Tensor ffn_bias_2, Tensor? mask=None, int? mask_type=None) -> Tensor
  doc: >-
    PyTorch's TransformerEncoderLayer without dropout, for src of shape (N, L, embed_dim). A mask
    hides the keys where it is not 0. Its shape is (L, L), (N, L) or (N, num_heads, L, L), for a
    mask_type of 0, 1 or 2. A strict export without gradients has this operator.
  c_name: transformer_encoder_layer
  autogen: _transformer_encoder_layer_fwd.out
  autocast: {CPU: lower}
  composite: |
    check_shape(src.dim() == 3 and src.size(2) == embed_dim and num_heads > 0 and embed_dim % num_heads == 0,
                f"src has shape {src.shape}; it must be (N, L, {embed_dim}), in {num_heads} heads of one size")
    kind = -1 if mask_type is None else mask_type
    check(mask is None or (kind in (0, 1, 2) and mask.dim() == (4 if kind == 2 else 2)),
          f"mask_type is {mask_type}; it must be 0 or 1 for a mask of 2 dimensions, and 2 for one of 4")
    visible = None if mask is None else (mask[:, None, None] if kind == 1 else mask) == 0
    x = layer_norm(src, [embed_dim], norm_weight_1, norm_bias_1, eps) if norm_first else src
    heads = linear(x, qkv_weight, qkv_bias).unflatten(2, [3, num_heads, embed_dim // num_heads])
    query, key, value = heads.permute(2, 0, 3, 1, 4).unbind(0)
    attended = scaled_dot_product_attention(query, key, value, visible).transpose(1, 2).flatten(2)
    y = src + linear(attended, proj_weight, proj_bias)
    y = y if norm_first else layer_norm(y, [embed_dim], norm_weight_1, norm_bias_1, eps)
    x = layer_norm(y, [embed_dim], norm_weight_2, norm_bias_2, eps) if norm_first else y
    hidden = linear(x, ffn_weight_1, ffn_bias_1)
    z = y + linear(gelu(hidden) if use_gelu else relu(hidden), ffn_weight_2, ffn_bias_2)
    z if norm_first else layer_norm(z, [embed_dim], norm_weight_2, norm_bias_2, eps)

- stub: tiled_attention(struct dp_attention_request)
  dispatch:
    CPU: tiled_attention_cpu
    CUDA: tiled_attention_cuda

- stub: tiled_attention_backward(struct dp_attention_backward_request)
  dispatch:
    CPU: tiled_attention_backward_cpu
    CUDA: tiled_attention_backward_cuda

- func: _attention(Tensor query, Tensor key, Tensor value, Tensor? mask, Tensor? seeds, float dropout_p, bool is_causal, float scale) -> (Tensor output, Tensor statistics)
  doc: Attention over batch x heads x rows x columns. Dropout takes a seed for each query.
  c_name: attention
  internal: true
  impl: attention_impl(tiled_attention)
  dispatch:
    CompositeExplicitAutograd: attention_in_blocks
  derivative:
    query, key, value, mask: >-
      _attention_backward(grad, query, key, value, mask, seeds, dropout_p, is_causal, scale, output,
                          statistics, grad_input_mask)
    seeds, statistics: none

- func: _attention_backward(Tensor grad, Tensor query, Tensor key, Tensor value, Tensor? mask, Tensor? seeds, float dropout_p, bool is_causal, float scale, Tensor output, Tensor statistics, bool[4] output_mask) -> (Tensor grad_query, Tensor grad_key, Tensor grad_value, Tensor grad_mask)
  c_name: attention_backward
  internal: true
  impl: attention_backward_impl(tiled_attention_backward)
  dispatch:
    CompositeExplicitAutograd, Autograd: attention_backward_in_blocks

- func: _mask_scores(Tensor self, Tensor mask) -> Tensor
  doc: Gives -inf where the mask is false.
  c_name: mask_scores
  internal: true
  pointwise: self if mask else -math.inf
  dtypes: float32, float64
  derivative:
    self: grad

- func: _softmax_of_scores(Tensor self, int? first_query) -> Tensor
  doc: >-
    The softmax of each row. A row that is all -inf gives zeros. With first_query, the rows are
    causal queries from that one on.
  c_name: softmax_of_scores
  internal: true
  meta: softmax_of_scores_meta
  impl: softmax_of_scores_impl(softmax)
  derivative:
    self: _softmax_backward_data(grad, result, -1, result.dtype)

# == loss ==

- func: mse_loss(Tensor self, Tensor target, int reduction=Mean) -> Tensor
  doc: The squared differences between matching elements. By default the result is their mean.
  autogen: mse_loss.out
  autocast: float32

- func: l1_loss(Tensor self, Tensor target, int reduction=Mean) -> Tensor
  doc: The absolute differences between matching elements. By default the result is their mean.
  autocast: float32

- func: smooth_l1_loss(Tensor self, Tensor target, int reduction=Mean, float beta=1.0) -> Tensor
  doc: As `huber_loss` with beta as its delta, divided by beta. With a beta of 0 it is `l1_loss`.
  autogen: smooth_l1_loss.out
  autocast: float32

- func: huber_loss(Tensor self, Tensor target, int reduction=Mean, float delta=1.0) -> Tensor
  doc: >-
    Half the square of each difference that is within delta of 0, and the tangent line beyond. The
    result has the dtype of self.
  autogen: huber_loss.out
  autocast: float32

- func: _huber(Tensor self, float threshold, float divisor, float slope) -> Tensor
  c_name: huber
  internal: true
  pointwise: slope * (abs(self) - 0.5 * threshold) if abs(self) >= threshold else 0.5 * self * self / divisor
  dtypes: float32, float64
  derivative:
    self: grad * (self / divisor if abs(self) < threshold else math.nan if isnan(self) else slope * sign(self))

- func: binary_cross_entropy(Tensor self, Tensor target, Tensor? weight=None, int reduction=Mean) -> Tensor
  doc: >-
    `-weight * (target * log(self) + (1 - target) * log(1 - self))`, where each logarithm is at least
    -100. An element of self or target that is not from 0 to 1 is an error.
  autogen: binary_cross_entropy.out
  autocast: float32

- func: _log_loss(Tensor self, Tensor target) -> Tensor
  c_name: log_loss
  internal: true
  pointwise: (target - 1) * maximum(log1p(-self), -100) - target * maximum(log(self), -100)
  dtypes: float32, float64
  derivative:  # the floor is 1e-12 as a float32, in every dtype; it keeps a slope at 0 and at 1
    self: grad * (self - target) / maximum((1 - self) * self, 9.999999960041972e-13)

- func: binary_cross_entropy_with_logits(Tensor self, Tensor target, Tensor? weight=None, Tensor? pos_weight=None, int reduction=Mean) -> Tensor
  doc: >-
    The binary cross entropy of `sigmoid(self)`, accurate for any logit. pos_weight scales the term of
    the positive class. The result has the dtype of target.
  autogen: binary_cross_entropy_with_logits.out
  autocast: float32

- func: _logistic_loss(Tensor self, Tensor target, Tensor pos_weight) -> Tensor
  c_name: logistic_loss
  internal: true
  pointwise: >-
    (1 - target + pos_weight * target) * log1p(exp(-abs(self))) + (
      (0 if target == 1 else (1 - target) * self) if self > 0 else
      0 if pos_weight * target == 0 else -(pos_weight * target) * self)
  dtypes: float32, float64
  derivative:
    self: grad * ((1 - target) * sigmoid(self) - pos_weight * target * sigmoid(-self))
    target: grad * (log_sigmoid(-self) - pos_weight * log_sigmoid(self))
    pos_weight: 0 if target == 0 and isinf(self) else -grad * target * log_sigmoid(self)

- func: kl_div(Tensor self, Tensor target, int reduction=Mean, *, bool log_target=False) -> Tensor
  doc: >-
    `target * (log(target) - self)`, for log-probabilities in self. With log_target, target holds
    logarithms too. An element whose target probability is 0 adds nothing. The mean is over all
    elements.
  autocast: float32

- func: margin_ranking_loss(Tensor input1, Tensor input2, Tensor target, float margin=0.0, int reduction=Mean) -> Tensor
  doc: "`max(0, margin - target * (input1 - input2))`, for targets of 1 and -1. By default the result is the mean."
  autocast: float32
  composite: _reduce_losses((margin - target * (input1 - input2)).clamp_min(0), reduction)

- func: triplet_margin_loss(Tensor anchor, Tensor positive, Tensor negative, float margin=1.0, float p=2, float eps=1e-06, bool swap=False, int reduction=Mean) -> Tensor
  doc: >-
    By how much the anchor falls short of being nearer to positive than to negative by the margin, in
    `pairwise_distance`. With swap, negative's distance is to the nearer of the other two.
  autocast: float32
  composite: |
    check_shape(anchor.dim() == positive.dim() and anchor.dim() == negative.dim(),
                f"the shapes are {anchor.shape}, {positive.shape} and {negative.shape}; they must have as many dimensions")
    near, far = pairwise_distance(anchor, positive, p, eps), pairwise_distance(anchor, negative, p, eps)
    nearest = minimum(far, pairwise_distance(positive, negative, p, eps)) if swap else far
    _reduce_losses((margin + near - nearest).clamp_min(0), reduction)

- func: cosine_embedding_loss(Tensor input1, Tensor input2, Tensor target, float margin=0.0, int reduction=Mean) -> Tensor
  doc: >-
    For each pair of rows, 1 minus their cosine if the target is 1, and the cosine's excess over the
    margin if the target is -1. By default the result is the mean.
  autocast: float32
  composite: |
    check_shape(target.dim() <= 1 and input1.dim() == target.dim() + 1 and input2.dim() == input1.dim(),
                f"the shapes are {input1.shape}, {input2.shape} and {target.shape}; they must be (N, D), (N, D) and (N), or lack N")
    squares = ((input1 * input1).sum([-1]) + 1e-12) * ((input2 * input2).sum([-1]) + 1e-12)
    cosine = (input1 * input2).sum([-1]) / sqrt(squares)
    _reduce_losses(where(target == 1, 1 - cosine, where(target == -1, (cosine - margin).clamp_min(0), 0)), reduction)

- func: _reduce_losses(Tensor losses, int reduction) -> Tensor
  c_name: reduce_losses
  internal: true
  composite: |
    check(reduction in (0, 1, 2), f"reduction is {reduction}; it must be 0 for none, 1 for the mean or 2 for the sum")
    losses if reduction == 0 else losses.mean() if reduction == 1 else losses.sum()

- func: nll_loss_forward(Tensor self, Tensor target, Tensor? weight, int reduction, int ignore_index) -> (Tensor output, Tensor total_weight)
  internal: true
  meta: nll_loss_meta
  dispatch:
    CPU: nll_loss_cpu
    CUDA: nll_loss_cuda
  derivative:
    self: nll_loss_backward(grad, self, target, weight, reduction, ignore_index, total_weight)
    target: none
    total_weight: none

- func: nll_loss_backward(Tensor grad_output, Tensor self, Tensor target, Tensor? weight, int reduction, int ignore_index, Tensor total_weight) -> Tensor
  internal: true
  meta: nll_loss_backward_meta
  dispatch:
    CPU: nll_loss_backward_cpu
    CUDA: nll_loss_backward_cuda
  derivative:
    grad_output: nll_loss(grad, target, weight, reduction, ignore_index)
    self, target, total_weight: none

- func: nll_loss(Tensor self, Tensor target, Tensor? weight=None, int reduction=Mean, int ignore_index=-100) -> Tensor
  doc: >-
    The negative log-likelihood of int64 or uint8 class indices, given log-probabilities of shape
    (C) or (N, C). Targets equal to ignore_index add nothing, and the mean does not count them.
  autogen: nll_loss.out
  autocast: float32
  composite: nll_loss_forward(self, target, weight, reduction, ignore_index).output

- func: nll_loss_nd(Tensor self, Tensor target, Tensor? weight=None, int reduction=Mean, int ignore_index=-100) -> Tensor
  doc: As `nll_loss`, also for log-probabilities of shape (N, C, ...) and a target of shape (N, ...).

- func: cross_entropy_loss(Tensor self, Tensor target, Tensor? weight=None, int reduction=Mean, int ignore_index=-100, float label_smoothing=0.0) -> Tensor
  doc: >-
    The cross entropy of logits of shape (C) or (N, C, ...), against class indices or against
    probabilities of the same shape. Under autocast the result is float32, as with that policy, but
    16-bit logits are not copied for it if the targets are indices.

- stub: cross_entropy(struct dp_cross_entropy_job)
  dispatch:
    CPU: cross_entropy_cpu
    CUDA: cross_entropy_cuda

- func: _cross_entropy_rows(Tensor self, Tensor target, Tensor? weight, int ignore_index, float smoothing) -> (Tensor losses, Tensor statistics)
  doc: Each row's cross entropy, times the weight of its target, in the compute type.
  c_name: cross_entropy_rows
  internal: true
  meta: cross_entropy_rows_meta
  impl: cross_entropy_rows_impl(cross_entropy)
  derivative:
    self: _cross_entropy_rows_backward(grad, self, target, statistics, ignore_index, smoothing)
    target, statistics: none

- func: _cross_entropy_rows_backward(Tensor grad, Tensor self, Tensor target, Tensor statistics, int ignore_index, float smoothing) -> Tensor
  c_name: cross_entropy_rows_backward
  internal: true
  meta: cross_entropy_rows_backward_meta
  impl: cross_entropy_rows_backward_impl(cross_entropy)
  dispatch:
    Autograd: cross_entropy_rows_backward_autograd

# == optimizer: what <libdispatch/optimizer.h> calls ==

- stub: optimizer_step(struct dp_step_job)
  dispatch:
    CPU: optimizer_step_cpu
    CUDA: optimizer_step_cuda

- func: _optimizer_update_(Tensor(a!)[] parameters, Tensor[] grads, Tensor(b!)[] first_moments, Tensor(c!)[] second_moments, Tensor(d!)[] steps, Tensor lr, int algorithm, float weight_decay, float momentum, float dampening, bool nesterov, float beta1, float beta2, float eps) -> ()
  doc: One step of SGD, Adam or AdamW. The moments that the algorithm lacks are not read.
  c_name: optimizer_update_
  internal: true
  impl: optimizer_update_impl(optimizer_step)
  derivative: none

- stub: clip_by_norm(struct dp_clip_job)
  dispatch:
    CPU: clip_by_norm_cpu
    CUDA: clip_by_norm_cuda

- func: _clip_by_norm_(Tensor(a!)[] grads, float max_norm) -> Tensor
  doc: Scales the tensors to a joint norm of at most max_norm, and gives the norm that they had.
  c_name: clip_by_norm_
  internal: true
  impl: clip_by_norm_impl(clip_by_norm)
  derivative: none

# == sparse: COO tensors ==

- func: sparse_coo_tensor.indices_size(Tensor indices, Tensor values, int[] size, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None, bool? is_coalesced=None) -> Tensor
  doc: >-
    A sparse COO tensor, which copies each of values to the coordinates in its column of indices.
    Duplicates are summed. The indices are checked, and with is_coalesced their order is checked
    too.
  c_name: sparse_coo_tensor
  device_check: NoCheck
  dispatch:
    CompositeExplicitAutograd: sparse_coo_tensor

- func: to_sparse(Tensor self, *, Layout? layout=None, int[2]? blocksize=None, int? dense_dim=None) -> Tensor
  doc: The elements that are not zero, coalesced. The last dense_dim dimensions stay dense.
  dispatch:
    CompositeExplicitAutograd: to_sparse

- func: to_dense(Tensor self, ScalarType? dtype=None, *, bool? masked_grad=None) -> Tensor
  doc: >-
    The same elements in a strided tensor. Returns self if self is already strided and has that
    dtype.
  dispatch:
    CompositeExplicitAutograd: to_dense
    SparseCPU, SparseCUDA: to_dense_sparse
  derivative:
    self: grad

- func: coalesce(Tensor(a) self) -> Tensor(a)
  doc: The same sparse tensor, with its entries in row-major order and its duplicates summed.
  dispatch:
    SparseCPU, SparseCUDA: coalesce_sparse
  derivative:
    self: grad

- func: is_coalesced(Tensor self) -> bool
  doc: >-
    Whether a sparse tensor is known to have its entries in row-major order, with no duplicates.
  dispatch:
    SparseCPU, SparseCUDA: is_coalesced_sparse
  derivative: none

- func: indices(Tensor(a) self) -> Tensor(a)
  doc: >-
    The coordinates of a coalesced tensor's entries, with a column for each entry. They are
    read-only.
  dispatch:
    SparseCPU, SparseCUDA: indices_sparse
  derivative: none

- func: values(Tensor(a) self) -> Tensor(a)
  doc: The values of a coalesced tensor's entries. They are read-only.
  dispatch:
    SparseCPU, SparseCUDA: values_sparse

- func: _nnz(Tensor self) -> int
  doc: How many entries a sparse tensor stores, including duplicates and zeros.
  c_name: nnz
  dispatch:
    SparseCPU, SparseCUDA: nnz_sparse
  derivative: none
