"""An entry, checked."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property

from ..read.entries import Entry
from ..read.schema import Argument, Schema
from ..source import Span
from . import lowering, terms
from .fused import Fused, Settings
from .kinds import Typing
from .lowering import Lowered
from .spelling import c_string
from .terms import Term
from .variant import Alias, Namespace, Variant

EXPLICIT, IMPLICIT = "CompositeExplicitAutograd", "CompositeImplicitAutograd"
BACKEND_KEYS = ("CPU", "CUDA", "Meta", "PrivateUse1", "SparseCPU", "SparseCUDA")
CUDA_KEYS = ("CUDA", "SparseCUDA")

# A variable of a backward function, which a formula sets if it divides a plain integer by 0.
ZERO_DIVISOR = "has__zero_divisor"
FRAME = "frame"  # another; see Note [Frames]
# Ends a composite's statement, in place of returning its kernel's failure.
FAIL = "<fail>"


@dataclass(frozen=True, eq=False)
class Stub:
    """An inner kernel for each of some backends, which shared implementations call."""

    signature: Variant
    struct: str  # the tag of the one struct that it takes, or empty
    kernels: dict[str, Span]  # by key

    @property
    def type_name(self) -> str:
        return f"{self.signature.schema.name}_stub"


@dataclass(frozen=True)
class Impl:
    """The body of a kernel that gives a backend's inner kernel to a shared implementation."""

    function: Span
    stub: Stub
    inner: Span

    def kernel_name(self, key: str) -> str:
        """`tril_impl` gives tril_cpu, tril_cuda and so on."""
        backend = key.removeprefix("Sparse").lower()
        return f"{self.function.value.removesuffix('_impl')}_{backend}"


@dataclass(frozen=True)
class Functional:
    """The body of a kernel that clones its first argument, and works on that in place."""

    clone: Variant
    in_place: Variant


@dataclass(frozen=True)
class Composite:
    """The body of a kernel that a `composite` expression gives."""

    lines: tuple[str, ...]
    calls: tuple[Variant, ...]
    unused: frozenset[str]  # parameters


@dataclass(frozen=True)
class Kernel:
    key: str
    name: str
    is_structured: bool  # it runs after the entry's meta function
    generated: Impl | Functional | Composite | None = None  # None if the user writes `name`

    @property
    def written(self) -> tuple[str, ...]:
        """The functions that the user writes for it. The last is the backend's own."""
        if isinstance(self.generated, Impl):
            return self.generated.function.value, self.generated.inner.value
        return () if self.generated else (self.name,)


def test_of(settings: Settings, variable_of: Callable[[str], str], schema: Schema) -> str:
    """In C, whether a call has these settings."""
    tests, kinds = [], {each.name: each.type.kind for each in schema.arguments}
    for name, setting in settings:
        if isinstance(setting, str):
            tests.append(f"dp_is_text({variable_of(name)}, {c_string(setting)})")
        elif kinds[name] == "str?":
            tests.append(f"!{variable_of(name)}")
        elif kinds[name] == "Tensor?":
            tests.append(f"{variable_of(name)} {'!=' if setting else '=='} DP_NONE")
        else:
            tests.append(f"{'!' * setting}dp_is_absent({variable_of(name)})")
    return " && ".join(tests)


@dataclass(frozen=True)
class Pointwise:
    """One case of a pointwise entry. It has one for each setting of its arguments."""

    floating: Term | None  # with its calls inlined
    integer: Term | None  # None where integers are promoted
    tensors: tuple[Argument, ...]
    scalars: tuple[Argument, ...]
    dtypes: frozenset[str]
    conditions: frozenset[str]
    coefficients: frozenset[str]
    floats: frozenset[str]  # the tensors that are never integers
    promotes_first: bool  # as ATen's operators do: only an exponent stays an integer
    settings: Settings = ()
    index: int = 0

    @cached_property
    def typing(self) -> Typing:
        """Of the calls that are computed in floats."""
        tensors = frozenset(each.name for each in self.tensors) - self.conditions
        numbers = frozenset(each.name for each in self.scalars if each.type.kind == "Scalar")
        always = frozenset(each.name for each in self.scalars if each.type.kind in ("int", "bool"))
        sometimes = (tensors - self.floats) | numbers
        if self.promotes_first:
            powers = (t for t in terms.walk(self.value) if (t.symbol, t.label) == ("math", "pow"))
            exponents = {each.label for power in powers for each in terms.walk(power.parts[1])}
            always, sometimes = always & exponents, sometimes & exponents
        promoted = tensors | (numbers - self.coefficients)
        return Typing(always, sometimes, promoted if self.integer else None)

    @cached_property
    def on_floats(self) -> Lowered | None:
        """For tensors that are floats, or that would give the same if they were."""
        numbers = self.typing.sometimes - {each.name for each in self.tensors}
        typing = replace(self.typing, sometimes=numbers)
        return lowering.for_floats(self.floating, typing) if self.floating else None

    @cached_property
    def on_mixed(self) -> Lowered | None:
        """For the other calls that are computed in floats, if there can be any."""
        mixed = lowering.for_floats(self.floating, self.typing) if self.floating else None
        return mixed if mixed and any(t.name in mixed.integers for t in self.tensors) else None

    @cached_property
    def on_integers(self) -> Lowered | None:
        return lowering.for_integers(self.integer) if self.integer else None

    @property
    def value(self) -> Term:
        value = self.floating or self.integer
        assert value
        return value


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
    calls: tuple[Variant, ...] = ()
    part: tuple[Variant, int] | None = None  # where `code` gives several: of which call, and which


