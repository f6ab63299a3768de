"""The corners of what an exported program means."""

import math

import pytest
import torch
from torch import nn
from torch.export import Dim

from exporting import Function, export, quietly, saved, to_torch

X = torch.tensor([1.0, 10.0])
ROWS = ({0: Dim.DYNAMIC},)
PEAK_BYTES_IN_USE = 4


def holding(call, persistent=True, **tensors):
    """A function of a module that has these parameters and buffers."""
    model = nn.Module()
    for name, tensor in tensors.items():
        if isinstance(tensor, nn.Parameter):
            model.register_parameter(name, tensor)
        else:
            model.register_buffer(name, tensor, persistent)
    return Function(call, model)


def test_tied_weights_are_one_tensor(load, device):
    table = nn.Parameter(torch.tensor([[1.0, 2], [3, 4]]))
    index = torch.tensor([0])
    program = load(holding(lambda m, i: m.embed[i] @ m.head.T, embed=table, head=table), index)
    (scores,) = program.require_grad()(index.to(device))
    scores.backward(torch.ones(1, 2, device=device))
    assert to_torch(scores).tolist() == [[5, 11]]
    assert list(program.parameters()) == ["model.embed"]
    for name in ("model.embed", "model.head"):
        assert to_torch(program[name].grad).tolist() == [[5, 8], [1, 2]]


def test_a_weight_keeps_its_strides_and_offset(load, run):
    turned, sparse = torch.tensor([[1.0, 2], [3, 4]]).t(), torch.arange(8.0)[3::4]
    model = holding(lambda m, x: torch.cat([m.a @ x, m.b * x]), a=nn.Parameter(turned), b=sparse)
    assert run(load(model, X), X) == [31, 42, 3, 70]


def test_a_buffer_need_not_be_persistent(load, run):
    model = holding(lambda m, x: x * m.freq + torch.tensor([100.0, 200]), False, freq=X + 1)
    program = load(model, X)
    assert run(program, X) == [102, 310]
    assert list(program.buffers()) == ["model.freq"]


def test_a_written_buffer_keeps_its_values(load, run):
    program = load(holding(lambda m, x: x * m.step.add_(1), step=torch.tensor(5)), X)
    assert [run(program, X), run(program, X)] == [[6, 60], [7, 70]]


@pytest.mark.parametrize(
    "norm", [nn.BatchNorm1d(2), nn.InstanceNorm1d(2, track_running_stats=True)], ids=str
)
def test_an_instance_has_its_own_statistics(load, run, norm):
    x = torch.ones(3, 2, 4)
    first = load(norm, x)
    second = first.share()
    run(first, x)
    assert to_torch(first["running_mean"]).tolist() == pytest.approx([0.1, 0.1])
    assert to_torch(second["running_mean"]).tolist() == [0, 0]


def test_a_write_through_a_view_or_a_region_counts(load, run):
    def count(model, x):
        with torch.no_grad():
            model.counts.view(2, 1)[1:].add_(x[:1])
        return x + model.counts

    first = load(holding(count, counts=torch.zeros(2)), X)
    second = first.share()
    assert [run(first, X), run(first, X), run(second, X)] == [[1, 11], [1, 12], [1, 11]]


def test_a_written_buffer_keeps_no_history(load, device):
    def remember(model, x):
        model.last.copy_(model.last + x * model.scale)
        return model.last * 1

    model = holding(remember, scale=nn.Parameter(X.clone()), last=torch.zeros(2))
    program = load(model, X).require_grad()
    for _ in range(2):
        program(X.to(device))[0].backward(torch.ones(2, device=device))
    assert to_torch(program["model.scale"].grad).tolist() == [2, 20]
    assert not program["model.last"].requires_grad


