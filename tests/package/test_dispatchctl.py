"""dispatchctl, as it is installed."""

import json
import re
import shutil

import pytest

from installed import CHECKOUT, attempt, run


@pytest.fixture
def tool(installed):
    return installed.prefix / "bin" / "dispatchctl"


@pytest.fixture
def ask(tool):
    return lambda *words: json.loads(run(tool, "--json", *words))


@pytest.fixture
def ops_file(installed, tmp_path):
    """It covers a kernel of relu, and defines an operator."""
    source = CHECKOUT / "tests" / "registry" / "plugins" / "boxed_kernels.c"
    plugin = installed.build_with_pkg_config(source, tmp_path, "-shared", "-fPIC")
    shutil.move(plugin, tmp_path / "kernels.so")
    (tmp_path / "mine.yaml").write_text(
        "- namespace: mine\n"
        "- plugin: kernels.so\n"
        "- func: aten::relu(Tensor self) -> Tensor\n"
        "  dispatch: {CPU: plus_one}\n"
        "- func: doubled(Tensor self) -> Tensor\n"
        '  doc: "A \\"quoted\\"\\tword."\n'
        "  dispatch: {CPU: twice}\n"
    )
    return tmp_path / "mine.yaml"


def steps_of(answer):
    return [(step["key"], step["kernel"]) for step in answer["steps"]]


def test_list_takes_a_glob(tool, ask):
    schemas = run(tool, "list", "add?m").splitlines()
    assert [each.split("(")[0] for each in schemas] == ["aten::addmm", "aten::addmm.out"]
    assert [each["schema"] for each in ask("list", "add?m")] == schemas


def test_each_operator_has_the_line_of_its_entry(ask):
    lines = (CHECKOUT / "ops.yaml").read_text().splitlines()
    operators = ask("list")
    assert len(operators) == ask("info")["operators"]
    for each in operators:
        name = re.match(r"- func: _*(\w+?)_?[.(]", lines[each["line"] - 1])[1]
        original = re.fullmatch(r"Another name for `(.+)`\.", each["doc"] or "")
        assert (each["file"], name in (original[1] if original else each["name"])) == (
            "ops.yaml",
            True,
        ), each


def test_show_has_the_docs_and_the_rule_of_each_slot(tool, ask):
    table = {slot["key"]: (slot["kernel"], slot["rule"]) for slot in ask("show", "addmm")["table"]}
    assert table["CPU"] == ("addmm_cpu", "its own")
    assert table["AutogradCUDA"] == ("addmm_autograd", "Autograd")
    assert table["PrivateUse1"] == (None, None)
    text = run(tool, "show", "aten::linear")
    assert ask("show", "linear")["doc"] in text
    assert re.search(r"^CPU +linear +CompositeImplicitAutograd +built in$", text, re.M)


def test_show_has_the_kernels_that_are_covered(tool, ask, ops_file):
    (slot,) = (s for s in ask("--ops", ops_file, "show", "relu")["table"] if s["key"] == "CPU")
    assert [each["kernel"] for each in (slot, *slot["covers"])] == ["plus_one", "relu_cpu"]
    text = run(tool, "show", "relu", DISPATCH_OPS=ops_file)
    assert re.search(r"^CPU +plus_one .*\n  which covers +relu_cpu ", text, re.M)


def test_an_operator_from_a_file_is_shown_with_its_place(ask, ops_file):
    shown = ask(f"--ops={ops_file}", "show", "doubled")
    assert (shown["name"], shown["file"], shown["line"]) == ("mine::doubled", "mine.yaml", 5)
    assert shown["doc"] == 'A "quoted"\tword.'


@pytest.mark.parametrize(
    ("words", "steps"),
    [
        ("addmm", [("CPU", "addmm_cpu")]),
        ("addmm AutogradCPU", [("AutogradCPU", "addmm_autograd"), ("CPU", "addmm_cpu")]),
        ("addmm Meta Autograd", [("AutogradMeta", "addmm_autograd"), ("Meta", "addmm_meta")]),
        ("addmm cpu,meta", [("Meta", "addmm_meta")]),
        ("linear AutogradCUDA", [("AutogradCUDA", "linear")]),
        ("addmm PrivateUse1", [("PrivateUse1", None)]),
    ],
)
def test_explain_follows_a_call(tool, ask, words, steps):
    answer = ask("explain", *words.split())
    assert steps_of(answer) == steps
    text = run(tool, "explain", *words.split())
    assert all(step["why"] in text for step in answer["steps"])


def test_explain_goes_on_to_the_kernel_that_a_registered_one_covers(ask, ops_file):
    answer = ask("--ops", ops_file, "explain", "relu", "AutogradCPU")
    expected = [("AutogradCPU", "relu_autograd"), ("CPU", "plus_one"), ("CPU", "relu_cpu")]
    assert steps_of(answer) == expected


def test_info_follows_the_environment(tool):
    variables = {"DISPATCH_CPU_ISA": "baseline", "DISPATCH_NUM_THREADS": 5}
    info = json.loads(run(tool, "info", "--json", **variables))
    assert (info["instruction_set"], info["threads"]) == ("baseline", 5)
    assert info["devices"][0]["device"] == "cpu"
    assert re.search(rf"^BLAS +{info['blas']}$", run(tool, "info"), re.M)


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("show admm", 1, "did you mean 'aten::addmm'?"),
        ("show add", 1, "there is aten::add.Scalar"),
        ("list admm", 1, "did you mean 'aten::addmm'?"),
        ("list zz*", 1, "no operator matches 'zz*'"),
        ("explain mm CUDAA", 1, "did you mean 'CUDA'?"),
        ("--plugin absent.so list", 1, "absent.so"),
        ("shwo mm", 2, "did you mean 'show'?"),
        ("--jsn info", 2, "did you mean '--json'?"),
        ("show", 2, "show takes one OP"),
        ("info --plugin", 2, "--plugin takes a FILE"),
        ("", 2, "usage: dispatchctl"),
    ],
)
def test_a_mistake_is_explained(tool, words, status, message):
    result = attempt(tool, *words.split())
    assert (result.returncode, result.stdout) == (status, "")
    assert message in result.stderr


@pytest.mark.parametrize("words", ["help", "show --help"])
def test_help_names_each_command(tool, words):
    assert re.findall(r"^  ([a-z]+) ", run(tool, *words.split()), re.M) == [
        *("list", "show", "explain", "info", "inspect", "run")
    ]
