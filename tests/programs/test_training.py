"""Training an exported model, and moving its state to and from PyTorch."""

import copy

import pytest
import torch
from safetensors.torch import load_file, save_file
from torch import nn

import architectures
from c_optimizers import load_optimizers
from exporting import Function, assert_near, export_case, saved, to_torch
from libdispatch import Error

STEPS = 20


@pytest.fixture(scope="module")
def c(library_path):
    return load_optimizers(library_path)


def our_losses(c, program, options, batches, device):
    handle = program.require_grad()._handle
    names = c.dp_program_parameter_names(handle)
    optimizer = c.dp_optimizer_create(c.dp_program_parameters(handle), names, options)
    for batch in batches:
        (loss,) = program(*(each.to(device) for each in batch))
        loss.backward()
        assert c.dp_optimizer_step(optimizer) == c.dp_optimizer_zero_grad(optimizer) == 0
        yield to_torch(loss).item()
    c.dp_optimizer_destroy(optimizer)


def their_losses(module, optimizer, batches):
    for batch in batches:
        loss = module(*batch)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        yield loss.item()


@pytest.mark.parametrize(
    ("make", "algorithm", "lr"),
    [
        (architectures.bert_in_training, "AdamW", 3e-3),
        (architectures.resnet_in_training, "SGD", 1e-2),
    ],
    ids=["bert", "resnet"],
)
def test_fine_tuning_follows_pytorchs_losses(lib, c, device, tmp_path, make, algorithm, lr):
    """In float64, since training magnifies a rounding that flips a ReLU."""
    torch.manual_seed(0)
    case = make()
    case.model.double()
    inputs = case.inputs
    case.inputs = lambda *size: [x.double() if x.is_floating_point() else x for x in inputs(*size)]
    original, exported = export_case(case)
    batches = [case.inputs(4 + step, 9) for step in range(2)] * (STEPS // 2)
    module = copy.deepcopy(original)
    optimizer = getattr(torch.optim, algorithm)(module.parameters(), lr)
    expected = list(their_losses(module, optimizer, batches))
    assert expected[-2] < 0.7 * expected[0]

    for decomposed in (False, True):
        program = lib.load_program(saved(exported, decomposed), device)
        options = getattr(c, f"dp_{algorithm.lower()}_options")(lr)
        found = list(our_losses(c, program, options, batches, device))
        assert found == pytest.approx(expected, rel=1e-6)
        program.save_state(tmp_path / "state.safetensors")
        original.load_state_dict(load_file(tmp_path / "state.safetensors"))
        torch.testing.assert_close(original.state_dict(), module.state_dict(), rtol=0, atol=1e-6)


def test_dropout_draws_anew_in_each_run(lib, run, device):
    case = architectures.bert_in_training(dropout=0.5)
    program = lib.load_program(saved(export_case(case)[1]), device)
    batch, losses = case.inputs(2, 7), []
    for seed in (1, 2, 1):
        lib.manual_seed(seed)
        losses.append(run(program, *batch))
    assert losses[0] == losses[2] != losses[1]


def test_a_force_field_trains_on_its_forces(lib, load, device):
    def energy(model, positions, pairs):
        distances = (positions[pairs[0]] - positions[pairs[1]]).norm(dim=1, keepdim=True)
        messages = model[0](torch.exp(-((distances - torch.linspace(0, 3, 8)) ** 2)))
        atoms = messages.new_zeros(len(positions), 8).index_add(0, pairs[0], messages)
        return model[1:](atoms).sum()

    torch.manual_seed(0)
    layers = nn.Sequential(nn.Linear(8, 8), nn.SiLU(), nn.LayerNorm(8), nn.Linear(8, 1, bias=False))
    module, positions = Function(energy, layers), torch.randn(5, 3)
    pairs = torch.combinations(torch.arange(5)).t()
    program = load(module, positions, pairs).require_grad()

    ours = lib.from_dlpack(positions.to(device)).require_grad()
    (forces,) = lib.gradients(program(ours, pairs.to(device)), [ours], create_graph=True)
    lib.call("aten::sum", lib.call("aten::square", forces)).backward()
    theirs = positions.clone().requires_grad_()
    (expected,) = torch.autograd.grad(module(theirs, pairs), theirs, create_graph=True)
    expected.square().sum().backward()
    assert_near("the forces", forces, expected, 1e-5)
    for name, parameter in module.named_parameters():
        if parameter.grad is not None:
            assert_near(name, program[name].grad, parameter.grad, 1e-5)


@pytest.fixture
def tied():
    model = nn.Sequential(nn.Embedding(3, 2), nn.BatchNorm1d(2), nn.Linear(2, 3)).eval()
    model[2].weight = model[0].weight
    model.register_buffer("positions", torch.arange(3).expand(2, 3))
    model.register_buffer("scratch", torch.zeros(1), persistent=False)
    return model


def test_state_goes_to_load_state_dict_and_comes_from_state_dict(load, run, tied, tmp_path):
    ids, path = torch.tensor([0, 2]), tmp_path / "state.safetensors"
    program = load(tied, ids)
    program.save_state(path)
    torch.testing.assert_close(load_file(path), dict(tied.state_dict()), rtol=0, atol=0)

    state = {name: (each + 1).clone() for name, each in tied.state_dict().items()}
    state["2.bias"] = torch.tensor([1.0, 2, 3], dtype=torch.bfloat16)
    save_file({name: each.contiguous() for name, each in state.items() if name != "0.weight"}, path)
    program.load_state(path)
    del state["positions"]
    tied.load_state_dict(state, strict=False)
    torch.testing.assert_close(torch.tensor(run(program, ids)), tied(ids))
    assert to_torch(program["positions"]).tolist() == [[1, 2, 3]] * 2


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"2.bias": None}, "no tensor '2.bias'"),
        ({"2.bias": torch.ones(4)}, "'2.bias' is float32 of shape 4 in the file, but .* shape 3"),
        ({"2.bias": torch.ones(3).long()}, "'2.bias' is int64"),
        ({"2.weight": torch.ones(3, 2)}, "'0.weight' and '2.weight' differ"),
        ({"3.weight": torch.ones(1)}, "'3.weight', which the program lacks"),
    ],
)
def test_state_that_does_not_fit_changes_nothing(load, tied, tmp_path, change, words):
    program = load(tied, torch.tensor([0, 2]))
    state = {name: (each * 0).contiguous() for name, each in tied.state_dict().items()} | change
    save_file({k: each for k, each in state.items() if each is not None}, tmp_path / "state")
    with pytest.raises(Error, match=words):
        program.load_state(tmp_path / "state")
    assert torch.equal(to_torch(program["0.weight"]), tied[0].weight)
