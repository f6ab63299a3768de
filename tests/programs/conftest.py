import pytest


@pytest.fixture(params=[False, True], ids=["as_exported", "decomposed"])
def load(lib, device, request):
    """Exports a module or a function, and loads it, in each of the two forms."""
    exporting = pytest.importorskip("exporting")

    def load(model, *inputs, **options):
        module = model if isinstance(model, exporting.nn.Module) else exporting.Function(model)
        exported = exporting.export(module, *inputs, **options)
        return lib.load_program(exporting.saved(exported, request.param), device)

    return load


@pytest.fixture
def run(device):
    """Runs a program on tensors of PyTorch's, and gives its first output as a list."""
    to_torch = pytest.importorskip("exporting").to_torch

    def run(program, *inputs):
        moved = [each if isinstance(each, int) else each.to(device) for each in inputs]
        return to_torch(program(*moved)[0]).tolist()

    return run
