"""How a value of each schema type travels: as a C parameter, and boxed in a dp_value."""

import re
from dataclasses import dataclass, replace

from ..read.schema import Argument, Constant, Literal, Type
from .spelling import c_string

DTYPES = {
    "bool": "DP_BOOL",
    "uint8": "DP_U8",
    "int8": "DP_I8",
    "int16": "DP_I16",
    "int32": "DP_I32",
    "int64": "DP_I64",
    "float16": "DP_F16",
    "bfloat16": "DP_BF16",
    "float32": "DP_F32",
    "float64": "DP_F64",
}
_ATEN_DTYPES = {
    "short": "DP_I16",
    "int": "DP_I32",
    "long": "DP_I64",
    "half": "DP_F16",
    "float": "DP_F32",
    "double": "DP_F64",
}

# The names that may stand for a value of each type.
CONSTANTS = {
    "int": {"Mean": "DP_REDUCTION_MEAN", "Sum": "DP_REDUCTION_SUM"},
    "ScalarType": DTYPES | _ATEN_DTYPES,
    "Layout": {"strided": "DP_STRIDED", "sparse_coo": "DP_SPARSE_COO"},
    "MemoryFormat": {
        "contiguous_format": "DP_CONTIGUOUS_FORMAT",
        "preserve_format": "DP_PRESERVE_FORMAT",
        "channels_last": "DP_CHANNELS_LAST",
        "channels_last_3d": "DP_CHANNELS_LAST_3D",
    },
}

# PyTorch's numbers for them, which it prints as a schema's defaults.
_NUMBERED = {
    "ScalarType": {
        **dict(enumerate(["uint8", "int8", "int16", "int32", "int64", "half", "float", "double"])),
        11: "bool",
        15: "bfloat16",
    },
    "Layout": {0: "strided", 1: "sparse_coo"},
    "MemoryFormat": dict(enumerate(CONSTANTS["MemoryFormat"])),
}

_DEVICE_TYPES = {
    "cpu": "DP_CPU",
    "cuda": "DP_CUDA",
    "meta": "DP_META",
    "privateuseone": "DP_PRIVATE_USE_1",
}


@dataclass(frozen=True)
class CType:
    """The C type of a schema's type. In the patterns, `$` stands for the value."""

    name: str
    tags: str  # those of the boxed value, without DP_TAG_
    box: str = "$"
    unbox: str = "$"
    check: str = ""  # the quick check of a typed call
    keys: str = ""  # what it adds to the call's key set
    absent: str = "DP_ABSENT"


def fill(pattern: str, value: str) -> str:
    return pattern.replace("$", value)


def _enumeration(name: str, check: str, absent: str) -> CType:
    box, unbox = f"dp_{name}_value($)", f"(dp_{name})$.integer"
    return CType(f"dp_{name}", name.upper(), box, unbox, check, absent=absent)


_TENSOR = CType(
    "const dp_tensor *",
    "TENSOR",
    "dp_tensor_value($)",
    "$.tensor",
    "dp_is_tensor($)",
    "dp_keys_of($)",
)
_TENSORS = CType("dp_tensors", "TENSORS", check="dp_is_tensors($)", keys="dp_keys_of_list($)")
_INTS = CType("dp_ints", "INTS", check="dp_is_plain_ints($)")
_SCALARS = CType("dp_scalars", "SCALARS", check="dp_is_plain_scalars($)")
_STRING = CType("const char *", "STRING", "dp_string_value($)", "$.string", "$", absent="NULL")
_DEVICE = CType(
    "dp_device",
    "DEVICE",
    "dp_device_value($)",
    "$.device",
    "dp_is_device($)",
    "dp_keys_of_device($)",
)

C_TYPES = {
    "Tensor": _TENSOR,
    "Tensor[]": _TENSORS,
    "Tensor?[]": replace(_TENSORS, check="dp_is_optional_tensors($)"),
    "Scalar": CType("dp_scalar", "BOOL INT FLOAT", check="dp_is_plain_scalar($)"),
    "int": CType("int64_t", "INT", "dp_int($)", "$.integer", "dp_is_plain_int($)"),
    "float": CType("double", "FLOAT", "dp_float($)", "$.real"),
    "bool": CType("bool", "BOOL", "dp_bool($)", "$.integer != 0"),
    "int[]": _INTS,
    "bool[]": _INTS,
    "float[]": _SCALARS,
    "Scalar[]": _SCALARS,
    "str": _STRING,
    "ScalarType": _enumeration("dtype", "dp_is_dtype($)", "DP_ANY_DTYPE"),
    "Layout": _enumeration("layout", "dp_is_layout($)", "DP_ANY_LAYOUT"),
    "MemoryFormat": _enumeration("memory_format", "dp_is_memory_format($)", "DP_ANY_FORMAT"),
    "Device": replace(_DEVICE, absent="(dp_device){0}"),
}


def _optional(kind: str) -> CType:
    required = C_TYPES[kind]
    tags = f"{required.tags} ABSENT"
    if kind in ("int", "float", "bool"):
        is_given = f"($.tag == DP_TAG_{required.tags} && dp_is_plain_scalar($))"
        return CType("dp_scalar", tags, check=f"(dp_is_absent($) || {is_given})")
    if kind == "Tensor":
        unbox, keys = "dp_unbox_tensor($)", "dp_keys_of_optional($)"
        return CType(required.name, tags, required.box, unbox, "$", keys, "DP_NONE")
    if kind == "str":
        return replace(required, tags=tags, check="")
    absent = "dp_is_absent($)" if required.box == "$" else "!$.type" if kind == "Device" else "!$"
    return replace(required, tags=tags, check=f"({absent} || {required.check})")


