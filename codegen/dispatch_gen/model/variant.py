"""One schema as the dispatcher and a C caller see it. An entry has its own, and one for each name
in its `autogen`."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

from ..read.schema import Argument, Schema
from .c_types import (
    C_TYPES,
    LIST_RESULTS,
    OPTIONS,
    OPTIONS_C_TYPE,
    TENSOR_RESULTS,
    CType,
    default_of,
)
from .spelling import MATH_FUNCTIONS, free_name, is_reserved


@dataclass(frozen=True)
class Namespace:
    """The names under which one file's operators appear."""

    name: str  # `aten` in aten::add
    prefix: str  # `dp` in dp_add
    is_builtin: bool = False

    def linked(self, name: str) -> str:
        """The linker's name for a written function, as DP_LINK_AS spells it."""
        return f"{self.prefix}_kernel_{name}"

    def has_taken(self, name: str) -> bool:
        """Whether a variable of this name could hide something that generated code uses."""
        is_generated = name.startswith(f"{self.prefix}_") or "__" in name
        return is_generated or is_reserved(name) or name in MATH_FUNCTIONS or name == "strcmp"


BUILTIN = Namespace("aten", "dp", is_builtin=True)


class Role(Enum):
    DECLARED = auto()
    IN_PLACE = auto()
    OUT = auto()


class Returns(Enum):
    TENSOR = auto()
    LIST = auto()
    STRUCT = auto()  # several results, with a tensor or a list among them
    STATUS = auto()  # and an out-parameter for each result


@dataclass(frozen=True)
class Parameter:
    name: str
    index: int  # among the schema's arguments
    arguments: tuple[Argument, ...]  # one, or the four of a dp_options

    @property
    def argument(self) -> Argument:
        return self.arguments[0]

    @property
    def is_options(self) -> bool:
        return len(self.arguments) > 1

    @property
    def c_type(self) -> CType:
        return OPTIONS_C_TYPE if self.is_options else C_TYPES[self.argument.type.kind]

    @property
    def type_name(self) -> str:
        name = self.c_type.name
        return name.removeprefix("const ") if self.argument.type.is_written else name

    @property
    def has_default(self) -> bool:
        return all(argument.default for argument in self.arguments)

    @property
    def default(self) -> str:
        if not self.is_options:
            return default_of(self.argument).typed
        fields = [
            f".{each.name} = {'true' if each.default.value is True else default_of(each).typed}"
            for each in self.arguments
            if each.default and each.default.text not in ("None", "False")
        ]
        return f"(dp_options){{{', '.join(fields) or '0'}}}"


