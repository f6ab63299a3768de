"""Composites that are YAML alone give PyTorch's values and gradients."""

import os
from pathlib import Path

import pytest

torch = pytest.importorskip("torch")
F, aten = torch.nn.functional, torch.ops.aten

ENTRIES = Path(__file__).resolve().parents[1] / "composite" / "aten.yaml"
SEEDED = torch.Generator().manual_seed(0)


def r(*shape):
    return torch.randn(shape, dtype=torch.float64, generator=SEEDED)


def numbers_first(x):
    arithmetic = [2 - x, 3 / x, 2**x, 7 % x, 7 // x, x % 3, x // 2, 0.5 - x]
    return [*arithmetic, x > 1, torch.where(x > 2, x, 0)]


def bits(x, y):
    return [x & y, x | 8, 5 ^ x, ~x, (x > 1) & (y > 1), x <= 1, x.float(), y.short()]


def rope(x, cos, sin):
    a, b = x.chunk(2, -1)
    return x * cos + torch.cat((-b, a), -1) * sin


def smoothed(logits, target, smoothing):
    return F.cross_entropy(logits, target, label_smoothing=smoothing)


def attention(q, k, v, scale=None):
    return F.scaled_dot_product_attention(q, k, v, scale=scale)


def linear_gelu(*arguments):
    return F.gelu(F.linear(*arguments))


COUNTS = torch.tensor([1, 2, 5, 6])
# A name, its meaning, and the arguments. A dict at the end has those that are given by name.
CASES = [
    ("linear_gelu", linear_gelu, r(3, 4), r(5, 4)),
    ("linear_gelu", linear_gelu, r(2, 3, 4), r(5, 4), r(5)),
    ("smoothed_cross_entropy", smoothed, r(4, 7), COUNTS, 0.1),
    ("unflatten", aten.unflatten, r(2, 12, 5), -2, [3, -1]),
    ("movedim", aten.movedim, r(2, 3, 4, 5), [0, -1], [2, 0]),
    ("pixel_shuffle", aten.pixel_shuffle, r(2, 8, 3, 5), 2),
    ("pixel_shuffle", aten.pixel_shuffle, r(9, 2, 1), 3),
    ("channel_shuffle", aten.channel_shuffle, r(2, 6, 3, 2), 3),
    ("outer", aten.outer, r(3), r(4)),
    ("tensordot", aten.tensordot, r(2, 3, 4), r(4, 5, 3), [1, -1], [2, 0]),
    ("tensordot", aten.tensordot, r(2), r(3), [], []),
    ("cosine_similarity", aten.cosine_similarity, r(3, 5), r(1, 5)),
    *(("l1_loss", aten.l1_loss, r(3, 4), r(3, 4), reduction) for reduction in range(3)),
    ("kl_div", aten.kl_div, r(3, 4), r(3, 4).softmax(1), 2),
    ("kl_div", aten.kl_div, r(3, 4), r(3, 4), 0, {"log_target": True}),
    ("chunk", aten.chunk, r(7, 2), 3),
    ("unbind", aten.unbind, r(2, 70), 1),
    ("meshgrid", lambda xs: torch.meshgrid(xs, indexing="ij"), [r(2), r(3), r(4)]),
    ("lstm_cell", aten.lstm_cell, r(2, 3), [r(2, 5), r(2, 5)], r(20, 3), r(20, 5), r(20), r(20)),
    ("glu", aten.glu, r(3, 6)),
    ("diff", aten.diff, r(3, 6), 2),
    ("diff", aten.diff, r(3, 6), 1, 0, r(1, 6), r(2, 6)),
    ("hstack", aten.hstack, [r(2, 3), r(2, 1)]),
    ("hstack", aten.hstack, [r(), r(3)]),
    ("tile", aten.tile, r(2, 3, 2), [2, 1]),
    ("tile", aten.tile, r(2), [2, 3]),
    ("type_as", aten.type_as, r(3), COUNTS),
    ("new_zeros", aten.new_zeros, COUNTS, [2, 3]),
    ("std", aten.std, r(3, 5), [1], {"correction": 0, "keepdim": True}),
    ("std", aten.std, r(3, 5)),
    ("aminmax", lambda x, dim: (x.amin(dim), x.amax(dim)), r(3, 5), {"dim": 1}),
    ("kthvalue", aten.kthvalue, r(3, 5), 2),
    ("group_norm", aten.group_norm, r(2, 6, 3, 2), 3, r(6), r(6)),
    ("group_norm", aten.group_norm, r(2, 6, 5), 2),
    ("roll", torch.roll, r(3, 5), 7, 1),
    ("rope", rope, r(2, 3, 6), r(3, 6), r(3, 6)),
    ("attention", attention, r(2, 3, 4), r(2, 5, 4), r(2, 5, 6)),
    ("attention", attention, r(2, 3, 4), r(2, 5, 4), r(2, 5, 6), 0.3),
    ("corners", lambda x: x[0, ..., None, -1] + x[-1, ::2, 1:].sum(), r(2, 3, 4)),
    *(
        ("numbers_first", numbers_first, x)
        for x in (COUNTS, COUNTS.int(), COUNTS[2].short(), COUNTS.half(), COUNTS[2].half())
    ),
    ("bits", bits, COUNTS.to(torch.uint8), COUNTS.flip(0).int()),
    *(("shifted", lambda x, by: x + (-by * 2 + 1), COUNTS, by) for by in (3, 0.5)),
]


@pytest.fixture(scope="module")
def like(lib, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(os.environ, "XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        lib.load_ops(ENTRIES, [], cpu_only=True)
    return lambda name, *arguments, **keywords: lib.call(f"like::{name}", *arguments, **keywords)


def with_tensors(value, change):
    if isinstance(value, list | tuple):
        return [with_tensors(each, change) for each in value]
    return change(value) if isinstance(value, torch.Tensor) else value


def flat(results):
    return list(results) if isinstance(results, list | tuple) else [results]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0])
def test_values_and_gradients_are_pytorchs(lib, like, device, case):
    name, meaning, *arguments = case
    keywords = arguments.pop() if isinstance(arguments[-1], dict) else {}
    their_leaves, our_leaves = [], []

    def theirs(tensor):
        if tensor.dtype == torch.float64:
            their_leaves.append(tensor := tensor.clone().requires_grad_())
        return tensor

    def ours(tensor):
        handle = lib.from_dlpack(tensor.to(device))
        if tensor.dtype == torch.float64:
            our_leaves.append(handle := handle.require_grad())
        return handle

    def assert_agree(actual, expected):
        for handle, tensor in zip(actual, expected, strict=True):
            value = torch.from_dlpack(lib.call("aten::detach", handle)).cpu()
            torch.testing.assert_close(value, tensor.detach())

    expected = flat(meaning(*with_tensors(arguments, theirs), **keywords))
    actual = flat(like(name, *with_tensors(arguments, ours), **keywords))
    assert_agree(actual, expected)
    assert [each.requires_grad for each in actual] == [each.requires_grad for each in expected]
    if expected := [each for each in expected if each.requires_grad]:
        weights = [r(*each.shape) for each in expected]
        outputs = [each for each in actual if each.requires_grad]
        assert_agree(
            lib.gradients(outputs, our_leaves, [lib.from_dlpack(w.to(device)) for w in weights]),
            torch.autograd.grad(expected, their_leaves, weights),
        )
