"""The example's tokenizer cuts text as the reference does."""

import random
import shutil
import struct
import subprocess
import unicodedata
from pathlib import Path

import pytest

tokenizers = pytest.importorskip("tokenizers")
hub = pytest.importorskip("huggingface_hub")
pytestmark = pytest.mark.slow

END = "<|endoftext|>"
TEXTS = [
    *("", "Hello world", " Hello  world   ", "a\n\nb\n\n\n c\r\n\td \n", " ", "   ", "\n"),
    *("I'm, you're, he's, we've, they'll, she'd, don't", "I'M 'S ''s 'sir \u2019s rock'n'roll'"),
    *("1907 3.14159 1,000,000 ²³ Ⅻ ٤٥٦", "a\0b\x01\x1c\x1f\x7f", "x+=f(y)[0]; // ?!..."),
    *(
        "naïve café e\u0301",
        "Привет, мир",
        "你好\uff0c世界。",
        "नमस्ते दुनिया",
        "👩‍👩‍👧 🇳🇴 \U0010ffff",
    ),
    *("a\x85\x85b\xa0\xa0c\u180e\u180ed\u2028\u2029e\u3000\u3000f\u200b\ufeff", "\x0b\x0c a"),
    *(END, f"a{END}b", f"a  {END}  b", END * 2, END[:-1], f"<{END}>", END.upper()),
    *("a" * 1001, " " * 1001 + "a", "=" * 333, "ab" * 500, "0" * 99),
    (Path(__file__).parents[2] / "README.md").read_text(encoding="utf-8"),
]


@pytest.fixture(scope="module")
def folder(fetch):
    return fetch("openai-community/gpt2")


@pytest.fixture(scope="module")
def reference(folder):
    return tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))


def tokenize(programs, folder, texts):
    """For each text: its ids, and how they print."""
    given = b"".join(struct.pack("=I", len(text)) + text for text in texts)
    command = [programs / "test_gpt2_tokens", folder, "50257"]
    output = subprocess.run(command, input=given, stdout=subprocess.PIPE, check=True).stdout
    records = [record.decode().partition(":") for record in output.split(b"\xff")[:-1]]
    return [([int(each) for each in ids.split()], printed) for ids, _, printed in records]


def check(programs, folder, reference, texts):
    found = tokenize(programs, folder, [text.encode() for text in texts])
    for text, ours in zip(texts, found, strict=True):
        assert ours == (reference.encode(text).ids, text), ascii(text)


@pytest.mark.parametrize("form", ["as published", "saved again", "vocab.json and merges.txt"])
def test_each_form_of_the_files(programs, folder, reference, tmp_path, form):
    if form == "as published":
        shutil.copy(folder / "tokenizer.json", tmp_path)
    elif form == "saved again":  # which writes each merge as a list
        reference.save(str(tmp_path / "tokenizer.json"))
    else:
        shutil.copy(folder / "vocab.json", tmp_path)
        shutil.copy(folder / "merges.txt", tmp_path)
    check(programs, tmp_path, reference, TEXTS)


def test_random_mixtures(programs, folder, reference):
    pieces = [*" \n\t\xa0\u180e'''stdma1.é世😀", "  ", "re", "ll", "the", "ing", END, "<|"]
    chance = random.Random(0)
    texts = ["".join(chance.choices(pieces, k=chance.randrange(20))) for _ in range(5000)]
    check(programs, folder, reference, texts)


def test_smollm2_cuts_at_digits_and_lacks_some_bytes(programs):
    path = hub.hf_hub_download("HuggingFaceTB/SmolLM2-135M-Instruct", "tokenizer.json")
    reference = tokenizers.Tokenizer.from_file(path)
    pieces = [*" \n\xa0'sa12²Ⅻ٤.é世\x04\U00040000", "  ", "the", "<|im_end|>", "<reponame>", "<|"]
    chance = random.Random(0)
    texts = TEXTS + ["".join(chance.choices(pieces, k=chance.randrange(20))) for _ in range(5000)]
    found = tokenize(programs, path, [text.encode() for text in texts])
    for text, ours in zip(texts, found, strict=True):
        ids = reference.encode(text).ids
        assert ours == (ids, reference.decode(ids, skip_special_tokens=False)), ascii(text)


def test_every_character_of_unicode_3_2(programs, folder, reference):
    """PCRE2 and the reference may know different releases of Unicode, and both know this one."""
    known = unicodedata.ucd_3_2_0.category
    letters = [chr(code) for code in range(0x10000) if known(chr(code)) not in ("Cn", "Cs", "Co")]
    check(programs, folder, reference, [f"{c}'s\n\n{c}" for c in letters])


def test_bytes_that_are_not_utf8_keep_their_tokens(programs, folder, reference):
    chance = random.Random(0)
    edges = b"a \x80\x8f\x90\x9f\xa0\xbf\xc0\xc1\xc2\xdf\xe0\xe1\xed\xef\xf0\xf1\xf4\xf5\xff"
    texts = [bytes(chance.choices(edges, k=chance.randrange(8))) for _ in range(5000)]
    for text, (ids, printed) in zip(texts, tokenize(programs, folder, texts), strict=True):
        assert printed == text.decode(errors="replace") == reference.decode(ids), text
        assert sum(len(reference.id_to_token(each)) for each in ids) == len(text)
