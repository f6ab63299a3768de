"""The operator reference, in Markdown."""

from collections import defaultdict

from ..diagnostics import printable
from ..model.operator import IMPLICIT, Derivative, Library, NoDerivative, Operator
from ..read.body import Body
from ..read.entries import DTYPE_SETS
from . import signature
from .text import fold


def reference(library: Library) -> str:
    overloads = defaultdict[str, list[Operator]](list)
    for operator in library.built:
        if not operator.entry.internal:
            overloads[operator.variant.schema.name].append(operator)
    names = sorted(overloads, key=lambda name: (name.lstrip("_"), name))
    lines = [
        "# Operators",
        "",
        f"Generated from {printable(library.origin)} by `dispatch-gen --reference`.",
        "",
        *(f"[`{name}`](#{name.lower()})" for name in names),
    ]
    for name in names:
        lines += ["", f"## `{name}`"]
        for operator in overloads[name]:
            lines += _describe(operator)
    return "\n".join(lines) + "\n"


def _describe(operator: Operator) -> list[str]:
    lines = ["", printable(operator.entry.doc)] if operator.entry.doc else []
    lines += ["", "```c"]
    for variant in operator.variants:
        lines.append(printable(f"// {variant.namespace.name}::{variant.schema}"))
        lines += [fold(f"{each};") for each in signature.public_prototypes(variant)]
    lines += ["```", "", " ".join([*_facts(operator), *_policies(operator)])]
    others = ", ".join(f"`{each.schema.full_name}`" for each in operator.aliases)
    return lines + ["", f"Aliases: {others}."] * bool(others)


def _policies(operator: Operator) -> list[str]:
    given = {device: each.value for device, each in (operator.entry.autocast or {}).items()}
    words = [f"`{policy}` on {device}" for device, policy in given.items() if policy != "none"]
    return [f"Autocast: {', '.join(words)}."] if words else []


def _facts(operator: Operator) -> list[str]:
    entry, keys = operator.entry, [kernel.key for kernel in operator.kernels]
    if entry.elements:
        texts = [_quoted(each) for each in entry.elements.values()]
        if "integer" in entry.elements:
            texts = [
                f"{text} for {kind} dtypes"
                for text, kind in zip(texts, entry.elements, strict=True)
            ]
        facts = [f"Each element is {', and '.join(texts)}."]
        sets = [name for name, dtypes in DTYPE_SETS.items() if entry.dtypes == set(dtypes)]
        if sets != ["all"]:
            facts.append(f"Dtypes: {', '.join(sets or sorted(entry.dtypes))}.")
    elif keys == [IMPLICIT]:
        return ["A composite, differentiated through the operators that it calls."]
    else:
        facts = [f"Kernels: {', '.join(keys) or 'none'}."]
    if isinstance(operator.derivative, Derivative):
        facts.append(f"Its node is `{operator.derivative.node}`.")
    elif operator.derivative is NoDerivative.CONSTANT:
        facts.append("Its results need no gradients.")
    elif not any(key.startswith("Autograd") for key in keys):
        facts.append("Backward through it is an error.")
    return facts


def _quoted(body: Body) -> str:
    lines = (f"{', '.join(t.value for t in line.targets)} = " * bool(line.targets) for line in body)
    values = (line.value.span.value if body[1:] else line.value.span.scalar for line in body)
    return f"`{'; '.join(a + ' '.join(b.split()) for a, b in zip(lines, values, strict=True))}`"
