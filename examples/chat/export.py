"""Exports a Llama chat model for chat.c, with its KV cache, tokenizer and chat template."""

import argparse
import json
from typing import Any

import torch
import transformers
from torch import Tensor


def attend(
    layer: Any, query: Tensor, key: Tensor, value: Tensor, _mask: None, start: int, **options: Any
) -> tuple[Tensor, None]:
    """Writes the new keys and values to the layer's cache, and attends to its filled part alone."""
    count = query.shape[2]
    layer.keys.narrow(2, start, count).copy_(key)
    layer.values.narrow(2, start, count).copy_(value)
    keys, values = (cache.narrow(2, 0, start + count) for cache in (layer.keys, layer.values))
    causal = torch.arange(start + count) <= torch.arange(start, start + count)[:, None]
    result = torch.nn.functional.scaled_dot_product_attention(
        query, keys, values, causal, scale=options["scaling"], enable_gqa=True
    )
    return result.transpose(1, 2), None


class Step(torch.nn.Module):  # type: ignore[misc]
    """Reads `ids`, which follow the cache's first `start` tokens, and gives the next's logits."""

    def __init__(self, model: Any, context: int) -> None:
        super().__init__()
        self.model = model
        transformers.AttentionInterface.register("static_cache", attend)
        model.set_attn_implementation("static_cache")
        # The export rules out a part that is the whole cache, so that has a spare place.
        shape = (1, model.config.num_key_value_heads, context + 1, model.config.head_dim)
        for layer in model.model.layers:
            for name in ("keys", "values"):
                layer.self_attn.register_buffer(name, torch.zeros(shape), persistent=False)

    def forward(self, ids: Tensor, start: int) -> Tensor:
        positions = torch.arange(start, start + ids.shape[1])[None]
        options = {"start": start, "use_cache": False, "logits_to_keep": 1}
        return self.model(ids, position_ids=positions, **options).logits[0, 0]


def template_of(tokenizer: Any) -> dict[str, str]:
    """C has no Jinja, so it gets the text that the template puts around the messages."""

    def render(count: int) -> Any:
        turns = [{"role": ("user", "assistant")[i % 2], "content": " \0 "} for i in range(count)]
        text = tokenizer.apply_chat_template(turns, add_generation_prompt=True, tokenize=False)
        return text.split(" \0 ")

    parts = render(5)
    if len(parts) != 6 or parts[1:4] != parts[3:] or render(1) != parts[:2]:
        raise SystemExit("the chat template does more than put the same text around each turn")
    return dict(zip(("opening", "before_reply", "after_reply"), parts, strict=False))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", help="the .pt2 file to write")
    parser.add_argument(
        "--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a name or a folder"
    )
    parser.add_argument("--context", type=int, default=2048, help="the tokens that the cache holds")
    args = parser.parse_args()

    model = transformers.AutoModelForCausalLM.from_pretrained(args.model, dtype=torch.float32)
    if model.config.model_type != "llama":
        parser.error(f"{args.model} is of the type {model.config.model_type}, not llama")
    if not 16 <= args.context <= model.config.max_position_embeddings:
        parser.error(f"--context takes 16 to {model.config.max_position_embeddings}")
    # This class takes tokenizer.json as it is. AutoTokenizer drops SmolLM2's rule for digits.
    tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(args.model)
    chat = {"context": args.context, "end": tokenizer.eos_token_id, **template_of(tokenizer)}
    files = {"chat.json": json.dumps(chat), "tokenizer.json": tokenizer.backend_tokenizer.to_str()}

    example = (torch.zeros(1, 3, dtype=torch.int64), 5)
    varying = ({1: torch.export.Dim.DYNAMIC}, torch.export.Dim.DYNAMIC)
    program = torch.export.export(Step(model, args.context).eval(), example, dynamic_shapes=varying)
    torch.export.save(program, args.output, extra_files=files)


if __name__ == "__main__":
    main()
