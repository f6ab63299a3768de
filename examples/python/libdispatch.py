"""libdispatch from Python: operators by name, and tensors through DLPack.

    lib = libdispatch.load("build/cpu/lib/libdispatch.so.0")
    total = lib.call("aten::add.Tensor", numpy.ones(3), numpy.ones(3), alpha=2)
    numpy.from_dlpack(total)

It needs only the standard library, and knows operators only by their schemas. See docs/python.md.
"""

import collections
import contextlib
import ctypes
import enum
import fcntl
import gc
import hashlib
import itertools
import numbers
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from ctypes import c_bool, c_char_p, c_double, c_int, c_int64, c_uint, c_uint64, c_void_p, py_object
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

__all__ = ["Error", "ExportError", "Library", "Program", "Tensor", "load"]

_Path = str | os.PathLike[str]


class Error(RuntimeError):
    """A call has failed. The message names the cause."""


class ExportError(Error, BufferError):
    """A tensor cannot be handed over. Consumers of DLPack expect a BufferError."""


# The C API's types, as <libdispatch/value.h> has them.

_Tag = enum.IntEnum(
    "_Tag",
    "ABSENT DEFAULT BOOL INT FLOAT INTS TENSOR TENSORS STRING DTYPE LAYOUT MEMORY_FORMAT DEVICE "
    "SCALARS GENERATOR OWNED_TENSORS OWNED_INTS",
    start=0,
)
_NONE = 1  # DP_NONE
_RETAIN_GRAPH, _CREATE_GRAPH, _ALLOW_UNUSED = 1, 2, 4

# Each enumeration counts from 1.
_INTEGERS = ("uint8", "int8", "int16", "int32", "int64")
_DTYPES = ("bool", *_INTEGERS, "float16", "bfloat16", "float32", "float64")
_DEVICES = ("cpu", "cuda", "meta", "privateuseone")
_LAYOUTS = ("strided", "sparse_coo")
_ENUMERATIONS = {
    "ScalarType": (_Tag.DTYPE, _DTYPES),
    "Layout": (_Tag.LAYOUT, _LAYOUTS),
    "MemoryFormat": (
        _Tag.MEMORY_FORMAT,
        ("contiguous_format", "preserve_format", "channels_last", "channels_last_3d"),
    ),
}
_DLPACK_DEVICES = {"cpu": 1, "cuda": 2, "privateuseone": 12}
_DLPACK_CUDA = (2, 13)


class _Device(ctypes.Structure):
    _fields_ = (("type", c_int), ("index", c_int))


class _Payload(ctypes.Union):
    _fields_ = (("integer", c_int64), ("real", c_double), ("device", _Device))


class _Value(ctypes.Structure):
    _anonymous_ = ("payload",)
    _fields_ = (("tag", c_int), ("count", c_int), ("payload", _Payload))


class _List(ctypes.Structure):
    """A dp_value that is passed or returned itself, which ctypes cannot do with a union in it."""

    _fields_ = (("tag", c_int), ("count", c_int), ("items", ctypes.POINTER(c_int64)))


class _Options(ctypes.Structure):
    _fields_ = (("dtype", c_int), ("layout", c_int), ("device", _Device), ("pin_memory", c_bool))


_Names = ctypes.POINTER(c_char_p)  # also a dp_program_value, which starts with its name

