"""The arguments of a call: naming them, copying them, and printing them."""

from dataclasses import dataclass, field, replace
from types import SimpleNamespace

import torch

from . import aten

# Most of the schemas with these arguments do not declare that they write them.
BUFFERS = ("running_mean", "running_var")


def call(*arguments, **keywords):
    """What a case returns."""
    return arguments, keywords


def plain(c, **changes):
    """PyTorch's result for the functional variant of the call `c`, with some arguments changed."""
    parameters = aten.schema(c.operator).arguments
    arguments = {each.name: getattr(c, each.name) for each in parameters if each.name in c.given}
    arguments |= changes
    for name in (each.name for each in parameters if aten.is_written(each)):
        arguments[name] = arguments[name].clone()
    return aten.function(c.operator)(**arguments)


def flat(value):
    """The items of nested lists and tuples."""
    if isinstance(value, list | tuple):
        return [item for each in value for item in flat(each)]
    return [value]


def mapped(function, value):
    if isinstance(value, list | tuple):
        return [mapped(function, each) for each in value]
    return function(value)


def is_floating(value):
    return isinstance(value, torch.Tensor) and value.is_floating_point()


def whole_storage(tensor):
    return tensor.as_strided([tensor.untyped_storage().nbytes() // tensor.itemsize], [1], 0)


def name_of(constant):
    """Of a dtype, a layout, a memory format or a device."""
    return str(constant).removeprefix("torch.")


@dataclass(frozen=True)
class Call:
    operator: str  # whose case drew it
    variant: str  # what is called: the operator, or its in-place or out variant
    schema: torch.FunctionSchema  # the variant's
    arguments: dict  # by name; only those that were given
    implied: dict = field(default_factory=dict)  # options that an out variant takes from `out`

    @classmethod
    def of(cls, operator, schema, drawn, variant=None):
        positional, keywords = drawn
        names = [each.name for each in schema.arguments]
        assert len(positional) <= len(names), f"too many arguments for {schema}"
        assert set(keywords) <= set(names), f"{list(keywords)} are not all in {schema}"
        arguments = dict(zip(names, positional, strict=False)) | keywords
        return cls(operator, variant or operator, schema, arguments)

    def tensors(self):
        return [each for each in flat([*self.arguments.values()]) if isinstance(each, torch.Tensor)]

    def written(self):
        names = [each.name for each in self.schema.arguments if aten.is_written(each)]
        return flat([self.arguments[name] for name in names if name not in BUFFERS])

    def buffers(self):
        """What the call may update beside its results."""
        return [self.arguments[name] for name in BUFFERS if self.arguments.get(name) is not None]

    def map(self, function):
        changed = {name: mapped(function, value) for name, value in self.arguments.items()}
        return replace(self, arguments=changed)

    def map_tensors(self, function):
        return self.map(lambda each: function(each) if isinstance(each, torch.Tensor) else each)

    def copy(self, device="cpu", wide=False):
        """With memory of its own, laid out and shared alike. `wide` makes all floats float64."""
        storages = {}

        def copy(value):
            if wide and isinstance(value, torch.dtype) and value.is_floating_point:
                return torch.float64
            if not isinstance(value, torch.Tensor):
                return value
            key = value.untyped_storage()._cdata
            if key not in storages:
                dtype = torch.float64 if wide and value.is_floating_point() else value.dtype
                storages[key] = whole_storage(value).to(device, dtype, copy=True)
            view = storages[key].as_strided(value.shape, value.stride(), value.storage_offset())
            return view.detach()  # so that PyTorch no more takes it for a view than we do

        return self.map(copy)

    def named(self, device):
        """The `c` that the table's functions are given."""
        functional = aten.schema(self.operator) or self.schema
        parameters = [*functional.arguments, *self.schema.arguments]
        defaults = {each.name: each.default_value for each in parameters}
        given = self.implied | self.arguments
        if self.variant.partition(".")[0].endswith("_"):  # dropout's `input` is dropout_'s `self`
            given[functional.arguments[0].name] = given["self"]
        context = {
            "operator": self.operator,
            "variant": self.variant,
            "on": device,
            "given": set(given),
        }
        return SimpleNamespace(**defaults | given | context)

    def text(self, most=12):
        shown = (f"{name}={text(value, most)}" for name, value in self.arguments.items())
        return f"{self.variant}({', '.join(shown)})"


def text(value, most=12):
    """A tensor reads float32[2, 3]/[1, 2]+1{...}: its sizes, odd strides, offset and elements."""
    if isinstance(value, list | tuple):
        return f"[{', '.join(text(each, most) for each in value)}]"
    if not isinstance(value, torch.Tensor):
        return name_of(repr(value))
    words = f"{name_of(value.dtype)}{list(value.shape)}"
    if not value.is_contiguous():
        words += f"/{list(value.stride())}"
    if value.storage_offset():
        words += f"+{value.storage_offset()}"
    if 0 < value.numel() <= most:
        pattern = "{:.9g}" if value.is_floating_point() else "{:d}"
        words += "{" + ", ".join(map(pattern.format, value.flatten().tolist())) + "}"
    return words
