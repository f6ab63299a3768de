"""Running examples/classify, chat and finetune, and what PyTorch makes of the same jobs."""

import math
import re
import runpy
import shutil
import subprocess
import sys
import warnings
from pathlib import Path
from unittest import mock

import pytest
import torch
import transformers
from safetensors.torch import load_file

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"


class Example:
    """An example's program, with a model that its own script has exported."""

    def __init__(self, build, name, model, folder, *options):
        self.program, self.model, self.path = build / "bin" / name, model, folder / f"{name}.pt2"
        if not self.program.exists():
            pytest.skip(f"this build has no {name} example; CMake has said what it lacks")
        export(name, self.path, "--model", model, *options)

    def run(self, *arguments, given=b"", path=None):
        command = [self.program, path or self.path, *map(str, arguments)]
        result = subprocess.run(command, input=given, capture_output=True, check=False)
        return result.returncode, result.stdout.decode(), result.stderr.decode()

    def output(self, *arguments, **options):
        status, output, errors = self.run(*arguments, **options)
        assert status == 0, errors
        return output

    def failure(self, *arguments, **options):
        status, _, errors = self.run(*arguments, **options)
        assert status == 1, errors
        return errors


def export(name, *arguments):
    """In this process, since importing PyTorch again takes longer than a tiny export."""
    script = str(EXAMPLES / name / "export.py")
    with mock.patch.object(sys, "argv", [script, *map(str, arguments)]), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        runpy.run_path(script, run_name="__main__")


def jpeg_tool(name, given, *options):
    if not shutil.which(name):
        pytest.skip(f"there is no {name} (Debian: libjpeg-turbo-progs)")
    return subprocess.run([name, *options], input=given, capture_output=True, check=True).stdout


def encode_jpeg(pixels, *options):
    header = f"P6 {pixels.shape[1]} {pixels.shape[0]} 255\n".encode()
    return jpeg_tool("cjpeg", header + pixels.numpy().tobytes(), *options)


def decode_jpeg(jpeg):
    _, sizes, _, data = jpeg_tool("djpeg", jpeg, "-rgb").split(b"\n", 3)
    width, height = map(int, sizes.split())
    return torch.frombuffer(bytearray(data), dtype=torch.uint8).view(height, width, 3)


def top_five(model, pixels, resized_side, side):
    """By the steps of ConvNextImageProcessor, which itself needs Pillow or torchvision."""
    size = [int(resized_side * each / min(pixels.shape[:2])) for each in pixels.shape[:2]]
    image = pixels.permute(2, 0, 1)[None].float()
    for step in ((len(pixels), size[1]), size):
        image = torch.nn.functional.interpolate(image, step, mode="bicubic", antialias=True)
        image = (image + 0.5).floor().clamp(0, 255)
    top, left = ((each - side) // 2 for each in size)
    image = image[..., top : top + side, left : left + side] / 255
    mean, std = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    chances, classes = model((image - mean) / std).logits[0].softmax(0).topk(5)
    return [model.config.id2label[each] for each in classes.tolist()], (100 * chances).tolist()


def assert_classified(output, expected):
    percents, labels = zip(*(line.split("%  ") for line in output.splitlines()), strict=True)
    assert list(labels) == expected[0]
    assert list(map(float, percents)) == pytest.approx(expected[1], abs=0.01)  # the last digit


def language_model(name):
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    return model, transformers.PreTrainedTokenizerFast.from_pretrained(name)


def greedy_replies(name, messages, most):
    """The output that chat should give, and for each reply whether it ended by itself."""
    model, tokenizer = language_model(name)
    turns, output, ended = [], "", []
    for message in messages:
        turns.append({"role": "user", "content": message})
        prompt = tokenizer.apply_chat_template(
            turns, add_generation_prompt=True, return_tensors="pt"
        )
        ids = model.generate(**prompt, max_new_tokens=most, do_sample=False)[0].tolist()
        ended.append(ids[-1] == tokenizer.eos_token_id)
        reply = tokenizer.decode(ids[prompt["input_ids"].shape[1] : len(ids) - ended[-1]])
        turns.append({"role": "assistant", "content": reply})
        output += reply + "\n"
    return output, ended


def compare_training(finetune, device, folder, text, *, steps, batch, context, lr):
    """Gives the largest error of a loss, and the relative error of the change in the weights."""
    (folder / "text.txt").write_text(text, encoding="utf-8")
    options = {"device": device, "steps": steps, "batch": batch, "context": context, "lr": lr}
    files = folder / "text.txt", folder / "tuned.safetensors"
    output = finetune.output(*files, *(f"--{name}={value}" for name, value in options.items()))

    model, tokenizer = language_model(finetune.model)
    before = torch.nn.utils.parameters_to_vector(model.parameters()).detach()
    optimizer = torch.optim.AdamW(model.train().parameters(), lr)
    windows = torch.tensor(tokenizer.encode(text)).unfold(0, context, 1)
    losses = []
    for step in range(steps):
        places = [(step * batch + i) * (math.sqrt(5) - 1) / 2 % 1 for i in range(batch)]
        ids = windows[[int(place * len(windows)) for place in places]]
        loss = model(ids, labels=ids).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.item())
    found = [float(each) for each in re.findall(r"loss (\S+),", output)]
    loss_error = max(abs(ours - theirs) for ours, theirs in zip(found, losses, strict=True))

    expected = torch.nn.utils.parameters_to_vector(model.parameters()).detach()
    model.load_state_dict(load_file(files[1]))
    tuned = torch.nn.utils.parameters_to_vector(model.parameters()).detach()
    weight_error = ((tuned - expected).norm() / (expected - before).norm()).item()
    assert loss_error < 1e-4
    assert weight_error < 1e-2
    return loss_error, weight_error