_PROTOTYPES: dict[str, tuple[Any, ...]] = {  # the result, and then the parameters
    "dp_error_message": (c_char_p,),
    "dp_find": (c_void_p, c_char_p),
    "dp_op_at": (c_void_p, c_int),
    "dp_op_doc": (c_char_p, c_void_p),
    "dp_op_name": (c_char_p, c_void_p),
    "dp_op_schema": (c_char_p, c_void_p),
    "dp_op_result_count": (c_int, c_void_p),
    "dp_call": (c_int, c_void_p, c_void_p, c_int, c_void_p, c_int),
    "dp_load_plugin": (c_int, c_char_p),
    "dp_ref": (c_void_p, c_void_p),
    "dp_keep": (c_void_p, c_void_p),
    "dp_release": (None, c_void_p),
    "dp_release_list": (None, _List),
    "dp_sizes": (_List, c_void_p),
    "dp_strides": (_List, c_void_p),
    "dp_dtype_of": (c_int, c_void_p),
    "dp_layout_of": (c_int, c_void_p),
    "dp_device_of": (_Device, c_void_p),
    "dp_is_pinned": (c_bool, c_void_p),
    "dp_current_device": (_Device, c_int),
    "dp_synchronize": (c_int, _Device),
    "dp_memory_statistic": (c_int64, _Device, c_int),
    "dp_from_dlpack": (c_void_p, c_void_p),
    "dp_from_dlpack_legacy": (c_void_p, c_void_p),
    "dp_to_dlpack": (c_void_p, c_void_p, c_void_p),
    "dp_to_dlpack_legacy": (c_void_p, c_void_p, c_void_p),
    "dp_dlpack_stream": (c_void_p, _Device),
    "dp_require_grad": (c_void_p, c_void_p),
    "dp_requires_grad": (c_bool, c_void_p),
    "dp_backward_ex": (c_int, c_void_p, c_void_p, c_uint),
    "dp_gradients": (c_int, _List, _List, _List, c_uint, c_void_p),
    "dp_has_grad": (c_bool, c_void_p),
    "dp_grad": (c_void_p, c_void_p),
    "dp_zero_grad": (c_int, c_void_p),
    "dp_set_grad_enabled": (c_bool, c_bool),
    "dp_autocast_begin": (c_uint64, c_int, c_int),
    "dp_autocast_end": (None, c_uint64),
    "dp_manual_seed": (None, c_uint64),
    "dp_safetensors_load": (c_void_p, c_char_p, c_uint),
    "dp_safetensors_destroy": (None, c_void_p),
    "dp_program_load_ex": (c_void_p, c_char_p, _Options, c_uint),
    "dp_program_load_memory": (c_void_p, c_char_p, ctypes.c_size_t, _Options),
    "dp_program_share": (c_void_p, c_void_p),
    "dp_program_destroy": (None, c_void_p),
    "dp_program_run": (_List, c_void_p, _List),
    "dp_program_get": (c_void_p, c_void_p, c_char_p),
    "dp_program_parameter_names": (_Names, c_void_p),
    "dp_program_buffer_names": (_Names, c_void_p),
    "dp_program_require_grad": (c_int, c_void_p),
    "dp_program_save_state": (c_int, c_void_p, c_char_p, c_void_p),
    "dp_program_load_state": (c_int, c_void_p, c_void_p),
    "dp_program_input_at": (_Names, c_void_p, c_int),
    "dp_program_output_at": (_Names, c_void_p, c_int),
}


# Schemas.


class _Parameter(NamedTuple):
    name: str
    type: str  # the base type, such as Tensor
    is_list: bool


class _Operator(NamedTuple):
    name: str
    handle: int
    schema: str
    parameters: tuple[_Parameter, ...]
    result_count: int


def _parameters(schema: str) -> Iterator[_Parameter]:
    # Without strings, alias annotations and the insides of brackets, every comma separates.
    text = re.sub(r""""(\\.|[^"\\])*"|'(\\.|[^'\\])*'""", "", schema).partition("(")[2]
    text = re.sub(r"\[[^]]*]", "[]", re.sub(r"\([^()]*\)", "", text)).partition(")")[0]
    for base, suffixes, name in re.findall(r"(?:^|,)\s*(\w+)([][?!]*) (\w+)", text):
        yield _Parameter(name, base, "[" in suffixes)


def _bind(op: _Operator, arguments: Sequence[Any], keywords: dict[str, Any]) -> dict[str, Any]:
    names = [each.name for each in op.parameters]
    if len(arguments) > len(names):
        raise Error(f"{len(arguments)} arguments were given, and its schema is {op.schema}")
    given = dict(zip(names, arguments, strict=False))
    for name in keywords:
        if name not in names:
            raise Error(f"it has no argument {name}; its schema is {op.schema}")
        if name in given:
            raise Error(f"{name} was given twice")
    return given | keywords


def _plain(tag: int, integer: int = 0, count: int = 0) -> _Value:
    return _Value(tag, count, _Payload(integer))


