"""The example's options, and what it says about mistakes."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from made_up import read_tokenizer

safetensors_torch = pytest.importorskip("safetensors.torch")


@pytest.fixture
def attempt(programs):
    def run(*arguments, given=b"", output=subprocess.PIPE):
        command = [programs / "gpt2", "--device=cpu", *arguments]
        return subprocess.run(
            command, input=given, stdout=output, stderr=subprocess.PIPE, check=False
        )

    return run


@pytest.fixture
def folder(tiny, tmp_path):
    return shutil.copytree(tiny, tmp_path / "model")


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def assert_fails(result, status, words):
    assert (result.returncode, result.stdout) == (status, b""), result.stderr
    assert words in result.stderr.decode()


def test_help(attempt):
    result = attempt("--help")
    assert result.returncode == 0
    assert result.stdout.startswith(b"usage: gpt2")


def test_text_goes_to_standard_output_and_speed_to_standard_error(gpt2, tiny):
    run = gpt2(tiny, "abc", "--tokens=20")
    assert run["text"] == "abc" + read_tokenizer(tiny).decode(run["tokens"].tolist()) + "\n"
    assert run["report"].startswith("float32 on the CPU: the prompt's 3 tokens in ")
    assert run["report"].endswith(" tokens/s\n")


def test_a_prompt_may_be_any_bytes_from_standard_input(attempt, tiny):
    assert attempt(tiny, "-", given=b"abc").stdout == attempt(tiny, "abc").stdout
    assert attempt(tiny, "-", given=b"a\0\xffb").stdout.decode().startswith("a\0\ufffdb")


def test_the_end_of_text_stops_it_and_is_not_printed(gpt2, folder):
    tokens = gpt2(folder, "abc")["tokens"].tolist()
    edit_json(folder / "config.json", eos_token_id=tokens[0])
    run = gpt2(folder, "abc")
    assert (run["tokens"].tolist(), run["text"]) == (tokens[:1], "abc\n")
    assert "stopped early" not in run["report"]


def test_the_seed_decides_the_draws(gpt2, tiny, each_device):
    def tokens(*options):
        return gpt2(tiny, "abc", *options, device=each_device)["tokens"].tolist()

    assert tokens("--seed=1") == tokens("--seed=1", "--temperature=1") != tokens("--seed=2")
    assert tokens("--top-k=1") == tokens("--temperature=1e-30") == tokens()


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ([], 2, "a folder and one prompt"),
        (["two", "words"], 2, "in quotes"),
        ([""], 2, "the prompt is empty"),
        (["-"], 2, "the prompt is empty"),
        (["a" * 33], 1, "the prompt has 33 tokens, but the model's context holds 32"),
        (["a", "--device=tpu"], 2, "--device is 'tpu'"),
        (["a", "--dtype=f16"], 2, "--dtype is 'f16'"),
        (["a", "--tokens=0"], 2, "--tokens is '0'"),
        (["a", "--tokens=1e3"], 2, "--tokens is '1e3'"),
        (["a", "--seed="], 2, "--seed is ''"),
        (["a", "--top-k=99999999999999999999"], 2, "--top-k is"),
        (["a", "--temperature=nan"], 2, "--temperature is 'nan'"),
        (["a", "--temperature=-1"], 2, "--temperature is '-1'"),
        (["a", "--graph"], 2, "--graph needs a GPU, and --device is cpu"),
        (["a", "--beams=2"], 2, "usage: gpt2"),
    ],
)
def test_bad_arguments(attempt, tiny, arguments, status, words):
    assert_fails(attempt(tiny, *arguments), status, words)


def test_an_endless_prompt(attempt, tiny):
    assert_fails(attempt(tiny, "-", given=bytes(200_000)), 1, "more than 131072 bytes")


def test_output_that_cannot_be_written(attempt, tiny):
    with Path("/dev/full").open("wb") as full:
        result = attempt(tiny, "a", output=full)
    assert result.returncode == 1
    assert b"standard output: No space left" in result.stderr


def test_a_missing_folder(attempt, tmp_path):
    assert_fails(attempt(tmp_path / "gpt2", "a"), 1, "scripts/fetch-model")


@pytest.mark.parametrize(
    ("name", "if_missing", "if_cut"),
    [
        ("config.json", "config.json: No such file", "it is not JSON"),
        ("model.safetensors", "model.safetensors: cannot open it", "the file is truncated"),
        ("vocab.json", "neither tokenizer.json nor vocab.json", "it is not JSON"),
        ("merges.txt", "merges.txt: No such file", "merge 43 is not a pair of tokens"),
    ],
)
def test_a_file_that_is_cut_short_or_missing(attempt, folder, name, if_missing, if_cut):
    (folder / name).write_bytes((folder / name).read_bytes()[:-3])
    assert_fails(attempt(folder, "a"), 1, if_cut)
    (folder / name).unlink()
    assert_fails(attempt(folder, "a"), 1, if_missing)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"model_type": "llama"}, 'model_type is "llama", but only "gpt2" is supported'),
        ({"activation_function": "relu"}, 'activation_function is "relu"'),
        ({"scale_attn_weights": False}, "scale_attn_weights is false"),
        ({"scale_attn_by_inverse_layer_idx": True}, "scale_attn_by_inverse_layer_idx is true"),
        ({"tie_word_embeddings": False}, "tie_word_embeddings is false"),
        ({"layer_norm_epsilon": "small"}, "layer_norm_epsilon must be a number"),
        ({"n_head": 0}, "n_head must be an integer from 1"),
        ({"n_head": 5}, "n_embd is 24, which n_head's 5 does not divide"),
        ({"n_embd": 48}, "'wte.weight' has shape 300x24, but config.json makes it 300x48"),
        ({"n_layer": 3}, "there is no tensor 'h.2.ln_1.weight'"),
        ({"n_layer": 1}, "more layers than config.json's 1"),
        ({"vocab_size": 299}, "the id of '<|endoftext|>' is not from 0 to 298"),
    ],
)
def test_a_config_that_does_not_fit(attempt, folder, changes, words):
    edit_json(folder / "config.json", **changes)
    assert_fails(attempt(folder, "a"), 1, words)


@pytest.mark.parametrize(
    ("part", "changes", "words"),
    [
        (None, {"pre_tokenizer": {"type": "Metaspace"}}, "not GPT-2's kind"),
        (None, {"normalizer": {"type": "NFC"}}, "not GPT-2's kind"),
        ("pre_tokenizer", {"add_prefix_space": True}, "not GPT-2's kind"),
        (None, {"added_tokens": [{"id": 1}]}, "an added token has no content"),
        ("model", {"vocab": []}, "it has no vocabulary"),
        ("model", {"vocab": {"a": 0}}, "no token is the byte"),
        ("model", {"vocab": {"a": 0, "b": 0}}, "two tokens have the id 0"),
        ("model", {"merges": []}, "it has no merges"),
        ("model", {"merges": [["a"]]}, "merge 1 is not a pair"),
        ("model", {"merges": ["a b"]}, "merge 1 needs 'ab', which is not a token"),
    ],
)
def test_a_tokenizer_that_does_not_fit(attempt, folder, part, changes, words):
    tokenizer = json.loads(read_tokenizer(folder).to_str())
    (tokenizer[part] if part else tokenizer).update(changes)
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    assert_fails(attempt(folder, "a"), 1, words)


def test_a_model_in_shards_gives_the_same_logits(gpt2, tiny, folder):
    model = pytest.importorskip("transformers").GPT2Model.from_pretrained(tiny)
    (folder / "model.safetensors").unlink()
    model.save_pretrained(folder, max_shard_size="20KB")
    assert len(list(folder.glob("model-*.safetensors"))) > 2
    assert gpt2(folder, "abc")["logits"].equal(gpt2(tiny, "abc")["logits"])


def test_quantised_weights_are_refused(attempt, folder):
    weights = safetensors_torch.load((folder / "model.safetensors").read_bytes())
    weights["h.0.mlp.c_fc.weight"] = weights["h.0.mlp.c_fc.weight"].mul(100).char()
    safetensors_torch.save_file(weights, folder / "model.safetensors")
    assert_fails(attempt(folder, "a"), 1, "'h.0.mlp.c_fc.weight' is int8")


def test_weights_that_are_not_numbers(attempt, folder):
    weights = safetensors_torch.load((folder / "model.safetensors").read_bytes())
    weights["wte.weight"][200, 3] = float("nan")
    safetensors_torch.save_file(weights, folder / "model.safetensors")
    result = attempt(folder, "a")
    assert result.returncode == 1
    assert b"logits are not finite" in result.stderr