@dataclass(frozen=True, eq=False)
class Variant:
    namespace: Namespace
    schema: Schema
    role: Role
    stem: str  # the C name without its prefix: `add`, `add_`, `add_out`
    kept: frozenset[str] = frozenset()  # defaulted arguments that the short function takes
    is_internal: bool = False

    @property
    def name(self) -> str:
        return f"{self.namespace.name}::{self.schema.full_name}"

    @property
    def label(self) -> str:
        """How the names of its kernels start."""
        in_place = self.schema.is_in_place
        return f"{self.stem.removesuffix('_')}_inplace" if in_place else self.stem

    @property
    def symbol(self) -> str:
        """The C name of its dp_op."""
        return f"{self.namespace.prefix}_operator_{self.stem}"

    @property
    def short_function(self) -> str:
        return f"{self.namespace.prefix}_{self.stem}"

    @property
    def full_function(self) -> str:
        if self.short_parameters == self.parameters:
            return self.short_function
        return self._with_suffix("ex")

    @property
    def struct(self) -> str:
        return self._with_suffix("result")

    def _with_suffix(self, suffix: str) -> str:
        """The `_` of an in-place name stays last."""
        if self.schema.is_in_place:
            return f"{self.short_function.removesuffix('_')}_{suffix}_"
        return f"{self.short_function}_{suffix}"

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        """In C's order, which has `out` first."""
        taken = {argument.name for argument in self.schema.arguments}
        parameters = []
        for index, group in _groups(self.schema.arguments):
            name = "options" if group[1:] else group[0].name
            if self.namespace.has_taken(name):
                name = free_name(f"{name}_arg" if "_" not in name else f"arg_{name}", taken)
            elif group[1:]:
                name = free_name(name, taken)
            taken.add(name)
            parameters.append(Parameter(name, index, group))
        return tuple(sorted(parameters, key=lambda parameter: not parameter.argument.is_out))

    @property
    def written(self) -> tuple[Parameter, ...]:
        return tuple(each for each in self.parameters if each.argument.type.is_written)

    @cached_property
    def short_parameters(self) -> tuple[Parameter, ...]:
        return tuple(
            parameter
            for parameter in self.parameters
            if not parameter.has_default or any(a.name in self.kept for a in parameter.arguments)
        )

    @cached_property
    def returns(self) -> Returns:
        kinds = [result.type.kind for result in self.schema.results]
        if not any(kind in TENSOR_RESULTS + LIST_RESULTS for kind in kinds):
            return Returns.STATUS
        if len(kinds) > 1:
            return Returns.STRUCT
        return Returns.TENSOR if kinds[0] in TENSOR_RESULTS else Returns.LIST

    @cached_property
    def result_names(self) -> tuple[str, ...]:
        """As fields of its struct, or as out-parameters."""
        results, names = self.schema.results, list[str]()
        is_struct = self.returns is Returns.STRUCT
        taken = [] if is_struct else [parameter.name for parameter in self.parameters]
        for index, result in enumerate(results):
            name = result.name or ("result" if len(results) == 1 else f"result{index}")
            name = f"result_{name}" if self.namespace.has_taken(name) else name
            names.append(free_name(name, taken + names))
        return tuple(names)

    @cached_property
    def output_names(self) -> tuple[str, ...]:
        """As the first parameters of a meta function, and of the kernels that have one."""
        if self.schema.returns_its_target:
            return ()
        names: list[str] = []
        for name in ["out"] if len(self.schema.results) == 1 else self.result_names:
            names.append(free_name(name, [*self._taken, *names]))
        return tuple(names)

    def static(self, role: str) -> str:
        """A name for generated code's own use, which no written function is likely to have."""
        return f"{self.label}__{role}"

    def parameter_for(self, argument: str) -> Parameter:
        return next(p for p in self.parameters if any(a.name == argument for a in p.arguments))

    def local(self, wanted: str) -> str:
        """A name for a variable in a function that takes its parameters."""
        return free_name(wanted, self._taken)

    @cached_property
    def _taken(self) -> frozenset[str]:
        outs = self.result_names if self.returns is Returns.STATUS else ()
        return frozenset([*(parameter.name for parameter in self.parameters), *outs])


@dataclass(frozen=True)
class Alias:
    """An operator that passes each call on to a variant. It has no C functions of its own."""

    schema: Schema
    original: Variant

    @property
    def name(self) -> str:
        return f"{self.original.namespace.name}::{self.schema.full_name}"

    @property
    def symbol(self) -> str:
        """The C name of its dp_op. The name's length tells `a.b` from `a_b`."""
        name, overload = self.schema.name, self.schema.overload
        return f"{self.original.symbol}__as_{len(name)}{name}{overload}"


def default_stem(schema: Schema) -> str:
    overload = schema.overload.lower()
    overload = "" if overload == "tensor" else "out" if overload == "tensor_out" else overload
    name = schema.name.removesuffix("_") if schema.is_in_place else schema.name
    return f"{name}{'_' if overload else ''}{overload}{'_' * schema.is_in_place}"


def _groups(arguments: tuple[Argument, ...]) -> Iterator[tuple[int, tuple[Argument, ...]]]:
    index = 0
    while index < len(arguments):
        group = arguments[index : index + len(OPTIONS)]
        if _signature(group) != OPTIONS:
            group = group[:1]
        yield index, group
        index += len(group)


def _signature(arguments: Iterable[Argument]) -> tuple[tuple[str, str], ...]:
    return tuple((argument.name, argument.type.kind) for argument in arguments)