def _int64(integer: Any) -> int:
    if not isinstance(integer, numbers.Integral) or not -(2**63) <= int(integer) < 2**63:
        raise Error(f"{integer!r} is not an integer of 64 bits")
    return int(integer)


def _number(number: Any) -> _Value:
    if isinstance(number, numbers.Integral):
        return _plain(_Tag.BOOL if isinstance(number, bool) else _Tag.INT, _int64(number))
    if isinstance(number, numbers.Real):
        return _Value(_Tag.FLOAT, 0, _Payload(real=float(number)))
    raise Error(f"{number!r:.60} is not a Python bool, int or float")


def _member(name: Any, names: Sequence[str]) -> int:
    if not isinstance(name, str) or name not in names:
        raise Error(f"{name!r} is not one of {', '.join(map(repr, names))}")
    return names.index(name) + 1


def _device_name(device: _Device) -> str:
    name = _DEVICES[int(device.type) - 1]
    return name if name in ("cpu", "meta") else f"{name}:{device.index}"


def _c_string(text: str) -> bytes:
    if "\0" in text:
        raise Error(f"{text!r} holds a NUL")
    return os.fsencode(text)


# Capsules, in which Python passes DLPack's structs.


def _python(name: str, *prototype: Any) -> Any:
    return ctypes.PYFUNCTYPE(*prototype)((name, ctypes.pythonapi))


_new_capsule = _python("PyCapsule_New", py_object, c_void_p, c_char_p, c_void_p)
_capsule_is = _python("PyCapsule_IsValid", c_int, py_object, c_char_p)
_open_capsule = _python("PyCapsule_GetPointer", c_void_p, py_object, c_char_p)
_rename_capsule = _python("PyCapsule_SetName", c_int, py_object, c_char_p)

_VERSIONED, _LEGACY = b"dltensor_versioned", b"dltensor"
_FLAGS_OFFSET, _IS_COPIED = 24, 2
_USED = {name: b"used_" + name for name in (_VERSIONED, _LEGACY)}
_python("Py_IncRef", None, py_object)(_USED)  # capsules point at these, and may outlive the module

# Our capsules have no destructor. One in Python would have to run while the interpreter exits, and
# while a consumer that has refused the capsule is raising an exception, which ctypes would lose. So
# they are listed here, and those that were dropped unused are found at an export or a collection.
_offered: collections.deque[tuple[Any, "Library"]] = collections.deque()


def _take_back_capsules(*_: object) -> None:
    unshared = object()
    for _turn in range(len(_offered)):
        try:
            capsule, library = _offered.popleft()
        except IndexError:  # another thread has been quicker
            return
        if sys.getrefcount(capsule) > sys.getrefcount(unshared):
            _offered.append((capsule, library))
        else:
            with contextlib.suppress(Error):
                library._consume(capsule)


gc.callbacks.append(_take_back_capsules)


