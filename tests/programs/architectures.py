"""Small models of common architectures, with random weights.

Each function gives a Case. Its `inputs` takes a batch size and a length, which a model without
sequences ignores, and the model is exported with those of `EXPORTED`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import transformers as tf
from torch import nn
from torch.export import Dim
from torch.nn import functional

EXPORTED, OTHER = (2, 7), (3, 10)
BATCH, BOTH = {0: Dim.DYNAMIC}, {0: Dim.DYNAMIC, 1: Dim.DYNAMIC}
LAYER = {
    "hidden_size": 32,
    "num_hidden_layers": 1,
    "num_attention_heads": 4,
    "intermediate_size": 64,
}
TEXT = LAYER | {"vocab_size": 100, "max_position_embeddings": 64}

ARCHITECTURES = {}


@dataclass
class Case:
    model: nn.Module
    call: Callable  # takes the model, and then the inputs
    inputs: Callable
    varying: tuple[Any, ...]  # each input's dynamic dimensions
    trains: bool = False
    is_strict: bool = False
    decomposes: bool = True  # PyTorch's run_decompositions() fails on some
    tolerance: float = 1e-4
    has_wide_reference: bool = False  # PyTorch computes in float64


def architecture(function):
    ARCHITECTURES[function.__name__] = function
    return function


def tokens(batch, length):
    return torch.randint(3, 100, (batch, length))


def padded(batch, length):
    """Token ids, and a mask that hides the end of the last row."""
    mask = torch.ones(batch, length, dtype=torch.int64)
    mask[-1, -2:] = 0
    return tokens(batch, length), mask


def first_output(model, *inputs):
    return model(*inputs)[0]


def on_images(model, side=32):
    return Case(model, first_output, lambda batch, _: [torch.randn(batch, 3, side, side)], (BATCH,))


def language_model(model, **options):
    def logits(model, ids, mask):
        return model(input_ids=ids, attention_mask=mask, use_cache=False).logits

    return Case(model, logits, padded, (BOTH, BOTH), **options)


def small_resnet():
    sizes = {"embedding_size": 8, "hidden_sizes": [16, 32, 32, 64], "depths": [1, 2, 1, 1]}
    return tf.ResNetForImageClassification(tf.ResNetConfig(**sizes, num_labels=10))


@architecture
def resnet():
    return on_images(small_resnet(), 64)


@architecture
def resnet_in_training():
    return Case(
        small_resnet(),
        lambda model, images, labels: model(images, labels=labels).loss,
        lambda batch, _: [torch.randn(batch, 3, 64, 64), torch.randint(10, (batch,))],
        (BATCH, BATCH),
        trains=True,
    )


@architecture
def vit():
    config = tf.ViTConfig(**LAYER, image_size=32, patch_size=8)
    return on_images(tf.ViTForImageClassification(config))


@architecture
def dinov2():
    """The image is smaller than the config's, so the positions are resampled."""
    return on_images(tf.Dinov2Model(tf.Dinov2Config(**LAYER, image_size=56, patch_size=14)), 42)


def with_statistics(case):
    """Gives batch norms real statistics, without which a deep network's values vanish. PyTorch's
    float32 gradients may then be 5% from its own float64 ones, so those are the reference."""
    case.has_wide_reference = True
    for module in case.model.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.momentum = 1.0
            nn.init.uniform_(module.weight, 0.5, 1.5)
    with torch.no_grad():
        case.call(case.model.train(), *case.inputs(16, 0))
    return case


@architecture
def mobilenet_v2():
    config = tf.MobileNetV2Config(depth_multiplier=0.1, finegrained_output=False, image_size=64)
    return with_statistics(on_images(tf.MobileNetV2ForImageClassification(config), 64))


@architecture
def convnext():
    config = tf.ConvNextConfig(num_stages=2, hidden_sizes=[8, 16], depths=[1, 1])
    return on_images(tf.ConvNextForImageClassification(config))


@architecture
def efficientnet():
    config = tf.EfficientNetConfig(
        width_coefficient=1.0,
        depth_coefficient=1.0,
        kernel_sizes=[3, 3, 5],
        in_channels=[32, 16, 24],
        out_channels=[16, 24, 40],
        strides=[1, 2, 2],
        num_block_repeats=[1, 2, 1],
        expand_ratios=[1, 6, 6],
        hidden_dim=1280,
    )
    return with_statistics(on_images(tf.EfficientNetForImageClassification(config)))


