"""The cases, the deliberate differences, and the operators that are tested through others."""

from collections.abc import Callable
from dataclasses import dataclass

from . import aten
from .compare import ROUNDED
from .sampler import DTYPES

ERROR = "an error"

CASES, DIFFERENCES, TESTED_THROUGH = [], [], {}

# test_sparse.py has these, since a case's tensors must be strided.
SPARSE_OPERATORS = (
    *("sparse_coo_tensor.indices_size", "to_sparse", "to_dense", "coalesce", "is_coalesced"),
    *("indices", "values", "_nnz"),
)


@dataclass(frozen=True)
class Case:
    operator: str
    draw: Callable
    # One of the classes in compare.py.
    accuracy: int = ROUNDED
    # Narrow this only for a further case: one case must show which dtypes are errors.
    dtypes: tuple = DTYPES
    # The multiple of --samples to draw: less for large tensors, more where most draws are errors.
    samples: float = 1
    gradients: bool = True
    # Whether second derivatives are compared too.
    second: bool = False
    # Whether a first derivative must be NaN where PyTorch's is, which may be a formula's 0 * inf.
    nan_gradients: bool = False
    # False where elements are random or unwritten.
    values: bool = True
    signed_zeros: bool = False
    # Whether new results must have PyTorch's strides. Views always must.
    strides: bool = False
    # Whether `out` is also tried in other dtypes than the result's.
    casts_out: bool = False
    # normalize(c, results) -> results. Applied to both sides, where several answers are right.
    normalize: Callable | None = None
    # check(c, results) asserts more of our results, which are a list of CPU tensors and numbers.
    check: Callable | None = None
    # reference(c) stands in for an operator that ATen does not have.
    reference: Callable | None = None

    @property
    def name(self):
        return f"{self.operator}-{self.draw.__name__}"


def case(*operators, **options):
    """Decorates a function that draws a call for each of the operators. Case has the options."""

    def add(draw):
        CASES.extend(Case(operator, draw, **options) for operator in operators)
        return draw

    return add


@dataclass(frozen=True)
class Difference:
    reason: str
    operators: tuple
    when: Callable
    ours: Callable | str
    example: tuple
    # The variant that the example calls, if it is not the first operator itself.
    variant: str | None = None
    # The only device on which it holds.
    on: str | None = None
    # A release of PyTorch, such as (2, 14), from which on it does as we do.
    until: tuple | None = None
    # PyTorch would crash, or what it does depends on the processor, so it is not asked.
    unsafe: bool = False
    # The class in compare.py, if the difference is that we round at more steps.
    accuracy: int | None = None

    def holds(self, device):
        return self.on in (None, device) and (self.until is None or self.until > aten.RELEASE)

    def covers(self, call, device):
        if call.operator not in self.operators or not self.holds(device):
            return False
        try:
            return bool(self.when(call.named(device)))
        except RuntimeError:  # it has asked PyTorch about a call that is an error anyway
            return False


def differs(reason, *operators, **fields):
    """Where `when(c)`, the operators and their variants give `ours` rather than PyTorch's result.

    `ours` is ERROR, or a function of c that returns the functional variant's result or raises
    RuntimeError. `example` is a call of the first operator, on which PyTorch must do otherwise.
    """
    DIFFERENCES.append(Difference(reason, operators, **fields))


def tested_through(caller, *operators):
    """The cases of `caller` reach the operators, forward or backward. A trace must bear it out."""
    TESTED_THROUGH.update(dict.fromkeys(operators, caller))


tested_through.__test__ = False