class Tensor:
    """A handle to a tensor. It comes from Library.call or Library.from_dlpack."""

    __slots__ = ("__weakref__", "_handle", "_library")

    def __init__(self, library: "Library", handle: int) -> None:
        self._library, self._handle = library, handle

    def __del__(self, is_exiting: Callable[[], bool] = sys.is_finalizing) -> None:
        if not is_exiting():  # by then a producer's deleter may have nothing to stand on
            self._library._c.dp_release(self._handle)

    def __reduce__(self) -> NoReturn:
        raise TypeError("a libdispatch.Tensor is a handle, which cannot be copied or pickled")

    def __repr__(self) -> str:
        return f"<libdispatch.Tensor {self.dtype}{list(self.shape)} on {self.device}>"

    @property
    def shape(self) -> tuple[int, ...]:
        sizes = self._library._c.dp_sizes(self._handle)
        return tuple(sizes.items[: sizes.count])

    @property
    def strides(self) -> tuple[int, ...]:
        """In elements."""
        strides = self._library._c.dp_strides(self._handle)
        self._library._check(strides.count >= 0)
        return tuple(strides.items[: strides.count])

    @property
    def dtype(self) -> str:
        return _DTYPES[int(self._library._c.dp_dtype_of(self._handle)) - 1]

    @property
    def layout(self) -> str:
        return _LAYOUTS[int(self._library._c.dp_layout_of(self._handle)) - 1]

    @property
    def device(self) -> str:
        return _device_name(self._library._c.dp_device_of(self._handle))

    @property
    def is_pinned(self) -> bool:
        """Whether it was made with `pin_memory`, so that its copies can be `non_blocking`."""
        return bool(self._library._c.dp_is_pinned(self._handle))

    @property
    def requires_grad(self) -> bool:
        return bool(self._library._c.dp_requires_grad(self._handle))

    def require_grad(self) -> "Tensor":
        """Makes the tensor a leaf, and returns it."""
        self._library._check(self._library._c.dp_require_grad(self._handle))
        return self

    def backward(self, gradient: Any = None, *, retain_graph: bool = False) -> None:
        """Adds to the gradient of each leaf behind it. One element needs no `gradient`."""
        library = self._library
        start = None if gradient is None else library.from_dlpack(gradient)
        handle = start._handle if start else _NONE
        flags = _RETAIN_GRAPH if retain_graph else 0
        library._check(library._c.dp_backward_ex(self._handle, handle, flags) == 0)

    @property
    def grad(self) -> "Tensor | None":
        """A leaf's accumulated gradient, if it has one."""
        c = self._library._c
        return self._library._own(c.dp_grad(self._handle)) if c.dp_has_grad(self._handle) else None

    def zero_grad(self) -> None:
        self._library._check(self._library._c.dp_zero_grad(self._handle) == 0)

    def __dlpack_device__(self) -> tuple[int, int]:
        name, _, index = self.device.partition(":")
        if name not in _DLPACK_DEVICES:
            raise ExportError(f"a tensor on {name} has no memory to share")
        return _DLPACK_DEVICES[name], int(index or 0)

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """The array API's streams are CUDA's own handles, and its -1 is DP_NO_STREAM."""
        if dl_device is not None and tuple(dl_device) != self.__dlpack_device__():
            raise ExportError(f"the tensor is on {self.device}, not on DLPack's {dl_device}")
        _take_back_capsules()
        library = self._library
        source = library.call("aten::clone", self) if copy else self
        is_versioned = max_version is not None and max_version[0] >= 1
        export = library._c.dp_to_dlpack if is_versioned else library._c.dp_to_dlpack_legacy
        managed = export(source._handle, stream)
        library._check(managed, ExportError)
        if copy and is_versioned:
            c_uint64.from_address(managed + _FLAGS_OFFSET).value |= _IS_COPIED
        capsule = _new_capsule(managed, _VERSIONED if is_versioned else _LEGACY, None)
        _offered.append((capsule, library))
        return capsule


class Program:
    """A model from torch.export.save. It comes from Library.load_program."""

    def __init__(self, library: "Library", handle: int) -> None:
        self._library, self._handle = library, handle

    def __del__(self, is_exiting: Callable[[], bool] = sys.is_finalizing) -> None:
        if not is_exiting():
            self._library._c.dp_program_destroy(self._handle)

    def __reduce__(self) -> NoReturn:
        raise TypeError("a libdispatch.Program is a handle; share() makes another instance")

    def __call__(self, *inputs: Any) -> tuple[Tensor | None, ...]:
        """From the flattened inputs, which are tensors or ints, to the flattened outputs."""
        library = self._library
        held: list[Any] = []
        tensors = [library.call("aten::full", [], x) if type(x) is int else x for x in inputs]
        given = library._box(_Parameter("", "Tensor", True), tensors, held)
        outputs = library._c.dp_program_run(self._handle, _List.from_buffer_copy(given))
        library._check(outputs.count >= 0)
        return tuple(library._unbox(_Value.from_buffer_copy(outputs), {}))

    @property
    def input_names(self) -> list[str]:
        return self._names_of(self._library._c.dp_program_input_at)

    @property
    def output_names(self) -> list[str]:
        return self._names_of(self._library._c.dp_program_output_at)

    def __getitem__(self, name: str) -> Tensor:
        """The parameter, buffer or constant that PyTorch calls this."""
        return self._library._own(self._library._c.dp_program_get(self._handle, _c_string(name)))

    def parameters(self) -> dict[str, Tensor]:
        return self._named(self._library._c.dp_program_parameter_names(self._handle))

    def buffers(self) -> dict[str, Tensor]:
        return self._named(self._library._c.dp_program_buffer_names(self._handle))

    def require_grad(self) -> "Program":
        """Makes a leaf of each parameter that was not frozen, and returns the program."""
        self._library._check(self._library._c.dp_program_require_grad(self._handle) == 0)
        return self

    def share(self) -> "Program":
        """An instance with the same weights, and its own copy of what a run writes."""
        return self._library._program(self._library._c.dp_program_share(self._handle))

    def save_state(self, path: _Path) -> None:
        """Writes safetensors that the model's load_state_dict takes."""
        name = _c_string(os.fspath(path))
        self._library._check(self._library._c.dp_program_save_state(self._handle, name, None) == 0)

    def load_state(self, path: _Path) -> None:
        c = self._library._c
        self._library._check(file := c.dp_safetensors_load(_c_string(os.fspath(path)), 0))
        try:
            self._library._check(c.dp_program_load_state(self._handle, file) == 0)
        finally:
            c.dp_safetensors_destroy(file)

    def _names_of(self, value_at: Callable[[int, int], Any]) -> list[str]:
        values = (value_at(self._handle, index) for index in itertools.count())
        return [value[0].decode() for value in itertools.takewhile(bool, values)]

    def _named(self, names: Any) -> dict[str, Tensor]:
        listed = itertools.takewhile(lambda name: name is not None, names)
        return {name: self[name] for name in map(bytes.decode, listed)}


