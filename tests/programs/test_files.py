"""Archives as users keep them load, and any other file gets a message that says what it is."""

import io
import json
import pickle
import zipfile

import pytest
import safetensors.torch
import torch
from torch import nn

import assembled
from exporting import Function, export, quietly, saved, to_torch
from libdispatch import Error

X = torch.tensor([[1.0, 10.0]])
MODEL_JSON, WEIGHTS_JSON = "models/model.json", "data/weights/model_weights_config.json"


@pytest.fixture(scope="module")
def linear():
    model = nn.Linear(2, 1)
    model.load_state_dict({"weight": torch.tensor([[2.0, 3.0]]), "bias": torch.tensor([4.0])})
    return model


@pytest.fixture(scope="module")
def entries(linear):
    with zipfile.ZipFile(io.BytesIO(saved(export(linear, X)))) as archive:
        return {name.partition("/")[2]: archive.read(name) for name in archive.namelist()}


def zipped(entries, compression=zipfile.ZIP_STORED, rename="archive/{}".format, **options):
    with zipfile.ZipFile(file := io.BytesIO(), "w", compression) as archive:
        for name, content in entries.items():
            with archive.open(rename(name), "w", **options) as entry:
                entry.write(content)
    return file.getvalue()


def edited(entries, name, old, new):
    assert old.encode() in entries[name]
    return zipped(entries | {name: entries[name].replace(old.encode(), new.encode())})


@pytest.mark.parametrize("mmap", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"compression": zipfile.ZIP_DEFLATED},
        {"force_zip64": True},
        {"rename": str},
        {"rename": "Downloads/modèle v2/{}".format},
        {"rename": lambda name: f"model/{name}".replace("/", "\\")},
    ],
)
def test_a_file_that_is_zipped_again_loads(lib, entries, tmp_path, options, mmap):
    litter = {".DS_Store": b"\0", "__MACOSX/._archive_format": b"\0\5", "models/": b""}
    (tmp_path / "model.zip").write_bytes(
        zipped(litter | dict(reversed(entries.items())), **options)
    )
    assert to_torch(lib.load_program(tmp_path / "model.zip", mmap=mmap)(X)[0]).tolist() == [[36]]


def test_weights_are_read_unless_mapping_is_asked_for(lib, linear, tmp_path):
    path = tmp_path / "model.pt2"
    path.write_bytes(content := saved(export(linear, X)))
    read, mapped = lib.load_program(path), lib.load_program(path, mmap=True)
    lib.call("aten::zero_", lib.load_program(path, mmap=True)["bias"])
    assert path.read_bytes() == content
    with path.open("r+b") as file:
        file.write(bytes(len(content)))
    assert to_torch(read(X)[0]).tolist() == [[36]]
    assert to_torch(mapped["weight"]).tolist() == [[0, 0]]


def test_entries_beyond_four_gigabytes_are_found(lib, entries, tmp_path):
    """The gap between the first entry and the rest is a hole, which takes no disk."""
    with (tmp_path / "model.pt2").open("wb") as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr("archive/first", "")
        archive.start_dir = file.seek(5 << 30)
        for name, content in entries.items():
            archive.writestr(f"archive/{name}", content)
    for mmap in (False, True):
        assert to_torch(lib.load_program(tmp_path / "model.pt2", mmap=mmap)(X)[0]).tolist() == [
            [36]
        ]


