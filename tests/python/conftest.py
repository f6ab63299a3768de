import pytest


@pytest.fixture
def cuda(device):
    if device != "cuda":
        pytest.skip("it needs --device cuda")
