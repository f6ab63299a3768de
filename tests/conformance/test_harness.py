"""The harness finds faults that are planted between it and the library."""

import pytest
import torch

from . import COMPOSED, EXACT, ROUNDED, SUMMED, call
from .samples import Run
from .table import Case


class Faulty:
    """The library, with `fault(lib, arguments)` in place of one operator."""

    def __init__(self, lib, operator, fault):
        self.lib, self.operator, self.fault = lib, operator, fault

    def __getattr__(self, name):
        return getattr(self.lib, name)

    def call(self, name, /, *arguments, **keywords):
        if name != f"aten::{self.operator}" or arguments:
            return self.lib.call(name, *arguments, **keywords)
        return self.fault(lambda name, *a, **k: self.lib.call(f"aten::{name}", *a, **k), **keywords)


def scaled_by(factor):
    return lambda aten, self: aten("mul.Scalar", aten("neg", self), factor)


def with_wrong_gradient(aten, self):
    zero = aten("sub.Tensor", self, aten("detach", self))
    return aten("add.Tensor", aten("neg", self), zero, alpha=0.2)


def with_wrong_second_derivative(aten, self):
    zero = aten("sub.Tensor", self, aten("detach", self))
    return aten("add.Tensor", aten("exp", self), aten("mul.Tensor", zero, zero))


def as_if_contiguous(aten, self, out):
    size = torch.Size(out.shape).numel()
    if size:
        aten("zero_", aten("as_strided", out, [size], [1]))
    return aten("neg.out", self, out=out)


FAULTS = {
    "16 epsilons": ("neg", ROUNDED, torch.float64, scaled_by(1 + 2**-48), "result 0"),
    "2 steps of a half": ("neg", SUMMED, torch.float16, scaled_by(1 + 2**-9), "result 0"),
    "a tenth": ("neg", COMPOSED, torch.bfloat16, scaled_by(1.1), "result 0"),
    "1 epsilon": ("neg", EXACT, torch.float32, scaled_by(1 + 2**-23), "result 0"),
    "dtype": ("neg", EXACT, torch.int8, scaled_by(1.0), "type of result"),
    "no error": ("neg", EXACT, torch.bool, lambda aten, self: self, "only PyTorch fails"),
    "error": ("neg", EXACT, torch.int8, lambda aten, self: aten("neg"), "only we fail"),
    "a copy": ("alias", EXACT, torch.int8, lambda aten, self: aten("clone", self), "aliasing"),
    "a view": ("clone", EXACT, torch.int8, lambda aten, self: aten("alias", self), "aliasing"),
    "stray write": ("neg.out", EXACT, torch.int8, as_if_contiguous, "stray write"),
    "gradient": ("neg", ROUNDED, torch.bfloat16, with_wrong_gradient, "gradient for tensor 0"),
    "second derivative": (
        *("exp", ROUNDED, torch.float32, with_wrong_second_derivative),
        "second derivative for tensor 0",
    ),
    "no graph": (
        *("neg", EXACT, torch.float32, lambda aten, self: aten("neg", aten("detach", self))),
        "requires_grad",
    ),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_planted_fault_is_found(lib, device, name):
    variant, accuracy, dtype, fault, kind = FAULTS[name]

    def unary(s):
        return call(s.tensor(finite=True))

    case = Case(variant.partition(".")[0], unary, accuracy, (dtype,), second=True)
    assert not Run(lib, device, case).draw_all(30).failures
    assert list(Run(Faulty(lib, variant, fault), device, case).draw_all(30).failures) == [
        (variant, kind)
    ]
