"""Exports a causal language model for finetune.c, in training mode and with its loss."""

import argparse

import torch
import transformers


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", help="the .pt2 file to write")
    parser.add_argument(
        "--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a name or a folder"
    )
    args = parser.parse_args()

    model = transformers.AutoModelForCausalLM.from_pretrained(args.model, dtype=torch.float32)
    # This class takes tokenizer.json as it is. AutoTokenizer drops SmolLM2's rule for digits.
    tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(args.model)

    # With no module around the model, the saved weights have the names that it expects.
    ids = torch.zeros(2, 8, dtype=torch.int64)
    example = {"input_ids": ids, "labels": ids.clone(), "use_cache": False}
    length = torch.export.Dim("length", max=model.config.max_position_embeddings)
    sizes = {0: torch.export.Dim.DYNAMIC, 1: length}
    varying = {"input_ids": sizes, "labels": sizes, "use_cache": None}
    program = torch.export.export(model.train(), (), example, dynamic_shapes=varying)
    files = {"tokenizer.json": tokenizer.backend_tokenizer.to_str()}
    torch.export.save(program, args.output, extra_files=files)


if __name__ == "__main__":
    main()
