"""Plugins that the binding builds. A namespace lasts as long as its process, so most tests start
one of their own."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import libdispatch

numpy = pytest.importorskip("numpy")

CUSTOM_OP = Path(__file__).resolve().parents[2] / "examples" / "custom_op"

YAML = """\
- namespace: cached
- func: answer() -> int
  dispatch:
    CompositeExplicitAutograd: answer
"""

SOURCE = """\
#include "cached_ops_kernels.h"
#include "answer.h"

dp_status answer(int64_t *result) {
    *result = ANSWER;
    return DP_OK;
}
"""

KINDS_YAML = """\
- func: echo(float[] reals, Tensor?[] some, bool[2] flags=[True, False], str text="a, (b] c", *,
    ScalarType kind=long) -> (float, int, bool, Scalar, ScalarType)
- func: clear(Tensor(a!)[] all) -> ()
"""

KINDS_SOURCE = """\
#include "kinds_ops_kernels.h"

dp_status echo(dp_scalars reals, dp_tensors some, dp_ints flags, const char *text, dp_dtype kind,
               double *real, int64_t *length, bool *is_absent, dp_scalar *flag, dp_dtype *dtype) {
    *real = dp_as_double(reals.scalars[1]);
    *length = (int64_t)strlen(text);
    *is_absent = some.tensors[1] == DP_NONE;
    *flag = dp_bool(flags.ints[1]);
    *dtype = kind;
    return DP_OK;
}

dp_status clear(dp_tensors all) {
    for (int i = 0; i < all.count; i++) DP_TRY(dp_status_of(dp_zero_((dp_tensor *)all.tensors[i])));
    return DP_OK;
}
"""

HOST = """
import sys, libdispatch
lib = libdispatch.load(sys.argv[1])
plugin = lib.load_ops("ops.yaml", ["answer.c"], cpu_only=True)
print(lib.call("cached::answer"), plugin.stat().st_ino)
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    folder = tmp_path / "with a space"
    folder.mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("XDG_CACHE_HOME", str(folder / "cache"))
    monkeypatch.setenv("PYTHONPATH", str(Path(libdispatch.__file__).parent))
    Path("ops.yaml").write_text(YAML)
    Path("answer.c").write_text(SOURCE)
    Path("answer.h").write_text("#define ANSWER 41\n")


def start(library_path):
    command = [sys.executable, "-c", HOST, library_path]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True)


def finish(host):
    """The answer, and which file gave it."""
    output, _ = host.communicate()
    assert host.returncode == 0
    return tuple(map(int, output.split()))


def builds():
    return list(Path("cache").glob("*/*/build-*"))


def test_the_example_is_built_and_differentiated(lib, device):
    torch = pytest.importorskip("torch")
    names = "vector_add.c vector_add.cu distance.c tiled_mm.c tiled_mm.cu"
    sources = [CUSTOM_OP / name for name in names.split()]
    plugin = lib.load_ops(CUSTOM_OP / "my_ops.yaml", sources)
    assert lib.load_ops(CUSTOM_OP / "my_ops.yaml", sources) == plugin
    x = torch.linspace(-3, 3, 7, device=device)
    torch.testing.assert_close(torch.from_dlpack(lib.call("my::vector_add", x, x)), 2 * x)
    leaf = lib.from_dlpack(x).require_grad()
    lib.call("aten::sum", lib.call("my::mish", leaf)).backward()
    torch.nn.functional.mish(x.requires_grad_()).sum().backward()
    torch.testing.assert_close(torch.from_dlpack(leaf.grad), x.grad)


def test_any_schema_can_be_called(lib):
    Path("kinds.yaml").write_text(KINDS_YAML)
    Path("kinds.c").write_text(KINDS_SOURCE)
    lib.load_ops("kinds.yaml", "kinds.c", namespace="kinds", cpu_only=True)
    x, y = numpy.ones(2), lib.call("aten::ones", [3])
    assert lib.call("kinds::echo", [1, 0.5], [x, None]) == (0.5, 8, True, False, "int64")
    given = {"flags": (False, True), "text": "é", "kind": "bfloat16"}
    assert lib.call("kinds::echo", [1, 2], [None, y], **given) == (2, 2, False, True, "bfloat16")
    assert lib.call("kinds::clear", [x, y]) is None
    assert [*x, *numpy.from_dlpack(y)] == [0] * 5


