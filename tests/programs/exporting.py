"""Exporting a model, and comparing the loaded program with it."""

import contextlib
import copy
import io
import warnings

import torch
from torch import Tensor, nn

import libdispatch
from architectures import EXPORTED, OTHER


class Function(nn.Module):
    """Gives a function the model that holds its tensors."""

    def __init__(self, call, model=None):
        super().__init__()
        self.call, self.model = call, model

    def forward(self, *inputs):
        return self.call(*inputs) if self.model is None else self.call(self.model, *inputs)


@contextlib.contextmanager
def quietly():
    """PyTorch warns of its own workings, and the tests take warnings for errors."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


def export(module, *inputs, varying=None, strict=False):
    if varying and isinstance(module, Function):
        varying = (varying,)
    with quietly():
        return torch.export.export(module, inputs, dynamic_shapes=varying, strict=strict)


def saved(exported, decomposed=False, **options):
    """The bytes of its file."""
    file = io.BytesIO()
    with quietly():
        torch.export.save(
            exported.run_decompositions() if decomposed else exported, file, **options
        )
    return file.getvalue()


def export_case(case):
    """The module, and its export. An export may leave its own state in what it is given."""
    module = Function(case.call, case.model).train(case.trains)
    inputs = case.inputs(*EXPORTED)
    return module, export(
        copy.deepcopy(module), *inputs, varying=case.varying, strict=case.is_strict
    )


def to_torch(tensor):
    if isinstance(tensor, libdispatch.Tensor):
        tensor = torch.from_dlpack(tensor._library.call("aten::detach", tensor))
    return tensor.cpu().clone()


def assert_near(name, found, expected, tolerance, floor=0.0):
    """An error counts against the largest of the expected values, or against `floor`."""
    found, expected = to_torch(found), expected.detach()
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype), name
    if not expected.is_floating_point() or not expected.numel():
        assert torch.equal(found, expected), name
        return
    finite = expected.nan_to_num(0, 0, 0).abs().max().item()
    allowed = {"rtol": 0, "atol": tolerance * max(finite, floor)}
    torch.testing.assert_close(found, expected, **allowed, msg=lambda text: f"{name}: {text}")


def compare_gradients(lib, device, theirs, ours, tolerance, is_wide):
    """Each side is its outputs, and its leaves by name."""
    places = [i for i, output in enumerate(theirs[0]) if output.requires_grad]
    seeds = [torch.randn_like(theirs[0][i]) for i in places]
    outputs, leaves = [theirs[0][i] for i in places], list(theirs[1].values())
    expected = torch.autograd.grad(outputs, leaves, seeds, materialize_grads=True)
    found = lib.gradients(
        [ours[0][i] for i in places],
        [ours[1][name] for name in theirs[1]],
        [seed.to(device) for seed in seeds],
        allow_unused=True,
    )
    # A gradient that should cancel to 0, such as that of attention's key bias, is all rounding.
    expected = [each.float() if is_wide else each for each in expected]
    largest = max(each.abs().max().item() for each in expected)
    assert largest > 0
    for name, our, their in zip(theirs[1], found, expected, strict=True):
        gradient = torch.zeros_like(their) if our is None else our
        assert_near(f"the gradient of {name}", gradient, their, tolerance, largest / 100)


def compare_run(lib, device, module, program, inputs, tolerance, is_wide=False):
    """One run of each, in its outputs, its gradients and the buffers that it leaves."""
    our_inputs = [lib.from_dlpack(each.to(device).clone()) for each in inputs]
    their_leaves = {name: p for name, p in module.named_parameters() if p.requires_grad}
    our_leaves = {name: program[name].require_grad() for name in their_leaves}
    for index, each in enumerate(inputs):
        if each.is_floating_point():
            their_leaves[index] = each.requires_grad_()
            our_leaves[index] = our_inputs[index].require_grad()

    with quietly():
        expected = module(*map(Tensor.double, inputs)).float() if is_wide else module(*inputs)
    expected = torch.utils._pytree.tree_leaves(expected)
    found = [each for each in program(*our_inputs) if each is not None]
    expected = [each for each in expected if each is not None]
    for index, (our, their) in enumerate(zip(found, expected, strict=True)):
        assert_near(f"output {index}", our, their, tolerance)
    sides = (expected, their_leaves), (found, our_leaves)
    compare_gradients(lib, device, *sides, tolerance, is_wide)
    # A strict export leaves out a buffer that is neither used nor persistent.
    for name in (
        program.buffers().keys()
        | module.state_dict().keys() - dict(module.named_parameters(remove_duplicate=False)).keys()
    ):
        buffer = module.get_buffer(name).detach_()
        assert_near(
            name,
            program[name],
            buffer.float() if is_wide and buffer.is_floating_point() else buffer,
            tolerance,
        )


def compare_case(lib, device, case, sizes=(EXPORTED, OTHER)):
    """Both forms of its export, at each size."""
    original, exported = export_case(case)
    for decomposed in (False, True)[: 1 + case.decomposes]:
        module, is_wide = copy.deepcopy(original), case.has_wide_reference
        if is_wide:
            module.double()
        program = lib.load_program(saved(exported, decomposed), device)
        for size in sizes:
            inputs = list(case.inputs(*size))
            compare_run(lib, device, module, program, inputs, case.tolerance, is_wide)
