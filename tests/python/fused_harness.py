"""Holds a pointwise or rowwise entry to its meaning in PyTorch."""

import functools
import itertools
from collections.abc import Callable
from dataclasses import dataclass

import torch

from fused_reference import MARGIN, assert_within_rounding, with_gains

FLOATS = [torch.float64, torch.float32, torch.bfloat16, torch.float16]


@dataclass(frozen=True)
class Case:
    name: str
    meaning: Callable  # gives the new values of the written arguments, and then the results
    arguments: Callable  # makes them from an `Operands`
    dtypes: Callable | None = None  # of what `meaning` gives; by default all floats are promoted
    written: int = 0  # how many arguments, from the first, are written
    order: int = 2  # of the highest derivative to compare
    draws: bool = False  # `meaning` takes the uniform numbers last
    reads_result: bool = False  # its gradient reads a result, which has been rounded
    min_dims: int = 0
    refuses_empty_rows: bool = False

    def __str__(self):
        return self.name.partition("::")[2]


class Operands:
    """Seeded tensors for a call whose broadcast shape is `shape`."""

    def __init__(self, shape, dtype, weight_shape=None, weight_dtype=None, seed=0):
        self.shape, self.dtype = tuple(shape), dtype
        self.weight_shape = self.shape[-1:] if weight_shape is None else weight_shape
        self.weight_dtype = weight_dtype or dtype
        self.column = (*self.shape[:-1], 1) if shape else ()
        self.generator = torch.Generator().manual_seed(seed)

    def normal(self, shape=None, dtype=None, scale=1):
        shape = self.shape if shape is None else shape
        values = torch.randn(shape, dtype=torch.float64, generator=self.generator)
        return (scale * values).to(dtype or self.dtype)

    def uniform(self, low, high, dtype=None):
        values = torch.rand(self.shape, dtype=torch.float64, generator=self.generator)
        return (low + (high - low) * values).to(dtype or self.dtype)

    def weight(self):
        return self.normal(self.weight_shape, self.weight_dtype)

    def integers(self, low, high, dtype=torch.int64, shape=None):
        shape = self.shape if shape is None else shape
        return torch.randint(low, high, shape, generator=self.generator).to(dtype)


def in_order(tensor, order):
    inverse = sorted(range(len(order)), key=order.__getitem__)
    return tensor.permute(order).contiguous().permute(inverse)


def among_others(tensor, first, step):
    """The same values, in longer rows whose other elements would spoil a result."""
    end = first + step * tensor.size(-1)
    filler = torch.nan if tensor.is_floating_point() else 99
    rows = tensor.new_full((*tensor.shape[:-1], end + 2), filler)
    return rows[..., first:end:step].copy_(tensor)


# Each takes a tensor that has dimensions. The expanded ones change its values, but only once.
LAYOUTS = {
    "contiguous": lambda t: t.contiguous(),
    "transposed": lambda t: t.mT.contiguous().mT if t.dim() > 1 else t,
    "permuted": lambda t: in_order(t, [*range(1, t.dim() - 1), 0, t.dim() - 1][-t.dim() :]),
    "reversed": lambda t: in_order(t, list(reversed(range(t.dim())))),
    "sliced": lambda t: among_others(t, 1, 1),
    "step_2": lambda t: among_others(t, 0, 2),
    "expanded": lambda t: t[:1].expand(t.shape),
    "expanded_rows": lambda t: t[..., :1].expand(t.shape),
}


def is_float(value):
    return isinstance(value, torch.Tensor) and value.is_floating_point()


def as_list(results):
    if results is None:
        return []
    return list(results) if isinstance(results, list | tuple) else [results]


def promoted(*values):
    return functools.reduce(torch.promote_types, [v.dtype for v in values if is_float(v)])


def to_torch(lib, handle):
    return torch.from_dlpack(lib.call("aten::detach", handle)).cpu()


def gradients(differentiate, outputs, weights, inputs, create_graph):
    """By either library. None stands for zeros."""
    pairs = zip(outputs, weights, strict=True)
    reached = [(y, w) for y, w in pairs if y is not None and w is not None and y.requires_grad]
    if not reached or not inputs:
        return [None] * len(inputs)
    outputs, weights = map(list, zip(*reached, strict=True))
    return differentiate(outputs, inputs, weights, create_graph=create_graph, allow_unused=True)


