"""Rows for the layers of image, text and recurrent models, which are alike on both devices."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

from row import Job, Row, row
from targets import Target, faster, within

FORMATS = {"nchw": "", "nhwc": ":channels_last"}


@dataclass(frozen=True)
class Convolution:
    inputs: int
    outputs: int
    side: int  # of the input
    kernel: int = 1  # which is padded by half of itself
    stride: int = 1
    groups: int = 1

    def operands(self, batch: int, suffix: str) -> str:
        """The input, the weight and the result's gradient, whose shapes give all the rest."""
        shapes = (
            (f"input:{batch}x{self.inputs}", self.side),
            (f"weight:{self.outputs}x{self.inputs // self.groups}", self.kernel),
            (f"input:{batch}x{self.outputs}", self.side // self.stride),
        )
        return " ".join(f"{start}x{side}x{side}{suffix}" for start, side in shapes)


def resnet50() -> Iterator[Convolution]:
    yield Convolution(3, 64, 224, 7, 2)
    channels, side = 64, 56
    for width, stride in ((64, 1), (128, 2), (256, 2), (512, 2)):
        yield Convolution(channels, width, side)
        yield Convolution(width, width, side, 3, stride)
        yield Convolution(channels, 4 * width, side, 1, stride)
        channels, side = 4 * width, side // stride
        yield Convolution(width, channels, side)
        yield Convolution(channels, width, side)
        yield Convolution(width, width, side, 3)


def mobilenet_v2() -> Iterator[Convolution]:
    yield Convolution(3, 32, 224, 3, 2)
    yield Convolution(32, 32, 112, 3, groups=32)
    yield Convolution(32, 16, 112)
    channels, side = 16, 112
    for outputs, first_stride in ((24, 2), (32, 2), (64, 2), (96, 1), (160, 2), (320, 1)):
        for stride in [first_stride, 1][: 1 if outputs == 320 else 2]:
            wide = 6 * channels
            yield Convolution(channels, wide, side)
            yield Convolution(wide, wide, side, 3, stride, wide)
            channels, side = outputs, side // stride
            yield Convolution(wide, channels, side)
    yield Convolution(320, 1280, 7)


# Each distinct layer counts once.
NETWORKS = {
    "resnet50": ("ResNet-50", list(dict.fromkeys(resnet50()))),
    "mobilenet": ("MobileNetV2", list(dict.fromkeys(mobilenet_v2()))),
}


def convolution_rows(target: Target, batches: tuple[int, ...], long_from: int) -> Iterator[Row]:
    for network, batch, layout, backward in product(NETWORKS, batches, FORMATS, (False, True)):
        title, layers = NETWORKS[network]
        operands = " ".join(layer.operands(batch, FORMATS[layout]) for layer in layers)
        yield row(
            f"{network}_{batch}_{layout}" + "_grad" * backward,
            f"{title}'s convolutions{' and backward' * backward}, batch {batch}, {layout.upper()}",
            Job("convolutions" + "_backward" * backward, operands, is_long=batch >= long_from),
            target,
            terms=batch * 112 * 112,
        )


def image_rows(batch: int) -> Iterator[Row]:
    """With backward, the last operand is the result's gradient."""
    for layout, suffix in FORMATS.items():
        x, pooled = f"{batch}x64x56x56{suffix}", f"{batch}x64x28x28{suffix}"
        leaves = f"leaf:{x} leaf:64 leaf:64"
        for function, operands in {
            "batch_norm": f"input:{x} input:64 input:64 input:64 positive:64",
            "batch_norm_backward": f"{leaves} input:{x}",
            "group_norm": f"input:{x} input:64 input:64",
            "group_norm_backward": f"{leaves} input:{x}",
            "max_pool": f"input:{x}",
            "max_pool_backward": f"leaf:{x} input:{pooled}",
            "avg_pool": f"input:{x}",
            "avg_pool_backward": f"leaf:{x} input:{pooled}",
            "nearest": f"input:{pooled}",
            "bilinear": f"input:{pooled}",
            "bilinear_backward": f"leaf:{pooled} input:{x}",
        }.items():
            words = function.replace("_backward", " and backward").replace("_", " ")
            yield row(
                f"{function.replace('backward', 'grad')}_{layout}",
                f"{words}, {batch}x64x56x56, {layout.upper()}",
                Job(function, operands),
                faster(1),
                terms=batch * 56 * 56 if function.endswith("norm_backward") else 0,
            )


def indexing_rows(count: int) -> Iterator[Row]:
    table, rows = f"input:{count}x256", f"below{count}:{count}"
    elements = f"below{count}:{16 * count} below256:{16 * count}"
    for name, title, function, operands in (
        ("index_rows", f"index of {count} rows", "index", f"{table} {rows}"),
        ("index_elements", f"index of {16 * count} elements", "index", f"{table} {elements}"),
        (
            "index_put_rows",
            f"index_put adding {count} rows",
            "index_put_",
            f"{table} {rows} {table}",
        ),
        (
            "index_put_elements",
            f"index_put adding {16 * count} elements",
            "index_put_",
            f"{table} {elements} input:{16 * count}",
        ),
    ):
        yield row(name, title, Job(function, operands), faster(1))


def cell(gates: int, width: int) -> str:
    return " ".join([f"weight:{gates * width}x{width}"] * 2 + [f"weight:{gates * width}"] * 2)


def lstm_rows(target: Target | None) -> Iterator[Row]:
    for batch in (1, 32):
        states = f"input:2x{batch}x256 " * 2
        job = Job("lstm", f"input:100x{batch}x256 {states}{cell(4, 256)} {cell(4, 256)}")
        yield row(f"lstm_{batch}", f"LSTM 2x256, 100 steps, batch {batch}", job, target, terms=256)


def layer_cpu_rows(is_check: bool) -> list[Row]:
    """A check has only the small batches."""
    gru = Job("gru_cell", f"input:1x32 input:1x32 {cell(3, 32)}")
    return [
        *convolution_rows(faster(1), (1,) if is_check else (1, 32), long_from=32),
        *image_rows(1 if is_check else 8),
        *indexing_rows(1024 if is_check else 16384),
        *lstm_rows(faster(1)),
        row("gru_cell", "GRU cell, 32 wide, batch 1", gru, faster(10)),
    ]


def in_bfloat16(each: Row) -> Row:
    jobs = {label: replace(job, dtype="bf16") for label, job in each.jobs.items()}
    return replace(each, name=f"{each.name}_bf16", title=f"{each.title}, bf16", jobs=jobs)


def layer_cuda_rows() -> list[Row]:
    convolutions = list(convolution_rows(within(5), (1, 32), long_from=1024))
    return [
        *convolutions,
        *map(in_bfloat16, convolutions),
        *image_rows(64),
        *indexing_rows(262144),
        *lstm_rows(None),
    ]
