"""`dispatchctl inspect` and `dispatchctl run`, and the debugging tools around a run."""

import json
import os
import re
import subprocess

import pytest
import torch
from safetensors.torch import load_file, save_file
from torch import nn
from torch.export import Dim

from exporting import Function, export, saved


class Classifier(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(4, 8), nn.ReLU(), nn.Linear(8, 2))
        self.register_buffer("seen", torch.tensor(0))

    def forward(self, features):
        return {"logits": self.body(features), "seen": self.seen.add_(features.shape[0]) * 1}


@pytest.fixture(scope="module")
def model():
    return Classifier()


@pytest.fixture(scope="module")
def folder(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dispatchctl")
    exported = export(model, torch.ones(3, 4), varying=({0: Dim("batch", max=32)},))
    (folder / "model.pt2").write_bytes(saved(exported))
    spectrum = Function(lambda x: torch.fft.rfft(x).abs())
    (folder / "spectrum.pt2").write_bytes(saved(export(spectrum, torch.ones(4))))
    return folder


@pytest.fixture
def ctl(build, folder):
    def run(*words, status=0, **variables):
        command = [build / "bin" / "dispatchctl", *words]
        settings = {"cwd": folder, "env": os.environ | variables, "text": True}
        result = subprocess.run(command, capture_output=True, check=False, **settings)
        assert result.returncode == status, result.stderr
        return result

    return run


def test_inspect_describes_a_program(ctl):
    text = ctl("inspect", "model.pt2").stdout
    assert re.search(r"inputs\n  features  float32\[s\d+ <= 32, 4\]\noutputs\n  logits ", text)
    assert "      2  aten::linear\n" in text
    assert text.endswith("missing\n  none\n")

    facts = json.loads(ctl("inspect", "model.pt2", "--json").stdout)
    assert (facts["inputs"][0]["sizes"], facts["inputs"][0]["example_sizes"]) == ([None, 4], [3, 4])
    assert facts["parameters"] == {"tensors": 4, "elements": 58, "bytes": 232}
    assert (facts["writes_state"], facts["missing"]) == (True, [])


def test_inspect_shows_what_is_missing_and_fails(ctl):
    result = ctl("inspect", "spectrum.pt2", status=1)
    assert "output  float32[3]" in result.stdout
    assert result.stdout.endswith("missing\n      1  aten::fft_rfft\n")
    assert "run_decompositions" in result.stderr


def test_run_saves_the_outputs_of_the_first_run(ctl, folder, model, device):
    features = torch.randn(5, 4)
    save_file({"features": features}, folder / "in")
    options = ("--input", "in", "--output", "out", "--device", device, "--runs", "3", "--json")
    times = json.loads(ctl("run", "model.pt2", *options).stdout)
    assert times.keys() == {"load_ns", "first_run_ns", "median_run_ns", "runs"}
    assert times["runs"] == 3
    expected = {"logits": model.body(features), "seen": torch.tensor(5)}
    torch.testing.assert_close(load_file(folder / "out"), expected)


def test_run_makes_up_inputs(ctl):
    assert re.match(
        r"logits +float32\[3, 2\]\nseen +int64\[\]\nload ", ctl("run", "model.pt2").stdout
    )


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["run", "model.pt2", "--input", "other"], 1, "no tensor 'features'; did you mean"),
        (["run", "model.pt2", "--runs", "0"], 1, "--runs is '0'"),
        (["run", "model.pt2", "--device", "gpu"], 1, "--device is 'gpu'"),
        (["run", "model.pt2", "--output"], 2, "--output takes a value"),
        (["inspect", "model.pt2", "--input", "other"], 2, "only for run"),
        (["inspect", "other"], 1, "it is a safetensors file"),
    ],
)
def test_mistakes_are_named(ctl, folder, words, status, message):
    save_file({"feature": torch.ones(3, 4)}, folder / "other")
    assert message in ctl(*words, status=status).stderr


def test_the_variables_show_modules(ctl):
    trace = ctl("run", "model.pt2", "--runs=1", DISPATCH_TRACE="1").stderr
    assert re.search(r"^\[Dispatch\] aten::relu .* \| module body\.1$", trace, re.M)
    table = ctl("run", "model.pt2", "--runs=2", DISPATCH_PROFILE="modules").stderr
    assert set(re.findall(r"^body\S*", table, re.M)) == {"body", "body.0", "body.1", "body.2"}
    assert "aten::" not in table
