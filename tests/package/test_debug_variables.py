"""The debugging tools, switched on from the environment of a program that knows nothing of them."""

import json
import re
import shutil
from itertools import pairwise

import pytest

from installed import HOSTS, attempt, run


@pytest.fixture(scope="module", params=["shared", "static"])
def program(installed, tmp_path_factory, request):
    folder, static = tmp_path_factory.mktemp("scenes"), request.param == "static"
    return installed.build_with_pkg_config(HOSTS / "scenes.c", folder, "-g", static=static)


@pytest.fixture
def play(program, tmp_path):
    """Gives a scene's standard error. It runs in `tmp_path`."""

    def play(scene, **variables):
        result = attempt(program, scene, cwd=tmp_path, **variables)
        assert result.returncode == 0, result.stderr
        return result.stderr

    return play


def rows_of(table):
    header, *rows, footer, peak = table.splitlines()
    assert re.split(r"\s\s+| (?=CUDA)", header)[:5] == [
        *("Name", "CPU total", "Self CPU", "CUDA total", "Calls")
    ]
    assert footer.startswith(f"{len(rows)} of ")
    assert peak.startswith("peak memory in use: ")
    return {row[:48].strip(): int(row[84:94]) for row in rows}


def calls_in(path):
    return [each for each in json.loads(path.read_text())["traceEvents"] if each["ph"] == "X"]


def holds(outer, inner):
    return outer["ts"] <= inner["ts"] and inner["ts"] + inner["dur"] <= outer["ts"] + outer["dur"]


@pytest.mark.parametrize("off", ["", "0"])
def test_switched_off_they_print_and_write_nothing(play, tmp_path, off):
    names = ("TRACE", "TRACE_FILE", "PROFILE", "CHECK", "DOT", "USED_OPS")
    assert play("train", **{f"DISPATCH_{name}": off for name in names}) == ""
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("variable", "value", "valid"),
    [
        ("DISPATCH_TRACE", "3", "0, 1 or 2"),
        ("DISPATCH_TRACE", "a\nb", "0, 1 or 2"),
        ("DISPATCH_CHECK", "nan,nans", "nan, cpu, sync, leaks and errors"),
        ("DISPATCH_PROFILE", "out.txt", "1, FILE.json, nvtx"),
        ("DISPATCH_PROFILE", "rows=-1", "rows=N"),
        ("DISPATCH_PROFILE", "sort=name", "sort=time|cpu"),
    ],
)
def test_an_unknown_value_gets_one_line_with_the_valid_ones(play, variable, value, valid):
    (line,) = play("nan", **{variable: value}).splitlines()
    assert line.startswith(f"libdispatch: {variable}=")
    assert valid in line


@pytest.mark.parametrize("name", ["TRACE_FILE", "PROFILE", "DOT", "USED_OPS"])
def test_a_file_that_cannot_be_written_is_named_and_the_program_goes_on(play, name):
    errors = play("train", DISPATCH_TRACE=1, **{f"DISPATCH_{name}": "absent/x.json"})
    assert re.search(f"^libdispatch: DISPATCH_{name}: .*absent/x.json: No such", errors, re.M)
    assert ("Self CPU" in errors) == (name == "PROFILE")
    assert ("\naten::addmm\n" in errors) == (name == "USED_OPS")


def test_the_trace_is_filtered_into_a_file_of_the_process(program, tmp_path):
    variables = {"DISPATCH_TRACE_FILTER": "*mm", "DISPATCH_TRACE_FILE": "trace-%p"}
    result = attempt(program, "train", cwd=tmp_path, DISPATCH_TRACE=2, **variables)
    assert result.stderr == ""
    trace = (tmp_path / f"trace-{result.stdout}").read_text()
    assert re.findall(r"(aten::\w+) ->", trace) == ["aten::addmm", "aten::addmm", "aten::mm"]
    assert f"| thread {result.stdout} | node AddmmBackward0 |" in trace


def test_the_table_is_printed_at_exit(play):
    rows = rows_of(play("train", DISPATCH_PROFILE=1))
    assert next(iter(rows)) == "step"
    assert (rows["aten::linear"], rows["aten::full"], rows["AddmmBackward0"]) == (1, 2, 1)
    calls = list(rows_of(play("train", DISPATCH_PROFILE="rows=3, sort=calls")).values())
    assert calls == sorted(rows.values(), reverse=True)[:3]


def test_the_timeline_nests_as_the_calls_did_wherever_the_host_has_moved(play, tmp_path):
    assert play("move", DISPATCH_PROFILE="out.json") == ""
    calls = {each["name"]: each for each in calls_in(tmp_path / "out.json")}
    assert holds(calls["step"], calls["aten::linear"])
    assert holds(calls["aten::linear"], calls["aten::addmm"])
    assert holds(calls["AddmmBackward0"], calls["aten::mm"])
    assert not holds(calls["aten::linear"], calls["aten::relu"])


