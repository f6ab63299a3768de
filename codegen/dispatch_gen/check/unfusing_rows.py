"""The gradients of a fused entry as calls of operators, which read a dp_unfused_call."""

from ..model import terms
from ..model.c_types import DTYPES, fill
from ..model.fused import Fused
from ..model.operator import Unfused
from ..model.terms import REDUCTIONS, Term
from ..model.variant import Variant
from .catalog import Catalog
from .inlining import Inliner
from .unfusing import Unfuser
from .values import Code, literal

WIDE = "call->wide"
LAST = Code("DP_INTS(-1)", "int[]")
DEVICE = Code("dp_device_of(call->like)", "Device")
WHOLE = ("index", "size", "length", "extent", "ones", "uniform", "to", "roll", *REDUCTIONS)
UNBOXED = {"int": "$.integer", "float": "$.real", "bool": "($.integer != 0)", "Scalar": "$"}


class RowUnfuser(Unfuser):
    def __init__(self, variant: Variant, fused: Fused, inliner: Inliner, catalog: Catalog) -> None:
        operands = {
            name: Code(f"call->tensors[{index}]", "Tensor")
            for index, name in enumerate(fused.tensors)
        }
        for index, each in enumerate(fused.scalars):
            value = fill(UNBOXED[each.type.kind], f"call->facts.scalars[{index}]")
            operands[each.name] = Code(value, each.type.kind)
        super().__init__(variant, operands, "call->like", fused.typing, inliner, catalog)
        self._tensors = fused.tensors
        self._scalars = [each.name for each in fused.scalars]
        self._rows = fused.rows

    def unfuse_all(self, gradients: list[Term]) -> Unfused:
        root = self._prepare(terms.group(*gradients))
        return self._finish([self._visit(each, None) for each in root.parts])

    def _visit(self, term: Term, guard: Code | None, is_exact: bool = False) -> Code:
        if term.parts and self._like != WIDE and not self._rows.level(term):
            return self._visit_uniform(term, is_exact)
        if term.symbol not in WHOLE:
            return super()._visit(term, guard, is_exact)
        if (key := (term, None, is_exact, self._only_for)) not in self._done:
            self._done[key] = self._widen(self._spell_whole(term), is_exact)
        return self._guarded(self._done[key], guard if self._has_guards else None)

    def _visit_uniform(self, term: Term, is_exact: bool) -> Code:
        """In float64, as the kernels have it."""
        outer = self._like, self._done
        self._like, self._done = WIDE, {}
        value = self._visit(term, None, is_exact)
        self._like, self._done = outer
        return value if term.is_truth else self._widen(value, is_exact)

    def _spell_whole(self, term: Term) -> Code:
        """A term that no guard reaches into, since its elements are not those of its parts."""
        symbol = term.symbol
        if symbol == "extent":
            return Code(f"call->facts.extents[{self._tensors.index(str(term.label))}]", "int")
        if symbol == "ones":
            is_tensor = term.label in self._tensors
            kind, names = ("tensor", self._tensors) if is_tensor else ("scalar", self._scalars)
            return Code(f"dp_ones_of_{kind}(&call->facts, {names.index(str(term.label))})", "int")
        if symbol in ("size", "length"):
            return self._size(int(term.label) if symbol == "size" else -1)
        if symbol == "index":
            return self._index(int(term.label))
        if symbol == "uniform":
            generator = Code(f"dp_replaying(call, {term.label})", "Generator?")
            sizes = Code("call->facts.sizes", "int[]")
            return self._call("rand", sizes, generator=generator, device=DEVICE)
        may_be_integer = self._kinds.of(term.parts[0]) is not None
        part = self._visit(term.parts[0], None, is_exact=may_be_integer and symbol != "mean")
        if symbol == "to":
            return self._call("to", part, Code(DTYPES[str(term.label)], "ScalarType"))
        whole = self._hold(Code(f"dp_spread(call, {part.text})", "Tensor"))
        if symbol != "roll":
            return self._call(symbol, whole, LAST, literal(True))
        length = Code("dp_max_i64(call->facts.length, 1)", "int")
        shift = self._call(
            "remainder", self._visit(term.parts[1], None, True), self._widen(length, True)
        )
        columns = self._call("sub", self._call("arange", self._size(-1), device=DEVICE), shift)
        columns = self._call("remainder", columns, self._widen(length, True))
        return self._call("index_select", whole, literal(-1), columns)

    def _size(self, dim: int) -> Code:
        return Code(f"dp_size_in(&call->facts, {dim})", "int")

    def _index(self, dim: int) -> Code:
        indices = self._call("arange", self._size(dim), device=DEVICE)
        return self._hold(Code(f"dp_along(call, {indices.text}, {dim})", "Tensor"))

    def _spell(self, term: Term, parts: list[Code], guard: Code | None, is_exact: bool) -> Code:
        if term.symbol == "detach":
            return self._call("detach", *parts)
        return super()._spell(term, parts, guard, is_exact)
