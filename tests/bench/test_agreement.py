"""The benchmark's comparison of results lets rounding pass, and nothing more."""

from array import array
from math import inf, nan

import pytest

from agreement import Tensor, disagreement


def result(*values, size=4, shape="2"):
    return [Tensor("result", size, shape, array("d" if size == 8 else "f", values))]


@pytest.mark.parametrize(
    ("ours", "theirs", "terms"),
    [
        (result(1, 2), result(1, 2), 0),
        (result(1, 2.000001), result(1, 2), 0),
        (result(1, 2.015625, size=2), result(1, 2, size=2), 0),
        (result(1, 600.004), result(1, 600), 2**20),
        (result(1, 20 + 1e-12, size=8), result(1, 20, size=8), 4096),
        (result(64, *[5] * 99, size=1), result(63, *[5] * 99, size=1), 0),
    ],
)
def test_rounding_agrees(ours, theirs, terms):
    assert disagreement(ours, theirs, terms) is None


@pytest.mark.parametrize(
    ("ours", "theirs", "terms", "reason"),
    [
        (result(1, 2.0001), result(1, 2), 0, "sample 1 of the result"),
        (result(1e-4, 1.01e-4), result(1e-4, 1e-4), 0, "sample 1"),  # as small as a softmax's
        (result(1, 4700.5), result(1, 4700), 2**26, "sample 1"),  # a sum that lacks one term
        (result(1, 20.005), result(1, 20), 4096, "sample 1"),  # a product in TF32
        (
            result(1, 20 + 1e-6, size=8),
            result(1, 20, size=8),
            4096,
            "sample 1",
        ),  # float64 in float32
        (result(1, 2**20 + 1, size=8), result(1, 2**20, size=8), 0, "sample 1"),
        (result(65, *[5] * 99, size=1), result(63, *[5] * 99, size=1), 0, "by up to 2"),
        (result(4, 4, *[5] * 98, size=1), result(*[5] * 100, size=1), 0, "2 samples"),
        (result(1, nan), result(1, 2), 0, "not finite"),
        (result(1, nan), result(1, nan), 0, "not finite"),
        (result(1, 2), result(1, inf), 0, "not finite"),
        (result(1, 2, shape="1x2"), result(1, 2), 0, "1x2"),
        (result(1, 2, size=2), result(1, 2), 0, "2 bytes"),
        (result(1, 2), [], 0, "it has []"),
    ],
)
def test_a_fault_is_named(ours, theirs, terms, reason):
    assert reason in disagreement(ours, theirs, terms)


def test_rounded_terms_may_cost_one_rounding_of_the_largest_result():
    theirs = result(1, 0, size=2)
    assert disagreement(result(1, 2**-8, size=2), theirs, 0, rounds_terms=True) is None
    assert "sample 1" in disagreement(result(1, 2**-7, size=2), theirs, 0, rounds_terms=True)
    assert "sample 1" in disagreement(result(1, 2**-8, size=2), theirs, 0)
