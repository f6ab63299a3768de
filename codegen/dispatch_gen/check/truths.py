"""`true` and `false`, which are values unless the entry has given those names a meaning."""

from dataclasses import replace

from ..read.body import Body
from ..read.entries import Entry
from ..read.expression import with_truths


def read_truths(entry: Entry) -> Entry:
    taken = {each.name for each in (*entry.func.arguments, *entry.func.results)}

    def in_body(body: Body) -> Body:
        names = taken | {target.value for line in body for target in line.targets}
        return tuple(replace(line, value=with_truths(line.value, names)) for line in body)

    lines = entry.derivative
    # Arguments that share a formula go on sharing one object.
    formulas = {id(each): each and with_truths(each, taken) for _, each in (lines or {}).values()}
    return replace(
        entry,
        composite=entry.composite and in_body(entry.composite),
        pointwise=entry.pointwise and {k: in_body(body) for k, body in entry.pointwise.items()},
        rowwise=entry.rowwise and in_body(entry.rowwise),
        replaces=tuple(map(in_body, entry.replaces)),
        derivative=lines and {name: (at, formulas[id(each)]) for name, (at, each) in lines.items()},
    )