class Library:
    """An open libdispatch. Any thread may use it, and the interpreter's lock is free in a call."""

    def __init__(self, path: _Path) -> None:
        try:
            self._c = ctypes.CDLL(os.fspath(path))
            for name, (result, *parameters) in _PROTOTYPES.items():
                function = getattr(self._c, name)
                function.restype, function.argtypes = result, parameters
        except (OSError, AttributeError) as error:
            raise Error(f"cannot load libdispatch: {error}") from None
        found = (c_char_p * 4)()  # a Dl_info, which starts with where the loader found the file
        ctypes.CDLL(None).dladdr(self._c.dp_call, found)
        self._path = Path(os.fsdecode(found[0] or b"")).resolve()
        self._operators: dict[str, _Operator] = {}

    def has(self, name: str) -> bool:
        """Whether there is an operator with a full name such as "aten::add.Tensor"."""
        return "\0" not in name and bool(self._c.dp_find(_c_string(name)))

    def operators(self) -> list[str]:
        handles = itertools.takewhile(bool, map(self._c.dp_op_at, itertools.count()))
        return [self._c.dp_op_name(handle).decode() for handle in handles]

    def schema(self, name: str) -> str:
        return self._find(name).schema

    def doc(self, name: str) -> str:
        return str(self._c.dp_op_doc(self._find(name).handle).decode())

    def call(self, name: str, /, *arguments: Any, **keywords: Any) -> Any:
        """Calls an operator. Gives None for no result, and a tuple for several."""
        op = self._find(name)
        held: list[Any] = []  # what the values point to
        with _blaming(name):
            given = _bind(op, arguments, keywords)
            op = self._overload_for_numbers(op, given)
            values = (_Value * len(op.parameters))()
            for index, each in enumerate(op.parameters):
                if each.name not in given:
                    values[index].tag = _Tag.DEFAULT
                    continue
                with _blaming(each.name):
                    values[index] = self._box(each, given[each.name], held)
        results = (_Value * op.result_count)()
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
            if kind in _DLPACK_CUDA:  # where the default stream is called 1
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
            _List.from_buffer_copy(self._box(_Parameter("", "Tensor", True), each, held))
            for each in (outputs, output_grads, inputs)
        ]
        flags = _RETAIN_GRAPH * retain_graph | _CREATE_GRAPH * create_graph
        flags |= _ALLOW_UNUSED * allow_unused
        found = (c_void_p * lists[-1].count)()
        self._check(self._c.dp_gradients(*lists, flags, found) == 0)
        return [None if handle == _NONE else self._own(handle) for handle in found]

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
        lower = _member(dtype, _DTYPES) if dtype else 0
        previous = self._c.dp_autocast_begin(_member(device_type, _DEVICES), lower)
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
        yaml: _Path,
        sources: Iterable[_Path] = (),
        *,
        namespace: str | None = None,
        cpu_only: bool = False,
    ) -> Path:
        """Builds a YAML file of operators and their C, C++ and CUDA files into a plugin, unless the
        cache has it, and loads it. `namespace` is the file's, or else `my`. Returns its path."""
        sources = [sources] if isinstance(sources, str | os.PathLike) else sources
        try:
            project = _project(self._path, yaml, sources, namespace, cpu_only)
            plugin = _cached_plugin(project)
        except OSError as error:
            raise Error(f"load_ops: {error.filename}: {error.strerror}") from None
        self._check(self._c.dp_load_plugin(bytes(plugin)) == 0)
        return plugin

    def load_program(
        self, source: _Path | bytes, device: str = "cpu", *, mmap: bool = False
    ) -> Program:
        """Loads what torch.export.save wrote, from a path or from the file's bytes."""
        options = _Options(device=self._device(device))
        if isinstance(source, bytes):
            return self._program(self._c.dp_program_load_memory(source, len(source), options))
        path = _c_string(os.fspath(source))
        return self._program(self._c.dp_program_load_ex(path, options, int(mmap)))

    def _program(self, handle: int) -> Program:
        self._check(handle)
        return Program(self, handle)

    def _check(self, has_succeeded: object, kind: type[Error] = Error) -> None:
        if not has_succeeded:
            raise kind(self._c.dp_error_message().decode(errors="replace"))

    def _device(self, name: Any) -> _Device:
        """A name without an index means this thread's current device of that type."""
        match = re.fullmatch(r"(\w+)(?::([0-9]{1,9}))?", name) if isinstance(name, str) else None
        if not match:
            raise Error(f"{name!r} is not a device, such as 'cpu' or 'cuda:0'")
        if match[2]:
            return _Device(_member(match[1], _DEVICES), int(match[2]))
        current: _Device = self._c.dp_current_device(_member(match[1], _DEVICES))
        self._check(current.type > 0)
        return current

    def _own(self, handle: int | None) -> Tensor:
        self._check(handle)
        return Tensor(self, self._c.dp_keep(handle))  # a host that embeds Python may be in a scope

    def _consume(self, capsule: Any) -> Tensor:
        importers = {_VERSIONED: self._c.dp_from_dlpack, _LEGACY: self._c.dp_from_dlpack_legacy}
        for name, importer in importers.items():
            if _capsule_is(capsule, name):
                managed = _open_capsule(capsule, name)
                _rename_capsule(capsule, _USED[name])
                return self._own(importer(managed))
        raise Error("the capsule holds no DLPack tensor, or has been used already")

    def _find(self, name: str) -> _Operator:
        if name not in self._operators:
            handle = self._c.dp_find(_c_string(name))
            self._check(handle)
            schema = self._c.dp_op_schema(handle).decode()
            count = self._c.dp_op_result_count(handle)
            self._operators[name] = _Operator(name, handle, schema, (*_parameters(schema),), count)
        return self._operators[name]

    def _overload_for_numbers(self, op: _Operator, given: dict[str, Any]) -> _Operator:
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
            return _NONE
        held.append(tensor := self.from_dlpack(producer))
        return tensor._handle

    def _box(self, parameter: _Parameter, given: Any, held: list[Any]) -> _Value:
        """Whether the value suits the parameter is mostly left to dp_call."""

        def array(tag: int, item_type: Any, items: Sequence[Any]) -> _Value:
            held.append(memory := (item_type * len(items))(*items))
            return _plain(tag, ctypes.addressof(memory), len(items))

        if given is None:
            return _plain(_Tag.ABSENT)
        if parameter.is_list and isinstance(given, list | tuple):
            if parameter.type == "Tensor":
                return array(_Tag.TENSORS, c_void_p, [self._handle_of(t, held) for t in given])
            if parameter.type in ("Scalar", "number", "float", "SymFloat"):
                return array(_Tag.SCALARS, _Value, [_number(each) for each in given])
            return array(_Tag.INTS, c_int64, [_int64(each) for each in given])
        if parameter.type == "Tensor":
            return _plain(_Tag.TENSOR, self._handle_of(given, held))
        if parameter.type == "Device":
            return _Value(_Tag.DEVICE, 0, _Payload(device=self._device(given)))
        if parameter.type in _ENUMERATIONS:
            tag, names = _ENUMERATIONS[parameter.type]
            return _plain(tag, _member(given, names))
        if isinstance(given, str):
            held.append(text := ctypes.create_string_buffer(_c_string(given)))
            return _plain(_Tag.STRING, ctypes.addressof(text))
        return _number(given)

    def _unbox(self, value: _Value, borrowed: dict[int, Tensor]) -> Any:
        if value.tag == _Tag.TENSOR:
            return borrowed.get(value.integer) or self._own(value.integer)
        if value.tag in (_Tag.TENSORS, _Tag.OWNED_TENSORS):
            tensors = _List.from_buffer_copy(value)
            try:
                handles = tensors.items[: tensors.count]
                return [
                    None if each == _NONE else borrowed.get(each) or self._own(self._c.dp_ref(each))
                    for each in handles
                ]
            finally:
                self._c.dp_release_list(tensors)
        if value.tag == _Tag.OWNED_INTS:
            ints = _List.from_buffer_copy(value)
            try:
                return ints.items[: ints.count]
            finally:
                self._c.dp_release_list(ints)
        if value.tag == _Tag.ABSENT:
            return None
        if value.tag == _Tag.DEVICE:
            return _device_name(value.device)
        for tag, names in _ENUMERATIONS.values():
            if value.tag == tag:
                return names[value.integer - 1]
        if value.tag == _Tag.BOOL:
            return bool(value.integer)
        return value.real if value.tag == _Tag.FLOAT else value.integer


