# The built-in operators, in namespace `aten`. docs/ops-yaml.md describes the fields.

# Factories

- func: empty.memory_format(int[] size, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None, MemoryFormat? memory_format=None) -> Tensor
  doc: A tensor whose elements are not set. The default is float32 on the CPU.
  c_name: empty
  autogen: empty.out
  dispatch:
    CompositeExplicitAutograd: empty

- func: empty_strided(int[] size, int[] stride, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  doc: As `empty`, with these strides, which count elements and are not negative.
  autogen: empty_strided.out
  dispatch:
    CompositeExplicitAutograd: empty_strided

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
  doc: A tensor of one value. The default dtype is the value's, which is bool, int64 or float32.
  autogen: full.out
  dispatch:
    CompositeExplicitAutograd: full

- func: scalar_tensor(Scalar s, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  doc: A tensor without dimensions. The default dtype is float32, whatever the value's.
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

- func: fill.Scalar(Tensor self, Scalar value) -> Tensor
  doc: What `fill_` would make of a copy of self.
  c_name: fill
  autogen: fill.Scalar_out
  dispatch:
    CompositeExplicitAutograd: filled_copy
  derivative:
    self: zeros_like(grad)

- func: fill_.Scalar(Tensor(a!) self, Scalar value) -> Tensor(a!)
  doc: Sets every element to a value that the dtype can hold.
  c_name: fill_
  dispatch:
    CPU: fill_cpu
    CUDA: fill_cuda
    Meta: fill_meta
  derivative:
    self: zeros_like(grad)

- func: zero(Tensor self) -> Tensor
  doc: What `zero_` would make of a copy of self.
  autogen: zero.out

- func: zero_(Tensor(a!) self) -> Tensor(a!)
  doc: Sets every element to zero.

# Sequences and random numbers

- func: arange(Scalar end, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  doc: The whole numbers from 0 to below end. The default dtype is int64, or float32 if end is a float.
  autogen: arange.out
  dispatch:
    CompositeExplicitAutograd: arange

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

- func: eye(int n, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  doc: The identity matrix with n rows.
  autogen: eye.out
  dispatch:
    CompositeExplicitAutograd: eye

- func: rand(int[] size, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  doc: Uniform numbers from 0 to below 1.
  autogen: rand.out
  dispatch:
    CompositeExplicitAutograd: rand_default

- func: rand.generator(int[] size, *, Generator? generator, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  doc: As `rand`, from a given generator.
  autogen: rand.generator_out
  dispatch:
    CompositeExplicitAutograd: rand_generator

- func: randn(int[] size, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  doc: Normal numbers with mean 0 and deviation 1.
  autogen: randn.out
  dispatch:
    CompositeExplicitAutograd: randn_default

- func: randn.generator(int[] size, *, Generator? generator, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  doc: As `randn`, from a given generator.
  autogen: randn.generator_out
  dispatch:
    CompositeExplicitAutograd: randn_generator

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

- func: uniform_(Tensor(a!) self, float from=0, float to=1, *, Generator? generator=None) -> Tensor(a!)
  doc: >-
    Sets each element to a uniform number that is at least `from` and, even once it is rounded, less
    than `to`. If the dtype has no such value, it is `from`.
  c_keep: from, to
  dispatch:
    CPU: uniform_cpu
    CUDA: uniform_cuda
    Meta: uniform_meta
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
  doc: Sets each element to a normal number.
  c_keep: mean, std
  dispatch:
    CPU: normal_cpu
    CUDA: normal_cuda
    Meta: normal_meta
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

- func: _integers_(Tensor(a!) self, int low, int high, Generator? generator) -> Tensor(a!)
  c_name: integers_
  internal: true
  dispatch:
    CPU: integers_cpu
    CUDA: integers_cuda
    Meta: integers_meta

- func: _bernoulli_mask_(Tensor(a!) self, float p, Generator? generator) -> Tensor(a!)
  c_name: bernoulli_mask_
  internal: true
  dispatch:
    CPU: bernoulli_cpu
    CUDA: bernoulli_cuda
    Meta: bernoulli_meta

- func: _scale_kept(Tensor self, Tensor mask, float scale) -> Tensor
  c_name: scale_kept
  internal: true
  pointwise: self * (scale if mask else 0)
  dtypes: floating
  derivative:
    self: _scale_kept(grad, mask, scale)

- func: native_dropout(Tensor input, float p, bool? train) -> (Tensor, Tensor)
  doc: What `dropout` gives, and a mask of the elements that it kept. It trains unless train is false.
  autogen: native_dropout.out

- func: dropout(Tensor input, float p, bool train) -> Tensor
  doc: >-
    In training, multiplies each element by 0 with probability p, and otherwise by `1 / (1 - p)`.
    Outside it, gives input itself.

- func: dropout_(Tensor(a!) self, float p, bool train) -> Tensor(a!)
  doc: As `dropout`, in place.

# Copies

- func: copy_(Tensor(a!) self, Tensor src, bool non_blocking=False) -> Tensor(a!)
  doc: Copies src, broadcast and converted, from any device. One to or from the CPU waits, unless it is non_blocking and the CPU's side is pinned and contiguous.
  device_check: NoCheck
  dispatch:
    CPU: copy_cpu
    CUDA: copy_cuda
    Meta: copy_meta
  derivative:
    self: zeros_like(grad)
    src: grad

- func: copy(Tensor self, Tensor src, bool non_blocking=False) -> Tensor
  doc: What `copy_` would make of a copy of self.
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
  doc: Self if it is in row-major order, or else a copy that is.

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
  doc: Self if it has the dtype and `copy` is false, or else a copy that has it.

- func: _local_scalar_dense(Tensor self) -> Scalar
  doc: The value of a tensor with one element, exactly, where `dp_item` rounds to a double.
  c_name: local_scalar_dense
  dispatch:
    CompositeExplicitAutograd: local_scalar_dense

- func: cat(Tensor[] tensors, int dim=0) -> Tensor
  doc: Tensors joined along a dimension, in the dtype that holds them all.
  c_keep: dim
  meta: cat_meta
  autogen: cat.out
  dispatch:
    CompositeExplicitAutograd: cat_into
    Autograd: cat_autograd

- func: stack(Tensor[] tensors, int dim=0) -> Tensor
  doc: Tensors of one shape, joined along a new dimension.
  c_keep: dim
  autogen: stack.out

- func: flip(Tensor self, int[] dims) -> Tensor
  doc: A copy with these dimensions in reverse order.
  autogen: flip.out
  dispatch:
    CompositeExplicitAutograd: flip
  derivative:
    self: flip(grad, dims)

- func: repeat(Tensor self, int[] repeats) -> Tensor
  doc: Copies of self, so many along each dimension. Further repeats add dimensions in front.
  autogen: repeat.out

- func: constant_pad_nd(Tensor self, int[] pad, Scalar value=0) -> Tensor
  doc: >-
    A copy with a border. `pad` has the widths before and after each dimension, from the last one
    backward. A negative width cuts.
  autogen: constant_pad_nd.out

# Views

- func: alias(Tensor(a) self) -> Tensor(a)
  doc: A view of all of self.
  dispatch:
    CompositeExplicitAutograd: alias_view
  derivative:
    self: grad

- func: detach(Tensor(a) self) -> Tensor(a)
  doc: The same elements, with no history and no need of gradients.
  dispatch:
    CompositeExplicitAutograd: detach_view
  derivative: none

- func: detach_(Tensor(a!) self) -> Tensor(a!)
  doc: Drops the history of a tensor that is not a view, or makes a leaf an ordinary tensor again.

- func: as_strided(Tensor(a) self, int[] size, int[] stride, int? storage_offset=None) -> Tensor(a)
  doc: Any view that lies within the storage of self. By default it starts where self does.
  dispatch:
    CompositeExplicitAutograd: as_strided_view
  derivative:
    self: _as_strided_backward(grad, self.sizes, self.strides, stride, result.storage_offset - self.storage_offset)

- func: as_strided_(Tensor(a!) self, int[] size, int[] stride, int? storage_offset=None) -> Tensor(a!)
  doc: Makes self that view.

- func: _as_strided_backward(Tensor grad, int[] input_sizes, int[] input_strides, int[] strides, int offset) -> Tensor
  c_name: as_strided_backward
  internal: true

- func: view(Tensor(a) self, int[] size) -> Tensor(a)
  doc: A view with another shape, in which one size may be -1. An error where the strides forbid it.
  dispatch:
    CompositeExplicitAutograd: reshaped_view
  derivative:
    self: reshape(grad, self.sizes)

- func: reshape(Tensor(a) self, int[] shape) -> Tensor(a)
  doc: As `view` where the strides allow, or else a copy.

- func: flatten.using_ints(Tensor(a) self, int start_dim=0, int end_dim=-1) -> Tensor(a)
  doc: As `reshape`, with the dimensions from start_dim through end_dim made one.
  c_name: flatten

- func: t(Tensor(a) self) -> Tensor(a)
  doc: The transpose of a tensor with at most two dimensions.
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
  dispatch:
    CompositeExplicitAutograd: transpose_view
  derivative:
    self: transpose(grad, dim0, dim1)

- func: transpose_(Tensor(a!) self, int dim0, int dim1) -> Tensor(a!)
  doc: Swaps two dimensions of self. No element moves.

- func: permute(Tensor(a) self, int[] dims) -> Tensor(a)
  doc: A view whose dimension `i` is dimension `dims[i]` of self.
  dispatch:
    CompositeExplicitAutograd: permute_view
  derivative:
    self: _unpermute(grad, dims)

- func: _unpermute(Tensor(a) self, int[] dims) -> Tensor(a)
  c_name: unpermute
  internal: true

- func: expand(Tensor(a) self, int[] size, *, bool implicit=False) -> Tensor(a)
  doc: A view that repeats dimensions of size 1, and may add some in front. -1 keeps a size.
  dispatch:
    CompositeExplicitAutograd: expand_view
  derivative:
    self: grad

- func: squeeze.dim(Tensor(a) self, int dim) -> Tensor(a)
  doc: A view without a dimension, if its size is 1.
  dispatch:
    CompositeExplicitAutograd: squeeze_view
  derivative:
    self: reshape(grad, self.sizes)

- func: squeeze_.dim(Tensor(a!) self, int dim) -> Tensor(a!)
  doc: Drops a dimension of self, if its size is 1.

- func: squeeze.dims(Tensor(a) self, int[] dim) -> Tensor(a)
  doc: A view without those of the dimensions whose size is 1.
  dispatch:
    CompositeExplicitAutograd: squeeze_dims_view
  derivative:
    self: reshape(grad, self.sizes)

- func: squeeze_.dims(Tensor(a!) self, int[] dim) -> Tensor(a!)
  doc: Drops those of the dimensions of self whose size is 1.

- func: unsqueeze(Tensor(a) self, int dim) -> Tensor(a)
  doc: A view with a new dimension of size 1.
  dispatch:
    CompositeExplicitAutograd: unsqueeze_view
  derivative:
    self: reshape(grad, self.sizes)

- func: unsqueeze_(Tensor(a!) self, int dim) -> Tensor(a!)
  doc: Gives self a new dimension of size 1.

- func: select.int(Tensor(a) self, int dim, int index) -> Tensor(a)
  doc: A view of one index along a dimension, without that dimension.
  c_name: select
  dispatch:
    CompositeExplicitAutograd: select_view
  derivative:
    self: select_backward(grad, self.sizes, dim, index)

- func: select_backward(Tensor grad_output, int[] input_sizes, int dim, int index) -> Tensor
  internal: true

- func: slice.Tensor(Tensor(a) self, int dim=0, int? start=None, int? end=None, int step=1) -> Tensor(a)
  doc: A view of `start:end:step` along a dimension. Bounds count from the end if negative, and are clamped.
  c_keep: dim, start, end
  dispatch:
    CompositeExplicitAutograd: slice_view
  derivative:
    self: _slice_backward(grad, self.sizes, dim, start, end, step)

- func: _slice_backward(Tensor grad, int[] sizes, int dim, int? start, int? end, int step) -> Tensor
  c_name: slice_backward
  internal: true

- func: narrow(Tensor(a) self, int dim, int start, int length) -> Tensor(a)
  doc: A view of `length` indices from `start`, all of which must exist.

- func: split.Tensor(Tensor(a -> *) self, int split_size, int dim=0) -> Tensor(a)[]
  doc: Views of `split_size` indices each along a dimension. The last may have fewer.
  c_keep: dim

- func: split_with_sizes(Tensor(a -> *) self, int[] split_sizes, int dim=0) -> Tensor(a)[]
  doc: Views of these lengths along a dimension, which they must cover.
  c_keep: dim
  dispatch:
    CompositeExplicitAutograd: split_views
    Autograd: split_with_sizes_autograd

- func: diagonal(Tensor(a) self, int offset=0, int dim1=0, int dim2=1) -> Tensor(a)
  doc: A view in which a diagonal, last, takes the place of two dimensions. A positive offset is above the main one.
  dispatch:
    CompositeExplicitAutograd: diagonal_view
  derivative:
    self: diagonal_backward(grad, self.sizes, offset, dim1, dim2)

- func: diagonal_backward(Tensor grad_output, int[] input_sizes, int offset, int dim1, int dim2) -> Tensor
  internal: true

# Pointwise arithmetic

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

- func: sub.Scalar(Tensor self, Scalar other, Scalar alpha=1) -> Tensor
  doc: "`self - alpha * other`, for a number."
  pointwise: self - alpha * other
  coefficients: alpha
  dtypes: numeric
  autogen: sub_.Scalar, sub.Scalar_out

- func: mul.Tensor(Tensor self, Tensor other) -> Tensor
  doc: The product of matching elements.
  pointwise: self * other
  autogen: mul_.Tensor, mul.out
  dispatch:
    SparseCPU, SparseCUDA: mul_sparse

- func: mul.Scalar(Tensor self, Scalar other) -> Tensor
  doc: Each element times a number.
  pointwise: self * other
  autogen: mul_.Scalar, mul.Scalar_out
  dispatch:
    SparseCPU, SparseCUDA: mul_scalar_sparse

- func: div.Tensor(Tensor self, Tensor other) -> Tensor
  doc: The quotient of matching elements. Integers give float32.
  pointwise: self / other
  autogen: div_.Tensor, div.out

- func: div.Scalar(Tensor self, Scalar other) -> Tensor
  doc: Each element over a number. Integers give float32.
  pointwise: self / other
  autogen: div_.Scalar, div.Scalar_out

- func: div.Tensor_mode(Tensor self, Tensor other, *, str? rounding_mode) -> Tensor
  doc: The quotient, rounded by "floor" or "trunc" and so of the operands' dtype; with NULL, as `div`.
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

- func: remainder.Tensor(Tensor self, Tensor other) -> Tensor
  doc: What is left after a division that rounds down. It has the sign of other.
  pointwise: self % other
  check: division_check
  autogen: remainder_.Tensor, remainder.Tensor_out

- func: fmod.Tensor(Tensor self, Tensor other) -> Tensor
  doc: What is left after a division that rounds toward zero. It has the sign of self.
  pointwise: math.fmod(self, other)
  check: division_check
  autogen: fmod_.Tensor, fmod.Tensor_out

- func: pow.Tensor_Tensor(Tensor self, Tensor exponent) -> Tensor
  doc: Each element to the power of the matching one. Among integers, a fraction gives 0.
  c_name: pow
  pointwise:
    floating: self ** exponent
    integer: self ** exponent
  check: pow_check
  autogen: pow_.Tensor, pow.Tensor_Tensor_out
  autocast: {CUDA: float32}

- func: pow.Tensor_Scalar(Tensor self, Scalar exponent) -> Tensor
  doc: Each element to one power, which for integers is not negative.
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
      0 if exponent == 0 else grad * (exponent * (
      self if exponent == 2 else rsqrt(self) if exponent == 0.5 else self ** (exponent - 1)))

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
  doc: The point at `weight` on the way from self to end, measured from the nearer of them.
  pointwise: self + weight * (end - self) if abs(weight) < 0.5 else end - (end - self) * (1 - weight)
  coefficients: weight
  dtypes: floating
  check: lerp_check
  autogen: lerp_.Scalar, lerp.Scalar_out
  derivative:
    self: grad * (1 - weight)
    end: grad * weight

- func: maximum(Tensor self, Tensor other) -> Tensor
  doc: The greater of matching elements, or NaN if either is. Equal ones share the gradient.
  pointwise: self if self > other or isnan(self) else other
  autogen: maximum.out
  derivative:
    self: 0 if self < other else grad / 2 if self == other else grad
    other: 0 if self > other else grad / 2 if self == other else grad

- func: minimum(Tensor self, Tensor other) -> Tensor
  doc: The lesser of matching elements, or NaN if either is. Equal ones share the gradient.
  pointwise: self if self < other or isnan(self) else other
  autogen: minimum.out
  derivative:
    self: 0 if self > other else grad / 2 if self == other else grad
    other: 0 if self < other else grad / 2 if self == other else grad

- func: clamp(Tensor self, Scalar? min=None, Scalar? max=None) -> Tensor
  doc: Each element raised to min and then lowered to max. One of them may be absent. NaN stays NaN.
  c_keep: min, max
  pointwise: >-
    (self if min is None else maximum(self, min)) if max is None else
    minimum(self if min is None else maximum(self, min), max)
  check: clamp_check
  autogen: clamp_, clamp.out
  derivative:
    self: grad if (min is None or self > min) and (max is None or self < max) else 0

- func: abs(Tensor self) -> Tensor
  doc: The magnitude. The least integer is its own.
  pointwise: math.abs(self)
  dtypes: numeric
  autogen: abs_, abs.out

- func: sign(Tensor self) -> Tensor
  doc: 1, 0 or -1. NaN gives 0.
  pointwise: (self > 0) - (self < 0)
  autogen: sign_, sign.out

- func: neg(Tensor self) -> Tensor
  doc: The opposite of each element.
  pointwise: -self
  dtypes: numeric
  autogen: neg_, neg.out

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

- func: masked_fill.Scalar(Tensor self, Tensor mask, Scalar value) -> Tensor
  doc: A value where the mask holds, and self elsewhere.
  c_name: masked_fill
  pointwise: value if mask else self
  coefficients: value
  check: masked_fill_check
  autogen: masked_fill_.Scalar, masked_fill.Scalar_out

# Pointwise functions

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

- func: exp(Tensor self) -> Tensor
  doc: The exponential.
  pointwise: math.exp(self)
  autogen: exp_, exp.out
  autocast: {CUDA: float32}
  derivative:
    self: grad * result

- func: expm1(Tensor self) -> Tensor
  doc: One less than the exponential, accurate near 0.
  pointwise: math.expm1(self)
  autogen: expm1_, expm1.out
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
  doc: The logarithm of one more than each element, accurate near 0.
  pointwise: math.log1p(self)
  autogen: log1p_, log1p.out
  autocast: {CUDA: float32}
  derivative:
    self: grad / (self + 1)

- func: log2(Tensor self) -> Tensor
  doc: The logarithm to base 2.
  pointwise: math.log2(self)
  autogen: log2_, log2.out
  autocast: {CUDA: float32}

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

- func: atan2(Tensor self, Tensor other) -> Tensor
  doc: The angle of the point (other, self), from -pi to pi.
  pointwise: math.atan2(self, other)
  autogen: atan2_, atan2.out
  autocast: {CUDA: widest}
  derivative:
    self: grad * other * (0 if self * self + other * other == 0 else 1 / (self * self + other * other))
    other: grad * -self * (0 if self * self + other * other == 0 else 1 / (self * self + other * other))

- func: tanh(Tensor self) -> Tensor
  doc: The hyperbolic tangent.
  pointwise: math.tanh(self)
  autogen: tanh_, tanh.out
  derivative:
    self: grad * (1 - result * result)

- func: erf(Tensor self) -> Tensor
  doc: The error function.
  pointwise: math.erf(self)
  autogen: erf_, erf.out

- func: erfc(Tensor self) -> Tensor
  doc: One less the error function, accurate where that is near 1.
  pointwise: math.erfc(self)
  autogen: erfc_, erfc.out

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
  doc: Rounds to the nearest integer, and halves to the even one.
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

- func: sigmoid(Tensor self) -> Tensor
  doc: The logistic function.
  pointwise: 1 / (1 + exp(-self))
  autogen: sigmoid_, sigmoid.out
  derivative:
    self: grad * (1 - result) * result

- func: relu(Tensor self) -> Tensor
  doc: Zero for negative elements. NaN stays NaN.
  pointwise: 0 if self < 0 else self
  dtypes: numeric
  autogen: relu_, relu.out
  derivative:
    self: 0 if result <= 0 else grad

- func: leaky_relu(Tensor self, Scalar negative_slope=0.01) -> Tensor
  doc: As `relu`, with a slope below zero.
  pointwise: self if self > 0 else self * negative_slope
  dtypes: floating
  autogen: leaky_relu_, leaky_relu.out

- func: silu(Tensor self) -> Tensor
  doc: Each element times its sigmoid.
  pointwise: self / (1 + exp(-self))
  dtypes: floating
  autogen: silu_, silu.out
  derivative:
    self: grad * sigmoid(self) * (1 + self * (1 - sigmoid(self)))

- func: gelu(Tensor self, *, str approximate='none') -> Tensor
  doc: Each element times the normal distribution's mass below it; with "tanh", as GPT-2 estimates that.
  pointwise: >-
    self * sigmoid(1.5957691216057308 * (self + 0.044715 * self ** 3)) if approximate == "tanh"
    else 0.5 * self * (1 + erf(self * 0.7071067811865476))
  dtypes: floating
  autogen: gelu_, gelu.out
  derivative:  # with sigmoid(-u) where 1 - sigmoid(u) would cancel
    self: >-
      grad * sigmoid(1.5957691216057308 * (self + 0.044715 * self ** 3)) * (
        1 + self * 1.5957691216057308 * (1 + 0.134145 * self ** 2)
          * sigmoid(-(1.5957691216057308 * (self + 0.044715 * self ** 3))))
      if approximate == "tanh" else
      grad * (0.5 * (1 + erf(self * 0.7071067811865476)) + self * exp(-0.5 * self ** 2) * 0.3989422804014327)

- func: softplus(Tensor self, Scalar beta=1, Scalar threshold=20) -> Tensor
  doc: A smooth relu, which is linear past the threshold.
  pointwise: self if self * beta > threshold else log1p(exp(self * beta)) / beta
  dtypes: floating
  autogen: softplus.out
  autocast: {CUDA: float32}
  derivative:  # the sigmoid, by the exp that a caller's gradient needs anyway; past 40 it is 1
    self: >-
      grad if self * beta > threshold or self * beta > 40
      else grad * (exp(self * beta) / (1 + exp(self * beta)))

- func: mish(Tensor self) -> Tensor
  doc: Each element times the tanh of its softplus.
  pointwise: self * tanh(softplus(self))
  dtypes: floating
  autogen: mish_, mish.out

# Comparisons and logic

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

- func: ne.Scalar(Tensor self, Scalar other) -> Tensor
  doc: Whether each element differs from a number.
  pointwise: self != other
  autogen: ne_.Scalar, ne.Scalar_out

- func: lt.Tensor(Tensor self, Tensor other) -> Tensor
  doc: Whether each element is less than the matching one.
  pointwise: self < other
  autogen: lt_.Tensor, lt.Tensor_out

- func: lt.Scalar(Tensor self, Scalar other) -> Tensor
  doc: Whether each element is less than a number.
  pointwise: self < other
  autogen: lt_.Scalar, lt.Scalar_out

- func: le.Tensor(Tensor self, Tensor other) -> Tensor
  doc: Whether each element is at most the matching one.
  pointwise: self <= other
  autogen: le_.Tensor, le.Tensor_out

- func: le.Scalar(Tensor self, Scalar other) -> Tensor
  doc: Whether each element is at most a number.
  pointwise: self <= other
  autogen: le_.Scalar, le.Scalar_out

- func: gt.Tensor(Tensor self, Tensor other) -> Tensor
  doc: Whether each element is greater than the matching one.
  pointwise: self > other
  autogen: gt_.Tensor, gt.Tensor_out

- func: gt.Scalar(Tensor self, Scalar other) -> Tensor
  doc: Whether each element is greater than a number.
  pointwise: self > other
  autogen: gt_.Scalar, gt.Scalar_out

- func: ge.Tensor(Tensor self, Tensor other) -> Tensor
  doc: Whether each element is at least the matching one.
  pointwise: self >= other
  autogen: ge_.Tensor, ge.Tensor_out

- func: ge.Scalar(Tensor self, Scalar other) -> Tensor
  doc: Whether each element is at least a number.
  pointwise: self >= other
  autogen: ge_.Scalar, ge.Scalar_out

- func: isnan(Tensor self) -> Tensor
  doc: Whether each element is NaN.
  pointwise: self != self
  autogen: isnan.out

- func: isinf(Tensor self) -> Tensor
  doc: Whether each element is infinite.
  pointwise: abs(self) == math.inf
  autogen: isinf.out

- func: logical_and(Tensor self, Tensor other) -> Tensor
  doc: Whether neither of matching elements is 0.
  pointwise: self != 0 and other != 0
  autogen: logical_and_, logical_and.out

- func: logical_or(Tensor self, Tensor other) -> Tensor
  doc: Whether either of matching elements is other than 0.
  pointwise: self != 0 or other != 0
  autogen: logical_or_, logical_or.out

- func: logical_not(Tensor self) -> Tensor
  doc: Whether each element is 0.
  pointwise: self == 0
  autogen: logical_not_, logical_not.out

- func: bitwise_and.Tensor(Tensor self, Tensor other) -> Tensor
  doc: The bits that are set in both of matching integers or bools.
  pointwise:
    integer: self & other
  autogen: bitwise_and_.Tensor, bitwise_and.Tensor_out

- func: bitwise_or.Tensor(Tensor self, Tensor other) -> Tensor
  doc: The bits that are set in either of matching integers or bools.
  pointwise:
    integer: self | other
  autogen: bitwise_or_.Tensor, bitwise_or.Tensor_out

- func: bitwise_xor.Tensor(Tensor self, Tensor other) -> Tensor
  doc: The bits that are set in just one of matching integers or bools.
  pointwise:
    integer: self ^ other
  autogen: bitwise_xor_.Tensor, bitwise_xor.Tensor_out

- func: bitwise_not(Tensor self) -> Tensor
  doc: Each integer or bool with its bits flipped.
  autogen: bitwise_not_, bitwise_not.out

# Reductions and scans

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
  autogen: sum.IntList_out
  autocast: {CUDA: float32_result}
  dispatch:
    CPU: sum_cpu
    CUDA: sum_cuda
  derivative:
    self: _unreduce(grad, self.sizes, dim, keepdim)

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
  autogen: mean.out
  dispatch:
    CPU: mean_cpu
    CUDA: mean_cuda
  derivative:
    self: _unreduce(grad / (self.numel / grad.numel), self.sizes, dim, keepdim)

- func: prod(Tensor self, *, ScalarType? dtype=None) -> Tensor
  doc: The product of all elements. Integers and bools give int64 by default.
  meta: prod_meta
  autogen: prod.out
  autocast: float32_result
  dispatch:
    CPU: prod_cpu
    CUDA: prod_cuda
  derivative:
    self: reshape(_prod_backward(grad, reshape(self, [-1]), 0), self.sizes)

- func: prod.dim_int(Tensor self, int dim, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor
  doc: The product along a dimension.
  c_name: prod_dim
  meta: prod_dim_meta
  autogen: prod.int_out
  autocast: float32_result
  dispatch:
    CPU: prod_dim_cpu
    CUDA: prod_dim_cuda
  derivative:
    self: _prod_backward(grad, self, dim)

- func: var.correction(Tensor self, int[1]? dim=None, *, Scalar? correction=None, bool keepdim=False) -> Tensor
  doc: >
    The variance over some dimensions; over all if `dim` is absent or empty. It divides by the number
    of elements less `correction`, which is 1 if absent.
  c_name: var
  meta: var_meta
  autogen: var.correction_out
  dispatch:
    CPU: var_cpu
    CUDA: var_cuda
  derivative:
    self: _var_backward(grad, self, dim, correction, keepdim)

- func: logsumexp(Tensor self, int[1] dim, bool keepdim=False) -> Tensor
  doc: >
    `log(sum(exp(self), dim))`, without overflow; over all dimensions if `dim` is empty. Integers and
    bools give float32.
  meta: logsumexp_meta
  autogen: logsumexp.out
  autocast: {CUDA: float32}
  dispatch:
    CPU: logsumexp_cpu
    CUDA: logsumexp_cuda
  derivative:
    self: >
      _unreduce(grad, self.sizes, dim, keepdim)
      * exp(self - _unreduce(result, self.sizes, dim, keepdim))

- func: max(Tensor self) -> Tensor
  doc: The greatest element, or NaN if there is one. Elements that tie share the gradient.
  meta: extremum_meta
  autogen: max.unary_out
  dispatch:
    CPU: max_cpu
    CUDA: max_cuda
  derivative:
    self: _share_evenly(grad, self == result or isnan(self), None, False)

- func: amax(Tensor self, int[1] dim=[], bool keepdim=False) -> Tensor
  doc: >
    The maximum over some dimensions; over all if `dim` is empty. NaN wins, and elements that tie
    share the gradient.
  c_keep: dim
  meta: extrema_meta
  autogen: amax.out
  dispatch:
    CPU: amax_cpu
    CUDA: amax_cuda
  derivative:
    self: _share_evenly(grad, self == _unreduce(result, self.sizes, dim, keepdim), dim, keepdim)

- func: max.dim(Tensor self, int dim, bool keepdim=False) -> (Tensor values, Tensor indices)
  doc: The first NaN along a dimension, or else the first maximum, and its index. It alone gets the gradient.
  meta: indexed_extrema_meta
  dispatch:
    CPU: max_dim_cpu
    CUDA: max_dim_cuda
  derivative:
    self: _unselect(grad, indices, self.sizes, dim)
    indices: none

- func: max.dim_max(Tensor self, int dim, bool keepdim=False, *, Tensor(a!) max, Tensor(b!) max_values) -> (Tensor(a!) values, Tensor(b!) indices)
  doc: The out form of `max.dim`. The indices go to `max_values`.
  c_name: max_dim_out
  dispatch:
    CompositeExplicitAutograd: max_dim_out

- func: argmax(Tensor self, int? dim=None, bool keepdim=False) -> Tensor
  doc: The index of the first NaN, or else of the first maximum; in row-major order if `dim` is absent.
  meta: extremum_index_meta
  autogen: argmax.out
  dispatch:
    CPU: argmax_cpu
    CUDA: argmax_cuda
  derivative: none

- func: min(Tensor self) -> Tensor
  doc: The least element, or NaN if there is one. Elements that tie share the gradient.
  meta: extremum_meta
  autogen: min.unary_out
  dispatch:
    CPU: min_cpu
    CUDA: min_cuda
  derivative:
    self: _share_evenly(grad, self == result or isnan(self), None, False)

- func: amin(Tensor self, int[1] dim=[], bool keepdim=False) -> Tensor
  doc: >
    The minimum over some dimensions; over all if `dim` is empty. NaN wins, and elements that tie
    share the gradient.
  c_keep: dim
  meta: extrema_meta
  autogen: amin.out
  dispatch:
    CPU: amin_cpu
    CUDA: amin_cuda
  derivative:
    self: _share_evenly(grad, self == _unreduce(result, self.sizes, dim, keepdim), dim, keepdim)

- func: min.dim(Tensor self, int dim, bool keepdim=False) -> (Tensor values, Tensor indices)
  doc: The first NaN along a dimension, or else the first minimum, and its index. It alone gets the gradient.
  meta: indexed_extrema_meta
  dispatch:
    CPU: min_dim_cpu
    CUDA: min_dim_cuda
  derivative:
    self: _unselect(grad, indices, self.sizes, dim)
    indices: none

- func: min.dim_min(Tensor self, int dim, bool keepdim=False, *, Tensor(a!) min, Tensor(b!) min_indices) -> (Tensor(a!) values, Tensor(b!) indices)
  doc: The out form of `min.dim`. The indices go to `min_indices`.
  c_name: min_dim_out
  dispatch:
    CompositeExplicitAutograd: min_dim_out

- func: argmin(Tensor self, int? dim=None, bool keepdim=False) -> Tensor
  doc: The index of the first NaN, or else of the first minimum; in row-major order if `dim` is absent.
  meta: extremum_index_meta
  autogen: argmin.out
  dispatch:
    CPU: argmin_cpu
    CUDA: argmin_cuda
  derivative: none

- func: any(Tensor self) -> Tensor
  doc: Whether some element is other than 0. The result is bool, but uint8 for uint8.
  meta: truth_meta
  autogen: any.all_out
  dispatch:
    CPU: any_cpu
    CUDA: any_cuda
  derivative: none

- func: any.dim(Tensor self, int dim, bool keepdim=False) -> Tensor
  doc: Whether some element along a dimension is other than 0. The result is bool, but uint8 for uint8.
  meta: truth_dim_meta
  autogen: any.out
  dispatch:
    CPU: any_dim_cpu
    CUDA: any_dim_cuda
  derivative: none

- func: all(Tensor self) -> Tensor
  doc: Whether every element is other than 0. The result is bool, but uint8 for uint8.
  meta: truth_meta
  autogen: all.all_out
  dispatch:
    CPU: all_cpu
    CUDA: all_cuda
  derivative: none

- func: all.dim(Tensor self, int dim, bool keepdim=False) -> Tensor
  doc: Whether every element along a dimension is other than 0. The result is bool, but uint8 for uint8.
  meta: truth_dim_meta
  autogen: all.out
  dispatch:
    CPU: all_dim_cpu
    CUDA: all_dim_cuda
  derivative: none

- func: cumsum(Tensor self, int dim, *, ScalarType? dtype=None) -> Tensor
  doc: The running sum along a dimension. Integers and bools give int64 by default.
  meta: cumsum_meta
  autogen: cumsum.out
  autocast: {CUDA: float32_result}
  dispatch:
    CPU: cumsum_cpu
    CUDA: cumsum_cuda
  derivative:
    self: flip(cumsum(flip(grad, [dim]), dim, dtype=self.dtype), [dim])

- func: cumsum_(Tensor(a!) self, int dim, *, ScalarType? dtype=None) -> Tensor(a!)
  doc: The running sum along a dimension, in the dtype of `self`, which `dtype` may only repeat.
  autocast: none

- func: sort(Tensor self, int dim=-1, bool descending=False) -> (Tensor values, Tensor indices)
  doc: >
    The elements in order along a dimension, and their indices. NaN counts as the greatest, and equal
    elements keep their order.
  meta: sort_meta
  autogen: sort.values
  dispatch:
    CPU: sort_cpu
    CUDA: sort_cuda
  derivative:
    self: _unselect(grad, indices, self.sizes, dim)
    indices: none

- func: topk(Tensor self, int k, int dim=-1, bool largest=True, bool sorted=True) -> (Tensor values, Tensor indices)
  doc: The first `k` of what `sort` gives, descending if `largest`. They are in order whatever `sorted` is.
  meta: topk_meta
  autogen: topk.values
  dispatch:
    CPU: topk_cpu
    CUDA: topk_cuda
  derivative:
    self: _unselect(grad, indices, self.sizes, dim)
    indices: none

- func: _unreduce(Tensor self, int[] sizes, int[]? dim, bool keepdim) -> Tensor
  doc: Expands the result of a reduction back over the dimensions that it reduced.
  c_name: unreduce
  internal: true

- func: _unselect(Tensor self, Tensor indices, int[] sizes, int dim) -> Tensor
  doc: Puts values that were picked along a dimension back in their places, among zeros.
  c_name: unselect
  internal: true

- func: _share_evenly(Tensor self, Tensor mask, int[]? dim, bool keepdim) -> Tensor
  doc: Divides each result of a reduction among those of its elements that `mask` marks.
  c_name: share_evenly
  internal: true

- func: _prod_backward(Tensor grad, Tensor self, int dim) -> Tensor
  doc: For each element, `grad` times the product of the others along a dimension.
  c_name: prod_backward
  internal: true

- func: _var_backward(Tensor grad, Tensor self, int[]? dim, Scalar? correction, bool keepdim) -> Tensor
  doc: The gradient of `var`.
  c_name: var_backward
  internal: true

# Indexing

- func: gather(Tensor self, int dim, Tensor index, *, bool sparse_grad=False) -> Tensor
  doc: >-
    For each element of index, the element of self at the same position, but at that index along
    dim. Here and below, indices are int64 or int32, and a negative one is an error.
  meta: gather_meta
  autogen: gather.out
  dispatch:
    CPU: gather_cpu
    CUDA: gather_cuda
  derivative:
    self: _gather_backward(grad, self.sizes, dim, index, sparse_grad)
    index: none

- func: _gather_backward(Tensor grad, int[] sizes, int dim, Tensor index, bool sparse_grad) -> Tensor
  c_name: gather_backward
  internal: true

- func: index_select(Tensor self, int dim, Tensor index) -> Tensor
  doc: The slices along a dimension that a vector of indices names, in its order.
  meta: index_select_meta
  autogen: index_select.out
  dispatch:
    CPU: index_select_cpu
    CUDA: index_select_cuda
  derivative:
    self: index_select_backward(grad, self.sizes, dim, index)
    index: none

- func: index_select_backward(Tensor grad, int[] self_sizes, int dim, Tensor index) -> Tensor
  internal: true

- func: embedding(Tensor weight, Tensor indices, int padding_idx=-1, bool scale_grad_by_freq=False, bool sparse=False) -> Tensor
  doc: A row of weight for each of the indices. The other arguments affect only the gradient.
  meta: embedding_meta
  autogen: embedding.out
  dispatch:
    CPU: embedding_cpu
    CUDA: embedding_cuda
  derivative:
    weight: embedding_backward(grad, indices, weight.sizes[0], padding_idx, scale_grad_by_freq, sparse)
    indices: none

- func: embedding_backward(Tensor grad, Tensor indices, int num_weights, int padding_idx, bool scale_grad_by_freq, bool sparse) -> Tensor
  internal: true

- func: embedding_dense_backward(Tensor grad_output, Tensor indices, int num_weights, int padding_idx, bool scale_grad_by_freq) -> Tensor
  doc: >-
    The gradient of `embedding`. Each row is the sum of those of grad_output that have its index, or
    with scale_grad_by_freq their mean. The row padding_idx is zero.
  autogen: embedding_dense_backward.out

- func: scatter.src(Tensor self, int dim, Tensor index, Tensor src) -> Tensor
  doc: >-
    Self, with elements of src at the positions that `gather` would read. Of several for one
    position, the last stays on the CPU, and any on CUDA.
  c_name: scatter
  autogen: scatter.src_out

- func: scatter_.src(Tensor(a!) self, int dim, Tensor index, Tensor src) -> Tensor(a!)
  doc: As `scatter`, in place.
  c_name: scatter_
  dispatch:
    CPU: scatter_cpu
    CUDA: scatter_cuda
    Meta: scatter_meta
  derivative:
    self: scatter(grad, dim, index, zeros_like(index, dtype=grad.dtype))
    src: _scatter_backward(grad, src.sizes, dim, index)
    index: none

- func: scatter_add(Tensor self, int dim, Tensor index, Tensor src) -> Tensor
  doc: As `scatter`, but adds. The 16-bit floats are summed in float32, and rounded once.
  autogen: scatter_add.out
  autocast: {CUDA: widest}

- func: scatter_add_(Tensor(a!) self, int dim, Tensor index, Tensor src) -> Tensor(a!)
  doc: As `scatter_add`, in place.
  dispatch:
    CPU: scatter_add_cpu
    CUDA: scatter_add_cuda
    Meta: scatter_add_meta
  derivative:
    self: grad
    src: _scatter_backward(grad, src.sizes, dim, index)
    index: none

- func: _scatter_backward(Tensor grad, int[] sizes, int dim, Tensor index) -> Tensor
  c_name: scatter_backward
  internal: true

- func: index_add(Tensor self, int dim, Tensor index, Tensor source, *, Scalar alpha=1) -> Tensor
  doc: >-
    Self, with `alpha` times each slice of source added to the slice that its index names. Sums are
    as in `scatter_add`. With alpha 0, source is not read.
  autogen: index_add.out

- func: index_add_(Tensor(a!) self, int dim, Tensor index, Tensor source, *, Scalar alpha=1) -> Tensor(a!)
  doc: As `index_add`, in place.
  dispatch:
    CPU: index_add_cpu
    CUDA: index_add_cuda
    Meta: index_add_meta
  derivative:
    self: grad
    source: index_select(grad, dim, index) * alpha
    index: none

- func: tril(Tensor self, int diagonal=0) -> Tensor
  doc: Each matrix with zeros above a diagonal. The main one is 0, and those above it are positive.
  autogen: tril.out

- func: tril_(Tensor(a!) self, int diagonal=0) -> Tensor(a!)
  doc: As `tril`, in place.
  dispatch:
    CPU: tril_cpu
    CUDA: tril_cuda
    Meta: tril_meta
  derivative:
    self: tril(grad, diagonal)

- func: triu(Tensor self, int diagonal=0) -> Tensor
  doc: As `tril`, with zeros below the diagonal.
  autogen: triu.out

- func: triu_(Tensor(a!) self, int diagonal=0) -> Tensor(a!)
  doc: As `triu`, in place.
  dispatch:
    CPU: triu_cpu
    CUDA: triu_cuda
    Meta: triu_meta
  derivative:
    self: triu(grad, diagonal)

- func: nonzero(Tensor self) -> Tensor
  doc: >-
    A row of indices for each element that is not zero, in row-major order. It waits for the device,
    to learn how many there are.
  autogen: nonzero.out
  dispatch:
    CPU: nonzero_cpu
    CUDA: nonzero_cuda
    Meta: nonzero_meta
  derivative: none

# Matrix products

- func: mm(Tensor self, Tensor mat2) -> Tensor
  doc: The product of two matrices of one dtype.
  meta: mm_meta
  autogen: mm.out
  autocast: lower
  dispatch:
    CPU: mm_cpu
    CUDA: mm_cuda
    SparseCPU: mm_sparse_dense_cpu
    SparseCUDA: mm_sparse_dense_cuda
  derivative:
    self: mm(grad, t(mat2))
    mat2: _mm_laid_out(t(self), grad, mat2.strides)

- func: addmm(Tensor self, Tensor mat1, Tensor mat2, *, Scalar beta=1, Scalar alpha=1) -> Tensor
  doc: "`beta * self + alpha * (mat1 @ mat2)`. A term whose factor is 0 is not read."
  meta: addmm_meta
  autogen: addmm_, addmm.out
  autocast: lower
  dispatch:
    CPU: addmm_cpu
    CUDA: addmm_cuda
    SparseCPU: addmm_sparse_dense_cpu
    SparseCUDA: addmm_sparse_dense_cuda
  derivative:
    self: grad * beta
    mat1: mm(grad, t(mat2)) * alpha
    mat2: _mm_laid_out(t(mat1), grad, mat2.strides) * alpha

- func: _mm_laid_out(Tensor self, Tensor mat2, int[] strides) -> Tensor
  doc: As `mm`, column-major if `strides` are, so that a transposed weight's gradient needs no copy.
  c_name: mm_laid_out
  internal: true

- func: bmm(Tensor self, Tensor mat2) -> Tensor
  doc: The products of matching matrices in two batches of one size.
  meta: bmm_meta
  autogen: bmm.out
  autocast: lower
  dispatch:
    CPU: bmm_cpu
    CUDA: bmm_cuda
  derivative:
    self: bmm(grad, transpose(mat2, 1, 2))
    mat2: bmm(transpose(self, 1, 2), grad)

- func: baddbmm(Tensor self, Tensor batch1, Tensor batch2, *, Scalar beta=1, Scalar alpha=1) -> Tensor
  doc: "`beta * self + alpha * bmm(batch1, batch2)`. A term whose factor is 0 is not read."
  meta: baddbmm_meta
  autogen: baddbmm_, baddbmm.out
  autocast: lower
  dispatch:
    CPU: baddbmm_cpu
    CUDA: baddbmm_cuda
  derivative:
    self: grad * beta
    batch1: bmm(grad, transpose(batch2, 1, 2)) * alpha
    batch2: bmm(transpose(batch1, 1, 2), grad) * alpha

- func: _wide_bmm(Tensor self, Tensor mat2, float alpha) -> Tensor
  doc: "`alpha * bmm(self, mat2)`, left in float32 if they are 16-bit floats."
  c_name: wide_bmm
  internal: true
  meta: wide_bmm_meta
  dispatch:
    CPU: wide_bmm_cpu
    CUDA: wide_bmm_cuda
  derivative:
    self: _wide_bmm(grad, transpose(to(mat2, grad.dtype), 1, 2), alpha)
    mat2: _wide_bmm(transpose(to(self, grad.dtype), 1, 2), grad, alpha)

- func: mv(Tensor self, Tensor vec) -> Tensor
  doc: The product of a matrix and a vector.
  autogen: mv.out
  autocast: {CUDA: lower}

- func: dot(Tensor self, Tensor tensor) -> Tensor
  doc: The inner product of two vectors.
  autogen: dot.out
  autocast: {CUDA: widest}

- func: matmul(Tensor self, Tensor other) -> Tensor
  doc: >-
    The matrix product over the last two dimensions; those before them broadcast. A vector counts
    as a row on the left and a column on the right, and the result lacks that dimension.
  autogen: matmul.out
  autocast: lower

- func: linear(Tensor input, Tensor weight, Tensor? bias=None) -> Tensor
  doc: "`input @ weight.T + bias`, over the last dimension of input."
  c_keep: bias
  autogen: linear.out
  autocast: lower

# Neural networks

- func: _softmax(Tensor self, int dim, bool half_to_float) -> Tensor
  doc: The kernel behind `softmax`. With half_to_float, float16 gives float32.
  c_name: softmax_kernel
  meta: softmax_meta
  autogen: _softmax.out
  dispatch:
    CPU: softmax_cpu
    CUDA: softmax_cuda
  derivative:
    self: _softmax_backward_data(grad, result, dim, self.dtype)

- func: _softmax_backward_data(Tensor grad_output, Tensor output, int dim, ScalarType input_dtype) -> Tensor
  c_name: softmax_backward
  internal: true
  meta: softmax_backward_meta
  dispatch:
    CPU: softmax_backward_cpu
    CUDA: softmax_backward_cuda
  derivative:
    grad_output: output * (grad - sum(grad * output, [dim], True))
    output: >-
      grad * (grad_output - sum(grad_output * output, [dim], True))
      - grad_output * sum(grad * output, [dim], True)

- func: softmax.int(Tensor self, int dim, ScalarType? dtype=None) -> Tensor
  doc: "`exp(self) / sum(exp(self))` along a dimension, without overflow."
  c_name: softmax
  autogen: softmax.int_out
  autocast: {CUDA: float32_result}

- func: _log_softmax(Tensor self, int dim, bool half_to_float) -> Tensor
  doc: The kernel behind `log_softmax`. With half_to_float, float16 gives float32.
  c_name: log_softmax_kernel
  meta: softmax_meta
  autogen: _log_softmax.out
  dispatch:
    CPU: log_softmax_cpu
    CUDA: log_softmax_cuda
  derivative:
    self: _log_softmax_backward_data(grad, result, dim, self.dtype)

- func: _log_softmax_backward_data(Tensor grad_output, Tensor output, int dim, ScalarType input_dtype) -> Tensor
  c_name: log_softmax_backward
  internal: true
  meta: softmax_backward_meta
  dispatch:
    CPU: log_softmax_backward_cpu
    CUDA: log_softmax_backward_cuda
  derivative:
    grad_output: grad - sum(grad * exp(output), [dim], True)
    output: -(grad * exp(output)) * sum(grad_output, [dim], True)

- func: log_softmax.int(Tensor self, int dim, ScalarType? dtype=None) -> Tensor
  doc: "`self - log(sum(exp(self)))` along a dimension, without overflow."
  c_name: log_softmax
  autogen: log_softmax.int_out
  autocast: {CUDA: float32_result}

- func: native_layer_norm(Tensor input, int[] normalized_shape, Tensor? weight, Tensor? bias, float eps) -> (Tensor, Tensor, Tensor)
  doc: As `layer_norm`, with the means and the reciprocals of the standard deviations.
  meta: layer_norm_meta
  autogen: native_layer_norm.out
  autocast: {CUDA: float32}
  dispatch:
    CPU: layer_norm_cpu
    CUDA: layer_norm_cuda
  derivative:
    input, weight, bias: _norm_backward(grad, input, normalized_shape, weight, eps, True, grad_input_mask)
    result1, result2: none

- func: _norm_backward(Tensor grad, Tensor input, int[] normalized_shape, Tensor? weight, float eps, bool centers, bool[3] output_mask) -> (Tensor grad_input, Tensor grad_weight, Tensor grad_bias)
  doc: The gradients of `layer_norm`, or without `centers` of `rms_norm`.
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

- func: _rms_norm(Tensor input, int[] normalized_shape, Tensor? weight, float eps) -> Tensor
  c_name: rms_norm_kernel
  internal: true
  meta: rms_norm_meta
  dispatch:
    CPU: rms_norm_cpu
    CUDA: rms_norm_cuda
  derivative:
    input, weight: _rms_norm_backward(grad, input, normalized_shape, weight, eps, grad_input_mask)

- func: _rms_norm_backward(Tensor grad, Tensor input, int[] normalized_shape, Tensor? weight, float eps, bool[2] output_mask) -> (Tensor grad_input, Tensor grad_weight)
  c_name: rms_norm_backward
  internal: true

- func: rms_norm(Tensor input, int[] normalized_shape, Tensor? weight=None, float? eps=None) -> Tensor
  doc: >-
    `input / sqrt(mean(input ** 2) + eps) * weight`, over the last dimensions, which have
    normalized_shape. eps is by default the epsilon of float32, or for float64 its own.
  c_keep: weight
  autocast: {CUDA: float32}

- func: scaled_dot_product_attention(Tensor query, Tensor key, Tensor value, Tensor? attn_mask=None, float dropout_p=0.0, bool is_causal=False, *, float? scale=None, bool enable_gqa=False) -> Tensor
  doc: >-
    `softmax(scale * query @ key.T + attn_mask) @ value`; scale is by default one over the root of
    query's last size. A bool mask is true where a query may look, and with is_causal query i sees
    keys 0 to i. A query that sees nothing gives zeros. With enable_gqa, neighbouring heads of
    query share one of key and value.
  autogen: scaled_dot_product_attention.out
  autocast: lower

- func: _mask_scores(Tensor self, Tensor mask) -> Tensor
  doc: Adds -inf where the mask is false.
  c_name: mask_scores
  internal: true
  pointwise: self if mask else self - math.inf
  dtypes: float32, float64
  derivative:
    self: grad

- func: _attention_softmax(Tensor self, bool is_causal, ScalarType dtype) -> Tensor
  doc: The softmax of each row, rounded to dtype. A row that is all -inf gives zeros.
  c_name: attention_softmax
  internal: true
  meta: attention_softmax_meta
  dispatch:
    CPU: attention_softmax_cpu
    CUDA: attention_softmax_cuda
  derivative:
    self: _softmax_backward_data(grad, result, -1, dtype)

- func: mse_loss(Tensor self, Tensor target, int reduction=Mean) -> Tensor
  doc: The squares of the differences between matching elements; by default their mean.
  autogen: mse_loss.out
  autocast: float32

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
    (C) or (N, C). Targets equal to ignore_index count for nothing, not even in the mean.
  autogen: nll_loss.out
  autocast: float32

- func: cross_entropy_loss(Tensor self, Tensor target, Tensor? weight=None, int reduction=Mean, int ignore_index=-100, float label_smoothing=0.0) -> Tensor
  doc: >-
    The cross entropy of logits of shape (C) or (N, C, ...), against class indices or against
    probabilities of the same shape.
  autocast: float32

# Sparse tensors

- func: sparse_coo_tensor.indices_size(Tensor indices, Tensor values, int[] size, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None, bool? is_coalesced=None) -> Tensor
  doc: >-
    A sparse tensor, with a copy of each of values at the coordinates in its column of indices.
    Duplicates sum. The indices are checked, and so is a promise that they are coalesced.
  c_name: sparse_coo_tensor
  device_check: NoCheck
  dispatch:
    CompositeExplicitAutograd: sparse_coo_tensor

- func: to_sparse(Tensor self, *, Layout? layout=None, int[2]? blocksize=None, int? dense_dim=None) -> Tensor
  doc: The elements that are not zero, coalesced. The last dense_dim dimensions stay dense.
  dispatch:
    CompositeExplicitAutograd: to_sparse

- func: to_dense(Tensor self, ScalarType? dtype=None, *, bool? masked_grad=None) -> Tensor
  doc: The same elements in a strided tensor; self itself if it is one, and of that dtype.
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
  doc: Whether a sparse tensor is known to have its entries in row-major order, and none twice.
  dispatch:
    SparseCPU, SparseCUDA: is_coalesced_sparse
  derivative: none

- func: indices(Tensor(a) self) -> Tensor(a)
  doc: The coordinates of a coalesced tensor's entries, a column for each. They are read-only.
  dispatch:
    SparseCPU, SparseCUDA: indices_sparse
  derivative: none

- func: values(Tensor(a) self) -> Tensor(a)
  doc: The values of a coalesced tensor's entries. They are read-only.
  dispatch:
    SparseCPU, SparseCUDA: values_sparse

- func: _nnz(Tensor self) -> int
  doc: How many entries a sparse tensor has, with duplicates and zeros.
  c_name: nnz
  dispatch:
    SparseCPU, SparseCUDA: nnz_sparse
  derivative: none
