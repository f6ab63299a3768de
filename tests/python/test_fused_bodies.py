"""Random bodies agree with their unfused calls, in values and gradients.

DISPATCH_FUSED_BODIES is the number of bodies, and DISPATCH_FUSED_SEED chooses others.
"""

import functools
import os
import random

import pytest

torch = pytest.importorskip("torch")

from fused_bodies import random_entry, unfused  # noqa: E402
from fused_harness import LAYOUTS, Call, Case, Operands  # noqa: E402

COUNT = int(os.environ.get("DISPATCH_FUSED_BODIES", "6"))
SEED = int(os.environ.get("DISPATCH_FUSED_SEED", "0"))
ENTRIES = [random_entry(SEED, number) for number in range(COUNT)]
DTYPES = [torch.float64, torch.float32, torch.float64, torch.bfloat16]


@pytest.fixture(scope="module")
def bodies(build, load_fused):
    path = build / "tests" / f"bodies_{SEED}_{COUNT}.yaml"  # the same path finds the cached build
    draft = path.with_suffix(f".{os.getpid()}")
    draft.write_text("\n".join(["- namespace: bodies\n", *(entry.yaml() for entry in ENTRIES)]))
    load_fused(draft.replace(path))


def random_arguments(rng, dtype):
    outer = [rng.randint(1, 5) for _ in range(rng.randint(1, 3))]
    shape = (*outer, rng.choice([1, 2, 3, 7, 16, 33, 64, 100, 257, 1000, 2051]))
    o = Operands(shape, dtype, seed=rng.getrandbits(32))

    def part(chance, min_dims=0):
        """A shape that broadcasts to `shape`."""
        first = rng.randint(0, len(shape) - min_dims) if rng.random() < 2 * chance else 0
        return [1 if rng.random() < chance else size for size in shape[first:]]

    x, y, w = o.normal(part(0.1, min_dims=2)), o.normal(part(0.2)), o.normal(part(0.4))
    k = o.integers(-4, 5, rng.choice([torch.int8, torch.int32, torch.int64]), part(0.3))
    optional = o.normal(part(0.3)) if rng.random() < 0.5 else None
    return x, y, w, k, optional, rng.uniform(-2, 2), rng.randint(-3, 3), rng.choice([2, -0.3])


@pytest.mark.usefixtures("bodies")
@pytest.mark.parametrize("trial", range(12))
@pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: entry.name)
def test_a_body_agrees_with_its_unfused_calls(lib, device, entry, trial):
    rng = random.Random(f"{SEED} {entry.name} {trial}")
    dtype = DTYPES[trial % len(DTYPES)]
    arguments = random_arguments(rng, dtype)
    layouts = [rng.choice([*LAYOUTS, *["contiguous"] * 4]) for _ in range(8)]
    print(entry.yaml(), dtype, [getattr(a, "shape", a) for a in arguments], layouts, sep="\n")

    meaning = functools.partial(unfused, entry)
    case = Case(f"bodies::{entry.name}", meaning, None, lambda *_: entry.dtypes(dtype))
    call = Call(lib, device, case, arguments, layouts)
    call.check([[], rng.choice(call.every_choice()), call.floats])
    if dtype == torch.float64:
        call.check_second_gradients()
