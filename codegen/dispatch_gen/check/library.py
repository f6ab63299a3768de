"""A whole file, from its bytes to a Library."""

import functools
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..diagnostics import FollowOnError, InputError, Report
from ..model.operator import EXPLICIT, IMPLICIT, Functional, Kernel, Library, NoDerivative, Operator
from ..model.spelling import KEYWORDS
from ..model.variant import BUILTIN, Namespace
from ..read.document import MOST_BYTES, decode
from ..read.entries import Entry, Listing, read_listing
from . import derivatives, fused, kernels, names, pointwise, variants
from .aliases import make_aliases
from .catalog import Catalog, Declared
from .composites import compose
from .fusion import Fuser
from .inlining import Inliner
from .stubs import Stubs
from .truths import read_truths

BUILTIN_OPS = Path(__file__).resolve().parents[3] / "ops.yaml"  # in a checkout, and once installed


@dataclass(frozen=True)
class Settings:
    namespace: str | None = None
    is_builtin: bool = False
    aten: bool = False  # read PyTorch's own file


@dataclass
class Outcome:
    library: Library
    entry_count: int
    skipped: list[tuple[Entry, InputError]] = field(default_factory=list)  # with --aten


def refuse_namespace(namespace: str) -> str | None:
    if not (namespace.isascii() and namespace.isidentifier()) or namespace in KEYWORDS:
        return f"the namespace '{namespace}' is not a C identifier"
    if namespace in (BUILTIN.name, BUILTIN.prefix):
        return f"the namespace '{namespace}' is the built-in operators'"
    return None


def check_file(path: Path, settings: Settings, report: Report) -> Outcome:
    listing = _read(path, report, settings.aten)
    namespace = _namespace(listing, settings)
    outcome = Outcome(Library(namespace, path.name, ()), len(listing.entries))
    if settings.aten:
        for entry in listing.entries:
            if reason := next(variants.find_unsupported(entry.func), None):
                outcome.skipped.append((entry, reason))
        skipped = {id(entry) for entry, _ in outcome.skipped}
        listing.entries = [entry for entry in listing.entries if id(entry) not in skipped]

    declared = _declare(listing, namespace, settings.aten, report)
    is_builtin = settings.is_builtin
    catalog = Catalog(declared, listing.unreadable, lambda: declared if is_builtin else _builtins())
    builder = _Builder(catalog, Stubs(listing, namespace, report), report, settings.aten)
    operators = []
    for each in declared:
        with report.collecting():
            operators.append(replace(builder.build(each), aliases=each.aliases))
    outcome.library = Library(namespace, path.name, tuple(operators))

    helpers = [helper.variant.schema for each in operators for helper in each.helpers]
    schemas = [variant.schema for each in declared for variant in each.variants]
    aliases = [alias.schema for each in declared for alias in each.aliases]
    names.check_distinct([*schemas, *helpers, *aliases], report)
    names.check_c_names(outcome.library.everything(), namespace, report)
    return outcome


def _read(path: Path, report: Report, aten: bool) -> Listing:
    with path.open("rb") as file:
        return read_listing(decode(str(path), file.read(MOST_BYTES + 1)), report, aten)


def _namespace(listing: Listing, settings: Settings) -> Namespace:
    if settings.is_builtin:
        return BUILTIN
    stated = listing.namespace
    if stated and settings.namespace not in (None, stated.value):
        raise InputError(stated, f"the build gives the namespace {settings.namespace}")
    if not stated and not settings.namespace:
        schemas = (entry.func for entry in listing.entries if entry.func.namespace)
        stated = next((each.span.part(0, len(each.namespace)) for each in schemas), None)
    if stated and (problem := refuse_namespace(stated.value)):
        raise InputError(stated, problem)
    name = stated.value if stated else settings.namespace or ("at" if settings.aten else "my")
    return Namespace(name, name)


def _declare(listing: Listing, namespace: Namespace, aten: bool, report: Report) -> list[Declared]:
    """The entries that others may call. The names of the rest join the unreadable."""
    repeats = {id(each) for each in names.check_distinct([e.func for e in listing.entries], report)}
    declared: list[Declared] = []
    for entry in (each for each in listing.entries if id(each.func) not in repeats):
        count_before, errors_before = len(declared), len(report.errors)
        with report.collecting():
            for error in variants.find_unsupported(entry.func):
                raise error
            variants.check_schema(entry.func, namespace, report)
            if entry.is_sound and len(report.errors) == errors_before:
                declared += _declare_entry(entry, namespace, aten)
        if len(declared) == count_before:
            others = (word.value for _, words in entry.aliases for word in words)
            listing.unreadable.update([entry.func.name, *(n.partition(".")[0] for n in others)])
    return declared