@contextlib.contextmanager
def _blaming(name: str) -> Iterator[None]:
    try:
        yield
    except Error as error:
        raise Error(f"{name}: {error}") from error.__cause__


# Plugins. CMake builds them with dispatch_add_ops, so no compiler's flags are repeated here.

_PROJECT = """\
cmake_minimum_required(VERSION 3.22)
project(plugin C)
{package}
add_library(plugin MODULE)
dispatch_add_ops(plugin YAML {yaml} NAMESPACE {namespace} {cpu_only})
set(sources {sources})
if(sources MATCHES [[\\.(cc|cpp|cxx)(;|$)]])
    enable_language(CXX)
    target_compile_features(plugin PRIVATE cxx_std_17)
endif()
if(NOT DISPATCH_OPS_HAVE_CUDA)
    list(FILTER sources EXCLUDE REGEX [[\\.cu$]])
endif()
target_sources(plugin PRIVATE ${{sources}})
target_link_options(plugin PRIVATE LINKER:--no-undefined)
"""

# What find_package gives, for a library that is still in its build folder.
_UNINSTALLED = """\
set(root {root})
set(build {build})
include("${{root}}/cmake/DispatchAddOps.cmake")
set_property(GLOBAL PROPERTY DISPATCH_GENERATOR_ROOT "${{root}}")
add_library(libdispatch::dispatch SHARED IMPORTED)
set_target_properties(libdispatch::dispatch PROPERTIES IMPORTED_LOCATION {library}
    INTERFACE_INCLUDE_DIRECTORIES "${{root}}/include;${{build}}/generated/include")
if({has_cuda})
    add_library(libdispatch::cuda SHARED IMPORTED)
    set_property(TARGET libdispatch::cuda
        PROPERTY IMPORTED_LOCATION "${{build}}/lib/libdispatch_cuda.so")
endif()
"""

