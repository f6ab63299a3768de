"""examples/mlp, on small data sets made here. `scripts/test --all` trains it on the real one."""

import gzip
import os
import pty
import random
import re
import subprocess

import pytest

from installed import attempt, run
from stripes import COUNT, GOOD_IMAGES, GOOD_LABELS, IMAGES, LABEL_BYTES, LABELS, idx


@pytest.fixture
def mlp(build):
    return build / "bin" / "mlp"


def test_it_learns_and_logs_one_line_for_each_epoch(mlp, data):
    _, *epochs, accuracy = run(mlp, "--data", data, "--epochs", "3").splitlines()
    assert [line.split("  loss ")[0] for line in epochs] == ["epoch 1/3", "epoch 2/3", "epoch 3/3"]
    assert accuracy == "test accuracy: 100.0%"


def test_the_accuracy_is_that_of_the_test_files(mlp, data):
    one_in_ten_wrong = idx((COUNT,), (label or 1 for label in LABEL_BYTES))
    (data / "t10k-labels-idx1-ubyte.gz").write_bytes(gzip.compress(one_in_ten_wrong))
    assert run(mlp, "--data", data).endswith("test accuracy: 90.0%\n")


def test_it_learns_under_autocast(mlp, data):
    result = attempt(mlp, "--data", data, "--autocast", DISPATCH_TRACE=2)
    assert result.stdout.endswith("test accuracy: 100.0%\n")
    products = re.findall(r"aten::(?:add)?mm -> DispatchKey::C.*?self=(\w+)", result.stderr)
    assert set(products) == {"bfloat16"}


def test_a_terminal_gets_a_bar(mlp, data):
    ours, theirs = pty.openpty()
    with os.fdopen(ours, "rb", buffering=0) as terminal, os.fdopen(theirs, "wb") as output:
        subprocess.run([mlp, "--data", data, "--epochs", "1"], stdout=output, check=True)
        assert any(re.match(rb"\repoch 1/1  \[=+\]", terminal.readline()) for _ in range(2))


@pytest.mark.usefixtures("gpu")
@pytest.mark.parametrize("count", [10, 640, COUNT], ids=["short", "whole", "whole and short"])
def test_a_graph_trains_as_eager_mode_does(mlp, data, count):
    """Noise is learnt slowly, so that each batch and each rate shows in the losses."""
    noise = random.Random(0).randbytes(count * 28 * 28)
    (data / IMAGES).write_bytes(idx((count, 28, 28), noise))
    (data / LABELS).write_bytes(idx((count,), LABEL_BYTES[:count]))

    def figures(*options):
        output = run(mlp, "--data", data, "--device", "cuda", "--epochs", "4", *options)
        return re.findall(r"(?:loss|accuracy:) ([\d.]+)", output)

    eager = figures()
    assert len(eager) == 5
    assert figures("--graph") == eager


@pytest.mark.usefixtures("gpu")
def test_a_graph_dispatches_only_the_capture_and_the_short_batches(mlp, data):
    result = attempt(mlp, "--data", data, "--epochs", "3", "--graph", DISPATCH_TRACE=1)
    assert result.stdout.endswith("test accuracy: 100.0%\n")
    forwards = result.stderr.count("aten::relu -> DispatchKey::CUDA")
    assert forwards == 1 + 3 + 1  # the last is for the accuracy


def test_a_graph_without_a_gpu_fails(mlp, data):
    result = attempt(mlp, "--data", data, "--graph", CUDA_VISIBLE_DEVICES="")
    assert (result.returncode, result.stdout) == (2, "")
    assert "--graph needs a GPU, and none can be used" in result.stderr


def flip_checksum(packed):
    return packed[:-8] + bytes([packed[-8] ^ 1]) + packed[-7:]


DAMAGE = {
    "empty": (IMAGES, b"", "ends inside its header"),
    "text": (IMAGES, b"<html>Not found</html>", "is not an IDX file of images"),
    "labels for images": (IMAGES, GOOD_LABELS, "is not an IDX file of images"),
    "no images": (IMAGES, idx((0, 28, 28), b""), "holds no images"),
    "other size": (IMAGES, idx((1, 32, 32), bytes(1024)), "has images of 32x32 pixels"),
    "short": (IMAGES, GOOD_IMAGES[:-1], f"ends before its {COUNT} items do"),
    "long": (IMAGES, GOOD_IMAGES + b"\0", f"goes on after its {COUNT} items"),
    "short gzip": (IMAGES, gzip.compress(GOOD_IMAGES)[:-100], "unexpected end of file"),
    "gzip without its checksum": (
        IMAGES,
        gzip.compress(GOOD_IMAGES)[:-8],
        "unexpected end of file",
    ),
    "bad checksum": (IMAGES, flip_checksum(gzip.compress(GOOD_IMAGES)), "incorrect data check"),
    "too few labels": (LABELS, idx((2,), [0, 1]), "has 2 labels"),
    "bad label": (LABELS, GOOD_LABELS[:-1] + b"\x0a", f"has the label 10 at index {COUNT - 1}"),
}


@pytest.mark.parametrize(("name", "contents", "message"), DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_file_is_named_with_its_fault(mlp, data, name, contents, message):
    (data / name).write_bytes(contents)
    result = attempt(mlp, "--data", data)
    assert result.returncode == 1
    assert str(data / name) in result.stderr
    assert message in result.stderr


def test_a_missing_file_is_named_with_the_remedy(mlp, data):
    (data / LABELS).unlink()
    result = attempt(mlp, "--data", data)
    assert result.returncode == 1
    assert f"there is no {LABELS} or {LABELS}.gz in {data}" in result.stderr
    assert "dataset-fashion-mnist" in result.stderr


def test_asking_for_a_gpu_that_is_not_there_fails(mlp, data):
    result = attempt(mlp, "--data", data, "--device", "cuda", CUDA_VISIBLE_DEVICES="")
    assert (result.returncode, result.stdout) == (1, "")
    assert "cuda" in result.stderr.lower()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--device tpu", "--device is 'tpu'"),
        ("--epochs 0", "--epochs is '0'"),
        ("--epochs 2x", "--epochs is '2x'"),
        ("--graph --device cpu", "--graph needs a GPU, and --device is cpu"),
        ("--timeout 0", "--timeout is '0'"),
        ("--timeout nan", "--timeout is 'nan'"),
        ("--speed", "usage: mlp"),
        ("folder", "unexpected argument 'folder'"),
    ],
)
def test_a_mistake_on_the_command_line_is_named(mlp, arguments, message):
    result = attempt(mlp, *arguments.split())
    assert result.returncode == 2
    assert message in result.stderr


def test_help_lists_the_options(mlp):
    assert set(re.findall(r"--\w+", run(mlp, "--help"))) == {
        "--device",
        "--autocast",
        "--data",
        "--epochs",
        "--graph",
        "--help",
        "--timeout",
    }
