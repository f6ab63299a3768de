"""examples/mlp under mpirun."""

import os
import random
import re
import signal

import pytest

from installed import attempt, run
from launcher import finish
from stripes import COUNT, IMAGES, LABEL_BYTES, LABELS, idx, write_to


@pytest.fixture
def mlp(build):
    return build / "bin" / "mlp"


def write_noise(folder, labels):
    """Noise is learnt slowly, so that each image's gradient shows in the losses."""
    noise = random.Random(0).randbytes(len(labels) * 28 * 28)
    (folder / IMAGES).write_bytes(idx((len(labels), 28, 28), noise))
    (folder / LABELS).write_bytes(idx((len(labels),), labels))


def thousandths_of_losses(output):
    return [int(loss.replace(".", "")) for loss in re.findall(r"loss (\d+\.\d{3}) ", output)]


# With three ranks the shares are unequal, and two of those of the last batch are empty.
@pytest.mark.parametrize(("ranks", "count"), [(2, COUNT), (3, 641)])
def test_the_losses_are_those_of_one_process(launcher, mlp, data, ranks, count):
    write_noise(data, LABEL_BYTES[:count])
    options = ("--data", data, "--device", "cpu", "--epochs", "4")
    alone = thousandths_of_losses(run(mlp, *options))
    assert len(alone) == 4
    assert alone[-1] < alone[0]

    output = launcher.run("-n", ranks, mlp, *options)
    assert output.startswith(f"ranks that share each batch: {ranks}\n")
    assert thousandths_of_losses(output) == pytest.approx(alone, abs=1)  # the last printed digit


def test_one_rank_on_a_gpu_follows_one_process(launcher, gpu, mlp, data):
    write_noise(data, LABEL_BYTES[:COUNT])
    options = ("--data", data, "--device", "cuda", "--epochs", "4")
    alone = thousandths_of_losses(run(mlp, *options))
    assert alone[-1] < alone[0]
    assert thousandths_of_losses(launcher.run("-n", 1, mlp, *options)) == pytest.approx(
        alone, abs=1
    )


def test_each_rank_takes_its_share_of_a_batch(launcher, mlp, data):
    trace = {"DISPATCH_TRACE": "2", "DISPATCH_TRACE_FILTER": "relu"}
    trace["DISPATCH_TRACE_FILE"] = str(data / "%p.trace")
    assert launcher.attempt("-n", 2, mlp, "--data", data, "--epochs", 1, **trace).returncode == 0
    rows = [
        re.findall(r"-> relu_autograd .*self=float32\[(\d+), ", file.read_text())
        for file in data.glob("*.trace")
    ]
    assert rows == [["32"] * 10 + ["5"]] * 2


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (LABEL_BYTES[:600], f"rank 0 has shape {COUNT}, and rank 1 has shape 600"),
        (LABEL_BYTES[::-1], "rank 1 has other labels than rank 0"),
    ],
    ids=["fewer", "others"],
)
def test_ranks_with_different_data_fail(launcher, mlp, data, tmp_path_factory, labels, message):
    other = write_to(tmp_path_factory.mktemp("other"))
    write_noise(other, labels)
    result = launcher.attempt("-n", 1, mlp, "--data", data, ":", "-n", 1, mlp, "--data", other)
    assert result.returncode != 0
    assert message in result.stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    ("blow", "message"),
    [(signal.SIGKILL, "signal 9"), (signal.SIGSTOP, "rank 0 of 2 timed out after 6 s")],
    ids=["killed", "stopped"],
)
def test_losing_a_rank_in_training_ends_the_job(launcher, mlp, data, blow, message):
    command = (mlp, "--data", data, "--epochs", 10000, "--timeout", 6)
    noting_its_id = ("sh", "-c", 'echo $$ >"$0" && exec "$@"', data / "id")
    with launcher.start("-n", 1, *command, ":", "-n", 1, *noting_its_id, *command) as job:
        assert any(line.startswith("epoch 1/") for line in job.stdout)
        os.kill(int((data / "id").read_text()), blow)
        result = finish(job)
    assert result.returncode != 0
    assert message in result.stdout + result.stderr


def test_a_graph_is_refused(mlp):
    result = attempt(mlp, "--graph", OMPI_COMM_WORLD_SIZE=2)
    assert result.returncode == 2
    assert "--graph cannot run under mpirun" in result.stderr
