"""Handles to tensors."""

import sys
from collections.abc import Callable
from ctypes import c_uint64
from typing import TYPE_CHECKING, Any, NoReturn

from .capi import DEVICES, DTYPES, LAYOUTS, NONE, RETAIN_GRAPH
from .capsules import (
    DLPACK_DEVICES,
    FLAGS_OFFSET,
    IS_COPIED,
    LEGACY,
    VERSIONED,
    new_capsule,
    offered,
    take_back_capsules,
)
from .errors import ExportError

if TYPE_CHECKING:
    from .library import Library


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
        return DTYPES[int(self._library._c.dp_dtype_of(self._handle)) - 1]

    @property
    def layout(self) -> str:
        return LAYOUTS[int(self._library._c.dp_layout_of(self._handle)) - 1]

    @property
    def device(self) -> str:
        device = self._library._c.dp_device_of(self._handle)
        name = DEVICES[int(device.type) - 1]
        return name if name in ("cpu", "meta") else f"{name}:{device.index}"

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
        handle = start._handle if start else NONE
        flags = RETAIN_GRAPH if retain_graph else 0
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
        if name not in DLPACK_DEVICES:
            raise ExportError(f"a tensor on {name} has no memory to share")
        return DLPACK_DEVICES[name], int(index or 0)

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
        take_back_capsules()
        library = self._library
        source = library.call("aten::clone", self) if copy else self
        is_versioned = max_version is not None and max_version[0] >= 1
        export = library._c.dp_to_dlpack if is_versioned else library._c.dp_to_dlpack_legacy
        managed = export(source._handle, stream)
        library._check(managed, ExportError)
        if copy and is_versioned:
            c_uint64.from_address(managed + FLAGS_OFFSET).value |= IS_COPIED
        capsule = new_capsule(managed, VERSIONED if is_versioned else LEGACY, None)
        offered.append((capsule, library))
        return capsule