class Call:
    """A case with its arguments. The tensors, and then the gradients, take `layouts` in turn."""

    def __init__(self, lib, device, case, arguments, layouts=("contiguous",)):
        self.lib, self.device, self.case = lib, device, case
        turns = itertools.cycle(layouts)
        self.layouts = {}

        def lay_out(key, value):
            if not isinstance(value, torch.Tensor):
                return value
            layout = next(turns) if value.dim() else "contiguous"
            is_written = key in range(case.written)
            self.layouts[key] = "sliced" if is_written and "expanded" in layout else layout
            return LAYOUTS[self.layouts[key]](value).contiguous()

        self.arguments = [lay_out(i, value) for i, value in enumerate(arguments)]
        self.floats = [i for i, value in enumerate(arguments) if is_float(value)]
        self.drawn = []
        if case.draws:
            shapes = [each.shape for each in arguments if isinstance(each, torch.Tensor)]
            lib.manual_seed(7)
            shape = list(torch.broadcast_shapes(*shapes))
            self.drawn = [to_torch(lib, lib.call("aten::rand", shape, device=device))]

        results = as_list(case.meaning(*self.widened(), *self.drawn))
        self.dtypes = (
            as_list(case.dtypes(*arguments))
            if case.dtypes
            else [promoted(*arguments) if is_float(y) else y.dtype for y in results]
        )
        # The gradients that backward starts from: for the results, and for the first gradients.
        normal = Operands((), None, seed=1).normal
        self.weights = {
            f"weight {i}": lay_out(f"weight {i}", normal(y.shape, dtype))
            for i, (y, dtype) in enumerate(zip(results, self.dtypes, strict=True))
            if dtype.is_floating_point
        }
        self.directions = {i: normal(arguments[i].shape, arguments[i].dtype) for i in self.floats}

    def widened(self):
        return [each.double().clone() if is_float(each) else each for each in self.arguments]

    def handle(self, tensor, key=None):
        layout = LAYOUTS[self.layouts.get(key, "contiguous")]
        return self.lib.from_dlpack(layout(tensor.to(self.device, copy=True)))

    def derivatives(self, differentiate, results, leaves, weights, directions, order):
        """The results and their gradients, by name. The second gradients are also taken with
        respect to the weights."""
        found = {f"result {i}": y for i, y in enumerate(results)}
        starts = [weights.get(f"weight {i}") for i in range(len(results))]
        first = gradients(differentiate, results, starts, list(leaves.values()), order > 1)
        found |= {f"gradient {i}": each for i, each in zip(leaves, first, strict=True)}
        if order > 1:
            inputs = leaves | weights
            starts = [directions[i] for i in leaves]
            second = gradients(differentiate, first, starts, list(inputs.values()), False)
            found |= {f"second gradient {i}": each for i, each in zip(inputs, second, strict=True)}
        return found

    def source_of(self, name):
        """The tensor whose gradient has this name."""
        key = name.partition("gradient ")[2]
        return self.arguments[int(key)] if key.isdigit() else self.weights[key]

    def theirs(self, wanted, order):
        arguments = self.widened()
        leaves = {i: arguments[i].requires_grad_() for i in wanted}
        weights = {key: w.double().clone().requires_grad_() for key, w in self.weights.items()}
        directions = {i: each.double() for i, each in self.directions.items()}
        results = as_list(self.case.meaning(*arguments, *self.drawn))
        found = self.derivatives(torch.autograd.grad, results, leaves, weights, directions, order)
        return {
            name: torch.zeros_like(self.source_of(name)).double() if y is None else y.detach()
            for name, y in found.items()
        }

    def ours(self, wanted, order):
        lib, written = self.lib, self.case.written
        arguments = [
            self.handle(each, i) if i in self.layouts else each
            for i, each in enumerate(self.arguments)
        ]
        leaves = {i: arguments[i].require_grad() for i in wanted}
        for i in set(wanted) & set(range(written)):
            arguments[i] = lib.call("aten::clone", arguments[i])  # a leaf cannot be written
        weights = {key: self.handle(w, key) for key, w in self.weights.items()}
        if order > 1:
            weights = {key: w.require_grad() for key, w in weights.items()}
        directions = {i: self.handle(self.directions[i]) for i in wanted if order > 1}
        lib.manual_seed(7)
        results = arguments[:written] + as_list(lib.call(self.case.name, *arguments))
        assert [y.dtype for y in results] == [str(d).removeprefix("torch.") for d in self.dtypes]
        found = self.derivatives(lib.gradients, results, leaves, weights, directions, order)
        for i in set(self.layouts) & set(range(written, len(arguments))):
            after = to_torch(lib, arguments[i])
            torch.testing.assert_close(after, self.arguments[i], rtol=0, atol=0, equal_nan=True)
        return {
            name: torch.zeros_like(self.source_of(name)) if y is None else to_torch(lib, y)
            for name, y in found.items()
        }

    def compare(self, actual, expected, context):
        narrowest = max((torch.finfo(self.arguments[i].dtype).eps for i in self.floats), default=1)
        for name, value in actual.items():
            epsilon = MARGIN * min(narrowest, torch.finfo(torch.float32).eps)
            if "gradient" in name:
                assert value.dtype == self.source_of(name).dtype, f"{context}: {name}"
                epsilon += narrowest * self.case.reads_result
            assert_within_rounding(f"{context}: {name}", value, expected[name], epsilon)

    def expected(self, wanted, order):
        # In a few elements, the errors of one trial may cancel by chance.
        is_large = any(self.arguments[i].numel() > 10**5 for i in self.floats)
        return with_gains(lambda: self.theirs(wanted, order), trials=2 if is_large else 4)

    def check(self, choices=None):
        """Compares the values and the first gradients, for each choice of inputs that need
        gradients; by default none of them, and all."""
        wanted = self.floats if self.case.order else []
        expected = self.expected(wanted, 1)
        for choice in (choices or [[], wanted]) if wanted else [[]]:
            self.compare(self.ours(choice, 1), expected, f"wanting {list(choice)}")

    def check_second_gradients(self):
        self.compare(self.ours(self.floats, 2), self.expected(self.floats, 2), "with a graph")

    def every_choice(self):
        """Every subset of the inputs; of many inputs, each alone, all but each, and all."""
        count = len(self.floats)
        sizes = range(1, count + 1) if count <= 4 else (1, count - 1, count)
        return [each for size in sizes for each in itertools.combinations(self.floats, size)]
