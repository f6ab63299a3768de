"""Writes the inputs that the fuzzers start from, a folder for each, into the folder given."""

import io
import json
import re
import runpy
import sys
import zipfile
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
WIDTHS = {"BOOL": 1, "U8": 1, "I8": 1, "I16": 2, "I32": 4, "I64": 8}
WIDTHS |= {"F16": 2, "BF16": 2, "F32": 4, "F64": 8, "F8_E4M3": 1, "U32": 4}
BUILT = r"func: (add|clone|neg|reciprocal|copy_)\b"  # by the preset
FEATURES = """\
- namespace: my
- plugin: libmy.so
---
- &first {func: 'my::f(Tensor x, str a="b") -> ()', doc: text, device_check: NoCheck}
- {<<: *first, func: my::g(Tensor x) -> Tensor, dispatch: {"CPU, Meta": neg_cpu}, derivative: none}
- func: aten::reciprocal
  dispatch:
    Meta: neg_meta
"""


def schemas():
    for line in (TESTS / "codegen" / "schemas.txt").read_text("utf-8").splitlines():
        if line.startswith(("ok\t", "bad\t")):
            yield line.split("\t")[1].replace("^", "").encode()


def listings():
    yield from (part.encode() for part in (FEATURES, *FEATURES.split("---\n")))
    yield from (path.read_bytes() for path in sorted(TESTS.glob("*/*.yaml")))
    entries = re.findall(r"^- func:.*\n(?:  .*\n)*", (TESTS.parent / "ops.yaml").read_text(), re.M)
    yield from (entry.encode() for entry in entries if re.search(BUILT, entry))


def tensor_files():
    yield (TESTS / "safetensors" / "0.1.safetensors").read_bytes()
    for dtype, width in WIDTHS.items():
        header = {
            "__metadata__": {"key": "é"},
            "a": {"dtype": dtype, "shape": [2, 1], "data_offsets": [0, 2 * width]},
            "b": {"dtype": "U8", "shape": [], "data_offsets": [2 * width, 2 * width + 1]},
            "c": {"dtype": dtype, "shape": [0, 2**40], "data_offsets": [0, 0]},
        }
        yield json.dumps(header).encode() + bytes(2 + 2 * width)
    yield b'{"a":{"dtype":"U8","shape":[1,1,1,1,1,1,1,1,1],"data_offsets":[0,1]}}\0\0'
    for shard in ("absent", "a/../b"):
        index = {"metadata": {"total_size": 1}, "weight_map": {"a": shard, "b": "other"}}
        yield b" " + json.dumps(index).encode()
    yield from (b"version https://git-lfs", b"PK\3\4\24\0\0\0", b"\xef\xbb\xbf<html>")


def programs():
    assembled = runpy.run_path(TESTS / "programs" / "assembled.py")
    for entries in assembled["PROGRAMS"].values():
        texts = "\0".join([*entries.values()][:2])
        yield texts.encode()
        if "while_loop" in texts:  # which the fuzzer loads, but does not run
            model = json.loads(entries["models/model.json"])
            model["graph_module"]["graph"]["nodes"].pop(0)
            yield (json.dumps(model).replace("doubled", "x") + texts[texts.index("\0") :]).encode()
    for compression in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        assembled["write"](file := io.BytesIO(), assembled["MODEL"], compression)
        yield file.getvalue()


FUZZERS = {"schema": schemas, "yaml": listings, "safetensors": tensor_files, "program": programs}
for name, inputs in FUZZERS.items():
    folder = Path(sys.argv[1], name)
    folder.mkdir(parents=True, exist_ok=True)
    for index, content in enumerate(inputs()):
        (folder / f"seed{index}").write_bytes(content)
