"""A `composite` body, as the statements of a kernel."""

import re

from ..diagnostics import InputError
from ..model.operator import Composite
from ..model.variant import Returns, Variant
from ..read.body import Body, Line, expressions_in
from ..read.expression import Call, Expression, Name, Operation, walk
from ..read.schema import Argument
from ..source import Span
from .catalog import Catalog
from .composer import Composer
from .formulas import result_names
from .values import Code, convert, require, tuple_of


def compose(variant: Variant, body: Body, catalog: Catalog) -> Composite:
    calls = (each for each in expressions_in(body) if isinstance(each, Call))
    may_write = any(map(catalog.may_write, calls)) or any(a.is_out for a in variant.schema.written)
    return _Kernel(variant, catalog, may_write).translate_body(body)


class _Kernel(Composer):
    """Adds a body's lines and its results to its expressions."""

    def __init__(self, variant: Variant, catalog: Catalog, may_write: bool) -> None:
        super().__init__(variant, catalog, may_write)
        schema = self._schema = variant.schema
        self._variant = variant
        self._written = {each.name: each for each in schema.written}
        by_alias = {each.type.alias: each.name for each in schema.written}
        # The name that each result is assigned by, and whether that is a written argument's.
        self._results = [
            (by_alias[result.type.alias], True) if result.type.is_written else (name, False)
            for result, name in zip(schema.results, result_names(schema), strict=True)
        ]
        self._assigned: set[str] = set()

    def translate_body(self, body: Body) -> Composite:
        *earlier, last = body
        for line in earlier:
            self._run(line)
        if last.targets or self._is_statement(last.value):
            self._run(last)
            self._return(self._named_results(last.value.span), last.value.span)
        else:
            self._return_value_of(last.value)
        for name, where in self._unread.items():
            raise InputError(where, f"{name} is never used")
        lines, read = self.steps.finish()
        unused = frozenset(each.name for each in self._variant.parameters) - read
        return Composite(lines, self.calls, unused)

    def _is_statement(self, value: Expression) -> bool:
        """Whether a bare last line is there for its effect, and is not the result."""
        if not self._results or self._is_check(value):
            return True
        are_assigned = all(is_written or n in self._assigned for n, is_written in self._results)
        calls = (each for each in walk(value) if isinstance(each, Call))
        has_names = not all(is_written for _, is_written in self._results)
        return are_assigned and has_names and any(map(self._catalog.may_write, calls))

    def _run(self, line: Line) -> None:
        value, targets, effects = line.value, line.targets, self._effects
        if len(targets) == 1 and targets[0].value not in self._written:
            self._naming = value.span, targets[0].value
        code = self.translate(value)
        if not targets:
            if self._effects == effects:
                message = "this value is not used; assign it to a name, or make it the last line"
                raise InputError(value.span, message)
            self.steps.settle(code)
            return
        parts = self._unpack(code, len(targets), value.span) if targets[1:] else [code]
        parts = [self.steps.hold(p, t.value) for p, t in zip(parts, targets, strict=True)]
        if sum(each.value in self._written for each in targets) > 1:
            parts = [self._apart_from_targets(each, value.span) for each in parts]
        for target, part in zip(targets, parts, strict=True):
            self._assign(target, part, may_be_unused=bool(targets[1:]))

    def _apart_from_targets(self, code: Code, where: Span) -> Code:
        """So that one write cannot change the value of the next, as it would in `a, b = b, a`."""
        if code.kind != "Tensor" or code.text in self._new:
            return code
        return self.call_builtin("clone", [code], where)

    def _assign(self, target: Span, code: Code, may_be_unused: bool) -> None:
        name = target.value
        if name in self._written:
            self._write(self._written[name], code, target)
            return
        if name in self._unread:
            raise InputError(self._unread[name], f"{name} is assigned again before it is used")
        self._names[name] = code
        self._present = self._present - {name}
        self._assigned.add(name)
        if not may_be_unused and not name.startswith("_"):
            self._unread[name] = target

    def _write(self, argument: Argument, code: Code, where: Span) -> None:
        target = self._look_up(Name(where, argument.name))
        if target.kind == "Tensor?":
            raise InputError(where, f"{argument.name} may be None; test it with 'is None' first")
        if target.kind != "Tensor":
            raise InputError(where, "a list cannot be written whole; call an in-place operator")
        if (value := require(code, "Tensor", where)) != target.text:
            place = f"dp_target_of({target.text}, {str(argument.is_out).lower()})"
            self.steps.fail_if(f"!dp_deliver({place}, dp_ref({value}))")

    def _named_results(self, where: Span) -> list[Code]:
        for result, (name, is_written) in zip(self._schema.results, self._results, strict=True):
            if not name:
                raise InputError(where, "the last line must be the result, with no name before it")
            if not is_written and name not in self._assigned:
                raise InputError(result.span, f"the body never assigns the result {name}")
        return [self._look_up(Name(where, name)) for name, _ in self._results]

    def _return_value_of(self, value: Expression) -> None:
        """Each alternative of a conditional returns for itself."""
        if not isinstance(value, Operation) or value.symbol != "if":
            self._return_code(self.translate(value), value.span)
            return
        condition, then, otherwise = value.operands
        test = self.steps.settle(self.translate(condition))
        if test.is_tensor:
            operands = [test, self.translate(then), self.translate(otherwise)]
            self._return_code(self.operate("if", operands, value.span), value.span)
            return
        with self._given(condition, True) as lines:
            self._return_value_of(then)
        self.steps.block(self._if(test, value.span), lines)
        with self._given(condition, False) as lines:
            self._return_value_of(otherwise)
        self.steps.lines += lines

    def _return_code(self, code: Code, where: Span) -> None:
        count = len(self._results)
        self._return(self._unpack(code, count, where) if count > 1 else [code], where)

    def _return(self, codes: list[Code], where: Span) -> None:
        codes = list(self.steps.settle(tuple_of(codes)).parts or ())
        values = [self._result(at, code, where) for at, code in enumerate(codes)]
        variant, lines = self._variant, self.steps.lines
        if variant.returns is Returns.STATUS:
            lines += [f"*{n} = {v};" for n, v in zip(variant.result_names, values, strict=True)]
            lines.append("return DP_OK;")
        elif variant.returns is Returns.STRUCT:
            lines.append(f"return ({variant.struct}){{{', '.join(values)}}};")
        elif call := self._take_back(values[0]):
            lines.append(f"return {call};")
        else:
            lines.append(f"return {values[0]};")

    def _result(self, index: int, code: Code, where: Span) -> str:
        (name, is_written), kind = self._results[index], self._schema.results[index].type.kind
        if is_written:
            if code.text != self._names[name].text:
                message = f"the result is {name} itself; write '{name} = ...', or work in place"
                raise InputError(where, message)
            return code.text
        if (text := convert(code, kind)) is None:
            what = f"the result {name}".strip()
            raise InputError(where, f"{what} must be {kind}, but this is {code.kind}")
        if len(self._results) == 1 and text in self._handles:
            return text
        # A result is a handle of its own, and a list outlives the frame.
        return {"Tensor": f"dp_ref({text})", "Tensor[]": f"dp_new_list({text})"}.get(kind, text)

    def _take_back(self, variable: str) -> str | None:
        """Removes the last call and its test if they are of `variable`, and gives that call."""
        lines, name = self.steps.lines, re.escape(variable)
        last = "\n".join(lines[-2:])
        declared = rf"(?:dp_tensor \*|const dp_tensors ){name} = (.*);\nif \(!?{name}\b.*"
        if not (match := re.fullmatch(declared, last)):
            return None
        del lines[-2:]
        return match[1]
