"""A program calls the user's own operators by name."""

import os
import subprocess

import pytest
import torch
from safetensors.torch import load_file, save_file

from exporting import Function, export, saved, to_torch

X = torch.tensor([1.0, 10.0, 100.0])
ENTRIES = """\
- namespace: exported
- func: scaled(Tensor self, float factor=2) -> Tensor
  composite: self * factor
- func: bump_(Tensor(a!) x, float by) -> ()
  pointwise: x = x + by
"""


@torch.library.custom_op("exported::scaled", mutates_args=[])
def scaled(x: torch.Tensor, factor: float = 2.0) -> torch.Tensor:
    return x * factor


@torch.library.custom_op("exported::bump_", mutates_args=["x"])
def bump_(x: torch.Tensor, by: float) -> None:
    x += by


scaled.register_fake(lambda x, factor=2.0: torch.empty_like(x))


@pytest.fixture(scope="module")
def plugin(lib, device, tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported")
    (folder / "ops.yaml").write_text(ENTRIES)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(folder))
        return lib.load_ops(folder / "ops.yaml", cpu_only=device == "cpu")


@pytest.mark.usefixtures("plugin")
def test_they_run_with_their_gradients(lib, load, device):
    given = lib.from_dlpack(X.to(device)).require_grad()
    (result,) = load(lambda x: scaled(scaled(x), 3.0), X)(given)
    result.backward(torch.ones(3, device=device))
    assert (to_torch(result).tolist(), to_torch(given.grad).tolist()) == ([6, 60, 600], [6] * 3)


@pytest.mark.usefixtures("plugin")
def test_they_may_write_to_views(load, run):
    def bumped(x):
        y = x.clone()
        bump_(y, 1.0)
        bump_(y[1:], 2.0)
        bump_(y[::2], 4.0)
        return y

    assert run(load(bumped, X), X) == [6, 13, 107]


def test_they_come_from_a_plugin_or_from_dispatch_ops(build, plugin, tmp_path):
    (tmp_path / "model.pt2").write_bytes(saved(export(Function(scaled), X)))
    (tmp_path / "ops.yaml").write_text(f"- plugin: {plugin}\n")
    save_file({"0": X}, tmp_path / "in")

    def run(*options, **variables):
        command = [build / "bin" / "dispatchctl", "run", "model.pt2", "--input=in", "--output=out"]
        settings = {"cwd": tmp_path, "env": os.environ | variables, "text": True}
        return subprocess.run([*command, *options], capture_output=True, check=False, **settings)

    assert "calls 1 operator that is missing: exported::scaled. For an" in run().stderr
    for options, variables in ((["--plugin", plugin], {}), ([], {"DISPATCH_OPS": "ops.yaml"})):
        assert run(*options, **variables).returncode == 0
        assert load_file(tmp_path / "out")["output"].tolist() == [2, 20, 200]
        (tmp_path / "out").unlink()
