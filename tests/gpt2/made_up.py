"""Folders of models with random weights, which need no network."""

import itertools
import json

import pytest

torch = pytest.importorskip("torch")
tokenizers = pytest.importorskip("tokenizers")
transformers = pytest.importorskip("transformers")


def write_tokenizer(folder, size):
    """The bytes, pairs of them, and last the end of text."""
    letters = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    pairs = list(itertools.islice(itertools.product(letters, letters), size - 257))
    tokens = [*letters, *map("".join, pairs), "<|endoftext|>"]
    (folder / "vocab.json").write_text(json.dumps({token: i for i, token in enumerate(tokens)}))
    lines = ["#version: 0.2", *map(" ".join, pairs)]
    (folder / "merges.txt").write_text("\n".join(lines) + "\n", encoding="utf-8")


def read_tokenizer(folder):
    files = str(folder / "vocab.json"), str(folder / "merges.txt")
    return tokenizers.ByteLevelBPETokenizer.from_file(*files)


def write_model(folder, vocab_size=50257, **shape):
    """transformers' own start makes a model that repeats one token, and biases of 0 would hide a
    mistake. Here attention scores have a spread of 2. What all positions would share, and so vote
    for one token, is kept small: the mean of gelu cancels, and attention's output is scaled down.
    """
    end = vocab_size - 1
    config = transformers.GPT2Config(
        vocab_size=vocab_size, bos_token_id=end, eos_token_id=end, **shape
    )
    with torch.device("meta"):
        model = transformers.GPT2Model(config)
    generator = torch.Generator().manual_seed(0)
    weights = {}
    for name, parameter in model.named_parameters():
        values = torch.randn(parameter.shape, generator=generator)
        if name.startswith(("wte", "wpe")):
            values *= 2 / config.n_embd**0.5
        elif parameter.dim() == 2:
            gain = 0.4 if "attn.c_proj" in name else 1.4
            values = (values - values.mean(0)) * gain / len(parameter) ** 0.5
        else:
            values = 0.05 * values + name.endswith("weight")
        weights[name] = values
    weights["wte.weight"][end] = 0  # so that the text does not end by chance
    model.load_state_dict(weights, assign=True)
    model.save_pretrained(folder)
    write_tokenizer(folder, vocab_size)
    return folder
