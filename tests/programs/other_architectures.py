"""Models whose exports have more than calls of ATen's operators. Their sizes are fixed."""

import torch
import transformers as tf
from torch import nn

from architectures import TEXT, Case, tokens


def on_tokens(model, **options):
    def logits(model, ids):
        return model(ids, use_cache=False).logits

    return Case(model, logits, lambda *sizes: [tokens(*sizes)], None, **options)


def mixtral():
    """The experts are an operator of transformers' own."""
    config = tf.MixtralConfig(**TEXT, num_key_value_heads=2, num_local_experts=4)
    return on_tokens(tf.MixtralForCausalLM(config))


def mamba():
    """The scan is under torch.vmap."""
    config = tf.MambaConfig(vocab_size=100, hidden_size=16, state_size=4, num_hidden_layers=1)
    return on_tokens(tf.MambaForCausalLM(config), decomposes=False)


def with_promoted_dtypes():
    """As in the normalisation layers of diffusers."""

    def call(model, x):
        y = model(x).to(torch.promote_types(x.dtype, torch.float64))
        return x.to(torch.result_type(x, y)) * y

    return Case(nn.Linear(4, 4), call, lambda batch, _: [torch.randn(batch, 4)], None)


def over_inner_dimensions():
    def call(model, x):
        mapped = torch.vmap(lambda a, b, c: a * b - c, in_dims=(1, 2, None))
        return mapped(x, model(x), x.sum((0, 1)))

    return Case(nn.Linear(4, 4), call, lambda batch, _: [torch.randn(batch, 4, 4)], None)


ARCHITECTURES = (mixtral, mamba, with_promoted_dtypes, over_inner_dimensions)
