"""Sparse tensors against PyTorch's, and every other operator's answer to one."""

import contextlib
import math
import random

import pytest
import torch

import libdispatch

from . import DTYPES, aten, cases  # noqa: F401
from .calls import flat, name_of
from .samples import Run
from .sides import CONSTANTS
from .table import CASES, SPARSE_OPERATORS

SAMPLES = 40
NUMBERS = [each for each in DTYPES if each != torch.bool]

pytestmark = pytest.mark.filterwarnings("ignore:Sparse invariant checks")


class Draws(random.Random):
    """Elements are small integers, so that sums in any order and dtype are exact."""

    def __init__(self, seed, dtype):
        super().__init__(seed)
        self.dtype = dtype

    def shape(self, ndim):
        return [self.choice((0, 1, 2, 3, 3, 5, 5)) for _ in range(ndim)]

    def dense(self, shape, dtype=None):
        values = [self.choice((0, 0, 1, 2)) for _ in range(torch.Size(shape).numel())]
        if len(shape) == 2 and self.random() < 0.5:
            return torch.tensor(values).to(dtype or self.dtype).reshape(shape[::-1]).t()
        return torch.tensor(values).to(dtype or self.dtype).reshape(shape)

    def parts(self, shape, sparse_dims=None, dtype=None):
        sparse_dims = len(shape) if sparse_dims is None else sparse_dims
        count = self.randint(0, 7) if all(shape[:sparse_dims]) else 0
        rows = [[self.randrange(n) for _ in range(count)] for n in shape[:sparse_dims]]
        indices = torch.tensor(rows, dtype=torch.int64).reshape(sparse_dims, count)
        values = self.dense([count, *shape[sparse_dims:]], dtype)
        # PyTorch adds only a part of a lone entry whose values have a first stride of 1.
        return (
            indices,
            values.clone(memory_format=torch.contiguous_format) if count == 1 else values,
            shape,
        )

    def sparse(self, call, shape, sparse_dims=None, dtype=None):
        """As it was made, coalesced, or the transpose of one that was."""
        is_turned = len(shape) == 2 and sparse_dims in (None, 2) and self.random() < 0.4
        parts = self.parts(shape[::-1] if is_turned else shape, sparse_dims, dtype)
        made = call("sparse_coo_tensor.indices_size", *parts)
        made = call("coalesce", made) if self.random() < 0.5 else made
        return call("t", made) if is_turned else made

    def any_sparse(self, call):
        shape = self.shape(self.randint(0, 4))
        return self.sparse(call, shape, self.randint(min(1, len(shape)), len(shape)))


def theirs(name, *arguments, **keywords):
    return aten.function(name)(*arguments, **keywords)


def ours_in(lib, device):
    def placed(value):
        return value.to(device) if isinstance(value, torch.Tensor) else value

    def call(name, *arguments, **keywords):
        keywords = {k: name_of(v) if isinstance(v, CONSTANTS) else v for k, v in keywords.items()}
        return lib.call(f"aten::{name}", *map(placed, arguments), **keywords)

    return call


def described(call, value):
    """All that can be seen of a result of either library."""
    if not hasattr(value, "layout"):
        return value
    if name_of(value.layout) == "strided":
        dense = torch.from_dlpack(call("clone", call("detach", value)))
        return dense.dtype, dense.shape, dense.double().nan_to_num(-7).tolist()
    return "sparse", described(call, call("to_dense", value))


def making(s, call):
    made = s.any_sparse(call)
    merged = call("coalesce", made)
    parts = [call(name, merged) for name in ("indices", "values", "_nnz", "is_coalesced")]
    return [made, call("_nnz", made), *parts]


def from_dense(s, call):
    shape = s.shape(s.randint(0, 4))
    keywords = {"dense_dim": s.randrange(len(shape))} if shape and all(shape) else {}
    made = call("to_sparse", s.dense(shape), **keywords)
    return [made, call("indices", made), call("values", made), call("to_sparse", made)]


def copying(s, call):
    made = s.any_sparse(call)
    return [call("clone", made), call("_to_copy", made, dtype=torch.float64), call("detach", made)]


def summing(s, call):
    return [call("sum", s.any_sparse(call))]


def scaling(s, call):
    shape = s.shape(s.randint(1, 3))
    made = s.sparse(call, shape)
    factor = s.dense([n if s.random() < 0.7 else 1 for n in shape[s.randint(0, len(shape)) :]])
    pair = (made, factor) if s.random() < 0.5 else (factor, made)
    return [call("mul.Scalar", made, 3), call("mul.Tensor", *pair)]


def adding(s, call):
    shape = s.shape(s.randint(1, 3))
    sparse_dims, alpha = s.randint(1, len(shape)), s.choice((1, 1, 2))
    other = s.sparse(call, shape, sparse_dims, s.choice((s.dtype, torch.float32)))
    terms = (s.dense(shape), s.sparse(call, shape, sparse_dims))
    return [call("add.Tensor", each, other, alpha=alpha) for each in terms]