def test_a_written_input_is_written(load, device):
    program = load(lambda x: x.mul_(2) + 1, X.clone())
    given = X.to(device).clone()
    assert (to_torch(program(given)[0]).tolist(), given.tolist()) == ([3, 21], [2, 20])


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda x: x.masked_fill(x > 5, -math.inf), [1, -math.inf]),
        (lambda x: torch.where(x > 5, math.nan, x).nan_to_num(7), [1, 7]),
        (lambda x: x[1:], [10]),
        (lambda x: x.long() * 0 + (2**63 - 1), [2**63 - 1] * 2),
        (lambda x: x.double() + torch.arange(2, device=x.device), [1, 11]),
        (lambda x: 1 - x.half() / 2, [0.5, -4]),
        (lambda x: torch.sub(0.5, x.to(torch.int8)), [-0.5, -9.5]),
        (lambda x: x.to(torch.int8) / 256, [1 / 256, 10 / 256]),
        (lambda x: torch.div(x, 4, rounding_mode="floor"), [0, 2]),
        (lambda x: x * x.sum().item(), [11, 110]),
    ],
)
def test_literals_and_numbers_are_exact(load, run, function, expected):
    assert run(load(function, X), X) == expected


def test_the_exporting_device_is_not_obeyed(lib):
    model = Function(lambda x: x.to(x.device, torch.float64) + torch.arange(2, device=x.device))
    program = lib.load_program(saved(export(model, X)), "meta")
    assert program(lib.call("aten::empty.memory_format", [2], device="meta"))[0].device == "meta"


def test_a_size_from_data_may_be_one_or_zero(load, run):
    program = load(lambda x: x[x > 5] * 2, X)
    assert [run(program, X), run(program, torch.tensor([1.0, 2]))] == [[20], []]


