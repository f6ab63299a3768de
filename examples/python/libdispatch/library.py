"""Calls by name, and the settings of a thread."""

import contextlib
import ctypes
import itertools
import numbers
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from ctypes import c_char_p, c_int64, c_void_p
from pathlib import Path
from typing import Any

from .capi import (
    ALLOW_UNUSED,
    CREATE_GRAPH,
    DEVICES,
    DTYPES,
    ENUMERATIONS,
    NONE,
    PROTOTYPES,
    RETAIN_GRAPH,
    Device,
    List,
    Payload,
    Tag,
    Value,
    c_string,
    checked_int64,
    member_of,
    number_value,
    plain_value,
)
from .capsules import (
    DLPACK_CUDA,
    LEGACY,
    USED,
    VERSIONED,
    capsule_is,
    open_capsule,
    rename_capsule,
)
from .errors import Error, blaming
from .plugins import AnyPath, cached_plugin, project_for
from .schemas import Operator, Parameter, bind, parameters_in
from .tensor import Tensor


class Library:
    """An open libdispatch. Any thread may use it, and the interpreter's lock is free in a call."""

    def __init__(self, path: AnyPath) -> None:
        try:
            self._c = ctypes.CDLL(os.fspath(path))
            for name, (result, *parameters) in PROTOTYPES.items():
                function = getattr(self._c, name)
                function.restype, function.argtypes = result, parameters
        except (OSError, AttributeError) as error:
            raise Error(f"cannot load libdispatch: {error}") from None
        found = (c_char_p * 4)()  # a Dl_info, which starts with where the loader found the file
        ctypes.CDLL(None).dladdr(self._c.dp_call, found)
        self._path = Path(os.fsdecode(found[0] or b"")).resolve()
        self._operators: dict[str, Operator] = {}

    def has(self, name: str) -> bool:
        """Whether there is an operator with a full name such as "aten::add.Tensor"."""
        return "\0" not in name and bool(self._c.dp_find(c_string(name)))

    def operators(self) -> list[str]:
        handles = itertools.takewhile(bool, map(self._c.dp_op_at, itertools.count()))
        return [self._c.dp_op_name(handle).decode() for handle in handles]

    def schema(self, name: str) -> str:
        return self._find(name).schema

    def call(self, name: str, /, *arguments: Any, **keywords: Any) -> Any:
        """Calls an operator. Gives None for no result, and a tuple for several."""
        op = self._find(name)
        held: list[Any] = []  # what the values point to
        with blaming(name):
            given = bind(op, arguments, keywords)
            op = self._overload_for_numbers(op, given)
            values = (Value * len(op.parameters))()
            for index, each in enumerate(op.parameters):
                if each.name not in given:
                    values[index].tag = Tag.DEFAULT
                    continue
                with blaming(each.name):
                    values[index] = self._box(each, given[each.name], held)
        results = (Value * op.result_count)()
        self._check(self._c.dp_call(op.handle, values, len(values), results, len(results)) == 0)
        borrowed = {each._handle: each for each in held if isinstance(each, Tensor)}
        unboxed = tuple(self._unbox(each, borrowed) for each in results)
        return unboxed if len(unboxed) > 1 else next(iter(unboxed), None)

    def from_dlpack(self, producer: Any) -> Tensor:
        """A tensor over the memory of a DLPack producer or capsule. A Tensor is given back."""
        if isinstance(producer, Tensor) and producer._library._c._handle == self._c._handle:
            return producer
        if type(producer).__name__ == "PyCapsule":
            return self._consume(producer)
        if not hasattr(producer, "__dlpack__"):
            raise Error(f"{producer!r:.60} is not a tensor: it has no __dlpack__")
        try:
            kind, index = producer.__dlpack_device__()
            options = {}
            if kind in DLPACK_CUDA:  # where the default stream is called 1
                options["stream"] = self._c.dp_dlpack_stream(self._device(f"cuda:{index}")) or 1
            try:
                capsule = producer.__dlpack__(max_version=(1, 3), **options)
            except TypeError:  # a producer from before DLPack 1.0
                capsule = producer.__dlpack__(**options)
        except (BufferError, RuntimeError, ValueError) as error:
            raise Error(f"the {type(producer).__name__} was not handed over: {error}") from error
        return self._consume(capsule)

    def gradients(
        self,
        outputs: Sequence[Tensor],
        inputs: Sequence[Tensor],
        output_grads: Sequence[Any] | None = None,
        *,
        retain_graph: bool = False,
        create_graph: bool = False,
        allow_unused: bool = False,
    ) -> list[Tensor | None]:
        """The gradient for each input, accumulated nowhere. With `create_graph` they can be
        differentiated in turn. With `allow_unused`, an input that is not reached gets None."""
        held: list[Any] = []
        lists = [
            List.from_buffer_copy(self._box(Parameter("", "Tensor", True), each, held))
            for each in (outputs, output_grads, inputs)
        ]
        flags = RETAIN_GRAPH * retain_graph | CREATE_GRAPH * create_graph
        flags |= ALLOW_UNUSED * allow_unused
        found = (c_void_p * lists[-1].count)()
        self._check(self._c.dp_gradients(*lists, flags, found) == 0)
        return [None if handle == NONE else self._own(handle) for handle in found]

    @contextlib.contextmanager
    def no_grad(self) -> Iterator[None]:
        """Stops this thread's recording for the length of a `with` block."""
        was_enabled = self._c.dp_set_grad_enabled(False)
        try:
            yield
        finally:
            self._c.dp_set_grad_enabled(was_enabled)

    @contextlib.contextmanager
    def autocast(self, device_type: str, dtype: str | None = "bfloat16") -> Iterator[None]:
        """Mixed precision for this thread, for the length of a `with` block. None ends it."""
        if dtype not in (None, "bfloat16", "float16"):
            raise Error(f"{dtype!r} is not 'bfloat16', 'float16' or None")
        lower = member_of(dtype, DTYPES) if dtype else 0
        previous = self._c.dp_autocast_begin(member_of(device_type, DEVICES), lower)
        try:
            yield
        finally:
            self._c.dp_autocast_end(previous)

    def manual_seed(self, seed: int) -> None:
        self._c.dp_manual_seed(seed)

    def synchronize(self, device: str) -> None:
        """Waits for a device, and raises what its kernels found, such as an index out of range."""
        self._check(self._c.dp_synchronize(self._device(device)) == 0)

    def bytes_in_use(self, device: str) -> int:
        """By the library's own tensors and graphs, and so not by imports' elements."""
        count: int = self._c.dp_memory_statistic(self._device(device), 0)
        self._check(count >= 0)
        return count

    def load_ops(
        self,
        yaml: AnyPath,
        sources: Iterable[AnyPath] = (),
        *,
        namespace: str | None = None,
        cpu_only: bool = False,
    ) -> Path:
        """Builds a YAML file of operators and their .c and .cu files into a plugin, unless the
        cache has it, and loads it. `namespace` is the file's, or else `my`. Returns its path."""
        sources = [sources] if isinstance(sources, str | os.PathLike) else sources
        try:
            project = project_for(self._path, yaml, sources, namespace, cpu_only)
            plugin = cached_plugin(project)
        except OSError as error:
            raise Error(f"load_ops: {error.filename}: {error.strerror}") from None
        self._check(self._c.dp_load_plugin(bytes(plugin)) == 0)
        return plugin

    def _check(self, has_succeeded: object, kind: type[Error] = Error) -> None:
        if not has_succeeded:
            raise kind(self._c.dp_error_message().decode(errors="replace"))

    def _device(self, name: Any) -> Device:
        """A name without an index means this thread's current device of that type."""
        match = re.fullmatch(r"(\w+)(?::([0-9]{1,9}))?", name) if isinstance(name, str) else None
        if not match:
            raise Error(f"{name!r} is not a device, such as 'cpu' or 'cuda:0'")
        if match[2]:
            return Device(member_of(match[1], DEVICES), int(match[2]))
        current: Device = self._c.dp_current_device(member_of(match[1], DEVICES))
        self._check(current.type > 0)
        return current

    def _own(self, handle: int | None) -> Tensor:
        self._check(handle)
        return Tensor(self, self._c.dp_keep(handle))  # a host that embeds Python may be in a scope

    def _consume(self, capsule: Any) -> Tensor:
        importers = {VERSIONED: self._c.dp_from_dlpack, LEGACY: self._c.dp_from_dlpack_legacy}
        for name, importer in importers.items():
            if capsule_is(capsule, name):
                managed = open_capsule(capsule, name)
                rename_capsule(capsule, USED[name])
                return self._own(importer(managed))
        raise Error("the capsule holds no DLPack tensor, or has been used already")

    def _find(self, name: str) -> Operator:
        if name not in self._operators:
            handle = self._c.dp_find(c_string(name))
            self._check(handle)
            schema = self._c.dp_op_schema(handle).decode()
            count = self._c.dp_op_result_count(handle)
            self._operators[name] = Operator(name, handle, schema, (*parameters_in(schema),), count)
        return self._operators[name]

    def _overload_for_numbers(self, op: Operator, given: dict[str, Any]) -> Operator:
        """A number promotes unlike any tensor, so it takes the overload with a Scalar there."""
        wanted = tuple(
            each._replace(type="Scalar")
            if each.type == "Tensor" and isinstance(given.get(each.name), numbers.Real)
            else each
            for each in op.parameters
        )
        if wanted == op.parameters:
            return op
        key = f"{op.name} for {wanted}"
        if key not in self._operators:
            stem = op.name.partition(".")[0]
            overloads = (self._find(n) for n in self.operators() if n.partition(".")[0] == stem)
            fitting = (each for each in overloads if each.parameters == wanted)
            self._operators[key] = next(fitting, op)
        return self._operators[key]

    def _handle_of(self, producer: Any, held: list[Any]) -> int:
        if producer is None:
            return NONE
        held.append(tensor := self.from_dlpack(producer))
        return tensor._handle

    def _box(self, parameter: Parameter, given: Any, held: list[Any]) -> Value:
        """Whether the value suits the parameter is mostly left to dp_call."""

        def array(tag: int, item_type: Any, items: Sequence[Any]) -> Value:
            held.append(memory := (item_type * len(items))(*items))
            return plain_value(tag, ctypes.addressof(memory), len(items))

        if given is None:
            return plain_value(Tag.ABSENT)
        if parameter.is_list and isinstance(given, list | tuple):
            if parameter.type == "Tensor":
                return array(Tag.TENSORS, c_void_p, [self._handle_of(t, held) for t in given])
            if parameter.type in ("Scalar", "float", "SymFloat"):
                return array(Tag.SCALARS, Value, [number_value(each) for each in given])
            return array(Tag.INTS, c_int64, [checked_int64(each) for each in given])
        if parameter.type == "Tensor":
            return plain_value(Tag.TENSOR, self._handle_of(given, held))
        if parameter.type == "Device":
            return Value(Tag.DEVICE, 0, Payload(device=self._device(given)))
        if parameter.type in ENUMERATIONS:
            tag, names = ENUMERATIONS[parameter.type]
            return plain_value(tag, member_of(given, names))
        if isinstance(given, str):
            held.append(text := ctypes.create_string_buffer(c_string(given)))
            return plain_value(Tag.STRING, ctypes.addressof(text))
        return number_value(given)

    def _unbox(self, value: Value, borrowed: dict[int, Tensor]) -> Any:
        if value.tag == Tag.TENSOR:
            return borrowed.get(value.integer) or self._own(value.integer)
        if value.tag in (Tag.TENSORS, Tag.OWNED_TENSORS):
            tensors = List.from_buffer_copy(value)
            try:
                handles = tensors.items[: tensors.count]
                return [borrowed.get(each) or self._own(self._c.dp_ref(each)) for each in handles]
            finally:
                self._c.dp_release_list(tensors)
        if value.tag == Tag.DTYPE:
            return DTYPES[value.integer - 1]
        if value.tag == Tag.BOOL:
            return bool(value.integer)
        return value.real if value.tag == Tag.FLOAT else value.integer


def load(path: AnyPath) -> Library:
    """Opens the shared library, libdispatch.so.0."""
    return Library(path)
