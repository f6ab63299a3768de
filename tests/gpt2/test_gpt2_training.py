"""gpt2-train follows PyTorch's losses, resumes exactly, and saves what transformers loads."""

import fcntl
import functools
import math
import os
import re
import subprocess

import pytest

import made_up
from made_up import torch, transformers

TEXT = "".join(f"{n} times {n % 7} is {n * (n % 7)}, naïvely.\n" for n in range(300))
STEPS, BATCH, LR = 50, 2, 1e-3


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """Its windows take several tiles of attention, and its logits the fused loss."""
    shape = {"vocab_size": 401, "n_positions": 136, "n_embd": 64, "n_head": 2, "n_layer": 2}
    return made_up.write_model(tmp_path_factory.mktemp("small"), **shape)


@pytest.fixture
def train(programs, tmp_path):
    """Gives the losses, or with `fails` the message."""

    def run(folder, output, *options, text=None, device="cpu", fails=False):
        (tmp_path / "text.txt").write_bytes(TEXT.encode() if text is None else text)
        command = [programs / "gpt2-train", "--device", device, "--batch", BATCH, "--lr", LR]
        command += [*options, folder, tmp_path / "text.txt", tmp_path / output]
        result = subprocess.run([*map(str, command)], capture_output=True, text=True, check=False)
        assert (result.returncode != 0) == fails, result.stderr
        if fails:
            return result.stderr
        return torch.tensor([float(each) for each in re.findall(r"loss (\S+),", result.stdout)])

    return run


def windows(ids, step, length):
    """As corpus.c chooses them."""
    places = ((step * BATCH + i) * (math.sqrt(5) - 1) / 2 % 1 for i in range(BATCH))
    starts = (int(place * (len(ids) - length + 1)) for place in places)
    return torch.stack([ids[start : start + length] for start in starts])


def loss_of(model, ids):
    logits = model(ids[:, :-1]).logits
    return torch.nn.functional.cross_entropy(logits.flatten(0, 1), ids[:, 1:].flatten())


def pytorch_losses(folder, ids, device, in_bf16):
    model = transformers.GPT2LMHeadModel.from_pretrained(folder).to(device).eval()
    groups = [
        {"params": [p for p in model.parameters() if p.dim() == dims], "weight_decay": decay}
        for dims, decay in ((2, 0.01), (1, 0))
    ]
    optimizer, losses = torch.optim.AdamW(groups, lr=LR), []
    for step in range(STEPS):
        with torch.autocast(device, torch.bfloat16, enabled=in_bf16):
            loss = loss_of(model, windows(ids, step, model.config.n_positions + 1).to(device))
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.item())
    return torch.tensor(losses)


@pytest.fixture(scope="module")
def ids(small):
    return torch.tensor(made_up.read_tokenizer(small).encode(TEXT).ids)


def test_fifty_steps_follow_pytorch(train, small, ids, each_device):
    """Two ways of rounding to bfloat16 do not agree, but should be about as far from float32."""
    expected = pytorch_losses(small, ids, "cpu", in_bf16=False)
    assert expected[-1] < expected[0] / 2
    found = {
        dtype: train(small, dtype, "--steps", STEPS, "--dtype", dtype, device=each_device)
        for dtype in ("f32", "bf16")
    }
    errors = {dtype: (losses - expected).abs().max() for dtype, losses in found.items()}
    their_error = (pytorch_losses(small, ids, each_device, in_bf16=True) - expected).abs().max()
    print(f"f32 {errors['f32']:.2g}, bf16 {errors['bf16']:.2g}, PyTorch's bf16 {their_error:.2g}")
    assert errors["f32"] < 1e-4
    assert errors["f32"] < errors["bf16"] < 3 * their_error


@pytest.mark.filterwarnings("ignore:Deprecated in 0.9.0")  # transformers' own use of tokenizers
def test_transformers_and_gpt2_load_the_result(train, gpt2, small, ids, tmp_path):
    next_loss = train(small, "longer", "--steps", 6)[-1].item()
    train(small, "tuned", "--steps", 5)
    folder = tmp_path / "tuned"
    model, report = transformers.GPT2LMHeadModel.from_pretrained(folder, output_loading_info=True)
    assert not any(report.values())
    assert loss_of(model, windows(ids, 5, 137)).item() == pytest.approx(next_loss, abs=1e-5)
    assert transformers.AutoTokenizer.from_pretrained(folder).encode(TEXT) == ids.tolist()
    assert len(gpt2(folder, "12 times", "--tokens", 3)["tokens"]) == 3


def test_a_resumed_run_continues_exactly(train, small, each_device, tmp_path):
    train = functools.partial(train, device=each_device)
    options = "--dropout", 0.1, "--context", 40
    whole = train(small, "whole", "--steps", 6, *options)
    first = train(small, "parts", "--steps", 4, "--save-every", 2, *options)
    second = train(small, "parts", "--steps", 6, "--resume", *options)
    assert torch.equal(torch.cat([first, second]), whole)
    saved = [(tmp_path / name / "model.safetensors").read_bytes() for name in ("whole", "parts")]
    assert saved[0] == saved[1]


def test_a_text_from_windows_trains_alike(train, tiny):
    saved = TEXT.replace("\n", "\r\n").encode("utf-8-sig")
    assert torch.equal(train(tiny, "a", "--steps", 2, text=saved), train(tiny, "b", "--steps", 2))


def test_mistakes_are_named_and_nothing_is_overwritten(train, tiny, small, tmp_path):
    assert "give a new folder" in train(tiny, tiny, fails=True)
    (tmp_path / "linked").mkdir()
    (tmp_path / "linked" / "vocab.json").symlink_to(tiny / "vocab.json")
    assert "holds vocab.json already" in train(tiny, "linked", fails=True)
    (tmp_path / "busy").mkdir()
    held = os.open(tmp_path / "busy", os.O_RDONLY)
    fcntl.flock(held, fcntl.LOCK_EX)
    assert "another run" in train(tiny, "busy", fails=True)
    os.close(held)
    assert "save the file as UTF-8" in train(tiny, "a", text=TEXT.encode("utf-16"), fails=True)
    assert "it has 0 tokens" in train(tiny, "a", text=b"", fails=True)
    assert "context holds 32" in train(tiny, "a", "--context", 33, fails=True)
    assert "checkpoint.safetensors" in train(tiny, "busy", "--resume", fails=True)
    train(tiny, "a", "--steps", 1)
    assert "give --resume" in train(tiny, "a", fails=True)
    assert "wte.weight" in train(small, "a", "--resume", fails=True)