def test_sizes_are_computed_as_python_does(load, run):
    def sizes(x):
        n = x.shape[0]
        numbers = [(3 - n) // 2, (3 - n) % 4, n**2, n / 4, int(n / 4), torch.sym_max(n, 5), -n]
        return torch.stack([x.sum() * number for number in numbers])

    program = load(sizes, torch.ones(4), varying=ROWS)
    assert run(program, torch.ones(6) / 6) == pytest.approx([-2, 1, 36, 1.5, 1, 6, -6])


def test_a_loop_runs_until_its_condition_fails(load, run):
    def grow(x):
        return torch.while_loop(lambda y: y.sum() < 100, lambda y: (y + x,), (x.clone(),))[0]

    program = load(grow, X)
    assert [run(program, X), run(program, 20 * X)] == [[10, 100], [20, 200]]


def test_inputs_may_have_any_strides(load, run):
    def read(x):
        return torch.cat([x.view(-1), (x * 2).as_strided((2,), (4,), 1)])

    x = torch.arange(6.0).view(2, 3)
    program = load(read, x)
    for given in (x.t().contiguous().t(), torch.cat([x, x])[2:], torch.cat([x, x], 1)[:, :3]):
        assert run(program, given) == [0, 1, 2, 3, 4, 5, 2, 10]


def test_writes_do_not_depend_on_an_inputs_strides(load, device):
    def clear(x, y):
        x.view(-1)[1] = 0
        doubled = (y.contiguous() * 2).relu_()
        doubled.flatten()[1] = -1
        return doubled.view(-1)

    program = load(clear, torch.ones(2, 2), torch.ones(2, 2))
    x, y = (torch.tensor([[1.0, 3], [2, 4]], device=device).t() for _ in range(2))
    assert (to_torch(program(x, y)[0]).tolist(), x.tolist()) == ([2, -1, 6, 8], [[1, 0], [3, 4]])


def test_as_strided_may_reach_past_a_view_of_an_input(load, run):
    program = load(lambda x: x[::2].as_strided((2,), (1,), 2) * 1, torch.ones(4))
    assert run(program, torch.arange(8.0)[4:]) == [6, 7]


def gradient_of(program, name, device):
    outputs = program.require_grad()(X.to(device))
    for output in outputs:
        output.backward(torch.ones(2, device=device), retain_graph=True)
    return to_torch(program[name].grad).tolist()


def without_grad(function):
    with torch.no_grad():
        return function()


@pytest.mark.parametrize(
    "call",
    [
        lambda m, x: (x * m.w).detach() * m.w,
        lambda m, x: without_grad(lambda: x * m.w) * m.w,
        lambda m, x: x * m.w * m.detached,
        lambda m, x: x * m.w * m.frozen,
    ],
    ids=["detach", "no_grad", "a detached buffer", "a frozen parameter"],
)
def test_gradients_stop_where_the_model_stops_them(load, device, call):
    w = nn.Parameter(torch.tensor([2.0, 3]))
    frozen = nn.Parameter(w.detach().clone(), requires_grad=False)
    program = load(holding(call, w=w, detached=w.detach(), frozen=frozen), X)
    assert gradient_of(program, "model.w", device) == [2, 30]
    assert not program["model.frozen"].requires_grad


def test_a_written_buffer_that_is_returned_has_its_gradient(load, device):
    def both(model, x):
        return model.last.copy_(x * model.w), x * model.w

    program = load(holding(both, w=nn.Parameter(X.clone()), last=torch.zeros(2)), X)
    assert gradient_of(program, "model.w", device) == [2, 20]


@pytest.mark.parametrize("same", [torch.Tensor.type_as, lambda c, _: torch.dropout(c, 0.1, False)])
def test_a_write_through_an_operator_that_returns_its_argument_counts(lib, run, device, same):
    model = holding(lambda m, x: same(m.total, x).add_(x) * 1, total=torch.zeros(2))
    first = lib.load_program(saved(export(model, X)), device)
    second = first.share()
    run(first, X)
    assert to_torch(second["model.total"]).tolist() == [0, 0]


def test_a_region_for_another_device_does_nothing(lib):
    def product(x):
        with torch.autocast("cpu", torch.bfloat16), torch.autocast("cuda", enabled=False):
            return x @ x

    x = torch.eye(2)
    assert lib.load_program(saved(export(Function(product), x)))(x)[0].dtype == "bfloat16"


def test_nested_inputs_and_outputs_are_flattened(lib, device):
    class Nested(nn.Module):
        def forward(self, batch, count, doubles, nothing, *, last):
            total = batch["a"] + batch["b"][0] * (2 if doubles else 1) + last
            return {"total": total * count, "rest": (nothing, count + 1, 2.5)}

    fixed = {"batch": {"a": None, "b": [None]}, "doubles": None, "nothing": None, "last": None}
    with quietly():
        exported = torch.export.export(
            Nested(),
            ({"a": X + 0, "b": [X + 1]}, 3, True, None),
            {"last": X + 2},
            dynamic_shapes=fixed | {"count": Dim.DYNAMIC},
        )
    program = lib.load_program(saved(exported), device)
    assert program.input_names == ["batch_a", "batch_b_0", "count", "last"]
    assert program.output_names == ["total", "rest.0", "rest.1", "rest.2"]
    total, nothing, *numbers = program(X.to(device), X.to(device), 5, X.to(device))
    assert (to_torch(total).tolist(), nothing) == ([20, 200], None)
    assert [to_torch(each).item() for each in numbers] == [6, 2.5]


def test_the_hosts_autocast_applies_but_for_a_region_that_refuses_it(lib, load, device):
    def products(x):
        with torch.autocast("cpu", enabled=False):
            exact = x @ x
        return (x @ x).to(torch.float64), x @ x, exact

    x = torch.eye(2)
    program = load(products, x)
    with lib.autocast(device):
        assert [each.dtype for each in program(x.to(device))] == ["float64", "bfloat16", "float32"]


def test_each_value_is_released_after_its_last_use(lib, device):
    def chain(x):
        with torch.no_grad():
            for _ in range(20):
                x = x.sin()
        for _ in range(20):
            x = x.cos()
        return x

    x = torch.ones(1 << 18)
    program = lib.load_program(saved(export(Function(chain), x)), device)
    given, where = lib.from_dlpack(x.to(device)), lib._device(device)
    before = lib.bytes_in_use(device)
    lib._c.dp_reset_peaks(where)
    program(given)
    assert x.nbytes <= lib._c.dp_memory_statistic(where, PEAK_BYTES_IN_USE) - before < 3 * x.nbytes
    assert lib.bytes_in_use(device) == before