_COMPILERS = {"CC": "cc", "CXX": "c++", "CUDACXX": "nvcc"}
_BUILD_VARIABLES = (*_COMPILERS, "CFLAGS", "CXXFLAGS", "CPATH", "LDFLAGS", "CUDAFLAGS", "CUDAARCHS")


def _quoted(*words: object) -> str:
    return " ".join(f"[==[{word}]==]" for word in words)


def _package(library: Path) -> str:
    """The CMake code that finds this very library."""
    installed, build = library.parent / "cmake" / "libdispatch", library.parent.parent
    if installed.is_dir():
        return f"find_package(libdispatch REQUIRED PATHS {_quoted(installed)} NO_DEFAULT_PATH)"
    cache = build / "CMakeCache.txt"
    settings = cache.read_text() if cache.exists() else ""
    if not (root := re.search(r"^libdispatch_SOURCE_DIR:\w+=(.*)", settings, re.MULTILINE)):
        raise Error(f"load_ops: {library} is neither installed nor in its build folder")
    return _UNINSTALLED.format(
        root=_quoted(root[1]),
        build=_quoted(build),
        library=_quoted(library),
        has_cuda=library.with_name("libdispatch_cuda.so").exists(),
    )


def _project(
    library: Path, yaml: _Path, sources: Iterable[_Path], namespace: str | None, cpu_only: bool
) -> str:
    text = Path(yaml).read_text(errors="replace")
    stated = re.search(r"^[-{\s]*namespace:\s*['\"]?(\w+)", text, re.MULTILINE)
    return _PROJECT.format(
        package=_package(library),
        yaml=_quoted(Path(yaml).resolve()),
        namespace=_quoted(namespace or (stated[1] if stated else "my")),
        cpu_only="CPU_ONLY" if cpu_only else "",
        sources=_quoted(*(Path(each).resolve(strict=True) for each in sources)),
    )


