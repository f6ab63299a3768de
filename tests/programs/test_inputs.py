"""A run refuses what its program was not exported for, and a node that fails is named."""

import io

import pytest
import torch
from torch import nn
from torch.export import Dim

import assembled
from exporting import quietly, saved
from libdispatch import Error

ones = torch.ones
DYNAMIC = {0: Dim.DYNAMIC}


def test_sizes_that_the_export_ruled_out_are_errors(load, run):
    pairs = ({0: 2 * Dim("n", min=1, max=8)},)
    program = load(lambda x: x.view(-1, 2).sum(1), ones(6), varying=pairs)
    assert run(program, ones(16)) == [2] * 8
    for length in (5, 18):
        expected = (
            rf"input 0 \(inputs_0\) has shape {length}, .* \[.*2\*s\d+ <= 16\] in dimension 0"
        )
        with pytest.raises(Error, match=expected):
            run(program, ones(length))


@pytest.mark.parametrize(
    ("inputs", "words"),
    [
        ([ones(4, 3)], "1 input was given, but the program takes 2: inputs_0, inputs_1"),
        ([ones(4, 3), ones(4).long()], r"input 1 \(inputs_1\) is int64, but must be float32"),
        ([ones(3), ones(4)], r"input 0 .* has shape 3, but must have 2 dimensions: \[s\d+, 3\]"),
        ([ones(4, 2), ones(4)], r"input 0 .* has shape 4x2, which does not fit .* in dimension 1"),
        ([ones(4, 3), ones(5)], r"input 1 .* has shape 5, .* given that input 0 .* has shape 4x3"),
    ],
)
def test_a_wrong_input_is_named(load, run, inputs, words):
    program = load(lambda x, y: x.sum(1) + y, ones(2, 3), ones(2), varying=(DYNAMIC, DYNAMIC))
    with pytest.raises(Error, match=words):
        run(program, *inputs)


def test_a_size_of_one_is_allowed(load, run):
    assert run(load(lambda x: x * 2, ones(3), varying=(DYNAMIC,)), ones(1)) == [2]


@pytest.mark.parametrize("strict", [False, True])
def test_a_branch_that_was_traced_away_is_an_error(load, run, strict):
    class Branching(nn.Module):
        def forward(self, batch, y):
            x = batch["the Rows"]
            return x + 1 if x.shape[0] % 3 == 1 and x.shape[0] > y.shape[0] else x - 1

    varying = ({"the Rows": DYNAMIC}, DYNAMIC)
    program = load(Branching(), {"the Rows": ones(4)}, ones(2), varying=varying, strict=strict)
    assert run(program, ones(7), ones(5)) == [2] * 7
    with pytest.raises(Error, match=r"has shape 6, but the program was exported only for .* % 3"):
        run(program, ones(6), ones(5))
    with pytest.raises(Error, match=r"has shape 7 and input 1 \(y\) has shape 8, but"):
        run(program, ones(7), ones(8))


def test_a_guard_finds_its_input_however_that_is_named(lib, run, device):
    class Named(nn.Module):
        def forward(self, X, x, **more):  # noqa: N803
            is_usual = x.shape[0] % 2 == 0 and more["mask"].shape[0] % 3 == 0
            return X.sum() + (x.sum() if is_usual else more["mask"].sum())

    with quietly():
        exported = torch.export.export(
            Named(),
            (ones(8), ones(4)),
            {"mask": ones(6)},
            dynamic_shapes={"X": DYNAMIC, "x": DYNAMIC, "mask": DYNAMIC},
        )
    program = lib.load_program(saved(exported), device)
    assert run(program, ones(3), ones(2), ones(9)) == 5
    for lengths, words in (((2, 3, 3), "input 1 .* % 2"), ((2, 2, 4), "input 2 .* % 3")):
        with pytest.raises(Error, match=words):
            run(program, *map(ones, lengths))


def test_a_guard_that_is_not_understood_allows_only_the_exported_sizes(lib, run, device):
    name = "models/model.json"
    entries = assembled.MODEL | {name: assembled.MODEL[name].replace("max(", "math.gcd(")}
    assembled.write(file := io.BytesIO(), entries)
    program = lib.load_program(file.getvalue(), device)
    assert run(program, ones(2, 2)) == [[-12, -23]] * 2
    with pytest.raises(Error, match=r"input 0 \(x\) is not of the exported size.*math.gcd"):
        run(program, ones(3, 2))


def test_a_failing_node_names_its_module(load, run, device):
    if device != "cpu":
        pytest.skip("a GPU reports a bad index at the next wait")
    program = load(nn.Sequential(nn.Sequential(nn.Embedding(4, 2))), torch.tensor([1]))
    with pytest.raises(Error, match=r"node 'embedding' in module '0\.0': aten::embedding: .*9"):
        run(program, torch.tensor([9]))
    assert len(run(program, torch.tensor([3]))) == 1


def test_a_condition_on_data_is_checked(load, run):
    def head(x, count):
        n = count.item()
        torch._check(n >= 0)
        torch._check(n <= 3)
        return x[:n]

    program = load(head, ones(8), torch.tensor(2))
    assert run(program, ones(8), torch.tensor(3)) == [1, 1, 1]
    with pytest.raises(Error, match="<= 3"):
        run(program, ones(8), torch.tensor(4))
