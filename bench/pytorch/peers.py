"""The functions that rows name, in eager PyTorch, under torch.compile and in transformers."""

import inspect
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from typing import Any

import torch
from torch import Tensor

from fused import FUSED, Results
from training import ATTENTION, HEAD_WIDTH, TENSORS_PER_BLOCK, gpt2_loss, training_step

Call = Callable[[], Tensor | Results]

ROOM = 128

FUNCTIONS: dict[str, Callable[..., Tensor | Results]] = {
    **FUSED,
    **ATTENTION,
    "add": lambda x, y: x + y,
    "contiguous": lambda x: x.contiguous(),
    "sum": lambda x: x.sum(),
    "sum_dim0": lambda x: x.sum(0),
    "softmax": lambda x: x.softmax(-1),
    "layer_norm": lambda x, weight, bias: torch.layer_norm(x, weight.shape, weight, bias),
}


def describe(peer: str) -> str:
    if peer == "eager":
        return f"eager PyTorch {torch.__version__}"
    name = "torch.compile" if peer == "compiled" else f"transformers {version('transformers')}"
    return f"{name}, with PyTorch {torch.__version__}"


def compiled(function: str, operands: list[Tensor]) -> Call:
    # A pool of compiling processes takes longer to start than these few kernels take.
    options = {"compile_threads": 1}
    build = partial(torch.compile, fullgraph=True, dynamic=False, options=options)
    return call_of(function, operands, build)


def eager(function: str, operands: list[Tensor]) -> Call:
    return call_of(function, operands, lambda forward: forward)


def call_of(function: str, operands: list[Tensor], build: Callable[..., Any]) -> Call:
    if function == "gpt2_train_":
        return training_step(build(gpt2_loss), operands)
    forward = FUNCTIONS[function.removesuffix("_backward")]
    kernel = build(forward)
    if not function.endswith("_backward"):
        return lambda: kernel(*operands)
    count = len(inspect.signature(forward).parameters)
    arguments, grads = operands[:count], operands[count:]
    leaves = [each for each in arguments if each.requires_grad]

    def with_backward() -> Results:
        with torch.enable_grad():
            return tuple(torch.autograd.grad(kernel(*arguments), leaves, grads))

    return with_backward


def transformers_step(_function: str, operands: list[Tensor]) -> Call:
    """Greedy decoding with a cache, as the libraries' sides do it, and without `generate`."""
    import transformers  # it takes seconds, which the other peer need not spend

    token, *weights = operands
    (vocabulary, width), layers = weights[0].shape, len(weights) // TENSORS_PER_BLOCK
    config = transformers.GPT2Config(
        vocab_size=vocabulary, n_embd=width, n_layer=layers, n_head=width // HEAD_WIDTH
    )
    with token.device:
        model = transformers.GPT2LMHeadModel(config).eval()
    for parameter, weight in zip(model.parameters(), weights, strict=True):
        parameter.copy_(weight)
    cache, length = None, 0

    def step() -> Tensor:
        nonlocal token, cache, length
        with torch.inference_mode():
            output = model(token[None], past_key_values=cache if length else None, use_cache=True)
            logits = output.logits[0, -1]
            token, cache = logits.argmax(0, keepdim=True), output.past_key_values
        length = (length + 1) % ROOM
        return logits

    return step
