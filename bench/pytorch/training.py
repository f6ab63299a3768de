"""Attention and a step of training GPT-2, as a user of PyTorch writes them."""

from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F  # noqa: N812
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

HEAD_WIDTH, TENSORS_PER_BLOCK = 64, 12
LEARNING_RATE = 1e-4  # as in libdispatch/gpt2.c


def causal_attention(backend: SDPBackend, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    with sdpa_kernel(backend):
        return F.scaled_dot_product_attention(query, key, value, is_causal=True)


def grouped_attention(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    return F.scaled_dot_product_attention(query, key, value, enable_gqa=True)


ATTENTION: dict[str, Callable[..., Tensor]] = {
    "flash_causal_attention": partial(causal_attention, SDPBackend.FLASH_ATTENTION),
    "cudnn_causal_attention": partial(causal_attention, SDPBackend.CUDNN_ATTENTION),
    "grouped_attention": grouped_attention,
}


def normalize(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return F.layer_norm(x, weight.shape, weight, bias)


def affine(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return torch.addmm(bias, x, weight)


def block(x: Tensor, batch: int, p: list[Tensor]) -> Tensor:
    qkv = affine(normalize(x, *p[0:2]), *p[2:4]).view(batch, len(x) // batch, 3, -1, HEAD_WIDTH)
    query, key, value = (each.transpose(1, 2) for each in qkv.unbind(2))
    mixed = F.scaled_dot_product_attention(query, key, value, is_causal=True)
    x = x + affine(mixed.transpose(1, 2).reshape(x.shape), *p[4:6])
    hidden = F.gelu(affine(normalize(x, *p[6:8]), *p[8:10]), approximate="tanh")
    return x + affine(hidden, *p[10:12])


def gpt2_loss(ids: Tensor, parameters: list[Tensor]) -> Tensor:
    tokens, positions, *blocks, last_weight, last_bias = parameters
    x = (F.embedding(ids[:, :-1], tokens) + positions[: ids.shape[1] - 1]).flatten(0, 1)
    for first in range(0, len(blocks), TENSORS_PER_BLOCK):
        x = block(x, len(ids), blocks[first : first + TENSORS_PER_BLOCK])
    logits = F.linear(normalize(x, last_weight, last_bias), tokens)
    return F.cross_entropy(logits, ids[:, 1:].flatten())


def training_step(
    loss_of: Callable[[Tensor, list[Tensor]], Tensor], operands: list[Tensor]
) -> Callable[[], Tensor]:
    ids, *parameters = operands
    for parameter in parameters:
        parameter.requires_grad_()
    optimizer = torch.optim.AdamW(parameters, lr=LEARNING_RATE, fused=True)

    def step() -> Tensor:
        with torch.enable_grad(), torch.autocast(ids.device.type, torch.bfloat16):
            loss = loss_of(ids, parameters)
        torch.autograd.backward(loss)
        optimizer.step()
        optimizer.zero_grad()
        return loss.detach().bfloat16()

    return step
