"""Lower layers link to higher ones only through the table of hooks; see Note [Hooks]."""

import json
import re
from collections import Counter
from pathlib import Path

import pytest

from installed import CHECKOUT, run

# What each folder of src/ may link to, besides itself. `operators` is the generated code: the C
# functions of the operators, which go through the dispatcher.
BENEATH = {"base": set()}
for layer, others in {
    "device": ["base"],
    "tensor": ["device"],
    "dispatch": ["tensor"],
    "ops": ["dispatch", "operators"],
    "autograd": ["ops"],
    "cpu": ["ops"],
    "cuda": ["ops"],
    "io": ["autograd", "cpu"],
    "optim": ["io"],
    "program": ["io"],
    "yaml": ["autograd"],
    "profile": ["autograd"],
    "debug": ["io", "profile"],
    "opcheck": ["debug"],
}.items():
    BENEATH[layer] = {*others, *(lower for each in others for lower in BENEATH.get(each, ()))}


@pytest.fixture(scope="module")
def objects(build):
    """The symbols that each source of the library defines, and those that it uses."""
    found = {}
    for unit in json.loads((build / "compile_commands.json").read_text()):
        output = re.search(r" -o (CMakeFiles/dispatch_(\w+)\.dir/\S+)", unit["command"])
        if output and not output[2].startswith("collectives"):
            table = run("nm", "--extern-only", "--portability", build / output[1])
            symbols = [line.split()[:2] for line in table.splitlines()]
            used = {name for name, kind in symbols if kind == "U"}
            defined = {name for name, kind in symbols if kind not in "UwvWVu"}
            found[Path(unit["file"])] = defined, used
    return found


def layer_of(source):
    is_written = source.is_relative_to(CHECKOUT / "src")
    return source.relative_to(CHECKOUT / "src").parts[0] if is_written else "operators"


def upward_links(objects):
    homes = {name: layer_of(source) for source, (defined, _) in objects.items() for name in defined}
    return sorted(
        f"{source.relative_to(CHECKOUT)} uses {name} of {homes[name]}"
        for source, (_, used) in objects.items()
        if (layer := layer_of(source)) not in ("operators", "hooks.c")
        for name in used & homes.keys()
        if homes[name] not in (layer, "hooks.c", *BENEATH[layer])
    )


def test_no_layer_links_to_one_above_it(objects):
    assert {layer_of(source) for source in objects} >= BENEATH.keys() - {"cuda"}
    assert upward_links(objects) == []


def test_the_table_is_all_that_the_hooks_define(objects):
    defined, _ = objects[CHECKOUT / "src" / "hooks.c"]
    assert {name for name in defined if name.startswith("dp_")} == {"dp_hooks"}


def test_an_upward_link_is_found(objects):
    source = CHECKOUT / "src" / "tensor" / "tensor.c"
    defined, used = objects[source]
    changed = objects | {source: (defined, used | {"dp_backward"})}
    assert upward_links(changed) == ["src/tensor/tensor.c uses dp_backward of autograd"]


def test_no_layer_includes_one_above_it():
    upward = [
        f"{source.relative_to(CHECKOUT)} includes {folder}"
        for layer, beneath in BENEATH.items()
        for source in (CHECKOUT / "src" / layer).rglob("*.*")
        for folder in re.findall(r'^#include "(\w+)/', source.read_text(), re.M)
        if folder not in (layer, *beneath)
    ]
    assert upward == []


def test_no_folder_has_much_more_than_thirty_files():
    tops = ("bench", "codegen", "collectives", "examples", "include", "src", "tests", "tools")
    files = (
        path for top in tops for path in (CHECKOUT / top).rglob("*.*") if path.suffix != ".pyc"
    )
    counts = Counter(str(path.parent.relative_to(CHECKOUT)) for path in files if path.is_file())
    assert counts["src/dispatch"] > 0
    assert {folder: count for folder, count in counts.items() if count > 32} == {}
