"""Exports with torch.vmap, with operators of other namespaces, and with dtypes as values."""

import pytest
import torch

import libdispatch
from architectures import EXPORTED
from exporting import Function, assert_near, compare_case, export, saved
from other_architectures import ARCHITECTURES


@pytest.mark.parametrize("make", ARCHITECTURES, ids=lambda make: make.__name__)
def test_it_agrees_with_pytorch(lib, device, make):
    torch.manual_seed(0)
    compare_case(lib, device, make(), [EXPORTED])


BEYOND_ARITHMETIC = {
    "a reduction": lambda x: torch.vmap(lambda row: row.sum(0))(x),
    "a list": lambda x: torch.vmap(lambda row: torch.cat([row, row]))(x),
    "more dimensions": lambda x: torch.vmap(lambda row: row * x)(x),
    "two levels": lambda x: torch.vmap(lambda a: torch.vmap(lambda b: a * b)(x))(x),
}


@pytest.mark.parametrize("name", BEYOND_ARITHMETIC)
def test_other_uses_of_vmap_are_refused_with_advice_that_works(lib, device, name):
    function, x = BEYOND_ARITHMETIC[name], torch.arange(9.0).view(3, 3)
    exported = export(Function(function), x)
    with pytest.raises(libdispatch.Error, match=r"under torch\.vmap.*run_decompositions"):
        lib.load_program(saved(exported), device)
    (found,) = lib.load_program(saved(exported, decomposed=True), device)(x.to(device))
    assert_near(name, found, function(x), 0)


def test_vmap_with_random_numbers_for_each_item_is_refused(lib, device):
    noisy = torch.vmap(lambda row: row + torch.rand(3), randomness="different")
    with pytest.raises(libdispatch.Error, match=r"under torch\.vmap"):
        lib.load_program(saved(export(Function(noisy), torch.ones(2, 3))), device)
