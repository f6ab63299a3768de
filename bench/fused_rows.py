"""Rows for the operators of libdispatch/fused.yaml, each of which is one entry and no C."""

from dataclasses import dataclass

from common_rows import COMPILED, ELEMENT_BYTES, copy_of, inputs
from row import Job, Row, rival, row
from targets import NEAR_HAND_WRITTEN, NEAR_MEMORY_SPEED

HEAD_WIDTH = 128
HAND_WRITTEN = rival("hand-written", side="limits")

Shape = tuple[int, int]  # rows and columns; for rope, heads and positions


@dataclass(frozen=True)
class Work:
    function: str
    operands: str
    shape: str
    elements: int  # in the first operand
    passes: int  # the fewest tensors of that shape and dtype that must be read or written
    int8_passes: int = 0
    terms: int = 0

    @property
    def name(self) -> str:
        """Short enough for the table's first column."""
        name = self.function.removeprefix("add_").replace("_log_softmax", "").rstrip("_")
        return name.replace("backward", "grad")

    @property
    def title(self) -> str:
        return f"{self.function.replace('_backward', ' and backward')}, {self.shape}"


def works(hidden: Shape, heads: Shape, logits: Shape) -> list[Work]:
    """With backward, the last operands are the gradients of the results."""
    (rows, width), count = hidden, hidden[0] * hidden[1]
    x, z = f"{rows}x{width}", f"{logits[0]}x{logits[1]}"
    angles = f"{heads[1]}x{HEAD_WIDTH}"
    q, rotated, scores = (
        f"{heads[0]}x{angles}",
        heads[0] * heads[1] * HEAD_WIDTH,
        logits[0] * logits[1],
    )
    leaves = f"leaf:{x} leaf:{x} leaf:{width}"
    return [
        Work("add_rms_norm", inputs(x, x, width), x, count, 4),
        Work("add_rms_norm_backward", f"{leaves} {inputs(x, x)}", x, count, 8, terms=rows),
        Work("rope", inputs(q, angles, angles), q, rotated, 2),
        Work("rope_backward", f"leaf:{q} {inputs(angles, angles, q)}", q, rotated, 4),
        Work("softcap_log_softmax", inputs(z), z, scores, 2),
        Work("softcap_log_softmax_backward", f"leaf:{z} {inputs(z)}", z, scores, 5),
        Work("quantize_rows", inputs(x), x, count, 1, int8_passes=1),
        Work("adamw_", f"{inputs(x, x)} positive:{x} {inputs(x)}", x, count, 7),
    ]


def fused_cpu_rows(is_check: bool) -> list[Row]:
    """The small shapes fit in an L2 cache of 512 KiB. A check leaves out the large ones."""
    small = works((16, 768), (4, 24), (3, 4096))
    large = works((2048, 4096), (32, 2048), (256, 32000))
    settings = [("small", small, 1), ("large", large, 1), ("threads", large, 2)]
    return [
        row(
            f"fused_{name}_{work.name}",
            work.title + ", with two threads" * (threads == 2),
            Job(work.function, work.operands, threads=threads),
            NEAR_HAND_WRITTEN,
            HAND_WRITTEN,
            work.terms,
        )
        for name, chosen, threads in (settings[:1] if is_check else settings)
        for work in chosen
    ]


def fused_cuda_rows() -> list[Row]:
    return [
        row(
            f"fused_{work.name}_{dtype}",
            f"{work.title} {dtype}",
            Job(work.function, work.operands, dtype=dtype),
            NEAR_MEMORY_SPEED,
            {**COMPILED, **copy_of(work.elements * (work.passes * size + work.int8_passes))},
            work.terms,
        )
        for work in works((16384, 4096), (128, 4096), (2048, 32000))
        for dtype, size in ELEMENT_BYTES.items()
    ]