C_TYPES |= {f"{kind}?": _optional(kind) for kind in C_TYPES}
C_TYPES["Generator?"] = CType(
    "dp_generator *",
    "GENERATOR ABSENT",
    "dp_generator_value($)",
    "dp_unbox_generator($)",
    "$",
    absent="DP_DEFAULT_GENERATOR",
)
C_TYPES["Generator"] = replace(
    C_TYPES["Generator?"], tags="GENERATOR", check="($ && $ != DP_DEFAULT_GENERATOR)"
)

# Four arguments of a schema that are one parameter in C.
OPTIONS = (
    ("dtype", "ScalarType?"),
    ("layout", "Layout?"),
    ("device", "Device?"),
    ("pin_memory", "bool?"),
)
OPTIONS_C_TYPE = CType(
    "dp_options",
    "",
    "DP_BOX_OPTIONS($)",
    "dp_unbox_options(&$)",
    "dp_is_options($)",
    "dp_keys_of_device($.device)",
)

# The results that are handles, which their caller owns and which show a failure.
TENSOR_RESULTS = ("Tensor", "Tensor?")
LIST_RESULTS = ("Tensor[]", "int[]", "bool[]")
_VALUES = ("int", "float", "bool", "Scalar", "ScalarType", "Layout", "MemoryFormat", "Device")
RESULT_KINDS = (*TENSOR_RESULTS, *LIST_RESULTS, *_VALUES, *(f"{kind}?" for kind in _VALUES))


@dataclass(frozen=True)
class DefaultValue:
    typed: str  # an expression for the C parameter
    boxed: str  # an initialiser for a dp_value


def default_of(argument: Argument) -> DefaultValue:
    value = spell_default(argument.default.value, argument.type) if argument.default else None
    assert value, "check has refused a default that does not fit"
    return value


def spell_default(value: Literal, its_type: Type) -> DefaultValue | None:
    """None if the value is not of that type."""
    c_type, kind = C_TYPES[its_type.kind], its_type.kind.removesuffix("?")
    if value is None:
        absent = DefaultValue(c_type.absent, "{DP_TAG_ABSENT, 0, {0}}")
        return absent if its_type.is_optional else None
    if kind.endswith("[]"):
        if its_type.size and not isinstance(value, tuple):
            value = (value,) * its_type.size
        return _spell_list(value, kind[:-2]) if isinstance(value, tuple) else None
    if kind == "str" and isinstance(value, str):
        text = c_string(value)
        return DefaultValue(text, f"{{DP_TAG_STRING, 0, {{.string = {text}}}}}")
    if kind == "Device" and isinstance(value, str):
        return _spell_device(value)
    if not (number := _spell_number(value, kind)):
        return None
    tag, text = number
    typed = f"dp_{tag.lower()}({text})" if c_type.name == "dp_scalar" else text
    return DefaultValue(typed, _boxed_number(tag, text))


def _spell_device(name: str) -> DefaultValue | None:
    """Without an index it is the calling thread's current device, which is boxed as -1."""
    match = re.fullmatch("([a-z]+)(?::(0|[1-9][0-9]{0,2}))?", name)
    if not match or not (its_type := _DEVICE_TYPES.get(match[1])):
        return None
    device = f"{{{its_type}, {match[2] or -1}}}"
    typed = f"(dp_device){device}" if match[2] else f"dp_current_device({its_type})"
    return DefaultValue(typed, f"{{DP_TAG_DEVICE, 0, {{.device = {device}}}}}")


def _spell_number(value: Literal, kind: str) -> tuple[str, str] | None:
    """A tag, and a C constant."""
    if type(value) is int and kind in _NUMBERED:
        value = Constant(_NUMBERED[kind].get(value, ""))
    if isinstance(value, Constant):
        constant = CONSTANTS.get(kind, {}).get(value.name)
        return (C_TYPES[kind].tags, constant) if constant else None
    if isinstance(value, bool):
        return ("BOOL", str(value).lower()) if kind in ("bool", "Scalar") else None
    if isinstance(value, int) and kind in ("int", "Scalar"):
        return "INT", str(value)
    if isinstance(value, int | float) and kind in ("float", "Scalar"):
        return "FLOAT", repr(float(value))
    return None


def _boxed_number(tag: str, text: str) -> str:
    return f"{{DP_TAG_{tag}, 0, {{.{'real' if tag == 'FLOAT' else 'integer'} = {text}}}}}"


def _spell_list(values: tuple[Literal, ...], item_kind: str) -> DefaultValue | None:
    numbers = [number for value in values if (number := _spell_number(value, item_kind))]
    if len(numbers) != len(values):
        return None
    if item_kind in ("int", "bool"):
        tag, array = "INTS", "const int64_t[]"
        typed = boxed = [text for _, text in numbers]
    else:
        tag, array = "TENSORS" if item_kind.startswith("Tensor") else "SCALARS", "const dp_value[]"
        typed = [f"dp_{each.lower()}({text})" for each, text in numbers]
        boxed = [_boxed_number(*number) for number in numbers]
    items = f".{tag.lower()} = ({array}){{{', '.join(boxed)}}}" if values else "0"
    initialiser = f"{{DP_TAG_{tag}, {len(values)}, {{{items}}}}}"
    return DefaultValue(f"DP_{tag}({', '.join(typed)})", initialiser)
