"""Rows for attention, and for a step of training GPT-2."""

from collections.abc import Iterator
from dataclasses import replace

from common_rows import copy_of, gpt2_operands, inputs
from row import Job, Row, rival, row
from targets import Target, faster
from times import PEER


def attention_row(function: str, shape: str, target: Target | None, mask: str = "") -> Row:
    """With backward, the last operand is the result's gradient."""
    backward = function.endswith("_backward")
    operands = f"leaf:{shape} " * 3 + inputs(shape) if backward else inputs(*[shape] * 3)
    kind, tokens = function.partition("_")[0], int(shape.split("x")[2])
    return row(
        f"attention_{kind}_{tokens}" + "_grad" * backward,
        f"{kind} attention{' and backward' * backward}, {shape}",
        Job(function, f"{operands} {mask}".strip()),
        target,
        terms=tokens,
    )


def attention_cpu_rows(is_check: bool) -> Iterator[Row]:
    """The mask is of random bools, so that no part of the scores can be left out."""
    for tokens in (128,) if is_check else (128, 1024, 5120):
        shape, mask = f"1x12x{tokens}x64", f"below8:{tokens}x{tokens}"
        yield attention_row("causal_attention", shape, faster(1.2))
        yield attention_row("masked_attention", shape, faster(1.2), mask)
        yield attention_row("causal_attention_backward", shape, faster(1.2))


def attention_cuda_rows() -> Iterator[Row]:
    """The main peer is PyTorch's FlashAttention-2 backend. A graph spares it Python's time."""
    for shape in ("16x12x1024x64", "2x16x8192x128"):
        for function in ("causal_attention", "causal_attention_backward"):
            plain = attention_row(function, shape, faster(1))
            job = replace(plain.jobs["libdispatch"], dtype="bf16")
            peers = rival(PEER, side="eager", function=f"flash_{function}", in_graph=True)
            peers |= rival("cuDNN", side="eager", function=f"cudnn_{function}", in_graph=True)
            made = row(plain.name, f"{plain.title} bf16", job, plain.target, peers)
            yield replace(made, rounds_terms=True)
    for batch in (1, 32):
        cache = f"{batch}x8x4096x128"
        job = Job("grouped_attention", inputs(f"{batch}x32x1x128", cache, cache), dtype="bf16")
        made = row(
            f"attention_decode_{batch}",
            f"one query over 4096 keys, 32 heads in 8 groups, batch {batch} bf16",
            replace(job, in_graph=True),
            faster(0.8, "copy"),
            {**rival(PEER, side="eager"), **copy_of(2 * batch * 8 * 4096 * 128 * 2)},
        )
        yield replace(made, rounds_terms=True)


def training_cuda_rows() -> Iterator[Row]:
    """The first operand has one more token in each row, which the last is to predict."""
    parameters = gpt2_operands(vocabulary=50304)[1:]
    for batch, tokens, target in ((16, 1024, faster(1.2)), (1, 128, faster(4))):
        operands = " ".join([f"below50304:{batch}x{tokens + 1}", *parameters])
        yield row(
            f"train_gpt2_{batch}x{tokens}",
            f"GPT-2 training step, {batch}x{tokens} tokens, bf16 autocast",
            Job("gpt2_train_", operands),
            target,
            rival(PEER, side="eager")
            | (rival("torch.compile", side="compiled") if batch > 1 else {}),
        )