def test_a_hosts_own_profile_takes_over(play, tmp_path):
    before = rows_of(play("own", DISPATCH_PROFILE="rows=0"))
    own = rows_of((tmp_path / "own.txt").read_text())
    assert (before["step"], own["aten::log"]) == (1, 1)
    assert "step" not in own
    assert "aten::log" not in before


def test_names_are_escaped_in_both(play, tmp_path):
    names = ['a "quote", a \\ and a\nline \x01', "café, and no UTF-8: " + "\ufffd" * 4]
    table = play("names", DISPATCH_PROFILE="1,out.json")
    assert [each["name"] for each in calls_in(tmp_path / "out.json")] == names
    assert list(rows_of(table)) == [json.dumps(name, ensure_ascii=False)[1:-1] for name in names]


def test_nvtx_gets_operators_nodes_and_ranges(play, build):
    tool = build / "lib" / "libtest_nvtx_tool.so"
    if not tool.exists():
        pytest.skip("this build has no tests, or found no NVTX headers")
    assert play("train", NVTX_INJECTION64_PATH=tool) == ""
    lines = play("train", NVTX_INJECTION64_PATH=tool, DISPATCH_PROFILE="nvtx").splitlines()
    open_ranges, paths = [], set()
    for line in lines:
        open_ranges = open_ranges[:-1] if line == "pop" else [*open_ranges, line[len("push ") :]]
        paths.add("/".join(open_ranges))
    assert lines.count("pop") * 2 == len(lines)
    assert paths >= {"step/aten::linear/aten::addmm", "step/TBackward0/aten::t"}


def test_a_nan_is_reported(play):
    assert play("train", DISPATCH_CHECK="nan,cpu,sync") == ""
    assert play("nan", DISPATCH_CHECK="nan").startswith(
        "libdispatch: check nan: aten::log(self=float32[1, 1]@cpu) made a NaN"
    )


@pytest.mark.parametrize(
    ("variable", "value", "start"),
    [
        ("DISPATCH_TRACE", 1, "[Dispatch]"),
        ("DISPATCH_CHECK", "errors", "libdispatch: check errors:"),
    ],
)
def test_each_failure_is_printed(play, variable, value, start):
    assert play("fail") == ""
    assert [
        line for line in play("fail", **{variable: value}).splitlines() if "failed" in line
    ] == [
        f"{start} dp_numel failed: the tensor is required, but is DP_NONE",
        f"{start} aten::mm failed: self is 1x1 and mat2 is 2x2; their inner sizes must agree",
        f"{start} aten::relu failed: self is NULL or invalid, after an earlier failure",
    ]


def test_leaks_are_listed_after_the_hosts_own_handlers(play):
    assert play("tidy", DISPATCH_CHECK="leaks") == "libdispatch: check leaks: 0 tensors are alive\n"
    report = play("leak", DISPATCH_CHECK="leaks")
    assert "1 tensor is alive\n         4 B  1 x float32[1, 1]@cpu made by aten::exp" in report


@pytest.mark.parametrize("program", ["shared"], indirect=True)
@pytest.mark.parametrize(
    ("scene", "check", "call"),
    [("leak", "leaks", "dp_keep(dp_exp("), ("fail", "errors", "dp_numel(")],
)
def test_addr2line_finds_the_hosts_line(play, scene, check, call):
    file, address = re.search(r" at (\S+)\+(0x\w+)", play(scene, DISPATCH_CHECK=check)).groups()
    number = int(re.search(r"scenes\.c:(\d+)", run("addr2line", "-e", file, address))[1])
    assert call in (HOSTS / "scenes.c").read_text().splitlines()[number - 1]


def test_a_forked_child_reports_nothing(play):
    errors = play("fork", DISPATCH_CHECK="leaks", DISPATCH_PROFILE=1)
    assert (errors.count("Self CPU"), errors.count("check leaks")) == (1, 1)
    assert "aten::exp " not in errors


def test_graphviz_reads_the_graph_of_the_first_backward(play, tmp_path):
    play("train", DISPATCH_DOT="graph.dot")
    if not shutil.which("dot"):
        pytest.skip("Graphviz is not installed")
    graph = json.loads(run("dot", "-Tjson", tmp_path / "graph.dot"))
    labels = [each["label"].split("\\n")[0] for each in graph["objects"]]
    arrows = {(labels[each["tail"]], labels[each["head"]]) for each in graph["edges"]}
    chain = ["leaf", "TBackward0", "AddmmBackward0", "ReluBackward0", "SumBackward0", "float32[]"]
    assert arrows == set(pairwise(chain))


def test_the_used_operators_are_those_that_the_trace_shows(play, tmp_path):
    traced = set(re.findall(r"(aten::\S+) ->", play("train", DISPATCH_TRACE=1)))
    assert play("train", DISPATCH_USED_OPS="used") == ""
    assert (tmp_path / "used").read_text().split() == sorted(traced)