def test_a_large_weight_is_checked_in_parts(lib):
    model = nn.Embedding(3000, 1000)
    content = bytearray(saved(export(model, torch.tensor([1]))))
    assert torch.equal(to_torch(lib.load_program(bytes(content))["weight"]), model.weight)
    content[len(content) // 2] ^= 1
    with pytest.raises(Error, match="damaged: 'archive/data/weights/weight_0' fails its CRC"):
        lib.load_program(bytes(content))


def written_by(save, subject, **options):
    with quietly():
        save(subject(), file := io.BytesIO(), **options)
    return file.getvalue()


def test_other_formats_are_named(lib, linear, entries):
    state = linear.state_dict
    compiled = {"archive_format": b"pt2", "data/aotinductor/model/model.so": b""}
    twice = {name.replace("model.json", "a.json"): text for name, text in entries.items()}
    for content, words in [
        (written_by(torch.jit.save, lambda: torch.jit.trace(linear, X)), "TorchScript.*export"),
        (written_by(torch.save, state), "a pickle, from torch.save.*torch.export.save"),
        (written_by(torch.save, state, _use_new_zipfile_serialization=False), "Python pickle"),
        (pickle.dumps(1), "Python pickle.*torch.export.save"),
        (safetensors.torch.save(state()), "safetensors file, which has weights but no code"),
        (zipped(compiled), "AOTInductor.*torch.export.save"),
        (zipped(entries | {"data/weights/model.pt": b""}), "2.8 or earlier, which pickles"),
        (zipped({"serialized_exported_program.json": b""}), "2.8 or earlier"),
        (zipped({"model.pt2": b""}), "holds 'archive/model.pt2'; unzip it first"),
        (zipped(twice | {"models/b.json": b""}), "2 programs"),
        (zipped(entries, zipfile.ZIP_BZIP2), "compressed by method 12"),
        (zipped(entries)[:-30], "truncated"),
        (b"\x08\x08\x12\x07pytorch", "an ONNX model"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"<!DOCTYPE html>", "an HTML or XML page"),
        (b"", "it is empty"),
    ]:
        with pytest.raises(Error, match=words):
            lib.load_program(content)


@pytest.mark.parametrize(
    ("name", "old", "new", "words"),
    [
        (WEIGHTS_JSON, '"use_pickle": false', '"use_pickle": true', "'weight': it is pickled"),
        (WEIGHTS_JSON, "weight_0", "weight_9", "lacks 'data/weights/weight_9'"),
        (WEIGHTS_JSON, '"as_int": 0', '"as_int": 1', "do not lie within the 8 bytes"),
        (WEIGHTS_JSON, '"as_int": 0', '"as_int": -1', "do not lie within"),
        (WEIGHTS_JSON, '"dtype": 7', '"dtype": 10', "'weight': it has a complex dtype"),
        (WEIGHTS_JSON, '"dtype": 7', '"dtype": 12', "a BOOL is 0 or 1"),
        (WEIGHTS_JSON, '"bias"', '"other"', "lacks the tensor 'bias'"),
        (MODEL_JSON, '"major": 8', '"major": 9', "version 9, from PyTorch 2"),
        (MODEL_JSON, '"nodes"', '"knots"', "'nodes' is missing"),
        (MODEL_JSON, '"name": "bias"', '"name": "offset"', "node 'linear': .* argument 'offset'"),
        (MODEL_JSON, '"graph_module": {', '"graph_module": ', "'models/model.json' is not JSON"),
        (MODEL_JSON, '"graph_module"', f'"a": {"[" * 999}{"]" * 999}, "b"', "nested more than"),
        ("byteorder", "little", "big", "its byteorder is 'big'"),
    ],
    ids=lambda text: text[:20],
)
def test_a_fault_in_the_archive_is_named(lib, entries, name, old, new, words):
    with pytest.raises(Error, match=words):
        lib.load_program(edited(entries, name, old, new))


def test_weights_without_values_are_refused(lib, entries):
    with pytest.raises(Error, match=r"'weight': it has no values; .* fake or meta"):
        lib.load_program(zipped(entries | {"data/weights/weight_0": b""}))


def test_a_value_must_be_made_before_it_is_used(lib):
    nodes = [assembled.node(["y"], "torch.ops.aten.neg.default", self="y")]
    assembled.write(file := io.BytesIO(), assembled.entries({}, nodes))
    with pytest.raises(Error, match="node 'y': argument 'self': it uses 'y', which nothing before"):
        lib.load_program(file.getvalue())


def test_one_error_lists_every_missing_operator(lib):
    names = [f"a_rather_long_name_for_operator_{i}" for i in range(100)]
    nodes = [assembled.node(["y"], f"torch.ops.their.{name}.default") for name in names]
    assembled.write(file := io.BytesIO(), assembled.entries({}, nodes))
    with pytest.raises(Error, match=r"100 operators that are missing.*dp_load_plugin") as caught:
        lib.load_program(file.getvalue())
    assert all(f"their::{name}" in str(caught.value) for name in names)


def test_a_missing_operator_outranks_its_dtype(lib):
    with pytest.raises(Error, match=r"missing: aten::fft_rfft\..*run_decompositions"):
        lib.load_program(saved(export(Function(lambda x: torch.fft.rfft(x).abs()), X)))


def test_files_from_before_nodes_had_names_load(lib, entries):
    model = json.loads(entries[MODEL_JSON])
    for node in model["graph_module"]["graph"]["nodes"]:
        del node["name"]
    model["schema_version"]["minor"] = 14
    content = zipped(entries | {MODEL_JSON: json.dumps(model).encode()})
    assert to_torch(lib.load_program(content)(X)[0]).tolist() == [[36]]
