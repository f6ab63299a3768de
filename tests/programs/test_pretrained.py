"""Real models agree with PyTorch. They run under --pretrained, and -rP shows their errors."""

from pathlib import Path

import pytest
import torch
import transformers
from torch.export import Dim

from example_programs import (
    EXAMPLES,
    SMOLLM2,
    Example,
    assert_classified,
    compare_training,
    decode_jpeg,
    greedy_replies,
    language_model,
    top_five,
)
from exporting import Function, assert_near, export, saved, to_torch

RESNET = "microsoft/resnet-50"
PHOTOGRAPH = Path("/usr/share/matplotlib/mpl-data/sample_data/grace_hopper.jpg")
SENTENCES = ["The cat sat on the mat.", "Paris is the capital of France, on the Seine.", "Hello!"]
TOLERANCE = 1e-4  # of the largest output


@pytest.fixture(autouse=True)
def _only_when_asked(pytestconfig):
    if not pytestconfig.getoption("pretrained"):
        pytest.skip("real weights are fetched only with --pretrained")
    torch.manual_seed(0)


def classifier(name):
    model = transformers.AutoModelForImageClassification.from_pretrained(name)
    inputs = [(torch.randn(batch, 3, 224, 224),) for batch in (2, 1)]
    return Function(lambda model, x: model(x).logits, model), inputs, ({0: Dim.DYNAMIC},)


def sentences(tokenizer):
    batches = (tokenizer(SENTENCES[:n], padding=True, return_tensors="pt") for n in (3, 1))
    varying = ({0: Dim.DYNAMIC, 1: Dim.DYNAMIC},) * 2
    return [(batch["input_ids"], batch["attention_mask"]) for batch in batches], varying


def encoder(name):
    model = transformers.AutoModel.from_pretrained(name)
    module = Function(lambda model, ids, mask: model(ids, mask).last_hidden_state, model)
    return module, *sentences(transformers.AutoTokenizer.from_pretrained(name))


def decoder(name):
    model, tokenizer = language_model(name)
    module = Function(lambda model, ids, mask: model(ids, mask, use_cache=False).logits, model)
    return module, *sentences(tokenizer)


def transcriber(name):
    def call(model, features, ids):
        return model(features, decoder_input_ids=ids, use_cache=False).logits

    model = transformers.WhisperForConditionalGeneration.from_pretrained(name)
    extract = transformers.WhisperFeatureExtractor.from_pretrained(name)
    chirp = torch.linspace(0, 150, 48000).square().sin().numpy()
    features = extract(chirp, sampling_rate=16000, return_tensors="pt").input_features
    ids = torch.tensor([[50258, 50259, 50359, 50363, 2425, 1002]])  # a start, and two words
    inputs = [(features, ids), (features.flip(2), ids[:, :4])]
    return Function(call, model), inputs, (None, {1: Dim.DYNAMIC})


MODELS = {
    RESNET: classifier,
    "google/vit-base-patch16-224": classifier,
    "sentence-transformers/all-MiniLM-L6-v2": encoder,
    "openai/whisper-tiny": transcriber,
    SMOLLM2: decoder,
}


@pytest.mark.parametrize("name", MODELS)
def test_it_agrees_with_pytorch(lib, device, name):
    """At the size of the export, and at another."""
    module, batches, varying = MODELS[name](name)
    program = lib.load_program(saved(export(module.eval(), *batches[0], varying=varying)), device)
    for inputs in batches:
        with torch.no_grad():
            expected = module(*inputs)
        (found,) = program(*(lib.from_dlpack(each.to(device)) for each in inputs))
        error = (to_torch(found) - expected).abs().max()
        print(f"{name}: an error of {error:.1e}, in outputs of up to {expected.abs().max():.1f}")
        assert_near(name, found, expected, TOLERANCE)


def test_classify_knows_a_uniform(build, tmp_path):
    if not PHOTOGRAPH.exists():
        pytest.skip(f"there is no {PHOTOGRAPH} (Debian: python-matplotlib-data)")
    output = Example(build, "classify", RESNET, tmp_path).output(PHOTOGRAPH)
    print(output)
    model = transformers.AutoModelForImageClassification.from_pretrained(RESNET)
    assert_classified(output, top_five(model, decode_jpeg(PHOTOGRAPH.read_bytes()), 256, 224))
    assert output.splitlines()[0].endswith("military uniform")


def test_chat_replies_as_transformers_does(build, device, tmp_path):
    messages = ["What is the capital of France?", "And of Japan?", "What is  12 + 30?"]
    messages += ["Translate 'thank you' into Chinese, and add an emoji.", "Explain gravity."]
    chat = Example(build, "chat", SMOLLM2, tmp_path)
    given = "\n".join(messages).encode()
    status, output, report = chat.run("--device", device, "--tokens", 64, given=given)
    print(output, report, sep="")
    assert (status, output) == (0, greedy_replies(SMOLLM2, messages, 64)[0])
    assert "Tokyo" in output


def test_finetune_trains_as_pytorch_does(build, device, tmp_path):
    finetune = Example(build, "finetune", SMOLLM2, tmp_path)
    text = (EXAMPLES.parent / "README.md").read_text(encoding="utf-8")
    errors = compare_training(
        finetune, device, tmp_path, text, steps=3, batch=2, context=32, lr=5e-5
    )
    print("errors of {:.1e} in a loss, and of {:.1e} of the weights' change".format(*errors))
