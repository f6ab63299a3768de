"""examples/pipeline.c and overlap.c. Each checks its own results; their speed is not tested."""

import json
import re

import pytest

from installed import attempt, run


@pytest.mark.parametrize("name", ["pipeline", "overlap"])
def test_without_a_gpu_it_says_so(build, name):
    result = attempt(build / "bin" / name, CUDA_VISIBLE_DEVICES="")
    assert (result.returncode, result.stdout) == (1, "")
    assert re.match(rf"{name}: it needs a GPU: .*cuda", result.stderr, re.I)


@pytest.mark.usefixtures("gpu")
def test_both_forms_of_the_pipeline_are_right(build):
    output = run(build / "bin" / "pipeline")
    timed = re.findall(r"^(\w+) +[\d.]+ ms", output, re.M)
    assert timed == ["upload", "compute", "download", "serial", "pipelined"]
    assert "both forms give the right results" in output


@pytest.mark.usefixtures("gpu")
def test_the_jobs_are_right_and_take_turns_on_one_stream(build):
    output = run(build / "bin" / "overlap")
    rows = re.findall(r"^  job [AB]  \|[# ]{60}\|  ([\d.]+) to ([\d.]+) ms$", output, re.M)
    assert len(rows) == 4
    on_one_stream = [float(time) for row in rows[:2] for time in row]
    assert on_one_stream == sorted(on_one_stream)
    assert "all results are the CPU's" in output


@pytest.mark.usefixtures("gpu")
@pytest.mark.parametrize("method", ["", ",events"])
def test_a_timeline_of_the_jobs_has_their_streams(build, tmp_path, method):
    path = tmp_path / "timeline.json"
    run(build / "bin" / "overlap", DISPATCH_PROFILE=f"{path}{method}")
    events = [each for each in json.loads(path.read_text())["traceEvents"] if each["ph"] == "X"]
    replayed = [
        each
        for each in events
        if each["pid"] != events[0]["pid"]
        and each.get("args", {}).get("launched by", each["name"]) == "dp_graph_replay"
    ]
    assert len({each["tid"] for each in replayed}) >= 2
