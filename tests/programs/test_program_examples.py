"""examples/classify, chat and finetune, with tiny random models. Only a tokenizer is fetched."""

import json
import shutil
import struct

import pytest
import torch
import transformers

from example_programs import (
    SMOLLM2,
    Example,
    assert_classified,
    compare_training,
    decode_jpeg,
    encode_jpeg,
    export,
    greedy_replies,
    top_five,
)

RESIZED_SIDE, SIDE, CONTEXT = 36, 32, 256
MESSAGES = ["Hello there!", " Add  12 and 3½. ", "naïve 你好 😀", "a<|im_end|>b", "Why?", "Go on."]
TEXT = "".join(f"{n} squared is  {n * n}, naïvely.\n" for n in range(20))

# What shows a stored image upright, for each value of Exif's orientation.
TURNS = {
    1: lambda image: image,
    2: torch.fliplr,
    3: lambda image: image.rot90(2),
    4: torch.flipud,
    5: lambda image: image.fliplr().rot90(1),
    6: lambda image: image.rot90(-1),
    7: lambda image: image.fliplr().rot90(-1),
    8: lambda image: image.rot90(1),
}


def picture(height, width):
    """Patches of colour, which outlast shrinking as noise would not."""
    patches = torch.rand(1, 3, 5, 5, generator=torch.Generator().manual_seed(0)) * 255
    return torch.nn.functional.interpolate(patches, (height, width))[0].permute(1, 2, 0).byte()


@pytest.fixture(scope="module")
def resnet():
    torch.manual_seed(0)
    labels = {i: f"class {i}, née {i * i}" for i in range(12)}
    config = transformers.ResNetConfig(
        embedding_size=8, hidden_sizes=[32], depths=[1], id2label=labels
    )
    return transformers.ResNetForImageClassification(config).eval()


@pytest.fixture(scope="module")
def classify(build, resnet, tmp_path_factory):
    folder = tmp_path_factory.mktemp("resnet")
    resnet.save_pretrained(folder)
    steps = {"size": SIDE, "crop_pct": 0.875, "resample": 3}
    steps |= {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}
    (folder / "preprocessor_config.json").write_text(json.dumps(steps))
    return Example(build, "classify", folder, folder)


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    """Large weights make its choices depend on the whole context. It favours the end of a reply,
    and tokens of one byte, many of which are not UTF-8."""
    folder = tmp_path_factory.mktemp("llama")
    tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(SMOLLM2)
    tokenizer.save_pretrained(folder)
    shape = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2}
    shape |= {"num_attention_heads": 4, "num_key_value_heads": 2, "vocab_size": len(tokenizer)}
    torch.manual_seed(0)
    config = transformers.LlamaConfig(
        **shape, max_position_embeddings=CONTEXT, initializer_range=0.25, pad_token_id=2
    )
    model = transformers.LlamaForCausalLM(config)
    model.lm_head.weight.data[17:250] *= 1.4
    model.lm_head.weight.data[tokenizer.eos_token_id] *= 4
    model.save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def chat(build, llama):
    return Example(build, "chat", llama, llama, "--context", CONTEXT)


@pytest.fixture(scope="module")
def finetune(build, llama):
    return Example(build, "finetune", llama, llama)


@pytest.mark.parametrize(
    ("height", "width", "options"),
    [
        (300, 400, []),
        (131, 77, []),
        (36, 36, []),
        (1, 1, []),
        (1, 7, []),
        (7, 1, []),
        (2, 15, []),
        (45, 61, ["-grayscale"]),
        (45, 61, ["-progressive"]),
        (45, 61, ["-sample", "1x1"]),
    ],
)
def test_classify_agrees_with_pytorch(classify, resnet, tmp_path, height, width, options):
    jpeg = encode_jpeg(picture(height, width), *options)
    (tmp_path / "a.jpg").write_bytes(jpeg)
    expected = top_five(resnet, decode_jpeg(jpeg), RESIZED_SIDE, SIDE)
    assert_classified(classify.output(tmp_path / "a.jpg"), expected)


def test_classify_enlarges_only_the_centre_of_a_strip(classify, resnet, tmp_path):
    jpeg = encode_jpeg(picture(4, 60000))
    (tmp_path / "a.jpg").write_bytes(jpeg)
    expected = top_five(resnet, decode_jpeg(jpeg)[:, 29900:30100], RESIZED_SIDE, SIDE)
    assert_classified(classify.output(tmp_path / "a.jpg"), expected)