def _digest(parts: Iterable[bytes]) -> str:
    each_digest = (hashlib.sha256(part).digest() for part in parts)
    return hashlib.sha256(b"".join(each_digest)).hexdigest()[:32]


def _cached_plugin(project: str) -> Path:
    """A request has a folder, which lists the files that its last build read, headers and the
    generator among them. A plugin there is named after their contents, and appears only whole."""
    compilers = (os.environ.get(name, usual) for name, usual in _COMPILERS.items())
    found = (Path(path).stat() for path in map(shutil.which, compilers) if path)
    tools = [(each.st_size, each.st_mtime_ns) for each in found]
    request = repr((project, tools, [os.environ.get(name) for name in _BUILD_VARIABLES]))
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute()
    folder = cache / "libdispatch" / _digest([request.encode()])
    folder.mkdir(parents=True, exist_ok=True)

    def plugin_of(inputs: Iterable[str]) -> Path:
        return folder / f"{_digest(Path(each).read_bytes() for each in inputs)}.so"

    with (folder / "inputs").open("a+") as listing:
        fcntl.flock(listing, fcntl.LOCK_EX)
        listing.seek(0)
        with contextlib.suppress(FileNotFoundError):
            if (plugin := plugin_of(listing.read().splitlines())).exists():
                return plugin
        for interrupted in folder.glob("build-*"):
            shutil.rmtree(interrupted, ignore_errors=True)
        with tempfile.TemporaryDirectory(prefix="build-", dir=folder) as work:
            start = Path(work).stat().st_ctime_ns
            inputs = _build(project, Path(work))
            plugin = plugin_of(inputs)
            for each in inputs:
                if Path(each).stat().st_ctime_ns > start:
                    raise Error(f"load_ops: {each} changed while it was being compiled")
            Path(work, "libplugin.so").replace(plugin)
        listing.truncate(0)
        listing.write("\n".join(inputs))
        return plugin


def _build(project: str, work: Path) -> list[str]:
    """Returns the files outside `work` that it has read."""

    def run(*command: str) -> str:
        done = subprocess.run(command, cwd=work, capture_output=True, text=True, errors="replace")
        if done.returncode == 0:
            return done.stdout
        noise = r"^(-- |\[\d+/\d+\] |ninja: build stopped|FAILED: .*\n).*\n"
        complaints = re.sub(noise, "", done.stdout + done.stderr, flags=re.MULTILINE)
        raise Error(f"load_ops: the plugin could not be built:\n{complaints.rstrip()}")

    (work / "CMakeLists.txt").write_text(project)
    run("cmake", "-G", "Ninja", "-DCMAKE_BUILD_TYPE=Release", ".")
    run("ninja")
    listed = run("ninja", "-t", "deps") + run("ninja", "-t", "query", "build.ninja")
    paths = {(work / each).resolve() for each in re.findall(r"^    (?:\| )?(.+)", listed, re.M)}
    return sorted(str(p) for p in paths if p.is_file() and not p.is_relative_to(work.resolve()))


def load(path: _Path) -> Library:
    """Opens the shared library, libdispatch.so.0."""
    return Library(path)
