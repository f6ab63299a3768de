"""A damaged file gives diagnostics or else C that compiles, and never a traceback."""

import random
import re

import pytest

from generator import CHECKOUT, OPS_YAML, assert_compiles, run, save

PIECE = re.compile(r"\w+|\s+|.")
STRAYS = [*"()[]{}<>*&!|?:,.-+/=#'\"\\%@`\t\n\0é", "  ", "- ", ": ", "<<: ", "->", "1e999", "None"]


def mutate(text, generator):
    """Half of the time it swaps a word for another, which gets past the parsers more often."""
    pieces, lines = PIECE.findall(text), text.splitlines(keepends=True)
    words = [index for index, piece in enumerate(pieces) if piece[0].isalnum()]
    kind = generator.random()
    if kind < 0.5:
        index = generator.randrange(len(words))
        near = generator.choice(words[max(0, index - 40) : index + 40])
        pieces[words[index]] = pieces[near]
    elif kind < 0.75:
        index = generator.randrange(len(pieces))
        pieces[index : index + generator.randrange(3)] = generator.choice(["", *STRAYS])
    else:
        index = generator.randrange(len(lines))
        lines[index : index + generator.randrange(2)] = generator.choices(lines, k=kind < 0.9)
        return "".join(lines)
    return "".join(pieces)


def is_accepted(text, folder, *flags):
    outcome = run(save(text.encode()), "--output", folder, *flags)
    if outcome.status != 0:
        assert outcome.status == 1
        assert re.match(r"ops\.yaml:\d+:\d+: error: \S", outcome.errors), outcome.errors
        assert re.search(r"\n\d+ errors?(; there may be more)?\n\Z", outcome.errors)
    return outcome.status == 0


@pytest.mark.parametrize("seed", [0, pytest.param(1, marks=pytest.mark.slow)])
def test_the_built_in_file(seed):
    generator, original = random.Random(seed), OPS_YAML.read_text("utf-8")
    accepted = [is_accepted(mutate(original, generator), "out", "--builtin") for _ in range(16)]
    assert set(accepted) == {True, False}


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["arguments", "formulas", "names", "pointwise", "results", "writes"]
)
def test_what_is_accepted_compiles(name, tmp_path, builtin_headers):
    original = (CHECKOUT / "tests" / "extension" / f"{name}.yaml").read_text("utf-8")
    generator, compiled = random.Random(name), 0
    for attempt in range(200):
        folder = tmp_path / str(attempt)
        if compiled < 5 and is_accepted(mutate(original, generator), folder):
            assert_compiles(folder, builtin_headers)
            compiled += 1
    assert compiled == 5