@architecture
def swin():
    stages = {"embed_dim": 8, "depths": [2, 1], "num_heads": [2, 2]}
    config = tf.SwinConfig(image_size=32, patch_size=2, window_size=4, **stages)
    return on_images(tf.SwinForImageClassification(config))


@architecture
def segformer():
    config = tf.SegformerConfig(
        num_encoder_blocks=2,
        depths=[1, 1],
        sr_ratios=[2, 1],
        hidden_sizes=[8, 16],
        patch_sizes=[7, 3],
        strides=[4, 2],
        num_attention_heads=[1, 2],
        mlp_ratios=[2, 2],
        decoder_hidden_size=16,
    )
    return on_images(tf.SegformerForSemanticSegmentation(config))


def sentence_embedding(model, ids, mask):
    weights = mask.unsqueeze(-1).float()
    total = (model(input_ids=ids, attention_mask=mask)[0] * weights).sum(1)
    return functional.normalize(total / weights.sum(1).clamp(min=1e-9), dim=1)


@architecture
def minilm():
    return Case(tf.BertModel(tf.BertConfig(**TEXT)), sentence_embedding, padded, (BOTH, BOTH))


@architecture
def bert_in_training(dropout=0.0):
    """PyTorch draws other random numbers, so a comparison has no dropout."""
    rates = {"hidden_dropout_prob": dropout, "attention_probs_dropout_prob": dropout}
    return Case(
        tf.BertForSequenceClassification(tf.BertConfig(**TEXT, **rates)),
        lambda model, ids, mask, labels: model(ids, mask, labels=labels).loss,
        lambda batch, length: [*padded(batch, length), torch.randint(2, (batch,))],
        (BOTH, BOTH, BATCH),
        trains=True,
    )


def small_gpt2(attention):
    sizes = {"n_embd": 32, "n_layer": 1, "n_head": 4, "vocab_size": 100, "n_positions": 64}
    config = tf.GPT2Config(**sizes, bos_token_id=0, eos_token_id=0, attn_implementation=attention)
    return tf.GPT2LMHeadModel(config)


@architecture
def gpt2():
    return language_model(small_gpt2("sdpa"), decomposes=False)


@architecture
def gpt2_with_plain_attention():
    return language_model(small_gpt2("eager"))


def small_llama():
    config = tf.LlamaConfig(**TEXT, num_key_value_heads=2, tie_word_embeddings=True)
    return tf.LlamaForCausalLM(config)


@architecture
def llama():
    return language_model(small_llama())


def cached_llama(**options):
    """The second size goes on from where the first has left the cache."""
    from transformers.integrations.executorch import TorchExportableModuleWithStaticCache

    model = small_llama().eval()
    model.generation_config = tf.GenerationConfig(use_cache=True, cache_implementation="static")

    def inputs(_, length):
        start = 0 if length == EXPORTED[1] else EXPORTED[1]
        return tokens(1, length), torch.arange(start, start + length)

    return Case(
        TorchExportableModuleWithStaticCache(model, batch_size=1, max_cache_len=32),
        lambda model, ids, positions: model(input_ids=ids, cache_position=positions),
        inputs,
        ({1: Dim.DYNAMIC}, BATCH),
        **options,
    )


@architecture
def llama_with_cache():
    return cached_llama(decomposes=False)


@architecture
def llama_with_cache_strict():
    return cached_llama(is_strict=True)


@architecture
def t5():
    config = tf.T5Config(vocab_size=100, d_model=32, d_kv=8, d_ff=64, num_layers=1, num_heads=4)
    return Case(
        tf.T5ForConditionalGeneration(config),
        lambda model, ids, mask, said: model(ids, mask, said, use_cache=False).logits,
        lambda batch, length: [*padded(batch, length), tokens(batch, length - 2)],
        (BOTH, BOTH, BOTH),
    )


def small_whisper():
    sizes = {"layers": 1, "attention_heads": 4, "ffn_dim": 64}
    config = tf.WhisperConfig(
        **{f"{part}_{key}": size for part in ("encoder", "decoder") for key, size in sizes.items()},
        **{f"{token}_token_id": 1 for token in ("pad", "bos", "eos", "decoder_start")},
        vocab_size=100,
        num_mel_bins=8,
        d_model=32,
        max_source_positions=20,
        max_target_positions=32,
        begin_suppress_tokens=None,
    )
    return tf.WhisperForConditionalGeneration(config)


