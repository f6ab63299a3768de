"""The peers that only Python has, behind the protocol of worker/worker.c.

usage: worker.py cpu|cuda compiled|eager|transformers
"""

import math
import os
import sys
import time
from collections.abc import Callable
from typing import BinaryIO

import torch
from torch import Tensor

from fused import Results
from peers import Call, compiled, describe, eager, transformers_step

DTYPES = {"f32": torch.float32, "bf16": torch.bfloat16}
PEERS: dict[str, Callable[[str, list[Tensor]], Call]] = {
    "compiled": compiled,
    "eager": eager,
    "transformers": transformers_step,
}
SHIFT, MOST_SAMPLES = 1009, 500_000


def make_operand(position: int, word: str, dtype: torch.dtype, device: str) -> Tensor:
    """As worker/operand.c does."""
    kind, shape = word.split(":")
    sizes = [int(size) for size in shape.split("x")]
    bits = torch.arange(math.prod(sizes), device=device) + (position * SHIFT + 1)
    for _ in range(3):
        bits = (bits ^ bits >> 15) * 0x2C9277B5 & 0xFFFFFFFF
    uniform = ((bits >> 8).float() * 2**-23 - 1).view(sizes)
    if kind.startswith("below"):
        return ((uniform.double() + 1) / 2 * int(kind.removeprefix("below"))).long()
    if kind == "weight":
        uniform *= 1 / math.sqrt(sizes[-1])
    operand = (uniform.abs() if kind == "positive" else uniform).to(dtype)
    return operand.t() if kind == "transposed" else operand.requires_grad_(kind == "leaf")


def captured(call: Call) -> Call:
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = call()

    def replay(_holder_of_the_operands: Call) -> Tensor | Results:
        graph.replay()
        return result

    return lambda: replay(call)


def repeat(call: Call, count: int, device: str) -> None:
    for _ in range(count):
        call()
    if device == "cuda":
        torch.cuda.synchronize()


def report_tensor(result: Tensor, replies: BinaryIO) -> None:
    count = result.numel()
    step = 1 if count <= MOST_SAMPLES else 17 if count // 17 <= MOST_SAMPLES else 139
    sample = result.flatten()[::step].contiguous().cpu()
    sample = sample.double() if result.element_size() == 8 else sample.float()
    shape = "x".join(map(str, result.shape)) or "()"
    replies.write(f"result {result.element_size()} {shape} {len(sample)}\n".encode())
    replies.write(sample.numpy().tobytes())


def report(results: Tensor | Results, replies: BinaryIO) -> None:
    for result in results if isinstance(results, tuple) else (results,):
        report_tensor(result, replies)
    replies.write(b"\n")


def start_job(peer: str, words: list[str], device: str, replies: BinaryIO) -> Call:
    function, dtype, mode, _callers, *shapes = words
    operands = [make_operand(i, word, DTYPES[dtype], device) for i, word in enumerate(shapes)]
    call = PEERS[peer](function, operands)
    is_in_place = function.endswith("_")
    if is_in_place:
        report(call(), replies)
    repeat(call, 1, device)
    if mode == "graph":
        call = captured(call)
    repeat(call, 2, device)
    if not is_in_place:
        report(call(), replies)
    return call


def time_calls(call: Call, count: int, device: str) -> float:
    if count > 1:
        repeat(call, 1, device)
    start = time.perf_counter()
    repeat(call, count, device)
    return time.perf_counter() - start


def main(device: str, peer: str) -> None:
    # Whatever a library prints must not be taken for a reply.
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    torch.set_grad_enabled(False)
    replies.write(f"{describe(peer)}\n".encode())
    for line in sys.stdin:
        verb, *words = line.split()
        if verb == "start":
            call = start_job(peer, words, device, replies)
        else:
            replies.write(f"{time_calls(call, int(words[0]), device):.9f}\n".encode())
        replies.flush()


if __name__ == "__main__":
    main(*sys.argv[1:])
    os._exit(0)  # unloading PyTorch takes seconds
