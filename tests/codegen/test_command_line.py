"""The flags of dispatch-gen."""

import subprocess
import sys

import pytest

from generator import PROGRAM, generate, run, save

ENTRY = "- func: twice(Tensor self) -> Tensor\n  pointwise: 2 * self\n"


def test_check_counts_the_entries_and_writes_nothing(tmp_path):
    outcome = run("--check", save(ENTRY))
    assert (outcome.status, outcome.output, outcome.errors) == (0, "ops.yaml: 1 entry\n", "")
    assert [path.name for path in tmp_path.iterdir()] == ["ops.yaml"]


@pytest.mark.parametrize(
    ("content", "flags"),
    [
        (ENTRY, ["--namespace", "ns"]),
        ("- namespace: ns\n" + ENTRY, []),
        ("- namespace: ns\n" + ENTRY, ["--namespace", "ns"]),
        (ENTRY.replace("twice", "ns::twice"), []),
    ],
)
def test_the_namespace_comes_from_the_flag_or_the_file(content, flags):
    header = generate(content, *flags)["include/ns_ops.h"]
    assert "/* ns::twice(Tensor self) -> Tensor */" in header
    assert "dp_tensor *ns_twice(const dp_tensor *self);" in header
    assert "dp_status ns_register(void);" in header


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "one of the arguments --check -o/--output --list --reference is required"),
        ("--check --output out", "not allowed with argument --check"),
        ("--check --name ns", "unrecognized arguments: --name"),
        ("--check --namespace my-ops", "the namespace 'my-ops' is not a C identifier"),
        ("--check --namespace dp", "the namespace 'dp' is the built-in operators'"),
        ("--check --builtin --namespace ns", "--builtin cannot be given with --namespace"),
        ("--check --cuda module", "--cuda module is for --builtin"),
        ("--check --objects kernels.o", "--objects is for --only"),
    ],
)
def test_a_wrong_command_is_refused(flags, message):
    outcome = run(save(ENTRY), *flags.split())
    assert outcome.status == 2
    assert message in outcome.errors


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("missing.yaml --check", "missing.yaml: No such file or directory"),
        (". --check", ".: Is a directory"),
        ("ops.yaml --output ops.yaml/out", "ops.yaml/out/include: Not a directory"),
        ("ops.yaml --check --only twice --objects no.o", "no.o: No such file or directory"),
    ],
)
def test_a_path_that_cannot_be_used_is_named(arguments, message):
    save(ENTRY)
    outcome = run(*arguments.split())
    assert (outcome.status, outcome.errors) == (1, f"dispatch-gen: error: {message}\n")


def test_a_python_without_pyyaml_is_told_what_to_install():
    command = [sys.executable, "-I", "-S", PROGRAM, "--check", save(ENTRY)]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1
    assert result.stderr.endswith(" has no PyYAML (Debian: python3-yaml)\n")


@pytest.mark.parametrize(
    ("languages", "c_files", "cuda_files"), [("C", 2, 21), ("CUDA", 21, 2), ("C CUDA", 2, 2)]
)
def test_unity_puts_twenty_entries_in_a_file(languages, c_files, cuda_files):
    entries = "".join(ENTRY.replace("twice", f"twice{index}") for index in range(21))
    files = generate(entries, "--cuda", "linked", "--unity", *languages.split())
    for folder, count in (("ops/", c_files), ("cuda/", cuda_files)):
        texts = [text for path, text in files.items() if path.startswith(folder)]
        assert len(texts) == count
        assert all(sum(f"twice{index}__" in text for text in texts) == 1 for index in range(21))
