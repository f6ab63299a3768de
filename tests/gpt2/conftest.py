"""Tests of examples/gpt2. Those with real weights fetch them, and are marked slow."""

import ctypes
import functools
import subprocess
from pathlib import Path

import pytest

FETCH = Path(__file__).resolve().parents[2] / "scripts" / "fetch-model"
DP_CUDA = 2


@pytest.fixture(scope="session")
def programs(build):
    if not (build / "bin" / "gpt2").exists():
        pytest.skip("this build has no gpt2 example, which needs Jansson and PCRE2")
    return build / "bin"


@pytest.fixture(scope="session")
def fetch():
    @functools.cache
    def folder_of(name):
        result = subprocess.run([FETCH, name], stdout=subprocess.PIPE, text=True, check=True)
        return Path(result.stdout.removesuffix("\n"))

    return folder_of


@pytest.fixture(scope="session", params=["cpu", "cuda"])
def each_device(request, library_path):
    library = ctypes.CDLL(library_path)
    library.dp_error_message.restype = ctypes.c_char_p
    if request.param == "cuda" and library.dp_device_count(DP_CUDA) == 0:
        pytest.skip(library.dp_error_message().decode())
    return request.param


@pytest.fixture
def gpt2(programs, tmp_path):
    """Runs the example, which is to succeed. Gives what it printed, and what --logits saved."""
    load_file = pytest.importorskip("safetensors.torch").load_file

    def run(folder, prompt, *options, device="cpu"):
        saved = tmp_path / "logits.safetensors"
        command = [programs / "gpt2", "--device", device, "--logits", saved, *map(str, options)]
        result = subprocess.run([*command, folder, prompt], capture_output=True, check=False)
        assert result.returncode == 0, result.stderr
        output = {"text": result.stdout.decode(), "report": result.stderr.decode()}
        return output | load_file(saved)

    return run


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    made_up = pytest.importorskip("made_up")
    shape = {"vocab_size": 300, "n_positions": 32, "n_embd": 24, "n_head": 3, "n_layer": 2}
    return made_up.write_model(tmp_path_factory.mktemp("tiny"), n_inner=40, **shape)
