"""The CPU's form of a plan, whose loops also reduce and count columns; see Note [Passes]."""

from dataclasses import replace

from . import terms
from .functions import costs_much
from .rows import Rows
from .schedule import Plan, Step, dtype_of
from .terms import REDUCTIONS, Term

SMALL_DTYPES = ("bool", "uint8", "int8", "int16")


def is_column(slot: Term, rows: Rows) -> bool:
    """Whether it is the position in the row, which a loop knows without a load."""
    return rows.is_rowwise and (slot.symbol, slot.label) == ("index", -1)


def fuse_loops(plan: Plan) -> Plan:
    """A loop writes the running totals of its reductions. Each reduction's own step then opens the
    next pass, where it puts the finished total in its slot."""
    steps = [
        each
        for each in plan.steps
        if each.kind not in REDUCTIONS
        and not (each.kind == "load" and is_column(each.writes[0], plan.rows))
    ]
    for reduction in plan.reductions:
        _join_a_loop(steps, reduction, plan)
    steps[:0] = [replace(each, in_pass=each.in_pass + 1, reads=()) for each in plan.reductions]
    steps.sort(key=lambda step: step.in_pass)

    kept = {slot for each in steps for slot in each.reads}
    kept.update(plan.loads, (each.writes[0] for each in plan.reductions))
    steps = [replace(s, writes=tuple(each for each in s.writes if each in kept)) for s in steps]
    loops = [each for each in steps if each.kind == "compute" and each.in_pass % 2]
    final = loops[-1].writes if loops else ()
    steps = [replace(s, is_last=s.kind == "store" and s.reads[0] in final) for s in steps]
    return replace(plan, slots=[each for each in plan.slots if each in kept], steps=steps)


def _join_a_loop(steps: list[Step], reduction: Step, plan: Plan) -> None:
    """The first that has the terms, and runs for the same results. Failing that, a new one."""
    places = [place for place, each in enumerate(steps) if each.in_pass == reduction.in_pass]
    ready = max((p for p in places if set(steps[p].writes) & set(reduction.reads)), default=0)
    for place in (each for each in places if each >= ready):
        loop = steps[place]
        if loop.kind == "compute" and loop.users == reduction.users and _can_reduce(loop, plan):
            reads = (each for each in (*loop.reads, *reduction.reads) if each not in loop.writes)
            writes = (*loop.writes, *reduction.writes)
            steps[place] = replace(loop, reads=tuple(dict.fromkeys(reads)), writes=writes)
            return
    # It comes before the stores, which may overwrite an input.
    after = max((p + 1 for p in places if steps[p].kind in ("load", "compute")), default=0)
    factors = tuple(dict.fromkeys(reduction.reads))
    steps.insert(after, replace(reduction, kind="compute", reads=factors))


def _can_reduce(loop: Step, plan: Plan) -> bool:
    """A loop that reduces takes 16 columns at a time, so small dtypes would narrow its vectors. A
    loop with a function is bound by its chain of operations, and a reduction would lengthen that by
    more than a loop of its own takes."""
    slots = (each for each in (*loop.reads, *loop.writes) if plan.rows.varies(each))
    if any(dtype_of(each, plan.rows) in SMALL_DTYPES for each in slots):
        return False
    computed = terms.walk(terms.group(*loop.writes), beyond={*loop.reads, *plan.uniforms})
    return not any(each.symbol == "math" and costs_much(each) for each in computed)
