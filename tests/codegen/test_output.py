"""Which files are written, and when."""

import os
import re
import subprocess
import sys

import pytest

from generator import OPS_YAML, PROGRAM, generate, read_folder, run, save

OPERATORS = """\
- func: inner(Tensor self) -> Tensor
  doc: Words.
  pointwise: self * self
- func: outer(Tensor self) -> Tensor
  pointwise: inner(self) + 1
- func: apart(Tensor self) -> Tensor
  dispatch: {CPU: apart_cpu}
  derivative: {self: inner(grad)}
"""
HEADERS = ["include/my_ops.h", "include/my_ops_override.h", "private/my_ops_kernels.h"]
HOST = [*HEADERS, "my_library.c", "ops/my_inner.c", "ops/my_outer.c", "ops/my_apart.c"]


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ([], HOST),
        (["--plugin"], [*HOST, "my_plugin.c"]),
        (["--cuda", "written"], HOST),
        (["--cuda", "linked"], [*HOST, "cuda/my_inner.cu", "cuda/my_outer.cu"]),
    ],
)
def test_list_names_what_output_writes(flags, expected):
    listed = run(save(OPERATORS), "--list", *flags).output.splitlines()
    assert sorted(listed) == sorted(generate(OPERATORS, *flags)) == sorted(expected)


@pytest.mark.parametrize(
    ("cuda", "keys"),
    [
        ("none", {"SPARSE_CPU", "SPARSE_CUDA"}),
        ("written", {"SPARSE_CPU", "SPARSE_CUDA", "CUDA"}),
        ("linked", {"SPARSE_CPU", "SPARSE_CUDA", "CUDA"}),
    ],
)
def test_a_function_for_cuda_alone_needs_cuda(cuda, keys):
    entry = """
        - func: f(Tensor self) -> Tensor
          dispatch:
            CUDA: alone
            SparseCPU, SparseCUDA: both
    """
    source = " ".join(generate(entry, "--cuda", cuda)["ops/my_f.c"].split())
    assert set(re.findall(r"DP_KEY_(\w+), [^}]*\.body", source)) == keys


@pytest.mark.parametrize(
    ("old", "new", "rewritten"),
    [
        ("Words.", "Words. # and a comment", set()),
        ("+ 1", "+ 2", {"ops/my_outer.c", "cuda/my_outer.cu"}),
        (
            "self * self",
            "self * self * self",
            {"ops/my_inner.c", "cuda/my_inner.cu", "ops/my_outer.c", "cuda/my_outer.cu"},
        ),
        ("inner(grad)", "grad", {"ops/my_apart.c"}),
        ("apart_cpu", "other_cpu", {"ops/my_apart.c", "private/my_ops_kernels.h"}),
        ("Words.", "Others.", {"ops/my_inner.c", "include/my_ops.h"}),
    ],
)
def test_only_what_changes_is_rewritten(tmp_path, old, new, rewritten):
    paths = generate(OPERATORS, "--cuda=linked")
    for path in paths:
        os.utime(tmp_path / "out" / path, (0, 0))
    assert run(save(OPERATORS.replace(old, new)), "-o", "out", "--cuda=linked").status == 0
    assert {path for path in paths if (tmp_path / "out" / path).stat().st_mtime} == rewritten


def test_a_kernel_that_entries_share_is_declared_once():
    entry = "- func: {}(Tensor self) -> Tensor\n  dispatch:\n    CPU, CUDA: shared\n"
    header = generate(entry.format("f") + entry.format("g"))["private/my_ops_kernels.h"]
    assert header.count("dp_tensor *shared(") == 1


def test_a_file_that_was_damaged_is_put_right(tmp_path):
    files = generate(OPERATORS)
    (tmp_path / "out" / "my_library.c").write_text("cut sh")
    assert run("ops.yaml", "--output", "out").status == 0
    assert read_folder(tmp_path / "out") == files


def test_the_output_depends_on_neither_the_folder_nor_the_locale_nor_the_hash_seed(tmp_path):
    flags = ["--builtin", "--cuda=module"]
    expected = generate(OPS_YAML.read_bytes(), *flags)
    for seed, locale in (("1", "C"), ("2", "C.UTF-8")):
        environment = os.environ | {"PYTHONHASHSEED": seed, "LC_ALL": locale}
        command = [sys.executable, PROGRAM, OPS_YAML, "--output", seed, *flags]
        subprocess.run(command, env=environment, check=True)
        assert read_folder(tmp_path / seed) == expected
