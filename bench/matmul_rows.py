"""The rows of matrix products on the CPU: square, with a few rows, and with one row."""

from dataclasses import replace
from itertools import product

from common_rows import ELEMENT_BYTES, PASS, inputs
from row import Job, Row, rival, row
from targets import as_fast_as, faster, within
from times import PEER

OPENBLAS, ONNX_RUNTIME = "OpenBLAS", "ONNX Runtime"

# A weight's inner and outer sizes. The larger weight takes 470 MB in bfloat16.
GEMV_WEIGHTS = {"cached": (576, 1536), "uncached": (8192, 28672)}


def gemm_row(dtype: str, side: int, threads: int) -> Row:
    square = f"{side}x{side}"
    made = row(
        f"gemm_{dtype}_{side}_threads_{threads}",
        f"mm, {square} {dtype}" + (f", with {threads} threads" if threads > 1 else ""),
        Job("mm", inputs(square, square), dtype=dtype, threads=threads, is_long=side >= 4096),
        faster(0.97, OPENBLAS),
        rival(OPENBLAS, side="openblas"),
        side,
    )
    return replace(made, avx512_target=faster(0.9))


def linear_rows(rows: int, inner: int = 768, outer: int = 3072) -> list[Row]:
    job = Job("linear", inputs(f"{rows}x{inner}", f"{outer}x{inner}"))
    title = f"linear, {rows} rows by {inner}x{outer}"
    packed = row(
        f"packed_{rows}",
        f"{title}, packed once",
        replace(job, function="packed_linear"),
        faster(1, ONNX_RUNTIME),
        rival(PEER, side="libtorch", function="linear")
        | rival(ONNX_RUNTIME, side="onnxruntime", function="linear"),
        inner,
    )
    return [row(f"linear_{rows}", title, job, as_fast_as(), terms=inner), packed]


def gemv_row(size: str, dtype: str, function: str) -> Row:
    """`linear` takes the weight as [outer, inner], and `mm` as [inner, outer]."""
    inner, outer = GEMV_WEIGHTS[size]
    weight = f"{outer}x{inner}" if function == "linear" else f"{inner}x{outer}"
    as_many_bytes = inputs(inner * outer * ELEMENT_BYTES[dtype] // ELEMENT_BYTES["f32"])
    is_slow_in_libtorch = (size, dtype, function) == ("uncached", "bf16", "mm")
    return row(
        f"gemv_{size}_{dtype}_{function}",
        f"{function}, one row by {inner}x{outer} {dtype}",
        Job(function, inputs(f"1x{inner}", weight), dtype=dtype),
        within(10, PASS),
        rival(PEER, side="libtorch", is_long=is_slow_in_libtorch)
        | rival(PASS, side="limits", function="read_pass", operands=as_many_bytes, dtype="f32"),
        inner,
    )


def matmul_rows(is_check: bool) -> list[Row]:
    """A check has smaller products of each kind."""
    sides = (256,) if is_check else (1024, 4096)
    row_counts = (16,) if is_check else (4, 16, 64, 128)
    sizes = ("cached",) if is_check else GEMV_WEIGHTS
    return [
        *(gemm_row(*each) for each in product(("f32", "f64"), sides, (1, 2, 16))),
        *(each for rows in row_counts for each in linear_rows(rows)),
        *(gemv_row(*each) for each in product(sizes, ELEMENT_BYTES, ("linear", "mm"))),
    ]
