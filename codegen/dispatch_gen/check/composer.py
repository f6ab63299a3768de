"""The expressions of a composite, which become statements as they are evaluated."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from ..diagnostics import InputError
from ..model.c_types import C_TYPES, fill
from ..model.operator import FAIL
from ..model.spelling import c_string
from ..model.variant import Returns, Variant
from ..read.expression import Call, Expression, Name, Operation, Value
from ..source import Span
from .catalog import Catalog, MismatchError
from .overloads import spell_call
from .steps import Statements
from .translator import ATTRIBUTES, Translator, shown_present
from .values import (
    EMPTY_LISTS,
    Code,
    alternatives_kind,
    known_present,
    list_of,
    literal,
    require,
    tuple_of,
)

CHECKS = {
    "check": "DP_ERROR_ARGUMENT",
    "check_shape": "DP_ERROR_SHAPE",
    "check_dtype": "DP_ERROR_DTYPE",
    "check_index": "DP_ERROR_INDEX",
}
# Every tensor here has been tested, so it needs no accessor to test it again.
FIELDS = {
    "sizes": "dp_shape_of($->impl)",
    "numel": "$->impl->numel",
    "dim": "$->impl->ndim",
    "dtype": "$->impl->dtype",
    "device": "$->impl->device",
    "is_contiguous": "$->impl->contiguous",
    "is_floating_point": "dp_is_floating($->impl->dtype)",
}
# A sparse tensor has none of these.
FALLIBLE = {
    "strides": ("checked_list", "dp_peek_strides($)"),
    "storage_offset": ("checked_size", "dp_storage_offset($)"),
}
SHAPE = re.compile(r"\b(shape|sizes|(sizes?|sym_sizes)\(\))$")


class Composer(Translator):
    steps: Statements

    def __init__(self, variant: Variant, catalog: Catalog, may_write: bool) -> None:
        super().__init__(catalog, Statements(variant), is_checked=True)
        self._may_write = may_write  # and so may change a tensor's sizes after they were read
        self._names = dict(_arguments(variant))
        self._unread: dict[str, Span] = {}  # the locals that await their first use
        self._naming: tuple[Span, str] | None = None  # the value of a local, and its name
        self._effects = 0  # how many checks and writes there have been
        self._handles: set[str] = set()  # the variables that hold a call's whole result
        self._new: set[str] = set()  # the results that alias nothing
        self._mutable = {each.name for each in variant.written}  # in C

    def _look_up(self, name: Name) -> Code:
        if name.name not in self._names:
            return self._constant(name, self._names)
        self._unread.pop(name.name, None)
        code = self._names[name.name]
        return known_present(code) if name.name in self._present else code

    def _name_for(self, where: Span) -> str:
        return self._naming[1] if self._naming and self._naming[0] is where else ""

    def _read(self, tensor: Code, attribute: str) -> Code:
        kind, pattern = ATTRIBUTES[attribute]
        text = fill(FIELDS.get(attribute, pattern), (held := self.steps.settle(tensor)).text)
        if attribute in FALLIBLE:
            text = self.steps.checked(
                FALLIBLE[attribute][0], fill(FALLIBLE[attribute][1], held.text)
            )
        if not self._may_write:
            return Code(text, kind)
        return self.steps.hold(
            Code(self.steps.checked("list_copy", text) if kind == "int[]" else text, kind)
        )

    def _made_tensor(self, text: str, name: str = "") -> Code:
        variable = self.steps.declare("dp_tensor *", name, text)
        self.steps.fail_if(f"!{variable}")
        self._handles.add(variable)
        self._mutable.add(variable)
        return Code(variable, "Tensor")

    def _admit(self, variant: Variant, result_count: int | None) -> None:
        if result_count and [r.type.kind for r in variant.schema.results] != ["Tensor"]:
            raise MismatchError("it does not give one tensor")

    def _invoke(self, variant: Variant, bound: dict[str, Code], where: Span) -> Code:
        schema, passed = variant.schema, dict(bound)
        for argument in (each for each in schema.written if each.name in bound):
            code = bound[argument.name]
            if code.owner:
                message = f"this may write to {code.owner}; declare that as written, or clone it"
                raise InputError(where, message)
            if code.is_tensor and code.text not in self._mutable:
                passed[argument.name] = replace(code, text=f"DP_UNCONST(dp_tensor *, {code.text})")
        self._effects += bool(schema.written) or not schema.results
        texts = self._make_call(variant, passed, self._name_for(where))
        results = []
        for result, text in zip(schema.results, texts, strict=True):
            its_type = result.type
            aliases = [a for a in schema.arguments if a.name in bound and a.type.alias]
            targets = [bound[a.name] for a in aliases if a.type.alias == its_type.alias]
            if its_type.is_written and targets and targets[0].kind == its_type.kind:
                results.append(targets[0])
                continue
            owners = [bound[a.name].owner for a in aliases if its_type.alias]
            results.append(Code(text, its_type.kind, owner=max(owners, default="")))
            if not its_type.alias:
                self._new.add(text)
        if len(results) > 1:
            return tuple_of(results, tuple(each.name for each in schema.results))
        return results[0] if results else literal(None)

    def _make_call(self, variant: Variant, bound: dict[str, Code], name: str) -> list[str]:
        """Gives each result."""
        steps, kinds = self.steps, [each.type.kind for each in variant.schema.results]
        if variant.returns is Returns.STATUS:
            outs = [steps.declare(C_TYPES[kind].name, name) for kind in kinds]
            steps.fail_if(f"{spell_call(variant, bound, *(f'&{each}' for each in outs))} != DP_OK")
            return outs
        call = spell_call(variant, bound)
        if variant.returns is Returns.TENSOR:
            if not variant.schema.results[0].type.is_written:
                return [self._made_tensor(call, name).text]
            steps.fail_if(f"!{call}")
            return [bound[variant.written[0].argument.name].text]
        if variant.returns is Returns.LIST:
            fields = [steps.declare("const dp_tensors", name, call)]
            self._handles.update(fields)
        else:
            struct = steps.declare(f"const {variant.struct}", name, call)
            fields = [f"{struct}.{each}" for each in variant.result_names]
            self._mutable.update(fields)
            self._handles.update(fields)
        at = next(at for at, kind in enumerate(kinds) if kind.startswith("Tensor"))
        steps.fail_if(f"!{fields[at]}" if kinds[at] == "Tensor" else f"{fields[at]}.count < 0")
        return fields

    def _unpack(self, code: Code, count: int, where: Span) -> list[Code]:
        if code.parts is not None and len(code.parts) == count:
            return list(code.parts)
        if code.parts is not None or not code.is_list:
            raise InputError(where, f"expected {count} values here, but found {code.kind}")
        expected = self.steps.checked("list_expect", code.text, str(count))
        items = self.steps.hold(replace(code, text=expected))
        return [_item_at(items, str(index)) for index in range(count)]

    def _if(self, test: Code, where: Span) -> str:
        return f"if ({_bare(require(test, 'bool', where))})"

    def _join(self, test: Code, values: list[Code], blocks: list[list[str]], where: Span) -> Code:
        opening = self._if(self.steps.settle(test), where)
        code = self._merge(values, blocks, where, self._name_for(where))
        if blocks[0]:
            self.steps.block(opening, *blocks)
        else:
            self.steps.block(f"if (!{opening.removeprefix('if ')})", blocks[1])
        return code

    def _merge(self, values: list[Code], blocks: list[list[str]], where: Span, name: str) -> Code:
        """Declares a variable, and ends each block by setting it."""
        a, b = values
        if a.is_tuple and b.is_tuple and len(a.parts or ()) == len(b.parts or ()):
            pairs = zip(a.parts or (), b.parts or (), strict=True)
            parts = [self._merge(list(pair), blocks, where, "") for pair in pairs]
            return tuple_of(parts, a.fields if a.fields == b.fields else ())
        if a == b and (a.kind == "None" or a in self._names.values()):
            return a
        kind = alternatives_kind(a, b, where)
        variable = self.steps.declare(C_TYPES[kind].name, name)
        for value, block in zip(values, blocks, strict=True):
            text = require(value, kind, where)
            with self.steps.apart() as lines:
                # A literal's items would end with their block.
                text = self.steps.checked("list_copy", text) if "[]" in kind else text
                lines.append(f"{variable} = {text};")
                if f"&{self.steps.frame}" in text:
                    self.steps.fail_with_frame()
            block += lines
        return Code(variable, kind, owner=a.owner or b.owner)

    def _operation(self, operation: Operation) -> Code:
        if operation.symbol != "for":
            return super()._operation(operation)
        element, *clauses = operation.operands
        name = self._name_for(operation.span)
        variable = self.steps.variable(name)
        names, present, unread = dict(self._names), self._present, dict(self._unread)
        with self.steps.apart() as loop:
            items = self._comprehend(variable, element, clauses, hidden := set[str]())
        self._names, self._present = names, present
        self._unread |= {each: unread[each] for each in hidden if each in unread}
        start = f"{C_TYPES[items.kind].name} {variable} = {EMPTY_LISTS[items.kind]};"
        self.steps.lines += [start, *loop]
        return Code(variable, items.kind, owner=items.owner)

    def _comprehend(
        self, variable: str, element: Expression, clauses: list[Expression], hidden: set[str]
    ) -> Code:
        """Appends to the list in `variable`, and gives a list of that kind. Adds the names that it
        binds before the outer ones were used to `hidden`."""
        if not clauses:
            item = self.steps.settle(self.translate(element))
            model = list_of([item], element.span)
            boxed = fill(C_TYPES[item.kind].box, item.text) if item.text else "DP_ABSENT"
            append = self.steps.checked("list_append", variable, boxed)
            self.steps.lines.append(f"{variable} = {append};")
            self.steps.fail_with_frame()
            return model
        clause = clauses[0]
        assert isinstance(clause, Operation)
        with self._clause(clause, hidden):
            return self._comprehend(variable, element, clauses[1:], hidden)

    @contextmanager
    def _clause(self, clause: Operation, hidden: set[str]) -> Iterator[None]:
        if clause.symbol == "if":
            condition = clause.operands[0]
            opening = self._if(self.steps.settle(self.translate(condition)), condition.span)
            with self._given(condition, True) as lines:
                yield
            self.steps.block(opening, lines)
            return
        targets, source = clause.operands
        assert isinstance(targets, Operation)
        index = self.steps.variable("i")
        count, items = self._iterate(source, index)
        if len(items) != len(targets.operands):
            raise InputError(
                targets.span, f"expected {len(items)} name{'s' * bool(items[1:])} here"
            )
        with self.steps.apart() as lines:
            for target, item in zip(targets.operands, items, strict=True):
                name = target.span.value
                hidden.update([name] * (name in self._unread))
                self._names[name] = self.steps.hold(item, name)
                self._present = self._present - {name}
            yield
        self.steps.block(f"for (int64_t {index} = 0; {index} < {count}; {index}++)", lines)

    def _iterate(self, source: Expression, index: str) -> tuple[str, list[Code]]:
        """How many steps there are, and the values at `index`."""
        name = source.callee.name if isinstance(source, Call) and not source.keywords else ""
        arguments = source.arguments if isinstance(source, Call) else ()
        if name == "enumerate" and len(arguments) == 1:
            count, items = self._iterate(arguments[0], index)
            return count, [Code(index, "int"), *items]
        if name == "zip" and arguments:
            (count, items), *others = (self._iterate(each, index) for each in arguments)
            for other, more in others:
                count, items = f"dp_min_i64({count}, {other})", items + more
            return count, items
        whole = self.steps.hold(self.plain.as_list(self.translate(source), source.span))
        return f"{whole.text}.count", [_item_at(whole, index)]

    def _is_check(self, value: Expression) -> bool:
        if not isinstance(value, Call) or value.callee.attribute:
            return False
        return value.callee.name in CHECKS and not self._catalog.is_users(value.callee)

    def _call(self, call: Call, result_count: int | None = None) -> Code:
        if not self._is_check(call):
            return super()._call(call, result_count)
        if len(call.arguments) != 2 or call.keywords:
            raise InputError(call.span, f"{call.callee.name} takes a condition and a message")
        condition, message = call.arguments
        test = require(self.steps.settle(self.translate(condition)), "bool", condition.span)
        with self._given(condition, False) as lines:
            arguments = ", ".join([CHECKS[call.callee.name], *self._message(message)])
            lines += [f"dp_set_error({arguments});", FAIL]
        self.steps.block(f"if (!{test})", lines)
        self._present = self._present | shown_present(condition, True)
        self._effects += 1
        return literal(None)

    def _message(self, message: Expression) -> list[str]:
        """A format for printf, and its arguments."""
        is_format = isinstance(message, Operation) and message.symbol == "format"
        pieces = message.operands if isinstance(message, Operation) and is_format else (message,)
        pattern, values = "", []
        for piece in pieces:
            if isinstance(piece, Value) and isinstance(piece.value, str):
                pattern += piece.value.replace("%", "%%").replace("\0", " ")
                continue
            code = self.steps.settle(self.translate(piece))
            if not is_format and code.kind != "str":
                raise InputError(piece.span, f"a message is a string, but this is {code.kind}")
            if code.kind not in C_TYPES or code.kind.startswith(("Tensor", "Generator")):
                hint = "; show its shape or its dtype" * code.is_tensor
                raise InputError(piece.span, f"a message cannot show {code.kind}{hint}")
            is_shape = code.kind == "int[]" and SHAPE.search(_spelling(piece))
            boxed = fill(C_TYPES[code.kind].box, code.text)
            pattern += "%s"
            values.append(
                code.text
                if code.kind == "str"
                else f"dp_{'shape' if is_shape else 'value'}_text({boxed}).text"
            )
        if not pattern:
            raise InputError(message.span, "the message is empty")
        return [c_string(pattern), *values]


def _arguments(variant: Variant) -> Iterator[tuple[str, Code]]:
    for parameter in variant.parameters:
        for each in parameter.arguments:
            text = f"{parameter.name}.{each.name}" if parameter.is_options else parameter.name
            if parameter.is_options and each.name == "pin_memory":
                text = f"({text} ? dp_bool(true) : DP_ABSENT)"
            is_read_only = each.type.kind.startswith("Tensor") and not each.type.is_written
            yield each.name, Code(text, each.type.kind, owner=each.name * is_read_only)


def _item_at(items: Code, index: str) -> Code:
    """For an index that is known to be inside the list."""
    kind = items.kind.removesuffix("[]")
    member = "tensors" if "Tensor" in kind else "ints" if kind in ("int", "bool") else "scalars"
    pattern = {"bool": "($ != 0)", "float": "dp_as_double($)"}.get(kind, "$")
    return Code(fill(pattern, f"{items.text}.{member}[{index}]"), kind, owner=items.owner)


def _spelling(expression: Expression) -> str:
    attribute = expression.attribute if isinstance(expression, Name) else None
    return (
        attribute.value
        if attribute
        else ""
        if isinstance(expression, Name)
        else expression.span.value
    )


def _bare(text: str) -> str:
    """Without the brackets that every operation has around it."""
    depth = 0
    for at, piece in enumerate(pieces := re.findall(r'"(?:[^"\\]|\\.)*"|.', text)):
        depth += (piece == "(") - (piece == ")")
        if depth == 0:
            return text[1:-1] if 0 < at == len(pieces) - 1 else text
    return text