@architecture
def whisper_encoder():
    encoder = small_whisper().model.encoder
    return Case(encoder, first_output, lambda batch, _: [torch.randn(batch, 8, 40)], (BATCH,))


@architecture
def whisper_decoder():
    def logits(model, ids, heard):
        hidden = model.model.decoder(ids, encoder_hidden_states=heard, use_cache=False)[0]
        return model.proj_out(hidden)

    def inputs(batch, length):
        return tokens(batch, length), torch.randn(batch, 20, 32)

    return Case(small_whisper(), logits, inputs, (BOTH, BATCH))


@architecture
def wav2vec2():
    config = tf.Wav2Vec2Config(
        **LAYER,
        conv_dim=(16, 16),
        conv_stride=(5, 2),
        conv_kernel=(10, 3),
        num_conv_pos_embeddings=16,
        num_conv_pos_embedding_groups=4,
    )
    return Case(
        tf.Wav2Vec2ForCTC(config),
        first_output,
        lambda batch, length: [torch.randn(batch, 57 * length)],
        (BOTH,),
    )


@architecture
def unet():
    def block(inputs, outputs, *rest):
        return nn.Sequential(nn.Conv2d(inputs, outputs, 3, padding=1), *rest)

    parts = nn.ModuleDict(
        {
            "top": block(3, 8, nn.BatchNorm2d(8), nn.ReLU(inplace=True)),
            "down": block(8, 16, nn.GroupNorm(4, 16), nn.SiLU()),
            "bottom": block(16, 16, nn.InstanceNorm2d(16, affine=True), nn.LeakyReLU(0.2)),
            "up": nn.ConvTranspose2d(16, 16, 2, stride=2),
            "mix": block(32, 8, nn.BatchNorm2d(8), nn.ReLU()),
            "head": nn.Conv2d(16, 2, 1),
        }
    )

    def segment(parts, image):
        fine = parts.top(image)
        coarse = parts.down(functional.max_pool2d(fine, 2))
        raised = parts.up(parts.bottom(functional.avg_pool2d(coarse, 2)))
        mixed = functional.interpolate(parts.mix(torch.cat([raised, coarse], 1)), scale_factor=2)
        return parts.head(torch.cat([mixed, fine], 1)).sigmoid()

    return Case(
        parts,
        segment,
        lambda batch, length: [torch.randn(batch, 3, 8 * batch, 4 * length)],
        (BATCH | {2: 4 * Dim("height", min=2, max=256), 3: 4 * Dim("width", min=2, max=256)},),
    )


def five_steps(batch, _):
    """An export fixes a recurrent layer's number of steps."""
    return [torch.randn(batch, 5, 8)]


@architecture
def lstm():
    model = nn.LSTM(8, 16, num_layers=2, batch_first=True, bidirectional=True)
    return Case(model, first_output, five_steps, (BATCH,))


@architecture
def gru():
    return Case(nn.GRU(8, 16, batch_first=True), nn.GRU.__call__, five_steps, (BATCH,))


@architecture
def transformer_encoder():
    return Case(
        nn.TransformerEncoder(nn.TransformerEncoderLayer(32, 4, 64, batch_first=True), 2),
        lambda model, x, is_padding: model(x, src_key_padding_mask=is_padding),
        lambda batch, length: [torch.randn(batch, length, 32), padded(batch, length)[1] == 0],
        (BOTH, BOTH),
    )


@architecture
def control_flow():
    """Regions, a size that depends on data, each kind of constant, and a written buffer."""
    model = nn.Linear(4, 4)
    model.register_buffer("calls", torch.tensor(0))
    model.register_buffer("scale", torch.arange(8.0)[2:6], persistent=False)
    model.turn = torch.arange(16.0).view(4, 4).t() / 16

    def call(model, x):
        model.calls.add_(1)
        with torch.no_grad():
            scaled = x * model.scale
        with torch.autocast(x.device.type, torch.bfloat16):
            rounded = model(scaled)
        chosen = torch.cond(x.sum() > 0, torch.sin, torch.cos, (rounded.float() @ model.turn,))
        shift = torch.tensor([1.0, 2, 3, 4], device=x.device)
        return chosen.clamp(max=float("inf")) + shift, x[x > 0]

    return Case(model, call, lambda batch, _: [torch.randn(batch, 4)], (BATCH,), tolerance=2**-7)