@pytest.mark.parametrize(("mark", "order"), [(b"II", "<"), (b"MM", ">")])
def test_classify_turns_a_photograph_upright(classify, resnet, tmp_path, mark, order):
    jpeg, outputs = encode_jpeg(picture(45, 61)), set()
    for way, turn in TURNS.items():
        exif = b"Exif\0\0" + mark + struct.pack(f"{order}HIHHHIHHI", 42, 8, 1, 274, 3, 1, way, 0, 0)
        segment = b"\xff\xe1" + struct.pack(">H", len(exif) + 2) + exif
        (tmp_path / "a.jpg").write_bytes(jpeg[:2] + segment + jpeg[2:])
        outputs.add(output := classify.output(tmp_path / "a.jpg"))
        assert_classified(output, top_five(resnet, turn(decode_jpeg(jpeg)), RESIZED_SIDE, SIDE))
    assert len(outputs) == len(TURNS)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda jpeg: b"", "not a whole colour or grey JPEG"),
        (lambda jpeg: b"\x89PNG\r\n\x1a\n", "Not a JPEG file"),
        (lambda jpeg: jpeg[:-100], "Premature end"),
        (lambda jpeg: jpeg.replace(struct.pack(">HH", 45, 61), b"\xf0" * 4), "250 megapixels"),
    ],
)
def test_classify_names_the_fault_of_a_file(classify, tmp_path, damage, message):
    (tmp_path / "a.jpg").write_bytes(damage(encode_jpeg(picture(45, 61))))
    assert message in classify.failure(tmp_path / "a.jpg")


def test_chat_replies_as_transformers_does(chat, device):
    expected, ended = greedy_replies(chat.model, MESSAGES, 12)
    assert set(ended) == {False, True}
    assert "\ufffd" in expected
    plain, windows = "\n".join(MESSAGES), "\ufeff" + "\r\n\r\n".join(MESSAGES) + "\r\n"
    for given in (plain, windows):
        assert chat.output("--device", device, "--tokens", 12, given=given.encode()) == expected


def test_chat_says_when_the_context_is_full(chat):
    full = f"the context of {CONTEXT} tokens is full"
    assert full in chat.failure(given=b"1" * CONTEXT)
    assert full in chat.failure(given=b"Hello\n" * CONTEXT)


def test_chat_uses_the_last_place_of_the_context(chat):
    tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(chat.model)
    empty = tokenizer.apply_chat_template(
        [{"role": "user", "content": ""}], add_generation_prompt=True
    )
    message = "1" * (CONTEXT - len(empty["input_ids"]))
    expected, _ = greedy_replies(chat.model, [message], 1)
    assert chat.output("--tokens", 1, given=message.encode()) == expected
    assert "is full" in chat.failure("--tokens", 1, given=message.encode() + b"1")

    # A reply reaches that place too, if it does not end first.
    shorter = (digit * (len(message) - 1) for digit in "0123456789")
    replies = ((each, *greedy_replies(chat.model, [each], 2)) for each in shorter)
    message, expected, _ = next(each for each in replies if each[2] == [False])
    assert chat.output("--tokens", 2, given=message.encode()) == expected
    assert "is full" in chat.failure("--tokens", 3, given=message.encode())


def test_chat_refuses_other_encodings(chat):
    assert "not UTF-8" in chat.failure(given="Hello\n".encode("utf-16"))


def test_a_template_that_c_cannot_follow_is_refused(llama, tmp_path):
    shutil.copytree(llama, tmp_path, dirs_exist_ok=True)
    numbered = "{% for each in messages %}{{ loop.index }}{{ each.content }}{% endfor %}"
    (tmp_path / "chat_template.jinja").write_text(numbered)
    with pytest.raises(SystemExit, match="the chat template does more"):
        export("chat", tmp_path / "a.pt2", "--model", tmp_path, "--context", CONTEXT)


def test_finetune_trains_as_pytorch_does(finetune, device, tmp_path):
    compare_training(finetune, device, tmp_path, TEXT, steps=4, batch=3, context=10, lr=0.01)


def test_finetune_refuses_before_it_trains(finetune, tmp_path):
    text, output = tmp_path / "text.txt", tmp_path / "tuned.safetensors"
    text.write_text(TEXT, encoding="utf-8")
    for arguments, message in [
        ((text,), "File exists"),
        ((tmp_path / "absent" / "tuned.safetensors",), "No such file"),
        ((output, "--context", 9999), "fewer than --context"),
        ((output, "--context", CONTEXT + 1), f"{CONTEXT}"),
    ]:
        status, printed, errors = finetune.run(text, *arguments)
        assert (status, printed) == (1, "")
        assert message in errors
    assert list(tmp_path.iterdir()) == [text]
    assert text.read_text(encoding="utf-8") == TEXT


def test_each_refuses_the_model_of_another(classify, chat, finetune, tmp_path):
    image = tmp_path / "a.jpg"
    image.write_bytes(encode_jpeg(picture(8, 8)))
    assert "labels.txt" in classify.failure(image, path=chat.path)
    assert "examples/chat/export.py" in chat.failure(path=finetune.path)
    assert "examples/finetune/export.py" in finetune.failure(image, tmp_path / "b", path=chat.path)
