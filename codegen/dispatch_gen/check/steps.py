"""The statements of a generated function, in the order in which they run."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from ..model.c_types import C_TYPES
from ..model.operator import FAIL
from ..model.spelling import free_name
from ..model.variant import Variant
from .values import Code

STRING = re.compile(r'"(?:[^"\\]|\\.)*"')
NEEDS_NO_VARIABLE = re.compile(rf"-?[\w.]*|DP_INTS\(\)|{STRING.pattern}")


class Steps:
    """A formula is one nested expression, and so has none: each value stays where it is used."""

    def __init__(self, frame: str) -> None:
        self.frame = frame  # see Note [Frames]
        self.lines: list[str] = []

    def hold(self, code: Code, name: str = "") -> Code:
        """The value, computed here and only once."""
        return code

    def settle(self, code: Code) -> Code:
        """The value, in a form that can no longer fail."""
        if code.is_tuple:
            return replace(code, parts=tuple(map(self.settle, code.parts or ())))
        return self.hold(code) if f"&{self.frame}" in code.text else code

    def checked(self, function: str, *arguments: str) -> str:
        """A call of a function that takes the frame."""
        return f"dp_{function}({', '.join([f'&{self.frame}', *arguments])})"

    @contextmanager
    def apart(self) -> Iterator[list[str]]:
        """Collects statements, for a block that is added later."""
        outer, self.lines = self.lines, []
        try:
            yield self.lines
        finally:
            self.lines = outer

    def block(self, opening: str, body: list[str], otherwise: list[str] | None = None) -> None:
        if len(body) == 1 and not otherwise and not body[0].startswith("if "):
            self.lines.append(f"{opening} {body[0]}")
            return
        self.lines += [f"{opening} {{", *(f"    {each}" for each in body)]
        if otherwise:
            self.lines += ["} else {", *(f"    {each}" for each in otherwise)]
        self.lines.append("}")


class Statements(Steps):
    """Those of a composite. Whatever can fail is held in a variable, and tested at once."""

    def __init__(self, variant: Variant) -> None:
        super().__init__(variant.local("frame"))
        self._variant = variant
        self._variables = {self.frame}
        self._temporaries = 0
        self._declarations: dict[str, str] = {}  # the variable that each line declares

    def variable(self, name: str = "") -> str:
        if not name.strip("_") or self._variant.namespace.has_taken(name):
            self._temporaries += 1
            name = f"t{self._temporaries}"
        while (name := self._variant.local(name)) in self._variables:
            name = free_name(name, self._variables)
        if self._variant.namespace.has_taken(name):
            return self.variable()
        self._variables.add(name)
        return name

    def declare(self, c_type: str, name: str = "", value: str = "") -> str:
        variable = self.variable(name)
        line = f"{c_type}{' ' * (not c_type.endswith('*'))}{variable}{f' = {value}' * bool(value)};"
        self._declarations[line] = variable
        self.lines.append(line)
        return variable

    def fail_if(self, test: str) -> None:
        self.lines.append(f"if ({test}) {FAIL}")

    def fail_with_frame(self) -> None:
        self.fail_if(f"{self.frame}.has_failed")

    def hold(self, code: Code, name: str = "") -> Code:
        if code.is_tuple:
            return replace(code, parts=tuple(map(self.hold, code.parts or ())))
        if NEEDS_NO_VARIABLE.fullmatch(code.text):
            return code
        c_type = C_TYPES[code.kind.removeprefix("*")].name
        variable = self.declare(c_type if "*" in c_type else f"const {c_type}", name, code.text)
        if f"&{self.frame}" in code.text:
            self.fail_with_frame()
        return Code(variable, code.kind, owner=code.owner)

    def finish(self) -> tuple[tuple[str, ...], frozenset[str]]:
        """The function's body, and the names that it reads."""
        bare_lines = (line.lstrip() for line in self.lines)
        uses = (b.partition("=")[2] if b in self._declarations else b for b in bare_lines)
        text = STRING.sub("", "\n".join(uses))
        read = frozenset(re.findall(r"(?<![\w.])(?<!->)([A-Za-z_]\w*)\b(?! = )", text))
        lines = [f"DP_FRAME({self.frame});"] * (self.frame in read)
        for line in self.lines:
            variable = self._declarations.get(bare := line.lstrip())
            is_unused = variable and variable not in read
            lines.append(line.replace(bare, f"DP_UNUSED {bare}") if is_unused else line)
        return tuple(lines), read
