"""The manual says what the generator does."""

import re
from pathlib import Path

import pytest

from dispatch_gen.model.functions import CONSTANTS, FUNCTIONS
from dispatch_gen.read.entries import KEYS, Entry
from generator import CHECKOUT, OPS_YAML, assert_compiles, generate, run, save

MANUAL = (CHECKOUT / "docs" / "ops-yaml.md").read_text("utf-8")


def reference_of(path, *flags):
    assert run(path, "--reference", "operators.md", *flags).status == 0
    return Path("operators.md").read_text("utf-8")


def test_the_list_of_operators_is_up_to_date():
    committed = (CHECKOUT / "docs" / "operators.md").read_text("utf-8")
    remedy = "run: codegen/dispatch-gen ops.yaml --builtin --reference docs/operators.md"
    assert committed == reference_of(OPS_YAML, "--builtin"), remedy


@pytest.mark.parametrize(
    ("fields", "facts"),
    [
        ("", "A composite, differentiated through the operators that it calls."),
        ("pointwise: x  * 2", "Each element is `x * 2`. Its node is `FBackward0`."),
        (
            "pointwise: x > 0, dtypes: integer",
            "Each element is `x > 0`. Dtypes: integer. Its results need no gradients.",
        ),
        ("dispatch: {CPU: a, CUDA: b}", "Kernels: CPU, CUDA. Backward through it is an error."),
        (
            "dispatch: {Autograd: b}, autocast: {CPU: none, CUDA: lower}",
            "Kernels: Autograd. Autocast: `lower` on CUDA.",
        ),
        ("dispatch: {CPU: a, Autograd: b}", "Kernels: CPU, Autograd."),
    ],
)
def test_a_reference_describes_each_public_operator(fields, facts):
    entries = f"""
        - {{func: f(Tensor x) -> Tensor, doc: Words., {fields}}}
        - {{func: hidden() -> (), internal: true}}
    """
    assert reference_of(save(entries)).endswith(
        "\n\n[`f`](#f)\n\n## `f`\n\nWords.\n\n```c\n// my::f(Tensor x) -> Tensor\n"
        f"dp_tensor *my_f(const dp_tensor *x);\n```\n\n{facts}\n"
    )


def test_the_manuals_examples_compile_and_have_the_prototypes_that_it_shows(
    tmp_path, builtin_headers
):
    files = generate("".join(re.findall(r"```yaml\n(.*?)```", MANUAL, re.DOTALL)))
    assert_compiles(tmp_path / "out", builtin_headers)
    declared = " ".join(files["private/my_ops_kernels.h"].split())
    shown = re.findall(r"^dp_status (?:outer|shift)_.*(?=;)", MANUAL, re.MULTILINE)
    assert shown
    assert [prototype for prototype in shown if prototype not in declared] == []


def test_the_manual_names_every_field_key_function_and_flag():
    fields = set(Entry.__annotations__) - {"given", "fingerprint", "is_sound"}
    flags = set(re.findall(r"--\w+", run("--help").output)) - {"--help"}
    names = {*fields, *KEYS, *flags, *(f"math.{name}" for name in (*FUNCTIONS, *CONSTANTS))}
    assert names - set(re.findall(r"`([-\w.]+)[` ]", MANUAL)) == set()