def multiplying(s, call):
    m, k = s.shape(2)
    n = s.choice((0, 1, 7, 8, 16, 33, 64, 91))
    matrix, factors = s.sparse(call, [m, k]), {"beta": s.randint(0, 2), "alpha": s.randint(1, 2)}
    return [
        call("mm", matrix, s.dense([k, n])),
        call("mm", call("t", matrix), s.dense([m, n])),
        call("mm", s.dense([n, m]), matrix),
        call("addmm", s.dense(s.choice(([m, n], [n]))), matrix, s.dense([k, n]), **factors),
    ]


SCENES = [(scene, dtype) for scene in (making, from_dense, copying) for dtype in DTYPES] + [
    (scene, dtype) for scene in (summing, scaling, adding, multiplying) for dtype in NUMBERS
]


@pytest.mark.parametrize(("scene", "dtype"), SCENES, ids=lambda x: getattr(x, "__name__", str(x)))
def test_results(lib, device, scene, dtype):
    if device != "cpu" and scene is multiplying and not dtype.is_floating_point:
        pytest.skip("products on CUDA are floating")
    call, before, compared = ours_in(lib, device), lib.bytes_in_use(device), 0
    for seed in range(SAMPLES):
        try:
            expected = [described(theirs, each) for each in scene(Draws(seed, dtype), theirs)]
        except NotImplementedError:  # PyTorch lacks some dtypes, so ask it in float64
            wide = [described(theirs, x) for x in scene(Draws(seed, torch.float64), theirs)]
            found = [described(call, x) for x in scene(Draws(seed, dtype), call)]
            assert [x[-1] if x[0] != "sparse" else x[1][-1] for x in found] == [
                x[-1] if x[0] != "sparse" else x[1][-1] for x in wide
            ], seed
            continue
        assert [described(call, x) for x in scene(Draws(seed, dtype), call)] == expected, seed
        compared += 1
    assert lib.bytes_in_use(device) <= before or not compared


def test_scenes_call_each_sparse_operator():
    called = set()

    def call(name, *arguments, **keywords):
        called.add(name)
        return theirs(name, *arguments, **keywords)

    for scene, _ in SCENES:
        [described(call, each) for each in scene(Draws(1, torch.float32), call)]
    assert called >= set(SPARSE_OPERATORS)


@pytest.mark.parametrize("seed", range(SAMPLES))
def test_gradients_of_dense_operands(lib, device, seed):
    def gradients(call, leaf, differentiate):
        s = Draws(seed, torch.float64)
        m, k, n = s.shape(3)
        matrix, other = s.sparse(call, [m, k]), s.sparse(call, [m, n])
        leaves = [leaf(s.dense(shape)) for shape in ([n], [k, n], [n, m], [m, n])]
        bias, right, left, factor = leaves
        total = call("add.Tensor", call("addmm", bias, matrix, right, beta=2, alpha=3), other)
        total = call("add.Tensor", total, call("to_dense", call("mul.Tensor", other, factor)))
        outputs = [call("mul.Tensor", total, total), call("mm", left, matrix)]
        found = differentiate(outputs, leaves, [s.dense(list(each.shape)) for each in outputs])
        return [described(call, call("to_dense", each)) for each in found]

    expected = gradients(theirs, torch.Tensor.requires_grad_, torch.autograd.grad)
    found = gradients(
        ours_in(lib, device),
        lambda x: lib.from_dlpack(x.to(device)).require_grad(),
        lambda outputs, leaves, seeds: lib.gradients(
            outputs, leaves, [x.to(device) for x in seeds]
        ),
    )
    assert found == expected


def finite(value):
    """An absent entry, unlike a 0, ignores infinity and NaN."""
    return 2.0 if isinstance(value, float) and not math.isfinite(value) else value


@pytest.mark.parametrize("case", [x for x in CASES if x.samples >= 1], ids=lambda case: case.name)
def test_any_operator_takes_a_sparse_tensor_rightly_or_refuses_it(lib, device, case):
    """Each tensor of a sample is made sparse in turn, with and without a history."""
    call, wrong = ours_in(lib, device), []

    def outcome(drawn, position, records):
        drawn, handles = drawn.copy().map(finite), {}
        for i, tensor in enumerate(drawn.tensors()):
            handle = call("clone", tensor.nan_to_num(1, 2, 3))
            if records and tensor.is_floating_point():
                handle = call("clone", handle.require_grad())
            handles[id(tensor)] = call("to_sparse", handle) if i == position else handle
        lib.manual_seed(1)
        given = drawn.map_tensors(lambda each, handles=handles: handles[id(each)])
        results = flat(call(drawn.variant, **given.arguments))
        dense = (call("detach", call("to_dense", x)) for x in results if hasattr(x, "layout"))
        return [torch.from_dlpack(call("clone", each)) for each in dense]

    dtypes = [each for each in (torch.float64, torch.int64) if each in case.dtypes]
    for index, drawn in enumerate(Run(lib, device, case).valid_calls(dtypes, 4)):
        for position in range(len(drawn.tensors())):
            with contextlib.suppress(libdispatch.Error):
                found, expected = (outcome(drawn, at, index % 2) for at in (position, None))
                try:
                    torch.testing.assert_close(found, expected, equal_nan=True)
                except AssertionError as error:
                    wrong += [f"{drawn.text()} with tensor {position}: {error}"] * case.values
    assert not wrong, "\n".join(wrong[:3])
