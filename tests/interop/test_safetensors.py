"""safetensors files pass both ways between libdispatch and the reference library."""

import ctypes
import itertools
import json
import struct
from ctypes import POINTER, c_char_p, c_int, c_int64, c_uint, c_void_p
from pathlib import Path

import pytest

torch = pytest.importorskip("torch")
reference = pytest.importorskip("safetensors")
reference_torch = pytest.importorskip("safetensors.torch")

DTYPES = [torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64]
DTYPES += [torch.float16, torch.bfloat16, torch.float32, torch.float64]  # in dp_dtype's order
SHAPES = [(), (0,), (3,), (2, 0, 5), (3, 5), (1, 2, 1, 2, 1, 2, 1, 3)]
METADATA = {"format": "pt", 'a "key"\\': "é😀\n\x01", "": ""}
MMAP, TAG_INTS, TAG_TENSORS = 2, 5, 7


class List(ctypes.Structure):
    _fields_ = (("tag", c_int), ("count", c_int), ("items", POINTER(c_int64)))


PROTOTYPES = {
    "dp_error_message": (c_char_p,),
    "dp_from_data": (c_void_p, c_void_p, c_int, List),
    "dp_release": (None, c_void_p),
    "dp_data": (c_void_p, c_void_p),
    "dp_sizes": (List, c_void_p),
    "dp_dtype_of": (c_int, c_void_p),
    "dp_safetensors_load": (c_void_p, c_char_p, c_uint),
    "dp_safetensors_destroy": (None, c_void_p),
    "dp_safetensors_names": (POINTER(c_char_p), c_void_p),
    "dp_safetensors_tensors": (List, c_void_p),
    "dp_safetensors_metadata": (POINTER(c_char_p), c_void_p),
    "dp_safetensors_save": (c_int, c_char_p, c_void_p, List, c_void_p, c_uint),
}


def to_list(tag, items):
    return List(tag, len(items), (c_int64 * len(items))(*items))


def to_strings(texts):
    return (c_char_p * (len(texts) + 1))(*(text.encode() for text in texts))


def from_strings(array):
    return [text.decode() for text in itertools.takewhile(lambda text: text is not None, array)]


def described(tensors):
    """In a form that compares bit for bit."""
    return {
        name: (each.dtype, tuple(each.shape), ctypes.string_at(each.data_ptr(), each.nbytes))
        for name, each in tensors.items()
    }


class Ours:
    def __init__(self, path):
        self.c = ctypes.CDLL(path)
        for name, (result, *parameters) in PROTOTYPES.items():
            function = getattr(self.c, name)
            function.restype, function.argtypes = result, parameters

    def describe(self, handle):
        dtype, sizes = DTYPES[self.c.dp_dtype_of(handle) - 1], self.c.dp_sizes(handle)
        shape = tuple(sizes.items[: sizes.count])
        length = torch.Size(shape).numel() * dtype.itemsize
        return dtype, shape, ctypes.string_at(self.c.dp_data(handle), length)

    def load(self, path, flags=0):
        if not (file := self.c.dp_safetensors_load(bytes(path), flags)):
            raise OSError(self.c.dp_error_message().decode(errors="replace"))
        names = from_strings(self.c.dp_safetensors_names(file))
        handles = self.c.dp_safetensors_tensors(file)
        if handles.count < 0:
            self.c.dp_safetensors_destroy(file)
            raise OSError(self.c.dp_error_message().decode())
        tensors = {name: self.describe(handles.items[i]) for i, name in enumerate(names)}
        pairs = from_strings(self.c.dp_safetensors_metadata(file))
        self.c.dp_safetensors_destroy(file)
        return tensors, dict(zip(pairs[::2], pairs[1::2], strict=True))

    def save(self, path, tensors, metadata):
        handles = [
            self.c.dp_from_data(t.data_ptr(), DTYPES.index(t.dtype) + 1, to_list(TAG_INTS, t.shape))
            for t in tensors.values()
        ]
        names, pairs = to_strings(tensors), to_strings([*itertools.chain(*metadata.items())])
        listed = to_list(TAG_TENSORS, handles)
        status = self.c.dp_safetensors_save(bytes(path), names, listed, pairs, 0)
        assert status == 0, self.c.dp_error_message()
        for handle in handles:
            self.c.dp_release(handle)


def reference_load(path):
    with reference.safe_open(path, "pt") as file:
        return described(reference_torch.load_file(path)), file.metadata() or {}


@pytest.fixture(scope="module")
def ours(library_path):
    library = Ours(library_path)
    library.c.dp_safetensors_load(b"", 0)
    if b"without Jansson" in library.c.dp_error_message():
        pytest.skip("this build has no Jansson")
    return library


@pytest.fixture
def path(tmp_path):
    return tmp_path / "t.safetensors"


