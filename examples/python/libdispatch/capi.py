"""The C API's types and functions as ctypes sees them, and Python's values in their terms."""

import ctypes
import enum
import numbers
import os
from collections.abc import Sequence
from ctypes import c_bool, c_char_p, c_double, c_int, c_int64, c_uint, c_uint64, c_void_p
from typing import Any

from .errors import Error

Tag = enum.IntEnum(
    "Tag",
    "ABSENT DEFAULT BOOL INT FLOAT INTS TENSOR TENSORS STRING DTYPE LAYOUT MEMORY_FORMAT DEVICE "
    "SCALARS GENERATOR OWNED_TENSORS",
    start=0,
)
NONE = 1  # DP_NONE
RETAIN_GRAPH, CREATE_GRAPH, ALLOW_UNUSED = 1, 2, 4

# Each enumeration counts from 1.
_INTEGERS = ("uint8", "int8", "int16", "int32", "int64")
DTYPES = ("bool", *_INTEGERS, "float16", "bfloat16", "float32", "float64")
DEVICES = ("cpu", "cuda", "meta", "privateuseone")
LAYOUTS = ("strided", "sparse_coo")
ENUMERATIONS = {
    "ScalarType": (Tag.DTYPE, DTYPES),
    "Layout": (Tag.LAYOUT, LAYOUTS),
    "MemoryFormat": (Tag.MEMORY_FORMAT, ("contiguous_format", "preserve_format")),
}


class Device(ctypes.Structure):
    _fields_ = (("type", c_int), ("index", c_int))


class Payload(ctypes.Union):
    _fields_ = (("integer", c_int64), ("real", c_double), ("device", Device))


class Value(ctypes.Structure):
    _anonymous_ = ("payload",)
    _fields_ = (("tag", c_int), ("count", c_int), ("payload", Payload))


class List(ctypes.Structure):
    """A dp_value that is passed or returned itself, which ctypes cannot do with a union in it."""

    _fields_ = (("tag", c_int), ("count", c_int), ("items", ctypes.POINTER(c_int64)))


PROTOTYPES: dict[str, tuple[Any, ...]] = {  # the result, and then the parameters
    "dp_error_message": (c_char_p,),
    "dp_find": (c_void_p, c_char_p),
    "dp_op_at": (c_void_p, c_int),
    "dp_op_name": (c_char_p, c_void_p),
    "dp_op_schema": (c_char_p, c_void_p),
    "dp_op_result_count": (c_int, c_void_p),
    "dp_call": (c_int, c_void_p, c_void_p, c_int, c_void_p, c_int),
    "dp_load_plugin": (c_int, c_char_p),
    "dp_ref": (c_void_p, c_void_p),
    "dp_keep": (c_void_p, c_void_p),
    "dp_release": (None, c_void_p),
    "dp_release_list": (None, List),
    "dp_sizes": (List, c_void_p),
    "dp_strides": (List, c_void_p),
    "dp_dtype_of": (c_int, c_void_p),
    "dp_layout_of": (c_int, c_void_p),
    "dp_device_of": (Device, c_void_p),
    "dp_is_pinned": (c_bool, c_void_p),
    "dp_current_device": (Device, c_int),
    "dp_synchronize": (c_int, Device),
    "dp_memory_statistic": (c_int64, Device, c_int),
    "dp_from_dlpack": (c_void_p, c_void_p),
    "dp_from_dlpack_legacy": (c_void_p, c_void_p),
    "dp_to_dlpack": (c_void_p, c_void_p, c_void_p),
    "dp_to_dlpack_legacy": (c_void_p, c_void_p, c_void_p),
    "dp_dlpack_stream": (c_void_p, Device),
    "dp_require_grad": (c_void_p, c_void_p),
    "dp_requires_grad": (c_bool, c_void_p),
    "dp_backward_ex": (c_int, c_void_p, c_void_p, c_uint),
    "dp_gradients": (c_int, List, List, List, c_uint, c_void_p),
    "dp_has_grad": (c_bool, c_void_p),
    "dp_grad": (c_void_p, c_void_p),
    "dp_zero_grad": (c_int, c_void_p),
    "dp_set_grad_enabled": (c_bool, c_bool),
    "dp_autocast_begin": (c_uint64, c_int, c_int),
    "dp_autocast_end": (None, c_uint64),
    "dp_manual_seed": (None, c_uint64),
}


def plain_value(tag: int, integer: int = 0, count: int = 0) -> Value:
    return Value(tag, count, Payload(integer))


def checked_int64(integer: Any) -> int:
    if not isinstance(integer, numbers.Integral) or not -(2**63) <= int(integer) < 2**63:
        raise Error(f"{integer!r} is not an integer of 64 bits")
    return int(integer)


def number_value(number: Any) -> Value:
    if isinstance(number, numbers.Integral):
        return plain_value(Tag.BOOL if isinstance(number, bool) else Tag.INT, checked_int64(number))
    if isinstance(number, numbers.Real):
        return Value(Tag.FLOAT, 0, Payload(real=float(number)))
    raise Error(f"{number!r:.60} is not a Python bool, int or float")


def member_of(name: Any, names: Sequence[str]) -> int:
    if not isinstance(name, str) or name not in names:
        raise Error(f"{name!r} is not one of {', '.join(map(repr, names))}")
    return names.index(name) + 1


def c_string(text: str) -> bytes:
    if "\0" in text:
        raise Error(f"{text!r} holds a NUL")
    return os.fsencode(text)