def _declare_entry(entry: Entry, namespace: Namespace, aten: bool) -> list[Declared]:
    entry, functional = variants.split_functional(read_truths(entry))
    own = Declared(entry, variants.make_variants(entry, namespace, aten))
    parts = [own]
    if functional:
        its_variants = variants.make_variants(functional, namespace, aten)
        parts.insert(0, Declared(functional, its_variants, own.variant))
    aliases = make_aliases(entry.aliases, [variant for each in parts for variant in each.variants])
    return [
        replace(each, aliases=tuple(a for a in aliases if a.original in each.variants))
        for each in parts
    ]


@functools.cache
def _builtins() -> list[Declared]:
    report = Report()
    declared = _declare(_read(BUILTIN_OPS, report, aten=False), BUILTIN, False, report)
    for error in report.errors:
        raise error
    return [each for each in declared if not each.entry.internal]


class _Builder:
    def __init__(self, catalog: Catalog, stubs: Stubs, report: Report, aten: bool) -> None:
        self._catalog = catalog
        self._stubs = stubs
        self._report = report
        self._aten = aten
        self._inliner = Inliner(catalog, report)
        self._nodes: Counter[str] = Counter()

    def build(self, declared: Declared) -> Operator:
        entry, variant = declared.entry, declared.variant
        written = self._kernels_of(declared)
        errors_before = len(self._report.errors)
        with self._report.collecting():
            kernels.check_fields(entry, variant.namespace.is_builtin)
        if self._aten:  # C++ gives one name to kernels of several signatures
            written = tuple(replace(k, name=f"{variant.symbol}_{k.key}") for k in written)
        else:
            with self._report.collecting():
                kernels.check_kernel_names(entry, written)
        operator = Operator(entry, declared.variants, derivative=NoDerivative.CONSTANT)
        if entry.elements:
            pointwise.check_arguments(declared)
            if pointwise.is_one_loop(declared, self._inliner):
                operator = replace(operator, pointwise=pointwise.describe(declared, self._inliner))
        derivatives.check_names(entry)
        if entry.elements and not operator.pointwise:
            operator = replace(operator, fused=fused.describe(declared, self._inliner))
            fused.check_size(declared, operator.fused)
        if len(self._report.errors) > errors_before:
            raise FollowOnError

        if entry.composite:
            key = IMPLICIT if entry.derivative is None else EXPLICIT
            body = compose(variant, entry.composite, self._catalog)
            written += (Kernel(key, variant.label, is_structured=False, generated=body),)
        patterns = tuple(compose(variant, each, self._catalog) for each in entry.replaces)
        operator = replace(operator, kernels=written, replaces=patterns)
        if any(kernel.key == "Autograd" for kernel in written):
            return replace(operator, derivative=NoDerivative.MISSING)
        if entry.elements:
            return self._differentiate(operator, declared)
        if not entry.derivative:
            return replace(operator, derivative=derivatives.without_formulas(entry))
        node = self._next_node(entry)
        derivative = derivatives.from_formulas(declared, node, self._catalog, self._report)
        return replace(operator, derivative=derivative)

    def _differentiate(self, operator: Operator, declared: Declared) -> Operator:
        inliner = self._inliner
        if cases := operator.pointwise:
            gradients = inliner.gradients_of(declared, cases[0].settings)
            if not any(tensor.name in gradients for tensor in cases[0].tensors):
                return operator
            node, fuser = self._next_node(declared.entry), Fuser(declared, inliner, self._catalog)
            derivative = fuser.derivative(node, cases)
            # ATen's operators promote their operands first, which only the loops do.
            if len(fuser.fused_for) < 2 or cases[0].promotes_first:
                return replace(operator, derivative=derivative, helpers=tuple(fuser.helpers))
        derived = fused.derive(operator, declared, inliner)
        if not cases:
            if not any(each.gradients for each in derived):
                return operator
            node = self._next_node(declared.entry)
        return fused.differentiate(operator, derived, node, inliner, self._catalog)

    def _kernels_of(self, declared: Declared) -> tuple[Kernel, ...]:
        entry, variant = declared.entry, declared.variant
        if not declared.in_place:
            return (*self._stubs.kernels_of(entry), *kernels.find_kernels(entry, variant))
        if not (clones := self._catalog.builtin_overloads("clone")):
            raise InputError(entry.func.span, "this needs aten::clone, which is not defined")
        body = Functional(clones[0].variant, declared.in_place)
        key = EXPLICIT if entry.derivative == {} else IMPLICIT
        return (Kernel(key, variant.label, is_structured=False, generated=body),)

    def _next_node(self, entry: Entry) -> str:
        name = derivatives.node_name(entry.func)
        self._nodes[name] += 1
        return f"{name}{self._nodes[name] - 1}"
