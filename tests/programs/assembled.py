"""Writes small programs into the folder given, for the tests that run without PyTorch.

`model` is `-(x * scale + shift)`, in two modules. `counter` is `x * steps.add_(1)`. `regions` has a
loop that doubles x three times, a `cond` that negates it if it has over two rows, and a split under
no_grad. Each takes up to 8 rows of 2.
"""

import json
import struct
import sys
import zipfile
from pathlib import Path

ROWS = {"as_expr": {"expr_str": "Symbol('s0', integer=True)", "hint": {"as_int": 2}}}
ATEN, HIGHER_ORDER = "torch.ops.aten.", "torch.ops.higher_order."


def meta(*sizes):
    strides = [2, 1][2 - len(sizes) :]
    return {
        "dtype": 7,
        "layout": 7,
        "sizes": [size if size is ROWS else {"as_int": size} for size in sizes],
        "strides": [{"as_int": stride} for stride in strides],
        "storage_offset": {"as_int": 0},
    }


def value(given):
    """A name is a tensor's, unless it starts with #."""
    if isinstance(given, dict):
        return given
    if isinstance(given, str):
        return (
            {"as_sym_int": {"as_name": given}} if "#" in given else {"as_tensor": {"name": given}}
        )
    if isinstance(given, list):
        return {"as_tensors": [{"name": name} for name in given]}
    return {f"as_{type(given).__name__}": given}


def node(results, target, *unnamed, module="", **named):
    pairs = [*(("", each) for each in unnamed), *named.items()]
    stack = f"root,,Model;a,block,Block;b,block.{module},Layer" if module else ""
    return {
        "target": target,
        "inputs": [{"name": name, "arg": value(each)} for name, each in pairs],
        "outputs": [value(each) for each in results],
        "metadata": {"nn_module_stack": stack},
    }


def graph(inputs, nodes, outputs):
    return {"inputs": [*map(value, inputs)], "nodes": nodes, "outputs": [*map(value, outputs)]}


def subgraph(*parts):
    return {"as_graph": {"graph": graph(*parts)}}


def entries(weights, nodes):
    """`weights` has each one's kind and its two values. The input is x, and the output y."""
    main = graph([*weights, "x"], nodes, ["y"])
    main["tensor_values"] = {"x": meta(ROWS, 2), "y": meta(ROWS, 2)}
    specs = [{kind: {f"{kind}_name": name}} for name, (kind, _) in weights.items()]
    signature = {"input_specs": [*specs, {"user_input": {}}], "output_specs": [{"user_output": {}}]}
    model = {
        "graph_module": {"graph": main, "signature": signature},
        "schema_version": {"major": 8},
        "range_constraints": {"s0": {"min_val": 2, "max_val": 8}},
        "guards_code": ["(L['x'].size()[0] % 7) != 0 or max(1, 2 // 3) < 1.0"],
    }
    config = {
        name: {"path_name": f"weight_{i}", "is_param": kind == "parameter", "tensor_meta": meta(2)}
        for i, (name, (kind, _)) in enumerate(weights.items())
    }
    return {
        "models/model.json": json.dumps(model, separators=",:"),
        "data/weights/model_weights_config.json": json.dumps({"config": config}, separators=",:"),
        "data/constants/model_constants_config.json": '{"config":{}}',
        "archive_format": "pt2",
        "extra/labels": "cat\ndog\n",
        **{
            f"data/weights/weight_{i}": struct.pack("2f", *values)
            for i, (_, values) in enumerate(weights.values())
        },
    }


MODEL = entries(
    {"scale": ("parameter", [2, 3]), "shift": ("parameter", [10, 20])},
    [
        node(["scaled"], ATEN + "mul.Tensor", self="x", other="scale", module="first"),
        node(["shifted"], ATEN + "add.Tensor", self="scaled", other="shift", module="first"),
        node(["y"], ATEN + "sub.Tensor", self=0, other="shifted", module="second"),
    ],
)
COUNTER = entries(
    {"steps": ("buffer", [5, 5]), "unused": ("parameter", [1, 1])},
    [
        node(["now"], ATEN + "add_.Tensor", self="steps", other=1),
        node(["y"], ATEN + "mul.Tensor", self="x", other="now"),
    ],
)
DOUBLING = [
    node(["#next"], "_operator.add", "#i", 1),
    node(["u"], ATEN + "add.Tensor", self="t", other="t"),
]
SWAPPING = [
    node([["a", "b"]], ATEN + "split.Tensor", self="t", split_size=1, dim=1),
    node(["u"], ATEN + "cat.default", tensors=["b", "a"], dim=1),
]
REGIONS = entries(
    {},
    [
        node(
            ["#count", "doubled"],
            HIGHER_ORDER + "while_loop",
            subgraph(["#i", "t"], [node(["#more"], "_operator.lt", "#i", 3)], ["#more"]),
            subgraph(["#i", "t"], DOUBLING, ["#next", "u"]),
            0,
            ["x"],
        ),
        node(["#rows"], ATEN + "sym_size.int", self="x", dim=0),
        node(["#many"], "_operator.gt", "#rows", 2),
        node(
            ["signed"],
            HIGHER_ORDER + "cond",
            "#many",
            subgraph(["t"], [node(["u"], ATEN + "neg.default", self="t")], ["u"]),
            subgraph(["t"], [], ["t"]),
            ["doubled"],
        ),
        node(
            ["swapped"],
            HIGHER_ORDER + "wrap_with_set_grad_enabled",
            False,
            subgraph(["t"], SWAPPING, ["u"]),
            "signed",
        ),
        node(
            ["y"],
            ATEN + "view.default",
            self="swapped",
            size={"as_sym_ints": [{"as_name": "#rows"}, {"as_int": 2}]},
        ),
    ],
)
PROGRAMS = {"model": MODEL, "counter": COUNTER, "regions": REGIONS}


def write(file, program, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(file, "w", compression) as archive:
        for name, content in program.items():
            archive.writestr(f"archive/{name}", content)


if __name__ == "__main__":
    for name, program in PROGRAMS.items():
        write(Path(sys.argv[1], f"{name}.pt2"), program)
    write(Path(sys.argv[1], "deflated.pt2"), MODEL, zipfile.ZIP_DEFLATED)
