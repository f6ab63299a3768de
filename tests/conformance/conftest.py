import pytest


@pytest.fixture(autouse=True, scope="session")
def _one_thread_for_pytorch():
    """Its threads only wait for one another on tensors this small."""
    pytest.importorskip("torch").set_num_threads(1)
