"""Made-up times get the right verdicts, tables and chart."""

import json
from xml.etree import ElementTree

import pytest

from measure import Outcome
from output import as_json, table_lines
from report import ROWS, ReportError, read_run, report
from times import Times


def outcome(device, name, *microseconds, errors=()):
    """Takes the time of each of the row's sides, in their order, or None if it is skipped."""
    row = next(row for row in ROWS[device] if row.name == name)
    sides = dict(zip(row.jobs, microseconds, strict=True))
    seconds = {label: [us * 1e-6] * 3 for label, us in sides.items() if us}
    return Outcome(row, Times(seconds), list(errors), tuple(sides.keys() - seconds.keys()))


def saved(folder, *outcomes, hardware="A processor", isa="avx2"):
    run = {"device": "cpu", "hardware": hardware, "software": [f"libdispatch 1.2.3, with {isa}"]}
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
        ("cpu", "gemm_f64_4096_threads_2", (100, 50, 98), "met"),
        ("cpu", "gemm_f64_4096_threads_2", (100, 200, 96), "missed"),
        ("cpu", "gemm_f64_4096_threads_2", (100, 200, None), "skipped"),
        ("cpu", "packed_16", (100, 50, 101), "met"),
        ("cpu", "packed_16", (100, 200, 99), "missed"),
        ("cpu", "packed_16", (100, 200, None), "skipped"),
        ("cpu", "gemv_cached_bf16_mm", (100, 50, 91), "met"),
        ("cpu", "gemv_cached_bf16_mm", (100, 200, 90), "missed"),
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


@pytest.mark.parametrize(
    ("isa", "microseconds", "target"),
    [
        ("avx2", (100, 91, 96), "0.97x OpenBLAS: missed"),
        ("avx2", (100, 91, None), "0.97x OpenBLAS: skipped"),
        ("avx512", (100, 91, None), "0.9x: met"),
        ("avx512", (100, 89, 200), "0.9x: missed"),
    ],
)
def test_a_gemms_target_follows_the_instruction_set(tmp_path, isa, microseconds, target):
    run = saved(tmp_path, outcome("cpu", "gemm_f32_1024_threads_1", *microseconds), isa=isa)
    assert report([run])[0].endswith(f"| {target} |")


def test_a_skipped_side_is_named():
    lines = table_lines(outcome("cpu", "packed_4", 1, 2, None))
    assert lines[-1] == "skipped: packed_4 beside ONNX Runtime, which is not installed"


def test_unlike_runs_are_not_pooled(tmp_path):
    runs = [saved(tmp_path, outcome("cpu", "packed_4", 1, 2, us)) for us in (3, None)]
    with pytest.raises(ReportError, match="packed_4 has different sides"):
        report(runs)
    runs = [saved(tmp_path, outcome("cpu", "add", 1, 30), isa=isa) for isa in ("avx2", "avx512")]
    with pytest.raises(ReportError, match="different libraries"):
        report(runs)


def test_a_failed_row_is_never_reported(tmp_path):
    failed = outcome("cpu", "add", 1, 30, errors=["libtorch disagrees"])
    assert failed.verdict == "FAILED"
    with pytest.raises(ReportError, match="add failed: libtorch disagrees"):
        saved(tmp_path, failed)


def test_runs_from_two_machines_are_not_pooled(tmp_path):
    runs = [saved(tmp_path, outcome("cpu", "add", 1, 30), hardware=name) for name in "AB"]
    with pytest.raises(ReportError, match="different machines: A; B"):
        report(runs)
