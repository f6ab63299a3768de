import pytest

pytest.register_assert_rewrite("generator")

from generator import OPS_YAML, run  # noqa: E402


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def builtin_headers(tmp_path_factory):
    """The generated headers of the library, which those of other files include."""
    folder = tmp_path_factory.mktemp("builtin")
    assert run(OPS_YAML, "--builtin", "--output", folder).status == 0
    return folder / "include"
