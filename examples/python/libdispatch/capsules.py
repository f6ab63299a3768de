"""Capsules, in which Python passes DLPack's structs."""

import collections
import contextlib
import ctypes
import gc
import sys
from ctypes import c_char_p, c_int, c_void_p, py_object
from typing import TYPE_CHECKING, Any

from .errors import Error

if TYPE_CHECKING:
    from .library import Library


DLPACK_DEVICES = {"cpu": 1, "cuda": 2, "privateuseone": 12}
DLPACK_CUDA = (2, 13)


def _python(name: str, *prototype: Any) -> Any:
    return ctypes.PYFUNCTYPE(*prototype)((name, ctypes.pythonapi))


new_capsule = _python("PyCapsule_New", py_object, c_void_p, c_char_p, c_void_p)
capsule_is = _python("PyCapsule_IsValid", c_int, py_object, c_char_p)
open_capsule = _python("PyCapsule_GetPointer", c_void_p, py_object, c_char_p)
rename_capsule = _python("PyCapsule_SetName", c_int, py_object, c_char_p)

VERSIONED, LEGACY = b"dltensor_versioned", b"dltensor"
FLAGS_OFFSET, IS_COPIED = 24, 2
USED = {name: b"used_" + name for name in (VERSIONED, LEGACY)}
_python("Py_IncRef", None, py_object)(USED)  # capsules point at these, and may outlive the module

# Our capsules have no destructor. One in Python would have to run while the interpreter exits, and
# while a consumer that has refused the capsule is raising an exception, which ctypes would lose. So
# they are listed here, and those that were dropped unused are found at an export or a collection.
offered: collections.deque[tuple[Any, "Library"]] = collections.deque()


def take_back_capsules(*_: object) -> None:
    unshared = object()
    for _turn in range(len(offered)):
        try:
            capsule, library = offered.popleft()
        except IndexError:  # another thread has been quicker
            return
        if sys.getrefcount(capsule) > sys.getrefcount(unshared):
            offered.append((capsule, library))
        else:
            with contextlib.suppress(Error):
                library._consume(capsule)


gc.callbacks.append(take_back_capsules)
