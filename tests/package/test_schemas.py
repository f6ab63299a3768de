"""The two schema parsers agree, and so do the two readers of pasted entries.
tests/registry/define.c gives the shared cases to the C parser."""

import ctypes
import itertools
import os
import random
import re
from pathlib import Path

import pytest

from dispatch_gen.check import variants
from dispatch_gen.check.library import Settings, check_file
from dispatch_gen.diagnostics import InputError, Report
from dispatch_gen.model.variant import Namespace
from dispatch_gen.read import pytorch
from dispatch_gen.read.entries import KEYS
from dispatch_gen.read.schema import parse_schema
from dispatch_gen.source import Place, Source, Span
from installed import CHECKOUT

LINES = (CHECKOUT / "tests" / "codegen" / "schemas.txt").read_text(encoding="utf-8").splitlines()
GOOD = [line.split("\t")[1:] for line in LINES if line.startswith("ok\t")]
BAD = [line.split("\t")[1:] for line in LINES if line.startswith("bad\t")]
NAMESPACES = (f"n{number}::" for number in itertools.count())


def in_python(text):
    """The canonical text. Raises the first error."""
    schema = parse_schema(Span.whole(Place(Source("schema", text), 0, 0), text))
    for error in variants.find_unsupported(schema):
        raise error
    report = Report()
    variants.check_schema(schema, Namespace("my", "my"), report)
    for error in report.errors:
        raise error
    return str(schema)


@pytest.fixture(scope="module")
def assert_agree(build):
    library = ctypes.CDLL(str(build / "lib" / "libdispatch.so"))
    library.dp_define.restype = ctypes.c_void_p
    library.dp_op_schema.restype = library.dp_error_message.restype = ctypes.c_char_p

    def compare(text):
        """Returns whether the schema is a good one."""
        namespace = next(NAMESPACES)
        op = library.dp_define((namespace + text).encode())
        in_c = library.dp_op_schema(ctypes.c_void_p(op)).decode() if op else None
        try:
            expected = namespace + in_python(text)
        except InputError:
            expected = None
        assert in_c == expected, (text, library.dp_error_message())
        return expected is not None

    return compare


@pytest.mark.parametrize("case", GOOD, ids=lambda case: case[0][:60])
def test_a_good_schema_has_its_canonical_text(case):
    assert in_python(case[0]) == case[-1]


@pytest.mark.parametrize(("marked", "words"), BAD, ids=lambda text: text[:40])
def test_a_bad_schema_is_refused_at_its_fault(marked, words):
    with pytest.raises(InputError, match=re.escape(words)) as caught:
        in_python(marked.replace("^", ""))
    assert caught.value.place.column == marked.index("^")


def test_they_agree_on_schemas_with_tokens_changed(assert_agree):
    dice = random.Random(1)
    schemas = [re.findall(r"\w+|->|\S", case[0]) for case in GOOD]
    vocabulary = sorted({token for schema in schemas for token in schema})
    good = 0
    for _ in range(10000):
        tokens = list(dice.choice(schemas))
        at = dice.randrange(len(tokens))
        tokens[at : at + dice.randint(0, 1)] = dice.choices(vocabulary, k=dice.randint(0, 2))
        good += assert_agree(re.sub(r" ?(\W) ?", r"\1", " ".join(tokens)))
    assert 1000 < good < 9000


def test_dp_load_ops_passes_over_what_the_generator_does(build, tmp_path):
    library = ctypes.CDLL(str(build / "lib" / "libdispatch.so"))
    library.dp_error_message.restype = ctypes.c_char_p
    path = tmp_path / "ops.yaml"

    def is_accepted(lines):
        path.write_text(f"- func: {next(NAMESPACES)}f(Tensor self) -> Tensor\n  {lines}\n")
        check_file(path, Settings(), report := Report())
        in_c = library.dp_load_ops(bytes(path)) == 0
        assert in_c == (not report.errors), (lines, library.dp_error_message())
        return in_c

    path.write_text("[]")
    if library.dp_load_ops(bytes(path)) != 0:
        pytest.skip(library.dp_error_message().decode())
    refused = [name for name in (*pytorch.FIELDS, "tgas") if not is_accepted(f"{name}: x")]
    assert refused == ["structured_delegate", "ufunc_inner_loop", "tgas"]
    words = ["", *re.findall(r"\w+", pytorch.BACKEND_KEY.pattern), "PrivateUse1", "PrivateUse3"]
    keys = {first + second for first in words[:8] for second in words} - {"", *KEYS}
    accepted = {key for key in keys if is_accepted(f"dispatch: {{CPU: relu_cpu, {key}: a::b}}")}
    assert {"MPS", "SparseCsrCUDA", "AutogradXLA", "ZeroTensor"} < accepted < keys


@pytest.mark.slow
def test_they_agree_on_every_schema_of_pytorch(assert_agree):
    if not (path := os.environ.get("NATIVE_FUNCTIONS_YAML")):
        pytest.skip("NATIVE_FUNCTIONS_YAML does not name PyTorch's list of operators")
    schemas = re.findall(r"^- func: (.*)", Path(path).read_text(encoding="utf-8"), re.MULTILINE)
    assert len(schemas) > 2000
    assert sum(map(assert_agree, schemas)) >= 0.99 * len(schemas)
