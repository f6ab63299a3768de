"""Exported models agree with PyTorch, in values and gradients, at two sizes and in both forms."""

import pytest
import torch

from architectures import ARCHITECTURES
from exporting import compare_case


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_it_agrees_with_pytorch(lib, device, name):
    torch.manual_seed(0)
    compare_case(lib, device, ARCHITECTURES[name]())
