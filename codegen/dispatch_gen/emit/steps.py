"""What the CPU's and CUDA's code for a fused plan share: names, and the statements of a step."""

from dataclasses import dataclass
from functools import cached_property

from ..model import ranges, terms
from ..model.fused import Fused
from ..model.schedule import Plan, Step, dtype_of, is_literal
from ..model.spelling import free_name
from ..model.terms import Term
from ..model.variant import Variant
from .expression import Compute

# Those of the functions around a step.
TAKEN = (
    "tile",
    "uniforms",
    "mode",
    "row",
    "rows",
    "columns",
    "i",
    "first",
    "start",
    "lane",
    "has_large",
)
TAKEN_BY_CUDA = ("team", "chunk", "element", "e", "real", "run")


@dataclass(frozen=True, eq=False)
class Spelling:
    variant: Variant
    case: Fused
    plan: Plan
    on_cpu: bool = False

    @cached_property
    def names(self) -> dict[Term, str]:
        """Of the slots and uniforms."""
        names: dict[Term, str] = {}
        stored = {each.reads[0]: each.result for each in self.plan.steps if each.kind == "store"}
        for number, term in enumerate([*self.plan.slots, *self.plan.uniforms]):
            leaf = term.parts[0] if term.symbol == "rolled" else term
            wanted = f"{'v' if term in self.plan.users else 'u'}{number}"
            if leaf.symbol in ("operand", "integer"):
                wanted = str(leaf.label).replace(" ", "") + "_exact" * (leaf.symbol == "integer")
            elif term in stored:
                wanted = "d_" * self.case.is_gradient + self.case.results[stored[term]].name
            elif leaf.symbol in ("index", *terms.REDUCTIONS):
                wanted = f"{leaf.symbol}{number}"
            wanted = f"rolled_{wanted}" if term is not leaf else wanted
            if self.variant.namespace.has_taken(wanted) or wanted.endswith("_"):
                wanted = f"v{number}"
            taken = [*TAKEN, *TAKEN_BY_CUDA, *names.values()]
            names[term] = f"v{number}" if wanted in taken else wanted
            names[term] = free_name(names[term], taken)
        return names

    def dtype(self, slot: Term) -> str:
        return dtype_of(slot, self.plan.rows)

    def leaf(self, term: Term) -> Term:
        """What stands for a slot or a uniform in a step's value."""
        if term.is_truth:
            return terms.unbounded("flag", self.names[term], ())
        return terms.unbounded("integer" if term.is_integer else "operand", self.names[term], ())

    def value_of(self, step: Step) -> Term:
        """A group with a part for each slot that the step writes. That of a total is its term."""
        known = {*step.reads, *self.plan.uniforms}
        done: dict[Term, Term] = {}
        whole = terms.group(*step.writes)
        for term in terms.walk(whole, stop=known.__contains__):
            if term in known:
                done[term] = self.leaf(term)
                continue
            parts = tuple(done[each] for each in term.parts)
            if term.symbol in ("spread", "per row", *terms.REDUCTIONS):
                done[term] = parts[0]
            elif self.on_cpu and term.label == "exp" and _is_below_maximum(term.parts[0]):
                done[term] = terms.unbounded("math", "exp_nonpositive", parts)
            else:
                narrow = ranges.narrowed(term, parts)
                done[term] = narrow or terms.unbounded(term.symbol, term.label, parts)
        return done[whole]

    def inputs_of(self, step: Step) -> list[Term]:
        """The slots and uniforms that it reads."""
        used = set(terms.walk(self.value_of(step)))
        return [each for each in (*step.reads, *self.plan.uniforms) if self.leaf(each) in used]

    def uniform(self, term: Term, compute: Compute, array: str) -> str:
        """Its declaration."""
        assert not is_literal(term)
        number, name = f"{array}[{self.plan.uniforms.index(term)}]", self.names[term]
        if term.is_truth:
            return f"const bool {name} = {number}.i64 != 0;"
        if term.is_integer:
            return f"const int64_t {name} = {number}.i64;"
        return f"const {compute.c_type} {name} = {number}.{compute.name};"


def _is_below_maximum(term: Term) -> bool:
    """Whether it is `x - amax(x)`, which is never positive."""
    return term.symbol == "-" and term.parts[1] is terms.unbounded("amax", "", term.parts[:1])


def value_type(slot: Term, compute: Compute) -> str:
    """In which a step computes with it."""
    return "bool" if slot.is_truth else "int64_t" if slot.is_integer else compute.c_type