@dataclass(frozen=True)
class Derivative:
    node: str
    gradients: tuple[Gradient, ...]
    results: tuple[int, ...]  # those that get a history


@dataclass(frozen=True)
class Unfused:
    """A fused gradient as calls of operators, which autograd can follow to a second derivative."""

    steps: tuple[tuple[str, str], ...]  # each variable and its value
    results: tuple[str, ...]
    calls: tuple[Variant, ...]
    may_fail: bool = False  # the fused kernel may divide an integer by 0, which the steps never do


@dataclass(frozen=True)
class UnfusedCases:
    cases: tuple[Unfused, ...]


@dataclass(frozen=True)
class FusedDerivative:
    """A node that gets all its gradients from one kernel."""

    node: str
    forwards: tuple[Fused, ...]
    constants: tuple[frozenset[int], ...]  # for each case, the results that get no history
    backward: "Operator"
    functional: "Operator | None" = None  # of an entry that writes or draws


class NoDerivative(Enum):
    CONSTANT = auto()  # results need no gradients
    MISSING = auto()  # backward is an error


@dataclass(frozen=True, eq=False)
class Operator:
    entry: Entry
    variants: tuple[Variant, ...]  # the declared one first
    kernels: tuple[Kernel, ...] = ()
    pointwise: tuple[Pointwise, ...] = ()
    derivative: Derivative | FusedDerivative | Unfused | UnfusedCases | NoDerivative = (
        NoDerivative.MISSING
    )
    helpers: tuple["Operator", ...] = ()  # the fused kernels of its derivative
    replaces: tuple[Composite, ...] = ()  # for each of `entry.replaces`
    fused: tuple[
        Fused, ...
    ] = ()  # the cases of an entry with elements that is not `pointwise` here
    is_helper: bool = False  # it is fused, and has the signature of a dp_fused_helper
    runs_kernels_of: Variant | None = None  # where its cases are another operator's
    aliases: tuple[Alias, ...] = ()

    @property
    def variant(self) -> Variant:
        return self.variants[0]

    @property
    def calls(self) -> tuple[Variant, ...]:
        """The operators that its generated code calls."""
        if isinstance(self.derivative, Unfused):
            return self.derivative.calls
        if isinstance(self.derivative, UnfusedCases):
            return tuple(variant for each in self.derivative.cases for variant in each.calls)
        for body in (kernel.generated for kernel in self.kernels):
            if isinstance(body, Functional):
                return body.clone, body.in_place
        gradients = self.derivative.gradients if isinstance(self.derivative, Derivative) else ()
        bodies = [k.generated for k in self.kernels if isinstance(k.generated, Composite)]
        forward = (variant for body in bodies for variant in body.calls)
        return (*forward, *(variant for gradient in gradients for variant in gradient.calls))

    @property
    def has_own_loops(self) -> bool:
        """Whether the generator writes its CPU and CUDA kernels."""
        return bool(self.pointwise or self.fused) and not self.runs_kernels_of

    @property
    def impls(self) -> tuple[Impl, ...]:
        return tuple(each.generated for each in self.kernels if isinstance(each.generated, Impl))

    @property
    def written(self) -> tuple[str, ...]:
        """The functions that the user writes for it."""
        checks = [each.value for each in (self.entry.meta, self.entry.check) if each]
        return (*checks, *(name for kernel in self.kernels for name in kernel.written))

    def with_helpers(self) -> tuple["Operator", ...]:
        return (*self.helpers, self)


@dataclass(frozen=True)
class Library:
    namespace: Namespace
    origin: str  # the name of its YAML file
    operators: tuple[Operator, ...]
    omitted: frozenset[Operator] = frozenset()  # by a selective build: their functions only fail

    @property
    def built(self) -> tuple[Operator, ...]:
        return tuple(each for each in self.operators if each not in self.omitted)

    def everything(self) -> Iterator[Operator]:
        for operator in self.built:
            yield from operator.with_helpers()
