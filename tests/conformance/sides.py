"""One call, made on PyTorch or on libdispatch. The two classes have the same methods."""

import warnings

import torch

import libdispatch

from . import aten
from .calls import flat, is_floating, name_of, whole_storage
from .table import ERROR

CONSTANTS = (torch.dtype, torch.layout, torch.memory_format, torch.device)


class Side:
    def run(self, call, wanted=()):
        """Calls on copies of the arguments. `wanted` has the positions, among the call's tensors,
        of those that need gradients. Sets `given`, `leaves` and `results`."""
        self.given = call.copy(self.device, self.wide)
        written, tensors = self.given.written(), self.given.tensors()
        self.leaves, handles = [], {}
        for position, tensor in enumerate(tensors):
            handle = self.adopt(tensor)
            if position in wanted:
                self.leaves.append(handle := self.leaf(handle))
                if any(tensor is each for each in written):  # a leaf may not be written
                    handle = self.clone(handle)
            handles[id(tensor)] = handle
        self.results = flat(self.invoke(self.given.map_tensors(lambda each: handles[id(each)])))
        return self

    def differentiate(self, outputs, weights, create_graph=False):
        """The gradient for each leaf, or None. `weights` has None for an output to leave out."""
        pairs = [
            (output, self.adopt(self.place(weight)))
            for output, weight in zip(outputs, weights, strict=True)
            if weight is not None and output is not None and output.requires_grad
        ]
        if not pairs:
            return [None] * len(self.leaves)
        outputs, weights = zip(*pairs, strict=True)
        return self.gradients(
            outputs, self.leaves, weights, create_graph=create_graph, allow_unused=True
        )

    def place(self, tensor):
        dtype = torch.float64 if self.wide and is_floating(tensor) else tensor.dtype
        memory = whole_storage(tensor).to(self.device, dtype, copy=True)
        return memory.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())


class PyTorch(Side):
    """`instead` is ERROR, or a function that stands in for the operator."""

    device = "cpu"
    errors = (RuntimeError, IndexError, ValueError, TypeError, OverflowError)
    gradients = staticmethod(torch.autograd.grad)
    clone = staticmethod(torch.clone)

    def __init__(self, instead=None, on="cpu", wide=False):
        self.instead, self.on, self.wide = instead, on, wide

    def adopt(self, tensor):
        return tensor

    def leaf(self, tensor):
        return tensor.detach().requires_grad_()

    def invoke(self, call):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            if self.instead is None:
                return aten.function(call.variant)(**call.arguments)
            if self.instead is ERROR:
                raise RuntimeError("a deliberate difference")
            written = call.written()
            before = call.map_tensors(lambda t: t.clone() if any(t is w for w in written) else t)
            results = self.instead(before.named(self.on))
            return list(map(_store, written, flat(results))) if written else results

    def read(self, value):
        return value.detach() if isinstance(value, torch.Tensor) else value


def _store(target, result):
    """What an in-place or out variant does with the functional variant's result."""
    if not torch.can_cast(result.dtype, target.dtype):
        raise RuntimeError(f"{result.dtype} cannot be stored as {target.dtype}")
    if target.shape == result.shape:
        return target.copy_(result)
    if target.shape == (0,):
        return result.to(target.dtype, copy=True)
    raise RuntimeError(f"the result's shape is {result.shape}, not {target.shape}")


class Ours(Side):
    wide = False
    errors = libdispatch.Error

    def __init__(self, lib, device):
        self.lib, self.device = lib, device
        self.adopt = lib.from_dlpack

    def leaf(self, tensor):
        return tensor.require_grad()

    def clone(self, tensor):
        return self.lib.call("aten::clone", tensor)

    def invoke(self, call):
        call = call.map(lambda each: name_of(each) if isinstance(each, CONSTANTS) else each)
        arguments = dict(call.arguments)
        if not self.given.tensors() and "device" in (each.name for each in call.schema.arguments):
            arguments["device"] = self.device
        return self._awaited(lambda: self.lib.call(f"aten::{call.variant}", **arguments))

    def gradients(self, *arguments, **options):
        return self._awaited(lambda: self.lib.gradients(*arguments, **options))

    def _awaited(self, work):
        """A device reports a bad index at the next wait, which must not be another sample's."""
        try:
            return work()
        finally:
            self.lib.synchronize(self.device)

    def read(self, value):
        """As a PyTorch tensor over the same memory."""
        if not isinstance(value, libdispatch.Tensor):
            return value
        return torch.from_dlpack(
            self.lib.call("aten::detach", value) if value.requires_grad else value
        )
