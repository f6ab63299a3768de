"""The example computes what transformers does on the CPU. `-rP` shows the differences."""

import shutil

import pytest

import made_up
from made_up import tokenizers, torch, transformers

PROMPT = "Alan Turing theorized that computers would one day become"
PRETRAINED = ["openai-community/gpt2", "distilbert/distilgpt2"]


def reference_logits(folder, run, dtype):
    """Of each step, with the tokens before it that the example chose, and without a cache."""
    model = transformers.GPT2LMHeadModel.from_pretrained(folder, dtype=dtype)
    ids = torch.cat([run["prompt"], run["tokens"][:-1]])
    with torch.no_grad():
        return model(ids[None], logits_to_keep=len(run["tokens"])).logits[0].double()


def check_f32(folder, run, count):
    expected = reference_logits(folder, run, torch.float32)
    difference = (run["logits"] - expected).abs().max()
    print(f"largest difference {difference:.2g}, among logits up to {expected.abs().max():.0f}")
    assert difference < 1e-3
    # If each token is PyTorch's choice after those before it, the whole text is PyTorch's.
    assert run["tokens"].tolist() == expected.argmax(1).tolist()
    assert len(run["tokens"]) == count


def check_bf16(folder, run):
    """Two ways of rounding do not agree, but they should be about as far from the truth."""
    exact = reference_logits(folder, run, torch.float32)
    ours = (run["logits"] - exact).square().mean().sqrt()
    theirs = (reference_logits(folder, run, torch.bfloat16) - exact).square().mean().sqrt()
    print(f"root mean square error {ours:.3g}, and PyTorch's in bfloat16 {theirs:.3g}")
    assert ours < 2 * theirs
    assert torch.equal(run["logits"], run["logits"].bfloat16().float()), "it is not in bfloat16"


@pytest.mark.slow
@pytest.mark.parametrize("name", PRETRAINED)
def test_real_weights_in_f32(gpt2, fetch, name):
    folder = fetch(name)
    run = gpt2(folder, PROMPT)
    check_f32(folder, run, 64)
    tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    assert run["prompt"].tolist() == tokenizer.encode(PROMPT).ids
    assert run["text"] == PROMPT + tokenizer.decode(run["tokens"].tolist()) + "\n"


@pytest.mark.slow
def test_real_weights_where_f32_is_not_enough(gpt2, fetch):
    """At a few steps of some texts, GPT-2 magnifies rounding into a shift of all logits alike, and
    PyTorch's own are over 1e-3 from float64's. PROMPT has no such step, and this prompt has."""
    folder = fetch(PRETRAINED[0])
    run = gpt2(folder, "Hello, my name is")
    ours, theirs = run["logits"].double(), reference_logits(folder, run, torch.float32)
    exact = reference_logits(folder, run, torch.float64)
    our_errors, their_errors = ((each - exact).abs().amax(1) for each in (ours, theirs))
    unshifted = (ours.log_softmax(1) - theirs.log_softmax(1)).abs().max()
    print(
        f"largest difference {(ours - theirs).abs().max():.2g}, {unshifted:.2g} after log_softmax"
    )
    for who, errors in (("our", our_errors), ("PyTorch's", their_errors)):
        print(f"{who} error: {errors.max():.2g} at the worst step, median {errors.median():.2g}")
    assert run["tokens"].tolist() == theirs.argmax(1).tolist()
    assert unshifted < 1e-3
    assert our_errors.median() < 2 * their_errors.median()


@pytest.mark.slow
@pytest.mark.parametrize("name", PRETRAINED)
def test_real_weights_in_bf16(gpt2, fetch, name):
    check_bf16(fetch(name), gpt2(fetch(name), PROMPT, "--dtype=bf16", "--tokens=16"))


@pytest.fixture(scope="module")
def full_size(tmp_path_factory):
    folder = made_up.write_model(tmp_path_factory.mktemp("full_size"))
    yield folder
    shutil.rmtree(folder)  # pytest would keep its 500 MB


@pytest.mark.slow
def test_random_weights_in_f32(gpt2, each_device, full_size):
    run = gpt2(full_size, PROMPT, device=each_device)
    check_f32(full_size, run, 64)
    print(len(run["tokens"].unique()), "different tokens")
    assert len(run["tokens"].unique()) > 32


@pytest.mark.slow
def test_random_weights_in_bf16(gpt2, each_device, full_size):
    check_bf16(
        full_size, gpt2(full_size, PROMPT, "--dtype=bf16", "--tokens=16", device=each_device)
    )


@pytest.mark.slow
@pytest.mark.parametrize("each_device", ["cuda"], indirect=True)
def test_random_weights_in_a_graph(gpt2, each_device, full_size):
    options = (full_size, PROMPT, "--graph")
    check_f32(full_size, gpt2(*options, device=each_device), 64)
    check_bf16(full_size, gpt2(*options, "--dtype=bf16", "--tokens=16", device=each_device))


@pytest.mark.parametrize("length", [1, 2, 1000, 1024])
def test_generation_goes_on_to_the_end_of_the_context(gpt2, each_device, tmp_path, length):
    shape = {"n_embd": 128, "n_head": 2, "n_layer": 2, "layer_norm_epsilon": 0.01}
    folder = made_up.write_model(tmp_path, vocab_size=300, **shape)
    prompt = "".join(chr(ord("a") + i * i // 7 % 26) for i in range(length))
    run = gpt2(folder, prompt, "--tokens=40", device=each_device)
    assert len(run["prompt"]) == length
    check_f32(folder, run, min(40, 1025 - length))
    assert ("context of 1024 tokens is full" in run["report"]) == (length >= 1000)


@pytest.mark.parametrize(("temperature", "top_k"), [(0.5, 300), (2, 300), (3, 4)])
def test_draws_follow_the_softmax(gpt2, each_device, tmp_path, temperature, top_k):
    shape = {"n_embd": 16, "n_head": 1, "n_layer": 1, "n_positions": 2000}
    folder = made_up.write_model(tmp_path, vocab_size=300, **shape)
    (folder / "config.json").write_text(  # no token ends the text
        (folder / "config.json").read_text().replace('"eos_token_id": 299', '"eos_token_id": 300')
    )
    options = [f"--temperature={temperature}", f"--top-k={top_k}", "--tokens=2000"]
    run = gpt2(folder, "a", *options, device=each_device)
    best = run["logits"].double().topk(top_k)
    is_drawn = best.indices == run["tokens"][:, None]
    assert is_drawn.sum() == 2000
    chances = (best.values / temperature).softmax(1)
    for ranks in (slice(0, 1), slice(1, 3), slice(3, 30)):
        chance = chances[:, ranks].sum(1)
        deviation = (chance * (1 - chance)).sum().sqrt()
        assert abs(is_drawn[:, ranks].sum() - chance.sum()) < 4 * deviation
