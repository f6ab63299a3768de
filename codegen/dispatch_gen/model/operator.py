"""An entry, checked."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto

from ..read.entries import Entry
from ..read.schema import Argument
from .form import Form, Unit
from .terms import Term

EXPLICIT, IMPLICIT = "CompositeExplicitAutograd", "CompositeImplicitAutograd"
BACKEND_KEYS = ("CPU", "CUDA", "Meta", "PrivateUse1", "SparseCPU", "SparseCUDA")
CUDA_KEYS = ("CUDA", "SparseCUDA")


@dataclass(frozen=True)
class Kernel:
    """One that the user writes."""

    key: str
    name: str
    is_structured: bool  # fills outputs that the entry's meta function has described


@dataclass(frozen=True)
class Pointwise:
    value: Term  # with its calls inlined
    tensors: tuple[Argument, ...]
    scalars: tuple[Argument, ...]
    dtypes: frozenset[str]
    conditions: frozenset[str]
    coefficients: frozenset[str]
    needs_floats: bool


@dataclass(frozen=True)
class Saved:
    """A value of the forward call that a formula uses."""

    name: str  # in the backward function
    kind: str
    source: Argument  # an argument or a result
    result: int | None  # which, if a result
    pattern: str = "$"  # takes the value from its source


@dataclass(frozen=True)
class Gradient:
    argument: Argument
    code: str | None  # None where there is no formula, which is an error at backward
    saved: tuple[Saved, ...] = ()
    grads: tuple[tuple[str, int], ...] = ()  # the names that it has for results' gradients
    calls: tuple[Form, ...] = ()


@dataclass(frozen=True)
class Derivative:
    node: str
    gradients: tuple[Gradient, ...]
    results: tuple[int, ...]  # those that get a history


class NoDerivative(Enum):
    CONSTANT = auto()  # results need no gradients
    MISSING = auto()  # backward is an error


@dataclass(frozen=True, eq=False)
class Operator:
    entry: Entry
    forms: tuple[Form, ...]  # the declared one first
    kernels: tuple[Kernel, ...] = ()
    pointwise: Pointwise | None = None
    derivative: Derivative | NoDerivative = NoDerivative.MISSING
    helpers: tuple["Operator", ...] = ()  # the fused kernels of its derivative

    @property
    def form(self) -> Form:
        return self.forms[0]

    @property
    def calls(self) -> tuple[Form, ...]:
        """The operators that its generated code calls."""
        gradients = self.derivative.gradients if isinstance(self.derivative, Derivative) else ()
        return tuple(form for gradient in gradients for form in gradient.calls)

    def with_helpers(self) -> tuple["Operator", ...]:
        return (*self.helpers, self)


@dataclass(frozen=True)
class Library:
    unit: Unit
    origin: str  # the name of its YAML file
    operators: tuple[Operator, ...]
    omitted: frozenset[Operator] = frozenset()  # by a selective build: their functions only fail

    @property
    def built(self) -> tuple[Operator, ...]:
        return tuple(each for each in self.operators if each not in self.omitted)

    def everything(self) -> Iterator[Operator]:
        for operator in self.built:
            yield from operator.with_helpers()
