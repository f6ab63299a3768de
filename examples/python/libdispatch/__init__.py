"""libdispatch from Python: operators by name, and tensors through DLPack.

    lib = libdispatch.load("build/cpu/lib/libdispatch.so.0")
    total = lib.call("aten::add.Tensor", numpy.ones(3), numpy.ones(3), alpha=2)
    numpy.from_dlpack(total)

It needs only the standard library, and knows operators only by their schemas. See docs/python.md.
"""

from .errors import Error, ExportError
from .library import Library, load
from .tensor import Tensor

__all__ = ["Error", "ExportError", "Library", "Tensor", "load"]