@pytest.fixture(params=["every dtype and shape", "no tensors"])
def tensors(request):
    """Of random bits, so with NaNs of every kind."""
    generator = torch.Generator().manual_seed(0)
    made = {}
    for dtype, shape in itertools.product(DTYPES, SHAPES):
        count = torch.Size(shape).numel()
        top = 2 if dtype == torch.bool else 256
        bits = torch.randint(top, (8 * count + 8,), dtype=torch.uint8, generator=generator)
        made[f'{dtype} "{shape}"\\ é😀\t'] = bits.view(dtype)[:count].reshape(shape)
    return {} if request.param == "no tensors" else made


@pytest.mark.parametrize("flags", [0, MMAP])
def test_we_load_what_the_reference_saves(ours, path, tensors, flags):
    metadata = METADATA if tensors else None
    reference_torch.save_file(tensors, path, metadata)
    assert ours.load(path, flags) == (described(tensors), metadata or {})


@pytest.mark.parametrize("metadata", [{}, METADATA])
def test_the_reference_loads_what_we_save(ours, path, tensors, metadata):
    ours.save(path, tensors, metadata)
    assert reference_load(path) == (described(tensors), metadata)


def test_both_read_the_file_from_release_0_1_alike(ours):
    fixture = Path(__file__).parents[1] / "safetensors" / "0.1.safetensors"
    tensors, metadata = ours.load(fixture)
    assert len(tensors) == 11
    assert reference_load(fixture) == (tensors, metadata)


@pytest.mark.parametrize(("is_zip", "kind"), [(True, "a zip archive"), (False, "a Python pickle")])
def test_what_torch_saves_is_named(ours, path, is_zip, kind):
    torch.save({"a": torch.ones(2)}, path, _use_new_zipfile_serialization=is_zip)
    with pytest.raises(OSError, match=kind):
        ours.load(path)


def entry(dtype, shape, begin, end, **more):
    return {"dtype": dtype, "shape": shape, "data_offsets": [begin, end], **more}


BYTE = entry("U8", [1], 0, 1)

# A header, the number of bytes after it, and who accepts the file.
FILES = {
    "misaligned": ({"a": BYTE, "b": entry("F32", [1], 1, 5)}, 5, "both"),
    "out of order": ({"b": entry("U8", [1], 1, 2), "a": BYTE}, 2, "both"),
    "null metadata": ({"__metadata__": None}, 0, "both"),
    "unknown field": ({"a": entry("U8", [], 0, 1, more=[{}])}, 1, "both"),
    "spaces around": (" {}  ", 0, "both"),
    "not an object": ([], 0, "neither"),
    "cut short": ('{"a":', 0, "neither"),
    "number in metadata": ({"__metadata__": {"a": 1}}, 0, "neither"),
    "missing field": ({"a": {"dtype": "U8", "shape": []}}, 1, "neither"),
    "negative size": ({"a": entry("U8", [-1], 0, 1)}, 1, "neither"),
    "overflow": ({"a": entry("U8", [2**32, 2**32], 0, 0)}, 0, "neither"),
    "wrong size": ({"a": entry("F32", [2], 0, 4)}, 4, "neither"),
    "hole": ({"a": entry("U8", [1], 1, 2)}, 2, "neither"),
    "overlap": ({"a": BYTE, "b": BYTE}, 1, "neither"),
    "empty inside": ({"a": entry("U8", [2], 0, 2), "b": entry("U8", [0], 1, 1)}, 2, "neither"),
    "trailing bytes": ({"a": BYTE}, 2, "neither"),
    "truncated": ({"a": BYTE}, 0, "neither"),
    "duplicate key": (json.dumps({"a": BYTE, "b": BYTE}).replace('"b"', '"a"'), 1, "reference"),
    "null in a name": ({"a\0": BYTE}, 1, "reference"),
    "odd bool": ({"a": entry("BOOL", [3], 0, 3)}, 3, "reference"),
    "other dtype": ({"a": entry("U16", [1], 0, 2)}, 2, "reference"),
    "nine dimensions": ({"a": entry("U8", [1] * 9, 0, 1)}, 1, "reference"),
    "deep": ({"a": entry("U8", [], 0, 1, more=json.loads("[" * 40 + "]" * 40))}, 1, "reference"),
    "long list": ({"a": entry("U8", [], 0, 1, more=[0] * 5000)}, 1, "reference"),
}


@pytest.mark.parametrize(("header", "data_bytes", "accepted_by"), FILES.values(), ids=FILES)
def test_the_two_differ_only_where_the_manual_says(ours, path, header, data_bytes, accepted_by):
    text = (header if isinstance(header, str) else json.dumps(header)).encode()
    path.write_bytes(struct.pack("<Q", len(text)) + text + bytes(range(data_bytes)))
    if accepted_by == "neither":
        with pytest.raises(reference.SafetensorError):
            reference_load(path)
    else:
        expected = reference_load(path)
    if accepted_by == "both":
        assert ours.load(path) == expected
    else:
        with pytest.raises(OSError, match=path.name):
            ours.load(path)
