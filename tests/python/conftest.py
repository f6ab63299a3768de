import pytest


@pytest.fixture
def cuda(device):
    if device != "cuda":
        pytest.skip("it needs --device cuda")


@pytest.fixture(scope="session")
def load_fused(lib, build, device):
    """Loads a YAML file's entries for the device, once. They take minutes to compile, so they are
    cached in the build folder."""
    loaded = set()

    def load(path):
        if path not in loaded:
            with pytest.MonkeyPatch.context() as patch:
                patch.setenv("XDG_CACHE_HOME", str(build / "tests" / "cache"))
                lib.load_ops(path, cpu_only=device == "cpu")
            loaded.add(path)

    return load
