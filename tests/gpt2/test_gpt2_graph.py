"""--graph decodes as eager mode does."""

import subprocess

import pytest

import made_up
from made_up import torch

on_the_gpu = pytest.mark.parametrize("each_device", ["cuda"], indirect=True)


@pytest.mark.parametrize("length", [1, 7, 31])
def test_the_step_with_fixed_shapes_gives_the_usual_logits_on_the_cpu(programs, tiny, length):
    command = [programs / "test_gpt2_fixed_shapes", tiny, str(length)]
    differences = [float(line) for line in subprocess.check_output(command).split()]
    assert len(differences) == 32 - length
    assert all(difference < 1e-4 for difference in differences), differences


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    shape = {"vocab_size": 300, "n_positions": 64, "n_embd": 128, "n_head": 2, "n_layer": 2}
    folder = made_up.write_model(tmp_path_factory.mktemp("small"), **shape)
    config = folder / "config.json"  # no token ends the text
    config.write_text(config.read_text().replace('"eos_token_id": 299', '"eos_token_id": 300'))
    return folder


@on_the_gpu
@pytest.mark.parametrize(
    ("options", "count"),
    [
        ("--tokens=1", 1),
        ("--tokens=2", 2),
        ("--tokens=100", 62),
        ("--tokens=40 --seed=1 --temperature=3", 40),
        ("--tokens=40 --seed=2 --temperature=3 --top-k=20", 40),
    ],
)
def test_a_graph_gives_the_same_tokens(gpt2, each_device, small, options, count):
    eager = gpt2(small, "abc", *options.split(), device=each_device)
    replayed = gpt2(small, "abc", *options.split(), "--graph", device=each_device)
    assert len(replayed["tokens"]) == count
    assert replayed["tokens"].tolist() == eager["tokens"].tolist()
    assert replayed["text"] == eager["text"]
    torch.testing.assert_close(replayed["logits"], eager["logits"], rtol=0, atol=1e-4)


@on_the_gpu
def test_the_model_is_dispatched_for_the_prompt_and_the_capture_alone(
    gpt2, each_device, small, monkeypatch
):
    def dispatches(*options):
        return gpt2(small, "abc", *options, device=each_device)["report"].count("aten::gelu ")

    monkeypatch.setenv("DISPATCH_TRACE", "1")
    few, many = dispatches("--graph", "--tokens=2"), dispatches("--graph", "--tokens=20")
    assert 0 < few == many < dispatches("--tokens=20")