PYTORCHS_YAML = """\
- func: fill(Tensor! out, Tensor[]? xs=None, Device d="meta") -> (int[], Tensor?, Device, int?)
"""

PYTORCHS_SOURCE = """\
#include "spelt_ops_kernels.h"

spelt_fill_result fill(dp_tensor *out, dp_tensors xs, dp_device d) {
    if (!dp_fill_(out, dp_int(xs.count))) return {};
    return {dp_new_list(dp_sizes(out)), xs.count ? dp_neg(xs.tensors[0]) : DP_NONE, d, DP_ABSENT};
}
"""


def test_pytorchs_spellings_reach_a_kernel_in_cxx(lib):
    Path("spelt.yaml").write_text(PYTORCHS_YAML)
    Path("spelt.cpp").write_text(PYTORCHS_SOURCE)
    lib.load_ops("spelt.yaml", "spelt.cpp", namespace="spelt", cpu_only=True)
    out = numpy.ones((2, 3))
    assert lib.call("spelt::fill", out=out) == ([2, 3], None, "meta", None)
    assert not out.any()
    _, negated, device, _ = lib.call("spelt::fill", out, [numpy.ones(1)] * 2, "cpu")
    assert (numpy.from_dlpack(negated).tolist(), device, out.min()) == ([-1], "cpu", 2)


def test_a_namespace_is_not_loaded_again_with_other_contents(lib):
    Path("twice.yaml").write_text("- func: scaled(Tensor self) -> Tensor\n  pointwise: self * 2\n")
    lib.load_ops("twice.yaml", namespace="twice", cpu_only=True)
    Path("twice.yaml").write_text("- func: scaled(Tensor self) -> Tensor\n  pointwise: self * 3\n")
    with pytest.raises(libdispatch.Error, match=r"twice::scaled.*already"):
        lib.load_ops("twice.yaml", namespace="twice", cpu_only=True)
    assert numpy.from_dlpack(lib.call("twice::scaled", numpy.ones(1))).tolist() == [2]


def test_a_plugin_is_built_once_and_again_when_a_header_changes(library_path):
    first, second = map(finish, [start(library_path), start(library_path)])
    assert first == second
    assert first[0] == 41
    Path("answer.c").touch()
    assert finish(start(library_path)) == first
    before = Path("answer.h").stat()
    Path("answer.h").write_text("#define ANSWER 42\n")
    os.utime("answer.h", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert finish(start(library_path))[0] == 42
    Path("ops.yaml").write_text(YAML + "  doc: The answer.\n")
    assert finish(start(library_path))[0] == 42
    assert len(list(Path("cache").glob("*/*/*.so"))) == 3


def test_an_interrupted_build_leaves_nothing_in_the_way(library_path):
    with start(library_path) as host:
        while not builds() and host.poll() is None:
            time.sleep(0.01)
        os.killpg(host.pid, signal.SIGKILL)
    assert builds()
    assert finish(start(library_path))[0] == 41
    assert not builds()


def test_an_installed_library_serves_too(build):
    subprocess.run(["cmake", "--install", build, "--prefix", "first"], check=True)
    (library,) = Path("first").rename("moved").glob("lib*/libdispatch.so.0")
    assert finish(start(library))[0] == 41


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("ops.yaml", YAML.replace("dispatch", "dispach"), r"ops\.yaml:3:3: error: .*'dispach'"),
        ("answer.h", "#define ANSWER nonsense\n", r"answer\.h:1:\d+: error: .*nonsense"),
        ("answer.c", "", "undefined reference to .cached_kernel_answer"),
        ("answer.c", None, r"answer\.c: No such file"),
        ("ops.yaml", None, r"ops\.yaml: No such file"),
    ],
    ids=["generator", "compiler", "linker", "no source", "no yaml"],
)
def test_a_fault_is_shown_and_nothing_is_loaded(lib, name, text, words):
    if text is None:
        Path(name).unlink()
    else:
        Path(name).write_text(text)
    with pytest.raises(libdispatch.Error, match=words):
        lib.load_ops("ops.yaml", ["answer.c"], cpu_only=True)
    assert not lib.has("cached::answer")
    assert not builds()
