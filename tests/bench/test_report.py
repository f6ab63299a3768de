"""Made-up times get the right verdicts, tables and chart."""

import json
from xml.etree import ElementTree

import pytest

from measure import Outcome
from output import as_json
from report import ROWS, ReportError, read_run, report
from times import Times


def outcome(device, name, *microseconds, errors=()):
    """Takes the time of each of the row's sides, in their order."""
    row = next(row for row in ROWS[device] if row.name == name)
    seconds = {label: [us * 1e-6] * 3 for label, us in zip(row.jobs, microseconds, strict=True)}
    return Outcome(row, Times(seconds), list(errors))


def saved(folder, *outcomes, hardware="A processor"):
    run = {"device": "cpu", "hardware": hardware, "software": ["A library"]}
    (path := folder / "run.json").write_text(json.dumps({**run, "rows": [*map(as_json, outcomes)]}))
    return read_run(path)


@pytest.mark.parametrize(
    ("device", "name", "microseconds", "verdict"),
    [
        ("cpu", "add", (1, 20.1), "met"),
        ("cpu", "add", (1, 19.9), "missed"),
        ("cpu", "large_exp", (100, 101, 50), "met"),
        ("cpu", "large_exp", (100, 90, 91), "met"),
        ("cpu", "large_exp", (100, 90, 90), "missed"),
        ("cpu", "gpt2", (100, 101, 87), "met"),
        ("cpu", "gpt2", (100, 101, 86), "missed"),
        ("cpu", "gpt2", (100, 99, 99), "missed"),
        ("cpu", "threads_large_add", (100, 300, 195, 600), "met"),
        ("cpu", "threads_large_add", (100, 300, 150, 600), "missed"),
        ("cuda", "add", (3.7, 6, 3.5, 3), "met"),
        ("cuda", "add", (3.9, 6, 3.5, 3), "missed"),
        ("cuda", "large_sum_f32", (100, 110, 99, 100), "missed"),
    ],
)
def test_a_target_is_met_only_by_times_that_meet_it(device, name, microseconds, verdict):
    assert outcome(device, name, *microseconds).verdict == verdict


def test_runs_pool_their_rounds(tmp_path):
    runs = [saved(tmp_path, outcome("cpu", "large_exp", us, 120, 40)) for us in (200, 50, 80)]
    markdown, svg = report(runs)
    assert markdown.splitlines()[-1] == (
        "| exp, 1024x1024 | 80.0 µs | 120 µs | 1.50x | 0.60 to 2.40 | plain pass 0.50x "
        "| 1x, or within 10% of plain pass: met |"
    )
    assert {"A processor", "exp, 1024x1024", "1.50x"} <= set(ElementTree.fromstring(svg).itertext())


def test_a_failed_row_is_never_reported(tmp_path):
    failed = outcome("cpu", "add", 1, 30, errors=["libtorch disagrees"])
    assert failed.verdict == "FAILED"
    with pytest.raises(ReportError, match="add failed: libtorch disagrees"):
        saved(tmp_path, failed)


def test_runs_from_two_machines_are_not_pooled(tmp_path):
    runs = [saved(tmp_path, outcome("cpu", "add", 1, 30), hardware=name) for name in "AB"]
    with pytest.raises(ReportError, match="different machines: A; B"):
        report(runs)
